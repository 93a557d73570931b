/* Labels that show in pyunwind's stacks. For C99 and C++11 on, with GCC or Clang. There is nothing to link.
 *
 *     void handle(struct request *request) {
 *         PYUNWIND_LABEL("handle request", "Network");
 *         PYUNWIND_LABEL_DYNAMIC(request->route, "Network");
 *         ...
 *     }
 *
 * A label lasts until its block ends, and shows as a frame that its function called. It lives on the thread's own
 * stack, so a sample holds exactly the labels that were open. Do not leave the block by longjmp; C that a C++
 * exception passes through needs -fexceptions. Define PYUNWIND_NO_LABELS to compile labels away.
 *
 * `pyunwind include` prints the folder of this file, which may also be copied into a project. */
#ifndef PYUNWIND_LABELS_H
#define PYUNWIND_LABELS_H

#include <stdint.h>

/* Programs outlive profilers, so this layout is fixed. Another would take another note type. */
#define PYUNWIND_LABEL_MAGIC UINT64_C(0x9d1abe15c0de5eed)
#define PYUNWIND_LABEL_TEXT_BYTES 128

struct pyunwind_label {
    /* While the label is open: the magic, xor its own address, xor its function's return address. */
    uint64_t seal;
    /* NULL if the text follows the label. */
    const char *text;
    const char *category;
    /* Rises with each label that the thread opens. The compiler lays out those of one frame in any order. */
    uint64_t sequence;
};

struct pyunwind_dynamic_label {
    struct pyunwind_label label;
    char text[PYUNWIND_LABEL_TEXT_BYTES];
};

#if defined(PYUNWIND_NO_LABELS) || !defined(__linux__) || !(defined(__x86_64__) || defined(__aarch64__))

#define PYUNWIND_LABEL(text, category) ((void)sizeof("" text), (void)sizeof("" category))
#define PYUNWIND_LABEL_DYNAMIC(text, category) ((void)sizeof(text), (void)sizeof("" category))

#else

/* Both arguments are string literals. */
#define PYUNWIND_LABEL(text, category) PYUNWIND_LABEL_(PYUNWIND_NAME_(__COUNTER__), text, category)

/* `text` is any C string. Its first 127 bytes are copied, so it need not outlive this line. */
#define PYUNWIND_LABEL_DYNAMIC(text, category) PYUNWIND_LABEL_DYNAMIC_(PYUNWIND_NAME_(__COUNTER__), text, category)

#define PYUNWIND_JOIN_(a, b) a##b
#define PYUNWIND_NAME_(number) PYUNWIND_JOIN_(pyunwind_label_, number)
#define PYUNWIND_INLINE_ static inline __attribute__((always_inline, unused))

#define PYUNWIND_LABEL_(name, text, category)                                                                          \
    struct pyunwind_label name __attribute__((cleanup(pyunwind_close_)));                                              \
    pyunwind_open_(&name, "" text, "" category, __builtin_return_address(0))

#define PYUNWIND_LABEL_DYNAMIC_(name, string, category)                                                                \
    struct pyunwind_dynamic_label name __attribute__((cleanup(pyunwind_close_)));                                      \
    pyunwind_copy_(name.text, string);                                                                                 \
    pyunwind_open_(&name.label, 0, "" category, __builtin_return_address(0))

/* pyunwind looks for labels only in the frames of modules that have this note. It survives stripping. */
__asm__(".pushsection .note.pyunwind, \"a\", %note\n"
        ".balign 4\n"
        ".long 9, 0, 1\n"
        ".asciz \"pyunwind\"\n"
        ".balign 4\n"
        ".popsection");

#ifdef __cplusplus
extern "C" {
#endif

extern __thread uint64_t pyunwind_label_sequence_;
__attribute__((weak, visibility("hidden"))) __thread uint64_t pyunwind_label_sequence_;

#ifdef __cplusplus
}
#endif

PYUNWIND_INLINE_ void pyunwind_copy_(char *into, const char *text) {
    int size = 0;
    for (; text && size < PYUNWIND_LABEL_TEXT_BYTES - 1 && text[size]; size++)
        into[size] = text[size];
    into[size] = 0;
}

PYUNWIND_INLINE_ void pyunwind_open_(struct pyunwind_label *label, const char *text, const char *category,
                                     void *return_address) {
#ifdef __x86_64__
    /* A function that calls nothing keeps its variables below the stack pointer, where samples do not reach. */
    void (*never)(void) = 0;
    __asm__("" : "+r"(never));
    if (__builtin_expect(never != 0, 0))
        never();
#endif
    label->text = text;
    label->category = category;
    label->sequence = ++pyunwind_label_sequence_;
    __asm__ volatile("" : : "r"(label) : "memory");
    label->seal = PYUNWIND_LABEL_MAGIC ^ (uintptr_t)label ^ (uintptr_t)return_address;
    __asm__ volatile("" : : "r"(label) : "memory");
}

PYUNWIND_INLINE_ void pyunwind_close_(void *label) {
    __asm__ volatile("" : : "r"(label) : "memory");
    *(volatile uint64_t *)label = 0;
}

#endif
#endif

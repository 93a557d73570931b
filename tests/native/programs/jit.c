/* Waits under generated code of the shape that its argument names, after printing where the code is. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __x86_64__
/* push rbp; mov rbp, rsp; again: call rdi; jmp again */
static const unsigned char endless[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0xeb, 0xfc};
/* sub rsp, 24; call rdi; add rsp, 24; ret */
static const unsigned char no_fp[] = {0x48, 0x83, 0xec, 0x18, 0xff, 0xd7, 0x48, 0x83, 0xc4, 0x18, 0xc3};
/* sub rsp, rsi; call rdi; ud2 */
static const unsigned char opaque[] = {0x48, 0x29, 0xf4, 0xff, 0xd7, 0x0f, 0x0b};
#else
/* stp x29, x30, [sp, #-16]!; mov x29, sp; again: blr x0; b again */
static const unsigned endless[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0x17ffffff};
/* str x30, [sp, #-32]!; blr x0; ldr x30, [sp], #32; ret */
static const unsigned no_fp[] = {0xf81e0ffe, 0xd63f0000, 0xf84207fe, 0xd65f03c0};
/* blr x0; udf */
static const unsigned opaque[] = {0xd63f0000, 0};
#endif

static char *code;

static void called_back(void) {
    printf("ready %p\n", (void *)code);
    fflush(stdout);
    getchar();
    _exit(0);
}

__attribute__((noinline, noipa)) static void enter(void) {
    ((void (*)(void (*)(void), long))code)(called_back, 8);
    _exit(1);
}

int main(int count, char **arguments) {
    code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!strcmp(arguments[count - 1], "endless"))
        memcpy(code, endless, sizeof endless);
    else if (!strcmp(arguments[count - 1], "no_fp"))
        memcpy(code, no_fp, sizeof no_fp);
    else
        memcpy(code, opaque, sizeof opaque);
    __builtin___clear_cache(code, code + 4096);
    enter();
    return 1;
}

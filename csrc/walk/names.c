#include "base/intern.h"
#include "walk/resolver.h"

struct pu_names {
    pu_interner strings, functions, frames, runs;
    PU_VECTOR(pu_run_summary) summaries;
};

pu_names *pu_names_create(void) {
    static const char *const first_strings[] = {
        "",
        [PU_CATEGORY_JAVA] = "Java",
        [PU_CATEGORY_JS] = "JS",
        [PU_CATEGORY_PYTHON] = "Python",
        [PU_CATEGORY_NATIVE] = "native",
        [PU_CATEGORY_JVM] = "JVM",
        [PU_CATEGORY_GC] = "GC",
        [PU_CATEGORY_JIT_COMPILER] = "JIT compiler",
        [PU_CATEGORY_KERNEL] = "kernel",
        [PU_CATEGORY_GENERATED] = "generated",
    };
    pu_names *names = pu_allocate(sizeof *names);
    for (size_t i = 0; i < PU_COUNT(first_strings); i++)
        pu_names_text(names, first_strings[i]);
    pu_names_run(names, NULL, 0);
    return names;
}

void pu_names_destroy(pu_names *names) {
    pu_interner_clear(&names->strings);
    pu_interner_clear(&names->functions);
    pu_interner_clear(&names->frames);
    pu_interner_clear(&names->runs);
    free(names->summaries.items);
    free(names);
}

uint32_t pu_names_string(pu_names *names, const char *text, size_t size) {
    return pu_intern(&names->strings, text, PU_MIN(size, PU_MAX_NAME_BYTES));
}

uint32_t pu_names_text(pu_names *names, const char *terminated) {
    return pu_names_string(names, terminated, strlen(terminated));
}

uint32_t pu_names_function(pu_names *names, const pu_function *function) {
    return pu_intern(&names->functions, function, sizeof *function);
}

uint32_t pu_names_frame(pu_names *names, const pu_frame *frame) {
    return pu_intern(&names->frames, frame, sizeof *frame);
}

uint32_t pu_names_run(pu_names *names, const uint32_t *frames, size_t count) {
    const uint32_t run = pu_intern(&names->runs, frames, count * sizeof *frames);
    if (run == names->summaries.count) {
        pu_run_summary summary = {.frame_count = (uint32_t)count};
        for (size_t i = 0; i < count; i++)
            summary.has_approximate |= pu_names_frames(names, &(size_t){0})[frames[i]].approximate != 0;
        PU_PUSH(names->summaries, summary);
    }
    return run;
}

pu_run_summary pu_names_run_summary(const pu_names *names, uint32_t run) {
    return names->summaries.items[run];
}

uint32_t pu_names_single(pu_names *names, const pu_function *function, pu_kind kind) {
    uint32_t frame = pu_names_frame(names, &(pu_frame){.function = pu_names_function(names, function), .kind = kind});
    return pu_names_run(names, &frame, 1);
}

const char *pu_names_string_at(const pu_names *names, uint32_t id, size_t *size) {
    return pu_interned(&names->strings, id, size);
}

bool pu_names_starts_with(const pu_names *names, uint32_t string, const char *prefix) {
    size_t size;
    const char *text = pu_names_string_at(names, string, &size);
    return size >= strlen(prefix) && !memcmp(text, prefix, strlen(prefix));
}

const pu_function *pu_names_functions(const pu_names *names, size_t *count) {
    *count = names->functions.ends.count;
    return (const pu_function *)names->functions.bytes.items;
}

const pu_frame *pu_names_frames(const pu_names *names, size_t *count) {
    *count = names->frames.ends.count;
    return (const pu_frame *)names->frames.bytes.items;
}

const uint32_t *pu_names_run_at(const pu_names *names, uint32_t id, size_t *count) {
    const uint32_t *frames = pu_interned(&names->runs, id, count);
    *count /= sizeof *frames;
    return frames;
}

pu_names *pu_names_move_out(pu_names *names) {
    pu_names *other = pu_names_create(), empty = *other;
    *other = *names;
    *names = empty;
    return other;
}

static uint32_t copy_frame(pu_names *to, const pu_names *from, uint32_t id) {
    size_t size;
    pu_frame frame = pu_names_frames(from, &size)[id];
    pu_function function = pu_names_functions(from, &size)[frame.function];
    uint32_t *texts[] = {&function.name, &function.signature, &function.module, &function.file, &function.category};
    for (size_t i = 0; i < PU_COUNT(texts); i++) {
        const char *text = pu_names_string_at(from, *texts[i], &size);
        *texts[i] = pu_names_string(to, text, size);
    }
    frame.function = pu_names_function(to, &function);
    return pu_names_frame(to, &frame);
}

uint32_t pu_names_copy_run(pu_names *to, const pu_names *from, uint32_t run) {
    size_t count;
    const uint32_t *frames = pu_names_run_at(from, run, &count);
    uint32_t copies[count + 1];
    for (size_t i = 0; i < count; i++)
        copies[i] = copy_frame(to, from, frames[i]);
    return pu_names_run(to, copies, count);
}

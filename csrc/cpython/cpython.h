/* The inside of the CPython resolver.
 *
 * The same code reads a thread twice: inside a stop, so that the reads land in the sample's copies, and again from
 * those copies when the sample is walked. Functions that take a const resolver serve both, and allocate nothing. */
#pragma once

#include "base/cursor.h"
#include "base/fixed_map.h"
#include "include/cpython.h"
#include "walk/resolver.h"

enum { PU_PY_STRUCT_BYTES = PU_CPYTHON_MAX_OFFSET + 8, PU_PY_ENTRY_BYTES = 512 };

typedef struct {
    uint64_t code;
    /* In bytes. Negative before the first instruction. */
    int64_t instruction_offset;
    /* 3.10 only: the frame is linked in, but no evaluator need be running it. */
    bool is_idle;
} pu_py_frame;

typedef struct {
    uint32_t site;
    bool is_idle;
} pu_py_named_frame;

typedef struct {
    pu_resolver base;
    pu_cpython_layout layout;
    /* How much of each struct holds the fields that are read. */
    uint32_t thread_bytes, frame_bytes, code_bytes;
    uint64_t runtime, code_type, evaluator;
    pu_code_range module;
    /* The evaluator up to its first jump or call: code that is surely no part of any bytecode's handler. */
    pu_code_range prologue;
    bool in_other_pid_namespace;

    pu_map codes;
    /* Counts the samples, so that a code object is read once for each. */
    uint64_t visit;
    PU_VECTOR(pu_py_named_frame) frames;
    PU_VECTOR(uint64_t) evaluators;
    PU_VECTOR(uint8_t) scratch;

    pu_fixed_map inner_tids, thread_states, code_trust;
} pu_cpython;

static inline uint64_t pu_py_word(const uint8_t *fields, uint32_t offset) {
    return pu_load(fields + offset, 8);
}

static inline int32_t pu_py_int(const uint8_t *fields, uint32_t offset) {
    return (int32_t)pu_load(fields + offset, 4);
}

/* Whether the thread may be in the evaluator's first instructions, which link its frames in. */
static inline bool pu_py_is_entering_evaluator(const pu_cpython *python, const pu_sample *sample) {
    return sample->registers.pc - python->evaluator < PU_PY_ENTRY_BYTES;
}

/* Takes a thread's frames, youngest first. Each evaluator follows the frames that it runs, but in 3.10 all frames
 * come first. `end` follows the frames of one interpreter. Only `frame` is required.
 * Any reason but PU_OK ends the reading. */
typedef struct pu_py_reader {
    const pu_cpython *python;
    const pu_sample *sample;
    pu_reason (*frame)(struct pu_py_reader *self, const pu_py_frame *frame);
    pu_reason (*evaluator)(struct pu_py_reader *self, uint64_t address);
    pu_reason (*end)(struct pu_py_reader *self);
    /* Where to note the thread states that a search passes, or NULL. */
    pu_fixed_map *found_states;
} pu_py_reader;

/* The youngest frame and CFrame of a thread state. */
typedef struct {
    uint64_t frame, cframe, state;
} pu_py_top;

/* threads.c. Without an id above 0, the thread is known by the sample's stack. */
pu_reason pu_py_read_thread(pu_py_reader *reader, int32_t inner_tid);

/* frames.c */
void pu_py_skip_unlinked_evaluator(const pu_py_reader *reader, pu_py_top *top);
pu_reason pu_py_read_frames(pu_py_reader *reader, pu_py_top top);

/* code.c. A site of 0 stands for one of the interpreter's own shims. */
pu_reason pu_py_copy_code(const pu_cpython *python, const pu_sample *sample, uint64_t address);
pu_reason pu_py_frame_site(pu_cpython *python, const pu_sample *sample, const pu_py_frame *frame, uint32_t *site);
void pu_py_forget_code(pu_resolver *self, void *subject);
void pu_py_release_codes(pu_cpython *python);

/* objects.c */
typedef struct {
    uint64_t data, size;
    /* Bytes for each character. */
    uint8_t width;
} pu_py_buffer;

pu_reason pu_py_find_string(const pu_cpython_layout *layout, const pu_sample *sample, uint64_t address,
                            pu_py_buffer *buffer);
pu_reason pu_py_find_bytes(const pu_cpython_layout *layout, const pu_sample *sample, uint64_t address,
                           pu_py_buffer *buffer);
/* With `into` NULL, the bytes only land in the sample's copies. */
pu_reason pu_py_read_buffer(const pu_sample *sample, const pu_py_buffer *buffer, uint8_t *into);
uint32_t pu_py_intern_text(pu_names *names, const uint8_t *characters, const pu_py_buffer *buffer);

/* lines.c. False if the table does not reach the offset. The line is 0 for an instruction that has none. */
bool pu_py_line_from_ranges(pu_cursor table, int64_t first_line, int64_t offset, uint32_t *line);
bool pu_py_line_from_locations(pu_cursor table, int64_t first_line, int64_t offset, uint32_t *line);

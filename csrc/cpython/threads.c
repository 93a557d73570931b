/* From a thread's id to its thread states: one in each interpreter that it has entered. */
#include "cpython/cpython.h"

enum { MAX_INTERPRETERS = 4096, MAX_THREADS = 1 << 17, SEARCH_TRIES = 3, SMALLEST_STACK_BYTES = 16384 };

typedef struct {
    uint8_t fields[PU_PY_STRUCT_BYTES];
    uint64_t address;
    int32_t tid;
} thread_state;

static uint64_t key_of(uint64_t interpreter, int32_t tid) {
    return interpreter ^ (uint64_t)tid << 40;
}

static pu_reason read_state(const pu_py_reader *reader, uint64_t interpreter, uint64_t address, thread_state *state) {
    const pu_cpython_layout *layout = &reader->python->layout;
    pu_reason reason = pu_sample_read(reader->sample, address, state->fields, reader->python->thread_bytes);
    if (reason != PU_OK)
        return reason;
    if (pu_py_word(state->fields, layout->thread_interpreter) != interpreter)
        return PU_BAD_FRAME;
    state->address = address;
    state->tid = pu_py_int(state->fields, layout->thread_id);
    uint64_t pthread = pu_py_word(state->fields, layout->thread_pthread);
    /* A state may outlive its thread. */
    if (layout->pthread_tid && pu_sample_read(reader->sample, pthread + layout->pthread_tid, &state->tid, 4) != PU_OK)
        state->tid = 0;
    return PU_OK;
}

/* A thread that libc has started has its struct pthread just above its stack. The next one's is a whole stack on. */
static bool belongs_to(const pu_py_reader *reader, const thread_state *state, int32_t tid) {
    const pu_sample *sample = reader->sample;
    if (tid > 0 || !sample->stack_size)
        return tid > 0 && state->tid == tid;
    uint64_t pthread = pu_py_word(state->fields, reader->python->layout.thread_pthread);
    return pthread - sample->stack_address < sample->stack_size + SMALLEST_STACK_BYTES;
}

static pu_reason find_top(const pu_py_reader *reader, const thread_state *state, pu_py_top *top) {
    const pu_cpython_layout *layout = &reader->python->layout;
    top->cframe = layout->thread_cframe ? pu_py_word(state->fields, layout->thread_cframe) : 0;
    top->state = state->address;
    if (layout->thread_frame) {
        top->frame = pu_py_word(state->fields, layout->thread_frame);
        return PU_OK;
    }
    pu_reason reason = pu_sample_word(reader->sample, top->cframe + layout->cframe_frame, &top->frame);
    if (reason == PU_OK)
        pu_py_skip_unlinked_evaluator(reader, top);
    return reason;
}

/* A state with no frames does not end the search: that of a thread being started bears its parent's id. */
static pu_reason search(const pu_py_reader *reader, uint64_t interpreter, int32_t tid, pu_py_top *top) {
    const pu_cpython_layout *layout = &reader->python->layout;
    uint64_t address, previous = 0;
    thread_state state;
    top->frame = 0;
    pu_reason reason = pu_sample_word(reader->sample, interpreter + layout->interpreter_threads, &address);
    for (size_t count = 0; reason == PU_OK && address && !top->frame; count++) {
        if ((reason = read_state(reader, interpreter, address, &state)) != PU_OK)
            return reason;
        if (count == MAX_THREADS || (previous && pu_py_word(state.fields, layout->thread_previous) != previous))
            return PU_BAD_FRAME;
        if (reader->found_states)
            pu_fixed_map_put(reader->found_states, key_of(interpreter, state.tid), address);
        if (belongs_to(reader, &state, tid))
            reason = find_top(reader, &state, top);
        previous = address;
        address = pu_py_word(state.fields, layout->thread_next);
    }
    return reason;
}

/* A state that has been freed has no frames, so one that bears the thread's id and has some is the thread's. */
static pu_reason find_frames(const pu_py_reader *reader, uint64_t interpreter, int32_t tid, pu_py_top *top) {
    uint64_t last_seen = pu_fixed_map_get(&reader->python->thread_states, key_of(interpreter, tid));
    thread_state state;
    if (last_seen && tid > 0 && read_state(reader, interpreter, last_seen, &state) == PU_OK && state.tid == tid &&
        find_top(reader, &state, top) == PU_OK && top->frame)
        return PU_OK;
    /* Other threads run on, and may change the list under us. */
    pu_reason reason = PU_BAD_FRAME;
    for (int try = 0; try < SEARCH_TRIES && reason != PU_OK; try++)
        reason = search(reader, interpreter, tid, top);
    return reason;
}

pu_reason pu_py_read_thread(pu_py_reader *reader, int32_t inner_tid) {
    const pu_cpython *python = reader->python;
    uint64_t link = python->runtime + python->layout.runtime_interpreters, interpreter;
    for (size_t count = 0; count < MAX_INTERPRETERS; count++, link = interpreter + python->layout.interpreter_next) {
        pu_py_top top;
        pu_reason reason = pu_sample_word(reader->sample, link, &interpreter);
        if (reason != PU_OK || !interpreter || (reason = find_frames(reader, interpreter, inner_tid, &top)) != PU_OK)
            return reason;
        if (top.frame && (reason = pu_py_read_frames(reader, top)) == PU_OK && reader->end)
            reason = reader->end(reader);
        if (reason != PU_OK)
            return reason;
    }
    return PU_BAD_FRAME;
}

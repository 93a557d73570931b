/* The chain of frames of one thread state, and the evaluator calls that run them. */
#include "cpython/cpython.h"

enum { PAGE_BYTES = 4096, MAX_BYTECODE_BYTES = 1 << 28, THREAD_STATE_BYTES = 280 };
enum { OWNED_BY_GENERATOR = 1, FIRST_SHIM_OWNER = 3 };

typedef struct {
    pu_py_reader *reader;
    /* From 3.11 a frame's callers lie just below it, so one read brings all that share its page. */
    uint64_t window_start, window_size;
    bool in_generator;
    uint8_t window[PAGE_BYTES + PU_PY_STRUCT_BYTES], single[PU_PY_STRUCT_BYTES];
    /* A torn or damaged chain may loop, and must not keep the thread stopped. */
    uint64_t steps, landmark;
} chain;

/* Leaves the buffers alone, which are large. */
static void begin_chain(chain *chain, pu_py_reader *reader) {
    chain->reader = reader;
    chain->window_start = chain->window_size = chain->steps = chain->landmark = 0;
    chain->in_generator = false;
}

static pu_reason count_step(chain *chain, uint64_t address) {
    if (address == chain->landmark)
        return PU_BAD_FRAME;
    chain->steps++;
    if (!(chain->steps & (chain->steps - 1)))
        chain->landmark = address;
    return chain->steps > PU_MAX_DEPTH ? PU_TOO_DEEP : PU_OK;
}

static pu_reason read_fields(chain *chain, uint64_t address, const uint8_t **fields) {
    const pu_sample *sample = chain->reader->sample;
    const pu_cpython *python = chain->reader->python;
    const uint32_t size = python->frame_bytes;
    pu_reason reason = count_step(chain, address);
    if (reason != PU_OK)
        return reason;
    uint64_t offset = address - chain->window_start;
    if (offset >= chain->window_size || chain->window_size - offset < size) {
        if (python->layout.grouping == PU_CPYTHON_CALL_PER_FRAME || chain->in_generator ||
            address - sample->stack_address < sample->stack_size) {
            *fields = chain->single;
            return pu_sample_read(sample, address, chain->single, size);
        }
        offset = address % PAGE_BYTES;
        chain->window_start = address - offset;
        chain->window_size = offset + size;
        reason = pu_sample_peek(sample, chain->window_start, chain->window, chain->window_size);
    }
    pu_sample_want(sample, address, size);
    *fields = chain->window + offset;
    return reason;
}

/* Without the GIL, each thread runs a copy of the bytecode of its own. */
static pu_reason find_bytecode(const pu_py_reader *reader, const uint8_t *fields, uint64_t code, uint64_t *bytecode) {
    const pu_cpython_layout *layout = &reader->python->layout;
    uint64_t copies, index = layout->frame_bytecode_copy ? (uint32_t)pu_py_int(fields, layout->frame_bytecode_copy) : 0;
    *bytecode = code + layout->code_bytecode;
    if (!index)
        return PU_OK;
    pu_reason reason = pu_sample_word(reader->sample, code + layout->code_bytecode_copies, &copies);
    return reason == PU_OK ? pu_sample_word(reader->sample, copies + 8 * (1 + index), bytecode) : reason;
}

static pu_reason report_frame(chain *chain, const uint8_t *fields) {
    enum { REFERENCE_TAG = 3 };
    const pu_cpython_layout *layout = &chain->reader->python->layout;
    pu_py_frame frame = {.code = pu_py_word(fields, layout->frame_code) & ~(uint64_t)REFERENCE_TAG};
    if (layout->grouping == PU_CPYTHON_CALL_PER_FRAME) {
        frame.instruction_offset = 2 * (int64_t)pu_py_int(fields, layout->frame_instruction);
        frame.is_idle = pu_py_int(fields, layout->frame_stack_depth) >= 0;
    } else {
        uint64_t bytecode;
        pu_reason reason = find_bytecode(chain->reader, fields, frame.code, &bytecode);
        if (reason != PU_OK)
            return reason;
        frame.instruction_offset = (int64_t)(pu_py_word(fields, layout->frame_instruction) - bytecode);
        chain->in_generator = fields[layout->frame_owner] == OWNED_BY_GENERATOR;
    }
    if (frame.instruction_offset < -2 || frame.instruction_offset > MAX_BYTECODE_BYTES)
        return PU_BAD_FRAME;
    return chain->reader->frame(chain->reader, &frame);
}

static pu_reason report_evaluator(pu_py_reader *reader, uint64_t address) {
    return reader->evaluator ? reader->evaluator(reader, address) : PU_OK;
}

static pu_reason read_call_per_frame(chain *chain, pu_py_top top) {
    pu_py_reader *reader = chain->reader;
    const pu_cpython_layout *layout = &reader->python->layout;
    pu_reason reason;
    const uint8_t *fields;
    for (uint64_t frame = top.frame; frame; frame = pu_py_word(fields, layout->frame_previous))
        if ((reason = read_fields(chain, frame, &fields)) != PU_OK || (reason = report_frame(chain, fields)) != PU_OK)
            return reason;
    /* The last CFrame is the thread state's own. */
    for (uint64_t cframe = top.cframe; cframe - top.state >= THREAD_STATE_BYTES;)
        if ((reason = count_step(chain, cframe)) != PU_OK || (reason = report_evaluator(reader, cframe)) != PU_OK ||
            (reason = pu_sample_word(reader->sample, cframe + layout->cframe_previous, &cframe)) != PU_OK)
            return reason;
    return PU_OK;
}

static pu_reason read_older_top(const pu_py_reader *reader, const pu_py_top *top, pu_py_top *older) {
    const pu_cpython_layout *layout = &reader->python->layout;
    older->state = top->state;
    pu_reason reason = pu_sample_word(reader->sample, top->cframe + layout->cframe_previous, &older->cframe);
    return reason == PU_OK ? pu_sample_word(reader->sample, older->cframe + layout->cframe_frame, &older->frame)
                           : reason;
}

static bool group_leads_to(const pu_py_reader *reader, const pu_py_top *top, uint64_t end) {
    const pu_cpython_layout *layout = &reader->python->layout;
    chain chain;
    begin_chain(&chain, (pu_py_reader *)reader);
    const uint8_t *fields;
    for (uint64_t frame = top->frame, older; frame && read_fields(&chain, frame, &fields) == PU_OK; frame = older) {
        older = pu_py_word(fields, layout->frame_previous);
        bool is_shim = fields[layout->frame_owner] >= FIRST_SHIM_OWNER;
        if (older == end || is_shim)
            return older == end && (layout->frame_is_entry ? fields[layout->frame_is_entry] : is_shim);
    }
    return false;
}

/* The evaluator of 3.11 and 3.12 publishes its _PyCFrame a few instructions before it fills it in. */
void pu_py_skip_unlinked_evaluator(const pu_py_reader *reader, pu_py_top *top) {
    pu_py_top older;
    if (pu_code_range_holds(reader->python->prologue, reader->sample->registers.pc) &&
        read_older_top(reader, top, &older) == PU_OK && !group_leads_to(reader, top, older.frame))
        *top = older;
}

/* A group ends where the older CFrame's begins. `is_entry` cannot tell alone: it is stale in a generator that is
 * linked in to have an exception thrown through it. */
static pu_reason read_cframe_group(chain *chain, uint64_t frame, uint64_t end) {
    const pu_cpython_layout *layout = &chain->reader->python->layout;
    for (const uint8_t *fields; frame;) {
        pu_reason reason = read_fields(chain, frame, &fields);
        if (reason != PU_OK || (reason = report_frame(chain, fields)) != PU_OK)
            return reason;
        if ((frame = pu_py_word(fields, layout->frame_previous)) == end)
            return fields[layout->frame_is_entry] ? PU_OK : PU_BAD_FRAME;
    }
    return PU_BAD_FRAME;
}

static pu_reason read_cframe_groups(chain *chain, pu_py_top top) {
    pu_py_reader *reader = chain->reader;
    for (pu_py_top older; top.frame; top = older) {
        pu_reason reason = read_older_top(reader, &top, &older);
        if (reason != PU_OK || (reason = read_cframe_group(chain, top.frame, older.frame)) != PU_OK ||
            (reason = report_evaluator(reader, top.cframe)) != PU_OK)
            return reason;
    }
    return PU_OK;
}

static pu_reason read_entry_frames(chain *chain, pu_py_top top) {
    const pu_cpython_layout *layout = &chain->reader->python->layout;
    const uint8_t *fields;
    bool is_shim = true;
    for (uint64_t frame = top.frame; frame; frame = pu_py_word(fields, layout->frame_previous)) {
        pu_reason reason = read_fields(chain, frame, &fields);
        if (reason != PU_OK)
            return reason;
        is_shim = fields[layout->frame_owner] >= FIRST_SHIM_OWNER;
        if ((reason = is_shim ? report_evaluator(chain->reader, frame) : report_frame(chain, fields)) != PU_OK)
            return reason;
    }
    return is_shim ? PU_OK : PU_BAD_FRAME;
}

pu_reason pu_py_read_frames(pu_py_reader *reader, pu_py_top top) {
    chain chain;
    begin_chain(&chain, reader);
    switch (reader->python->layout.grouping) {
    case PU_CPYTHON_CALL_PER_FRAME: return read_call_per_frame(&chain, top);
    case PU_CPYTHON_CFRAME_GROUPS: return read_cframe_groups(&chain, top);
    default: return read_entry_frames(&chain, top);
    }
}

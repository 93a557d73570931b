#include "v8/shape.h"

enum { WORD = 8, FRAME_RECORD = 2 * WORD, SEARCH_BUDGET = 4096 };

typedef struct {
    const pu_v8_text *text;
    const pu_arch *arch;
} search;

const uint8_t *pu_v8_text_at(const pu_v8_text *text, uint64_t address, size_t *size) {
    uint64_t offset = address - text->start;
    *size = text->size - offset;
    return offset < text->size ? text->bytes + offset : NULL;
}

bool pu_v8_follows_call(const pu_v8_shapes *shapes, const pu_v8_text *text, uint32_t offset) {
    return offset <= text->size && shapes->arch->ends_with_call(text->bytes + offset, offset);
}

static const uint8_t *fetch(void *context, uint64_t address, size_t *size) {
    return pu_v8_text_at(((search *)context)->text, address, size);
}

static bool jumps_out(const search *search, const pu_instruction *instruction) {
    return instruction->flow == PU_FLOW_JUMP && instruction->destination - search->text->start >= search->text->size;
}

/* An indirect jump is only a last resort: it may be a tail call or a switch. A call tells nothing, since builtins call
 * the write barrier without a frame. */
static pu_verdict judge_builtin(void *context, uint64_t address, const pu_instruction *instruction) {
    const search *search = context;
    (void)address;
    if (pu_v8_frame_change(search->arch, instruction) || instruction->flow == PU_FLOW_RETURN ||
        jumps_out(search, instruction))
        return PU_GOAL;
    return instruction->flow == PU_FLOW_INDIRECT_JUMP ? PU_FALLBACK : PU_PASS;
}

static pu_verdict judge_function(void *context, uint64_t address, const pu_instruction *instruction) {
    return instruction->flow == PU_FLOW_CALL ? PU_GOAL : judge_builtin(context, address, instruction);
}

static pu_verdict judge_frameless(void *context, uint64_t address, const pu_instruction *instruction) {
    return judge_builtin(context, address, instruction) == PU_PASS ? PU_PASS : PU_GOAL;
}

/* Just before the return address is moved, it is still where a tail call would leave it. */
static pu_verdict judge_keeping_sp(void *context, uint64_t address, const pu_instruction *instruction) {
    const search *search = context;
    if (!pu_v8_loses_sp(search->arch, instruction))
        return judge_frameless(context, address, instruction);
    const pu_v8_state *states = search->text->states;
    return states && states[address + instruction->length - search->text->start].is_shifting ? PU_GOAL : PU_DEAD_END;
}

static pu_verdict judge_return(void *context, uint64_t address, const pu_instruction *instruction) {
    (void)context, (void)address;
    return instruction->flow == PU_FLOW_RETURN ? PU_GOAL : PU_PASS;
}

static bool find(pu_v8_shapes *shapes, const pu_v8_text *text, uint32_t offset,
                 pu_verdict (*judge)(void *, uint64_t, const pu_instruction *)) {
    pu_path_query query = {shapes->arch, &(search){text, shapes->arch}, fetch, judge, SEARCH_BUDGET};
    return pu_path_find(&shapes->path, &query, text->start + offset);
}

static bool ends_in_frame(const pu_v8_shapes *shapes) {
    return shapes->path.last.flow == PU_FLOW_CALL || pu_v8_frame_change(shapes->arch, &shapes->path.last) < 0;
}

bool pu_v8_builtin_has_frame(pu_v8_shapes *shapes, pu_v8_text *text, uint32_t offset, uint8_t entry_depth) {
    pu_v8_state state = pu_v8_state_at(shapes->arch, text, offset, entry_depth);
    if (state.is_reached)
        return state.depth;
    /* Only a jump table or an exception leads here. */
    return !find(shapes, text, offset, judge_builtin) || ends_in_frame(shapes);
}

bool pu_v8_function_has_frame(pu_v8_shapes *shapes, const pu_v8_text *text, uint32_t offset) {
    /* A function's only indirect tail call is its first act, if it finds that it has been deoptimized. */
    enum { ENTRY_CHECK_BYTES = 48 };
    return !find(shapes, text, offset, judge_function) || ends_in_frame(shapes) ||
           (shapes->path.last.flow == PU_FLOW_INDIRECT_JUMP && shapes->path.end - text->start > ENTRY_CHECK_BYTES);
}

bool pu_v8_baseline_has_frame(pu_v8_shapes *shapes, const pu_v8_text *text, uint32_t offset) {
    return !find(shapes, text, 0, judge_function) || text->start + offset > shapes->path.end;
}

void pu_v8_frame_rule(pu_rule *rule) {
    rule->kind = PU_RULE_FRAME_POINTER;
    rule->size = FRAME_RECORD;
    rule->pc_offset = -WORD;
    rule->fp_offset = -FRAME_RECORD;
}

void pu_v8_c_frame_rule(pu_v8_shapes *shapes, const pu_v8_text *text, pu_rule *rule) {
    const pu_arch *arch = shapes->arch;
    pu_v8_frame_rule(rule);
    if (!find(shapes, text, 0, judge_function) || pu_v8_frame_change(arch, &shapes->path.last) <= 0)
        return;
    pu_path_include_last(&shapes->path);
    int64_t size = arch->link == PU_NO_REGISTER ? WORD : 0;
    for (size_t i = 0; i < shapes->path.effects.count; i++) {
        pu_effect effect = shapes->path.effects.items[i];
        if (effect.operation == PU_SET && effect.base == arch->sp &&
            (effect.value == arch->sp || effect.value == arch->fp))
            size -= effect.amount;
    }
    rule->size = (int32_t)PU_MIN(PU_MAX(size, FRAME_RECORD), INT16_MAX);
    rule->pc_offset = WORD - rule->size;
    rule->fp_offset = -rule->size;
}

static pu_v8_replay keep_path(pu_v8_shapes *shapes) {
    const pu_arch *arch = shapes->arch;
    pu_path *path = &shapes->path;
    pu_v8_ending ending = path->last.flow == PU_FLOW_RETURN           ? PU_V8_RETURNS
                          : pu_v8_frame_change(arch, &path->last) > 0 ? PU_V8_BUILDS_FRAME
                                                                      : PU_V8_LEAVES;
    if (ending != PU_V8_LEAVES)
        pu_path_include_last(path);
    uint64_t link = arch->link == PU_NO_REGISTER ? 0 : 1ull << arch->link;
    pu_path_keep(path, 1ull << arch->sp | 1ull << arch->fp | 1ull << PU_DESTINATION | link);
    PU_RESERVE(path->effects, 1);
    return (pu_v8_replay){pu_intern(&shapes->replays, path->effects.items, path->effects.count * sizeof(pu_effect)),
                          ending};
}

bool pu_v8_plan_frameless(pu_v8_shapes *shapes, const pu_v8_text *text, uint32_t offset, pu_v8_replay *replay) {
    bool found = find(shapes, text, offset, judge_keeping_sp) || find(shapes, text, offset, judge_frameless);
    if (!found || pu_v8_frame_change(shapes->arch, &shapes->path.last) < 0)
        return false;
    *replay = keep_path(shapes);
    return true;
}

bool pu_v8_plan_entry(pu_v8_shapes *shapes, const pu_v8_text *text, uint32_t offset, pu_v8_replay *replay) {
    if (!find(shapes, text, offset, judge_function))
        return false;
    *replay = keep_path(shapes);
    return true;
}

bool pu_v8_plan_return(pu_v8_shapes *shapes, const pu_v8_text *text, uint32_t offset, pu_v8_replay *replay) {
    if (!find(shapes, text, offset, judge_return))
        return false;
    *replay = keep_path(shapes);
    return true;
}

/* Code that pushes or drops a varying number of arguments leaves sp unknown. Its callers are all V8's own, and
 * unwind by fp. */
static pu_reason return_to(pu_walk *walk, uint64_t pc, uint64_t sp, uint64_t fp, bool knows_fp) {
    bool is_plausible = sp >= walk->sp && (int64_t)sp > 0 && sp - walk->sp < UINT32_MAX;
    walk->known = 0;
    if (knows_fp)
        pu_walk_set_fp(walk, fp);
    walk->interrupted = true;
    return pu_walk_return(walk, pc, is_plausible ? sp : walk->sp);
}

pu_reason pu_v8_leave_future_frame(const pu_future *future, pu_walk *walk) {
    uint64_t frame = future->values[walk->arch->fp], pc, fp;
    pu_reason reason = pu_future_word(future, frame + WORD, &pc);
    if (reason != PU_OK)
        return reason;
    bool knows_fp = pu_future_word(future, frame, &fp) == PU_OK;
    return return_to(walk, pc, frame + FRAME_RECORD, fp, knows_fp);
}

pu_reason pu_v8_replay_to_caller(const pu_v8_shapes *shapes, pu_v8_replay replay, pu_walk *walk, pu_future *future) {
    const pu_arch *arch = walk->arch;
    size_t size;
    const pu_effect *effects = pu_interned(&shapes->replays, replay.effects, &size);
    if (!pu_future_run(future, walk, effects, size / sizeof *effects))
        return PU_NO_UNWIND_INFO;
    if (replay.ending == PU_V8_BUILDS_FRAME)
        return pu_v8_leave_future_frame(future, walk);
    uint64_t sp = future->values[arch->sp], pc, fp;
    if (replay.ending == PU_V8_LEAVES && arch->link == PU_NO_REGISTER) {
        pu_reason reason = pu_future_word(future, sp, &pc);
        if (reason != PU_OK)
            return reason;
        sp += WORD;
    } else if (!pu_future_register(future, replay.ending == PU_V8_RETURNS ? PU_DESTINATION : arch->link, &pc)) {
        return PU_UNKNOWN_REGISTER;
    }
    bool knows_fp = pu_future_register(future, arch->fp, &fp);
    return return_to(walk, pc, sp, fp, knows_fp);
}

/* Rules for stubs, adapters and intrinsics. They have no metadata to speak of, so their code is followed, through
 * jumps from one to another, until it returns or hands over to a Java method. */
#include "hotspot/hotspot.h"

/* The unrolled ciphers run for tens of thousands of instructions before they return. */
enum { SEARCH_BUDGET = 200000 };

typedef struct {
    hs_resolver *hs;
    const hs_blob *blob;
    bool unreadable, follows_jumps;
} search;

/* The stub that holds an address, or NULL for a method or the interpreter. */
static const hs_blob *stub_at(search *state, uint64_t address) {
    hs_blob *blob;
    if (hs_in_code(state->blob, address))
        return state->blob;
    if (hs_find_blob(state->hs, address, &blob) != PU_OK || blob->kind <= HS_INTERPRETER || !hs_in_code(blob, address))
        return NULL;
    return state->blob = blob;
}

static const uint8_t *fetch(void *context, uint64_t address, size_t *size) {
    search *state = context;
    if (state->follows_jumps ? !stub_at(state, address) : !hs_in_code(state->blob, address))
        return NULL;
    const uint8_t *code = hs_code_at(state->hs, address, size);
    state->unreadable |= !code;
    return code;
}

static bool jumps_through_memory(const pu_instruction *instruction) {
    return instruction->effects[0].operation == PU_LOAD;
}

/* These two rewrite their own return address or frames, so they are only followed as far as their first call. */
static bool ends_at_call(const hs_blob *blob) {
    return blob->kind == HS_DEOPTIMIZER || blob->kind == HS_SAFEPOINT_HANDLER;
}

static pu_verdict judge(void *context, uint64_t address, const pu_instruction *instruction) {
    search *state = context;
    const hs_blob *blob = state->blob;
    (void)address;
    switch (instruction->flow) {
    case PU_FLOW_RETURN: return PU_GOAL;
    case PU_FLOW_CALL: return ends_at_call(blob) ? PU_GOAL : PU_PASS;
    case PU_FLOW_JUMP:
        if (hs_in_code(blob, instruction->destination))
            return PU_PASS;
        /* A thaw only jumps away to report a stack overflow. */
        if (blob->kind == HS_CONTINUATION_ROUTINES)
            return PU_DEAD_END;
        return state->follows_jumps && stub_at(state, instruction->destination) ? PU_PASS : PU_FALLBACK;
    case PU_FLOW_INDIRECT_JUMP:
        /* An intrinsic's jump table is followed by its cases. */
        if (blob->kind == HS_ROUTINES && jumps_through_memory(instruction))
            return PU_SKIP;
        return blob->kind == HS_ROUTINES ? PU_FALLBACK : PU_GOAL;
    default: return PU_PASS;
    }
}

/* A stub's own way out comes first. Its jumps to others are often for errors that cannot happen, and were never made to
 * fit its frame. */
static bool find_way_out(search *state, uint64_t pc) {
    hs_resolver *hs = state->hs;
    const pu_path_query query = {hs->arch, state, fetch, judge, SEARCH_BUDGET};
    if (pu_path_find(&hs->path, &query, pc) && hs->path.last.flow != PU_FLOW_JUMP)
        return true;
    state->follows_jumps = true;
    return pu_path_find(&hs->path, &query, pc);
}

static void drop_effects(pu_path *path, pu_operation operation, uint8_t base, uint8_t value) {
    size_t kept = 0;
    for (size_t i = 0; i < path->effects.count; i++) {
        pu_effect effect = path->effects.items[i];
        if (effect.operation != operation || effect.base != base || (value != PU_NO_REGISTER && effect.value != value))
            path->effects.items[kept++] = effect;
    }
    path->effects.count = kept;
}

/* A handler is entered with its frame whole, and the pc that threw in a register. Where that is fetched from the
 * thread, which a sample does not hold, the return address that was popped into it before is the same. */
void hs_add_throw(hs_resolver *hs, pu_path *path) {
    drop_effects(path, PU_LOAD, hs->machine->thread, hs->machine->exception_pc);
    PU_PUSH(path->effects, {PU_SET, PU_DESTINATION, hs->machine->exception_pc, 0});
}

/* The deoptimiser's last call fills the interpreter frames that the code before it has laid out. */
static bool is_unpacking(hs_resolver *hs, const hs_blob *blob, uint64_t return_address) {
    return blob->kind == HS_DEOPTIMIZER && return_address == hs_after_call(hs, blob, HS_LAST_CALL);
}

static const char *give_up(pu_rule *rule, pu_reason reason, const char *how) {
    rule->kind = PU_RULE_LAST;
    rule->detail[0] = reason;
    return how;
}

static const char *leave_whole_frame(hs_resolver *hs, const hs_blob *blob, uint64_t return_address, pu_rule *rule) {
    if (is_unpacking(hs, blob, return_address))
        return give_up(rule, PU_DEOPTIMIZING, "stub, replacing a compiled frame with interpreted ones");
    pu_path_add_return(&hs->path, hs->arch, blob->frame_size);
    pu_path_rule_make(hs->base.walker, &hs->path, rule);
    return "stub, at its call into the JVM: the frame's size";
}

static const char *leave_by_jump(hs_resolver *hs, const hs_blob *blob) {
    pu_path *path = &hs->path;
    bool indirect = path->last.flow == PU_FLOW_INDIRECT_JUMP;
    if (indirect && (blob->kind == HS_THROWER || blob->kind == HS_ROUTINES || blob->kind == HS_CONTINUATION_ROUTINES)) {
        hs_add_throw(hs, path);
        return "stub: followed the code to its jump to an exception handler";
    }
    if (indirect && blob->kind == HS_CATCHER)
        pu_path_include_last(path);
    else
        pu_path_add_return(path, hs->arch, 0);
    return "stub: followed the code to a jump that leaves it";
}

static const char *make_rule(search *state, pu_rule *rule) {
    hs_resolver *hs = state->hs;
    pu_path *path = &hs->path;
    const hs_blob *blob = stub_at(state, path->end);
    if (!blob)
        return give_up(rule, PU_CODE_CHANGED, "stub that is gone");
    if (path->last.flow == PU_FLOW_CALL)
        return leave_whole_frame(hs, blob, path->end + path->last.length, rule);
    /* A stub that redirects its return still has the same caller. */
    drop_effects(path, PU_STORE, hs->arch->fp, PU_NO_REGISTER);
    const char *how = "stub: followed the code to its return";
    if (path->last.flow == PU_FLOW_RETURN)
        pu_path_include_last(path);
    else
        how = leave_by_jump(hs, blob);
    if (blob->kind == HS_ADAPTERS && path->last.flow == PU_FLOW_INDIRECT_JUMP)
        hs_make_adapter_rule(hs, hs->layout.interpreter.sender_sp_register, rule);
    else
        pu_path_rule_make(hs->base.walker, path, rule);
    return how;
}

/* A continuation stub calls the JVM to thaw some frames, and takes their sp from its result. Until that call the frames
 * are on the heap, and fp is the entry frame's. During it they are in neither place. NULL for after it. */
static const char *resolve_thawing(hs_resolver *hs, const pu_walk *walk, const hs_blob *blob, pu_rule *rule) {
    bool has_called = false, takes_sp = false, calls_before = false;
    for (size_t i = 0; i < hs->path.effects.count; i++) {
        const pu_effect *effect = &hs->path.effects.items[i];
        has_called |= !memcmp(effect, &PU_CALL_MARK, sizeof *effect);
        if (effect->value == hs->arch->sp && effect->operation != PU_STORE && effect->base != hs->arch->sp &&
            effect->base != hs->arch->fp) {
            takes_sp = true;
            calls_before = has_called;
        }
    }
    hs->continuation_code_start = blob->code_start;
    hs->continuation_code_end = blob->code_end;
    if (calls_before) {
        hs_make_custom(rule, HS_CONTINUATION_STUB, 0);
        return "continuation stub: the frames on the heap, then the entry frame that fp points to";
    }
    return takes_sp && !walk->interrupted ? give_up(rule, PU_HEAP_FRAMES, "continuation stub, while frames are thawed")
                                          : NULL;
}

pu_reason hs_resolve_stub(hs_resolver *hs, const pu_walk *walk, const hs_blob *blob, pu_rule *rule) {
    search state = {.hs = hs, .blob = blob};
    const char *how;
    uint32_t name;
    pu_reason reason = hs_stub_name(hs, blob, walk->pc, &name);
    if (reason != PU_OK)
        return reason;
    hs->path.effects.count = 0;
    if (!walk->interrupted && ends_at_call(blob) && hs_in_code(blob, walk->pc - 1))
        how = leave_whole_frame(hs, blob, walk->pc, rule);
    else if (!find_way_out(&state, walk->pc))
        how = give_up(rule, PU_NO_UNWIND_INFO, "stub with no way out of its code");
    else if (blob->kind != HS_CONTINUATION_ROUTINES || !(how = resolve_thawing(hs, walk, blob, rule)))
        how = make_rule(&state, rule);
    if (state.unreadable)
        return PU_UNREADABLE;
    rule->site = hs_stub_site(hs, name, how);
    return PU_OK;
}

/* The interpreter's own intrinsics keep their caller's sp in a register while they call a routine. */
pu_reason hs_step_keeping_registers(hs_resolver *hs, pu_walk *walk, const pu_rule *rule) {
    hs_blob *blob;
    pu_walk_emit(walk, rule->site);
    if (hs_find_blob(hs, walk->pc, &blob) != PU_OK || blob->kind != HS_ROUTINES)
        return pu_walk_apply(walk, rule);
    uint32_t id_plus_one = (uint32_t)pu_map_get(&hs->routine_paths, walk->pc);
    if (!id_plus_one) {
        if (!find_way_out(&(search){.hs = hs, .blob = blob}, walk->pc) || hs->path.last.flow != PU_FLOW_RETURN)
            return pu_walk_apply(walk, rule);
        pu_path_include_last(&hs->path);
        pu_path_keep_return(&hs->path, hs->arch, hs->arch->callee_saved);
        id_plus_one = pu_path_rule_keep(hs->base.walker, &hs->path) + 1;
        pu_map_put(&hs->routine_paths, walk->pc, id_plus_one);
    }
    pu_future future;
    pu_reason reason =
        pu_path_rule_replay(walk, id_plus_one - 1, &future) ? pu_future_return(&future, walk) : PU_NO_UNWIND_INFO;
    if (reason == PU_OK) {
        walk->registers = memcpy(walk->restored, future.values, sizeof walk->restored);
        walk->known = (uint32_t)future.known & hs->arch->callee_saved;
    }
    return reason;
}

void hs_make_adapter_rule(hs_resolver *hs, uint8_t sp_register, pu_rule *rule) {
    hs_make_custom(rule, HS_ADAPTER, pu_path_rule_keep(hs->base.walker, &hs->path));
    rule->detail[2] = sp_register;
}

/* Adapters move sp to make room for arguments, and keep the caller's own in a register for the interpreter. On the way
 * to compiled code that register is used up, but the caller is then the interpreter or the call stub, which go by fp.
 */
pu_reason hs_step_adapter(hs_resolver *hs, pu_walk *walk, const pu_rule *rule) {
    pu_future future;
    uint64_t pc, sp, fp;
    hs_blob *caller;
    pu_walk_emit(walk, rule->site);
    walk->wants_all_registers = true;
    if (!pu_path_rule_replay(walk, rule->detail[1], &future) || !pu_future_register(&future, PU_DESTINATION, &pc) ||
        !pu_future_register(&future, hs->arch->fp, &fp))
        return PU_UNKNOWN_REGISTER;
    pc &= walk->walker->code_mask;
    if (hs_find_blob(hs, pc, &caller) != PU_OK)
        return PU_BAD_FRAME;
    bool knows_sp = pu_future_register(&future, (uint8_t)rule->detail[2], &sp);
    bool goes_by_fp = caller->kind == HS_INTERPRETER || pc == hs->call_stub_return;
    if (goes_by_fp && (!knows_sp || sp < walk->sp || sp >= fp))
        sp = walk->sp + (hs->arch->link == PU_NO_REGISTER ? HS_WORD : 0);
    else if (!knows_sp)
        return PU_UNKNOWN_REGISTER;
    /* With the return address in a register, even a stub that has made a call may have no frame. */
    walk->interrupted |= hs->arch->link != PU_NO_REGISTER;
    pu_walk_set_fp(walk, fp);
    return pu_walk_return(walk, pc, sp);
}

/* Interpreted frames. Slots around fp hold the method, its bytecode pointer and the caller's sp, fp and pc. While a
 * frame is being built, the code is followed until it is whole; once it has been left, until the caller runs again. */
#include "hotspot/hotspot.h"

enum { SEARCH_BUDGET = 5000, MAX_CODE_SIZE = 65535 };

static const uint8_t *fetch(void *context, uint64_t address, size_t *size) {
    hs_resolver *hs = context;
    *size = hs->interpreter.size - (address - hs->interpreter.start);
    return hs_interpreter_state(hs, address) ? hs->interpreter.code + (address - hs->interpreter.start) : NULL;
}

static pu_verdict judge(void *context, uint64_t address, const pu_instruction *instruction) {
    hs_resolver *hs = context;
    uint8_t state = hs_interpreter_state(hs, address);
    bool in_frame = (state & (HS_IN_FRAME | HS_NESTED)) == HS_IN_FRAME;
    /* Only in a method's entry can a frame that fp points to still lack some of its slots. */
    if (in_frame && (!(state & HS_METHOD_ENTRY) || state & HS_LEAVES_FRAME || instruction->flow > PU_FLOW_CALL))
        return PU_GOAL;
    if (instruction->flow == PU_FLOW_JUMP && !hs_interpreter_state(hs, instruction->destination))
        return PU_FALLBACK;
    if (instruction->flow == PU_FLOW_INDIRECT_JUMP && state & HS_METHOD_ENTRY)
        return PU_FALLBACK;
    return instruction->flow == PU_FLOW_RETURN || instruction->flow == PU_FLOW_INDIRECT_JUMP ? PU_GOAL : PU_PASS;
}

/* An intrinsic's entry keeps the link register aside while it calls a routine.
 *   mov x23, x30
 *   blr x8
 *   br  x23 */
static bool returns_by_saved_link(const hs_resolver *hs, const pu_instruction *exit) {
    return hs->arch->link != PU_NO_REGISTER && exit->flow == PU_FLOW_INDIRECT_JUMP &&
           hs->arch->callee_saved >> exit->effects[0].base & 1;
}

/* With a link register, that holds the return address at every other exit. Without one, a jump through a register is a
 * return, and one through memory (to an OSR entry) is made like a call. */
static void add_exit(hs_resolver *hs, pu_path *path) {
    bool through_register = hs->arch->link == PU_NO_REGISTER && path->last.flow == PU_FLOW_INDIRECT_JUMP &&
                            path->last.effects[0].operation == PU_SET;
    if (through_register && hs_interpreter_state(hs, path->end) & HS_THROWS)
        hs_add_throw(hs, path);
    else if (through_register || path->last.flow == PU_FLOW_RETURN || returns_by_saved_link(hs, &path->last))
        pu_path_include_last(path);
    else
        pu_path_add_return(path, hs->arch, 0);
}

pu_reason hs_resolve_interpreter(hs_resolver *hs, const pu_walk *walk, pu_rule *rule) {
    pu_path *path = &hs->path;
    const hs_routine *codelet = hs_routine_at(&hs->interpreter.codelets, walk->pc);
    hs->interpreter.has_unreadable_codelet = false;
    const bool found = pu_path_find(path, &(pu_path_query){hs->arch, hs, fetch, judge, SEARCH_BUDGET}, walk->pc);
    if (hs->interpreter.has_unreadable_codelet)
        return PU_UNREADABLE;
    if (!codelet || !found)
        return PU_NO_UNWIND_INFO;
    if (!(hs_interpreter_state(hs, path->end) & HS_IN_FRAME)) {
        add_exit(hs, path);
        if (hs->machine->reserves_expression_stack)
            hs_make_adapter_rule(hs, hs->arch->sp, rule);
        else
            pu_path_rule_make(hs->base.walker, path, rule);
        rule->site = hs_stub_site(hs, codelet->name, "interpreter, with no frame: followed the code to its exit");
        return PU_OK;
    }
    pu_path_keep(path, (uint64_t)1 << hs->arch->fp);
    if (path->effects.count)
        hs_make_custom(rule, HS_INTERPRETED_AHEAD, pu_path_rule_keep(hs->base.walker, path));
    else
        hs_make_custom(rule, HS_INTERPRETED, 0);
    /* This site is only for `explain`: the frame's own comes from its slots. */
    rule->site =
        hs_stub_site(hs, codelet->name,
                     path->effects.count ? "interpreted, frame being built: followed the code until it is whole"
                                         : "interpreted: the slots around fp");
    return PU_OK;
}

static uint64_t method_of(const pu_rule *rule) {
    return (uint64_t)rule->detail[1] << 32 | rule->detail[0];
}

static bool runs_in(const hs_method *method, uint64_t bcp) {
    return bcp - method->code_start < method->code_size;
}

/* A bytecode's address names its method too, so these sites are cached like any rule. */
static const pu_rule *add_bytecode_rule(hs_resolver *hs, const hs_method *method, uint64_t bcp) {
    uint64_t key = (runs_in(method, bcp) ? bcp : method->address) | PU_KEY_BYTECODE;
    const pu_rule *cached = pu_rule_find(hs->base.walker, key);
    if (cached && method_of(cached) == method->address)
        return cached;
    PU_PUSH(hs->scopes, {method->address, runs_in(method, bcp) ? (int32_t)(bcp - method->code_start) : HS_NO_BCI});
    hs_unnamed unnamed = {(uint32_t)hs->scopes.count - 1, 1, method->subject.identity, PU_KIND_INTERPRETED, false};
    pu_rule rule = {.site = hs_java_site(hs, "", unnamed),
                    .owner = method->subject.identity,
                    .detail = {(uint32_t)method->address, (uint32_t)(method->address >> 32)},
                    .kind = PU_RULE_CUSTOM};
    return pu_rule_add(&hs->base, key, &rule);
}

pu_reason hs_emit_interpreted(hs_resolver *hs, pu_walk *walk, uint64_t address, uint64_t bcp) {
    const pu_rule *rule = pu_rule_find(hs->base.walker, bcp | PU_KEY_BYTECODE);
    if (!rule || method_of(rule) != address) {
        const hs_method *method = hs_find_method(hs, address);
        if (!method)
            return pu_memory_is_gone(hs->memory) ? PU_UNREADABLE : PU_BAD_FRAME;
        /* JDK 8 turns the pointer into an index while it collects. */
        if (bcp <= MAX_CODE_SIZE)
            bcp += method->code_start;
        /* On its way to OSR code, JDK 8 leaves that code's address in the slot. */
        if (method->code_size && !runs_in(method, bcp) && hs_heap_of(hs, bcp) < 0)
            return PU_BAD_FRAME;
        rule = add_bytecode_rule(hs, method, bcp);
    }
    pu_walk_emit(walk, rule->site);
    return PU_OK;
}

typedef struct {
    uint64_t method, bcp, sender_sp, saved_fp, return_address;
} frame_slots;

static inline pu_reason read_slot(const pu_walk *walk, const pu_future *future, uint64_t fp, int slot, uint64_t *to) {
    uint64_t address = fp + (uint64_t)(slot * HS_WORD);
    return future ? pu_future_word(future, address, to) : pu_sample_word(walk->sample, address, to);
}

static inline pu_reason read_slots(const hs_resolver *hs, const pu_walk *walk, const pu_future *future, uint64_t fp,
                                   frame_slots *slots) {
    const pu_hotspot_interpreter_layout *layout = &hs->layout.interpreter;
    pu_reason reason;
    if ((reason = read_slot(walk, future, fp, layout->method_slot, &slots->method)) != PU_OK ||
        (reason = read_slot(walk, future, fp, layout->sender_sp_slot, &slots->sender_sp)) != PU_OK ||
        (reason = read_slot(walk, future, fp, 0, &slots->saved_fp)) != PU_OK ||
        (reason = read_slot(walk, future, fp, 1, &slots->return_address)) != PU_OK)
        return reason;
    /* In a frame that is being built it is loaded from the method, and the method is at its start. */
    reason = read_slot(walk, future, fp, layout->bcp_slot, &slots->bcp);
    if (future && reason != PU_OK)
        slots->bcp = 0;
    return future ? PU_OK : reason;
}

static pu_reason find_slots(const hs_resolver *hs, const pu_walk *walk, const pu_rule *rule, frame_slots *slots) {
    if (rule->detail[0] == HS_INTERPRETED) {
        if (!pu_walk_knows(walk, hs->arch->fp))
            return PU_UNKNOWN_REGISTER;
        return walk->fp > walk->sp ? read_slots(hs, walk, NULL, walk->fp, slots) : PU_BAD_FRAME;
    }
    pu_future future;
    uint64_t fp;
    if (!pu_path_rule_replay(walk, rule->detail[1], &future) || !pu_future_register(&future, hs->arch->fp, &fp))
        return PU_UNKNOWN_REGISTER;
    return read_slots(hs, walk, &future, fp, slots);
}

/* The frame's own slot is only written before calls. The register is current, except where it is lent out. */
static void use_live_bcp(hs_resolver *hs, const pu_walk *walk, frame_slots *slots) {
    uint64_t live;
    const hs_method *method = hs_find_method(hs, slots->method);
    if (method && pu_walk_register(walk, hs->machine->bcp, &live) && runs_in(method, live))
        slots->bcp = live;
}

/* Where fp is not the frame's yet, all that is certain is that it lies above sp. */
static uint64_t frame_end(const pu_walk *walk, const pu_rule *rule) {
    return rule->detail[0] == HS_INTERPRETED ? walk->fp + 2 * HS_WORD : walk->sp + 2 * HS_WORD * !walk->interrupted;
}

pu_reason hs_step_interpreted(hs_resolver *hs, pu_walk *walk, const pu_rule *rule) {
    frame_slots slots;
    pu_reason reason = find_slots(hs, walk, rule, &slots);
    if (reason != PU_OK)
        return reason;
    if (walk->interrupted)
        use_live_bcp(hs, walk, &slots);
    if ((reason = hs_emit_interpreted(hs, walk, slots.method, slots.bcp)) != PU_OK)
        return reason;
    if (hs->machine->reserves_expression_stack)
        slots.sender_sp = PU_MAX(slots.sender_sp, frame_end(walk, rule));
    pu_walk_set_fp(walk, slots.saved_fp);
    return pu_walk_return(walk, slots.return_address, slots.sender_sp);
}

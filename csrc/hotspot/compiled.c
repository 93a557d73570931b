/* Rules for compiled methods and native wrappers.
 *
 * At a call with a debug record the frame is whole, and its size gives the caller. From any other pc the code is
 * followed to such a call, or out of the method, and the instruction patterns say what happens to the frame on the way.
 * That covers prologues, epilogues, OSR entries, slow paths and pushes inside a body alike. */
#include "hotspot/hotspot.h"

enum { SEARCH_BUDGET = 20000 };

static const char BY_SIZE[] = "compiled, whole frame: its size";

typedef struct {
    hs_resolver *hs;
    const hs_blob *blob;
    bool unreadable, moves_sp;
} search;

static const uint8_t *fetch(void *context, uint64_t address, size_t *size) {
    search *state = context;
    if (!hs_in_code(state->blob, address))
        return NULL;
    const uint8_t *code = hs_code_at(state->hs, address, size);
    state->unreadable |= !code;
    return code;
}

static bool is_switch(const search *state, const pu_instruction *instruction) {
    return instruction->flow == PU_FLOW_INDIRECT_JUMP && state->blob->kind == HS_METHOD &&
           state->hs->machine->has_jump_tables;
}

/* After a yield sp is loaded from the thread, and this frame's callers are gone. Until then they are there.
 *   mov rsp, [r15 + entry]      ldr x8, [x28, #entry]
 *                               mov sp, x8 */
static bool ends_yield(const search *state, const pu_instruction *instruction) {
    const pu_effect *effect = &instruction->effects[0];
    return instruction->effect_count == 1 && effect->value == state->hs->arch->sp && effect->operation != PU_STORE &&
           effect->base == state->hs->machine->yields_through && state->blob->kind == HS_NATIVE_WRAPPER;
}

static pu_verdict judge(void *context, uint64_t address, const pu_instruction *instruction) {
    search *state = context;
    const hs_blob *blob = state->blob;
    if (hs_is_known_whole(blob, address))
        return PU_GOAL;
    if (!state->moves_sp)
        PU_PUSH(state->hs->passed, address);
    for (size_t i = 0; i < instruction->effect_count; i++)
        state->moves_sp |= instruction->effects[i].value == state->hs->arch->sp;
    switch (instruction->flow) {
    case PU_FLOW_CALL: return hs_scope_at(state->hs, blob, address + instruction->length) ? PU_GOAL : PU_PASS;
    case PU_FLOW_JUMP: return hs_in_code(blob, instruction->destination) ? PU_PASS : PU_GOAL;
    case PU_FLOW_RETURN:
    case PU_FLOW_INDIRECT_JUMP: return PU_GOAL;
    default: return ends_yield(state, instruction) ? PU_DEAD_END : PU_PASS;
    }
}

/* Leaves in the resolver's path the effects that lead from the pc to the caller. */
static pu_reason find_way_out(hs_resolver *hs, const hs_blob *blob, uint64_t pc, const char **how) {
    search state = {.hs = hs, .blob = blob};
    pu_path *path = &hs->path;
    hs->passed.count = 0;
    bool found = pu_path_find(path, &(pu_path_query){hs->arch, &state, fetch, judge, SEARCH_BUDGET}, pc);
    if (!found && state.unreadable)
        return PU_UNREADABLE;
    if (!found && state.moves_sp && blob->kind == HS_METHOD)
        return PU_NO_UNWIND_INFO;
    if (!found || path->last.flow == PU_FLOW_CALL || hs_is_known_whole(blob, path->end) ||
        is_switch(&state, &path->last)) {
        *how = pu_path_writes(path, hs->arch->sp) ? "compiled, frame being built: followed the code until it is whole"
                                                  : BY_SIZE;
        pu_path_add_return(path, hs->arch, blob->frame_size);
    } else if (path->last.flow == PU_FLOW_RETURN) {
        *how = "compiled: followed the code to its return";
        pu_path_include_last(path);
    } else {
        *how = "compiled: followed the code to a jump out of the method";
        pu_path_add_return(path, hs->arch, 0);
    }
    pu_path_keep_return(path, hs->arch, 0);
    return PU_OK;
}

static void whole_frame(const hs_blob *blob, pu_rule *rule) {
    rule->kind = PU_RULE_FIXED_SIZE;
    rule->size = blob->frame_size;
    rule->pc_offset = -HS_WORD;
    rule->fp_offset = -2 * HS_WORD;
}

static bool is_deopt_handler(const hs_blob *blob, uint64_t pc) {
    return pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1];
}

/* The deoptimisation handlers come last. They push their own address, as if they had called the runtime. */
static pu_reason resolve_deopt_handler(hs_resolver *hs, const pu_walk *walk, const hs_blob *blob, pu_rule *rule) {
    search state = {.hs = hs, .blob = blob};
    pu_path *path = &hs->path;
    if (!pu_path_find(path, &(pu_path_query){hs->arch, &state, fetch, judge, SEARCH_BUDGET}, walk->pc))
        return PU_DEOPTIMIZING;
    if (hs->arch->link == PU_NO_REGISTER)
        PU_PUSH(path->effects, {PU_SET, hs->arch->sp, hs->arch->sp, HS_WORD});
    pu_path_add_return(path, hs->arch, blob->frame_size);
    pu_path_rule_make(hs->base.walker, path, rule);
    rule->site = hs_method_site(hs, blob, "compiled, in its deoptimisation handler");
    return PU_OK;
}

/* After a method's own code come small stubs that its calls go through, then its handlers. */
static pu_reason resolve_stub_section(hs_resolver *hs, const pu_walk *walk, const hs_blob *blob, pu_rule *rule) {
    if (walk->pc > blob->deopt_handlers[0])
        return resolve_deopt_handler(hs, walk, blob, rule);
    if (walk->pc >= blob->exception_handler) {
        whole_frame(blob, rule);
        rule->site = hs_method_site(hs, blob, "compiled, in its exception handler: the frame's size");
        return PU_OK;
    }
    hs->path.effects.count = 0;
    pu_path_add_return(&hs->path, hs->arch, 0);
    pu_path_rule_make(hs->base.walker, &hs->path, rule);
    rule->site = hs_stub_site(hs, pu_names_text(hs->names, "call trampoline"), "stub with no frame");
    return PU_OK;
}

static pu_reason resolve_native_wrapper(hs_resolver *hs, const pu_walk *walk, const hs_blob *blob, pu_rule *rule) {
    const char *how;
    pu_reason reason = find_way_out(hs, blob, walk->pc, &how);
    if (reason != PU_OK)
        return reason;
    bool yields = hs_method_is(hs, blob, "jdk.internal.vm.Continuation.doYield");
    if (yields)
        hs_make_custom(rule, HS_YIELDING, pu_path_rule_keep(hs->base.walker, &hs->path));
    else
        pu_path_rule_make(hs->base.walker, &hs->path, rule);
    /* The end of a yield removes the entry frame, and returns to that one's caller. */
    if (yields && walk->pc > hs_after_call(hs, blob, HS_FIRST_CALL))
        rule->site = hs_stub_site(hs, pu_names_text(hs->names, "end of a yield"), how);
    /* The linkers of method handles have no frame: they only jump on, and Java's own traces leave them out. */
    else if (blob->frame_size <= 2 * HS_WORD && hs->path.last.flow == PU_FLOW_INDIRECT_JUMP)
        rule->site = hs_stub_site(hs, pu_names_text(hs->names, "method handle linker"), how);
    else
        rule->site = hs_method_site(hs, blob, how);
    return PU_OK;
}

/* A frame that is whole stays so until sp moves. Samples crowd into the same stretches of code, so noting the
 * instructions that the search has passed spares most later ones their own. */
static void note_whole_stretch(hs_resolver *hs, hs_blob *blob, const pu_rule *rule) {
    pu_rule whole = *rule;
    whole_frame(blob, &whole);
    if (memcmp(&whole, rule, sizeof whole))
        return;
    if (!blob->whole)
        blob->whole = pu_allocate((blob->code_end - blob->code_start) / 8 + 1);
    for (size_t i = 0; i < hs->passed.count; i++) {
        uint64_t offset = hs->passed.items[i] - blob->code_start;
        blob->whole[offset / 8] |= (uint8_t)(1 << offset % 8);
    }
}

static pu_reason resolve_unrecorded(hs_resolver *hs, const pu_walk *walk, hs_blob *blob, pu_rule *rule) {
    if (walk->interrupted && hs_is_known_whole(blob, walk->pc)) {
        whole_frame(blob, rule);
        rule->site = hs_interrupted_site(hs, blob, walk->pc, BY_SIZE);
        return PU_OK;
    }
    const char *how = "compiled, with no way out of its code";
    pu_reason reason = find_way_out(hs, blob, walk->pc, &how);
    if (reason == PU_UNREADABLE)
        return reason;
    if (reason != PU_OK) {
        rule->kind = PU_RULE_LAST;
        rule->detail[0] = reason;
    } else if (walk->interrupted) {
        pu_path_rule_make(hs->base.walker, &hs->path, rule);
        note_whole_stretch(hs, blob, rule);
    } else {
        hs_make_custom(rule, HS_AFTER_LEAF_CALL, pu_path_rule_keep(hs->base.walker, &hs->path));
    }
    rule->site = hs_interrupted_site(hs, blob, walk->pc - !walk->interrupted, how);
    return PU_OK;
}

/* On AArch64, JDK 8 ends the exception handler with a call, whose return address is the deoptimisation handler's. */
static bool follows_call(hs_resolver *hs, uint64_t pc) {
    size_t size;
    const uint8_t *code = hs->arch->link == PU_NO_REGISTER ? NULL : hs_code_at(hs, pc - 4, &size);
    return code && size >= 4 && hs->arch->ends_with_call(code + 4, 4);
}

pu_reason hs_resolve_compiled(hs_resolver *hs, const pu_walk *walk, hs_blob *blob, pu_rule *rule) {
    if (blob->kind == HS_NATIVE_WRAPPER)
        return resolve_native_wrapper(hs, walk, blob, rule);
    if (is_deopt_handler(blob, walk->pc)) {
        hs_make_custom(rule, HS_DEOPTIMIZED, (uint32_t)blob->orig_pc_offset);
        if (follows_call(hs, walk->pc)) {
            rule->detail[2] = (uint32_t)blob->frame_size;
            rule->site = hs_method_site(hs, blob, "compiled, in its exception handler: the frame's size");
        }
        return PU_OK;
    }
    uint32_t scope = walk->interrupted ? 0 : hs_scope_at(hs, blob, walk->pc);
    if (scope) {
        whole_frame(blob, rule);
        rule->site = hs_call_site(hs, blob, scope, "compiled, at a call: the frame's size");
        return PU_OK;
    }
    bool in_stub_section = walk->pc - !walk->interrupted >= blob->stubs;
    return in_stub_section ? resolve_stub_section(hs, walk, blob, rule) : resolve_unrecorded(hs, walk, blob, rule);
}

/* The JVM has redirected this frame's return address, and keeps the real one in the frame. */
pu_reason hs_step_deoptimized(pu_walk *walk, const pu_rule *rule) {
    uint64_t pc, handler = walk->pc;
    pu_reason reason = pu_sample_word(walk->sample, walk->sp + (uint64_t)(int32_t)rule->detail[1], &pc);
    if (reason != PU_OK)
        return reason;
    pu_rule real;
    pc &= walk->walker->code_mask;
    walk->pc = pc;
    walk->interrupted = false;
    walk->known &= (uint32_t)1 << walk->arch->fp;
    if (pu_walk_find_rule(walk, &real) == PU_OK && real.owner == rule->owner && real.kind == PU_RULE_FIXED_SIZE)
        return PU_OK;
    if (!rule->detail[2])
        return PU_DEOPTIMIZING;
    walk->pc = handler;
    pu_walk_emit(walk, rule->site);
    return pu_walk_apply(
        walk, &(pu_rule){.size = (int32_t)rule->detail[2], .pc_offset = -HS_WORD, .fp_offset = -2 * HS_WORD});
}

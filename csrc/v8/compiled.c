/* The rules for machine code on V8's heap. */
#include "v8/v8.h"

static uint32_t stub_run(pu_v8 *v8, const char *name) {
    pu_names *names = v8->functions.names;
    return pu_names_single(names, &(pu_function){.name = pu_names_text(names, name), .category = PU_CATEGORY_JS},
                           PU_KIND_STUB);
}

static uint32_t name(pu_v8 *v8, const pu_v8_unit *unit, uint32_t offset, bool interrupted) {
    switch (unit->tier) {
    case PU_V8_MAGLEV:
    case PU_V8_TURBOFAN: return pu_v8_name_optimized(v8, unit, offset, interrupted);
    case PU_V8_BASELINE: {
        pu_v8_position at =
            pu_v8_position_at(unit->positions.items, unit->positions.count, (int32_t)offset - !interrupted);
        uint32_t frame = pu_v8_frame(&v8->functions, &unit->function, at.position, PU_KIND_COMPILED, false);
        return pu_names_run(v8->functions.names, &frame, 1);
    }
    case PU_V8_REGEXP: return stub_run(v8, "(regular expression)");
    case PU_V8_TRAMPOLINE: return stub_run(v8, "Builtins_InterpreterEntryTrampoline");
    default: return stub_run(v8, "(WebAssembly wrapper)");
    }
}

/* A regular expression's code calls C by a pushed address at times, so only functions are held to this. */
static bool is_return_address(pu_v8 *v8, const pu_v8_unit *unit, uint32_t offset) {
    return !unit->function.shared || pu_v8_follows_call(&v8->shapes, &unit->text, offset) ||
           pu_v8_call_at(unit, offset);
}

/* V8 overwrites deoptimized code with traps once no frame uses it. */
static bool is_erased(const pu_v8 *v8, const pu_v8_unit *unit, uint32_t offset) {
    pu_instruction next;
    return !v8->shapes.arch->decode(unit->text.bytes + offset, unit->text.size - offset, 0, &next) ||
           next.flow == PU_FLOW_TRAP;
}

static bool has_frame(pu_v8 *v8, const pu_v8_unit *unit, uint32_t offset) {
    return unit->tier == PU_V8_BASELINE ? pu_v8_baseline_has_frame(&v8->shapes, &unit->text, offset)
                                        : pu_v8_function_has_frame(&v8->shapes, &unit->text, offset);
}

pu_reason pu_v8_resolve_code(pu_v8 *v8, pu_walk *walk, pu_rule *rule) {
    pu_v8_unit *unit;
    pu_reason reason = pu_v8_find_code(v8, walk, &unit);
    if (reason != PU_OK)
        return reason;
    uint32_t offset = (uint32_t)(walk->pc - unit->text.start);
    if (walk->interrupted ? is_erased(v8, unit, offset) : !is_return_address(v8, unit, offset))
        return walk->interrupted ? PU_CODE_CHANGED : PU_BAD_FRAME;
    uint32_t run = name(v8, unit, offset, walk->interrupted);
    if (!run)
        return PU_BAD_FRAME;
    rule->owner = unit->identity;
    rule->site = pu_v8_site(v8, unit->tier, run);
    if (unit->tier == PU_V8_TRAMPOLINE)
        pu_v8_interpreter_rule(v8, &unit->text, offset, PU_V8_INTERPRETER, rule);
    else if (walk->interrupted && !has_frame(v8, unit, offset))
        pu_v8_replay_rule(v8, unit->tier == PU_V8_BASELINE ? pu_v8_plan_entry : pu_v8_plan_frameless, &unit->text,
                          offset, rule);
    else if (!unit->function.shared)
        pu_v8_c_frame_rule(&v8->shapes, &unit->text, rule);
    else
        pu_v8_custom_rule(rule, PU_V8_STEP_FRAME, 0, 0);
    return PU_OK;
}

static pu_v8_unit *owner_of(const pu_v8 *v8, const pu_rule *rule) {
    return (pu_v8_unit *)(uintptr_t)pu_map_get(&v8->units, rule->owner);
}

static void trust(pu_v8 *v8, const pu_v8_unit *unit, pu_rule rule) {
    pu_v8_frame_rule(&rule);
    pu_rule_add(v8->heap_half, rule.key, &rule);
    if (unit->heap || !v8->has_sought_collector)
        PU_PUSH(v8->trusted, rule.key);
}

void pu_v8_withdraw_trust(pu_v8 *v8) {
    if (v8->trusted_changes == v8->collector.changes)
        return;
    v8->trusted_changes = v8->collector.changes;
    while (v8->trusted.count) {
        pu_rule *rule = pu_rule_cached(&v8->base.walker->rules, v8->trusted.items[--v8->trusted.count]);
        const pu_v8_unit *unit = rule->key ? owner_of(v8, rule) : NULL;
        if (unit && unit->function.shared && rule->kind == PU_RULE_FRAME_POINTER)
            pu_v8_custom_rule(rule, PU_V8_STEP_FRAME, 0, 0);
    }
}

pu_reason pu_v8_step_code(pu_v8 *v8, pu_walk *walk, const pu_rule *rule) {
    /* A builtin has none. */
    pu_v8_unit *unit = owner_of(v8, rule);
    bool is_framed = rule->detail[0] == PU_V8_STEP_FRAME;
    /* The last instructions of an epilogue have already given up the closure's slot. */
    bool has_closure = is_framed && walk->sp <= walk->fp + (uint64_t)PU_V8_CLOSURE;
    const pu_v8_succession succession = unit && has_closure ? pu_v8_retire_if_succeeded(v8, unit, walk) : PU_V8_KEPT;
    if (succession != PU_V8_KEPT)
        return succession == PU_V8_SUCCEEDED ? pu_walk_step(walk) : PU_CODE_CHANGED;
    if (unit && !pu_v8_confirm(v8, unit, walk, has_closure))
        return PU_CODE_CHANGED;
    pu_walk_emit(walk, rule->site);
    if (!is_framed) {
        pu_future future;
        return pu_v8_replay_to_caller(&v8->shapes, (pu_v8_replay){rule->detail[1], rule->detail[2]}, walk, &future);
    }
    if (unit && pu_v8_is_trusted(v8, unit, walk))
        trust(v8, unit, *rule);
    return pu_v8_leave_frame(walk);
}

/* The builtin is halfway through building the frame of the baseline code that called it, so both are left at once. */
pu_reason pu_v8_step_baseline_prologue(pu_v8 *v8, pu_walk *walk, const pu_rule *rule) {
    const pu_walk before = *walk;
    pu_future future;
    pu_walk_emit(walk, rule->site);
    pu_reason reason =
        pu_v8_replay_to_caller(&v8->shapes, (pu_v8_replay){rule->detail[1], rule->detail[2]}, walk, &future);
    if (reason != PU_OK)
        return reason;
    future.walk = &before;
    pu_rule resolved = {0};
    const pu_rule *caller = pu_rule_find(walk->walker, walk->pc | PU_KEY_RETURN);
    if (!caller) {
        if ((reason = pu_v8_resolve_code(v8, walk, &resolved)) != PU_OK)
            return reason;
        caller = pu_rule_add(v8->heap_half, walk->pc | PU_KEY_RETURN, &resolved);
    }
    pu_v8_unit *unit = owner_of(v8, caller);
    if (!unit || unit->tier != PU_V8_BASELINE)
        return PU_BAD_FRAME;
    if (!pu_v8_confirm(v8, unit, walk, false))
        return PU_CODE_CHANGED;
    pu_walk_emit(walk, caller->site);
    return pu_v8_leave_future_frame(&future, walk);
}

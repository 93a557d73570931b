/* Interpreted frames. All run the same machine code, so they are named by the bytecode that the frame holds. */
#include "v8/v8.h"

/* How well the place in the bytecode is known. Each has its own rules. */
typedef enum { AT_CALL, NEARBY, LEAVING_BASELINE } certainty;
enum { CERTAINTY_SHIFT = 56, WITNESSED_BYTES = 48 };
/* The details of a bytecode's rule. The second is the collector's `changes` if its unit is trusted, or else 0. */
enum { OFFSET, TRUSTED_IN };

void pu_v8_interpreter_rule(pu_v8 *v8, pu_v8_text *text, uint32_t offset, pu_v8_role role, pu_rule *rule) {
    bool is_epilogue = role == PU_V8_BASELINE_EPILOGUE;
    /* A builtin that resumes a function is like a handler: any frame that it builds lies on the function's. */
    bool has_frame = pu_v8_builtin_has_frame(&v8->shapes, text, offset, is_epilogue);
    if (role == PU_V8_HANDLER || role == PU_V8_RESUMES)
        pu_v8_custom_rule(rule, PU_V8_STEP_HANDLER, has_frame, 0);
    else if (has_frame)
        pu_v8_custom_rule(rule, is_epilogue ? PU_V8_STEP_BASELINE_EPILOGUE : PU_V8_STEP_INTERPRETER, 0, 0);
    else
        pu_v8_replay_rule(v8, pu_v8_plan_frameless, text, offset, rule);
}

static pu_v8_unit *find_bytecode(pu_v8 *v8, const pu_walk *walk, uint64_t pointer) {
    pu_v8_unit *known = (pu_v8_unit *)(uintptr_t)pu_map_get(&v8->bytecode, pointer);
    if (known && pu_identity_use(walk->walker, known->identity))
        return known;
    pu_v8_unit unit = {.tier = PU_V8_INTERPRETED, .text.start = pointer};
    pu_v8_object bytecode;
    pu_v8_begin_reading(v8);
    pu_v8_begin_unit(v8, pointer, &unit);
    if (!pu_v8_function_of_bytecode(v8, walk, pointer, &unit.function, &bytecode))
        return NULL;
    unit.text.size = (uint32_t)pu_v8_smi(pu_v8_word(&bytecode, PU_V8_WORD));
    /* Its map, its length and the pointers to its tables. */
    pu_v8_witnesses witnesses = {.count = 0};
    pu_v8_witness_words(&witnesses, pointer - PU_V8_TAG, pu_v8_field(&bytecode, 0, WITNESSED_BYTES), WITNESSED_BYTES);
    return pu_v8_adopt(v8, &unit, &witnesses);
}

/* The interpreter counts from the tagged pointer. -1 is the function's entry. */
static int64_t bytecode_offset(const pu_v8 *v8, int64_t from_pointer) {
    return from_pointer + PU_V8_TAG - v8->layout.offsets.bytecode_start;
}

static uint64_t key_of(uint64_t bytecode, int64_t offset, certainty certainty) {
    return PU_KEY_BYTECODE | (uint64_t)certainty << CERTAINTY_SHIFT | (bytecode + (uint32_t)(offset + 1));
}

static uint32_t new_site(pu_v8 *v8, const pu_v8_unit *unit, int32_t offset, certainty certainty) {
    bool is_baseline = certainty == LEAVING_BASELINE;
    int32_t position = pu_v8_bytecode_position(&v8->functions, &unit->function, offset);
    uint32_t frame = pu_v8_frame(&v8->functions, &unit->function, position,
                                 is_baseline ? PU_KIND_COMPILED : PU_KIND_INTERPRETED, certainty != AT_CALL);
    return pu_v8_site(v8, is_baseline ? PU_V8_BASELINE : PU_V8_INTERPRETED,
                      pu_names_run(v8->functions.names, &frame, 1));
}

static uint32_t site_in(pu_v8 *v8, const pu_walk *walk, const pu_v8_unit *unit, int32_t offset, certainty certainty) {
    const uint64_t key = key_of(unit->text.start, offset, certainty);
    const pu_rule *known = pu_rule_find(v8->base.walker, key);
    const bool is_known = known && known->owner == unit->identity;
    pu_rule rule = {.site = is_known ? known->site : new_site(v8, unit, offset, certainty),
                    .owner = unit->identity,
                    .kind = PU_RULE_CUSTOM};
    rule.detail[OFFSET] = (uint32_t)offset;
    rule.detail[TRUSTED_IN] = unit->heap && pu_v8_is_trusted(v8, unit, walk) ? (uint32_t)v8->collector.changes : 0;
    if (!is_known || known->detail[TRUSTED_IN] != rule.detail[TRUSTED_IN])
        pu_rule_add(&v8->base, key, &rule);
    return rule.site;
}

/* The common case, which touches nothing but the rule. */
static bool emit_trusted(pu_v8 *v8, pu_walk *walk, uint64_t bytecode, int64_t offset) {
    const pu_rule *rule = pu_rule_find(walk->walker, key_of(bytecode, offset, AT_CALL));
    if (!rule || !rule->detail[TRUSTED_IN] || rule->detail[TRUSTED_IN] != (uint32_t)v8->collector.changes ||
        (int32_t)rule->detail[OFFSET] != offset)
        return false;
    pu_walk_emit(walk, rule->site);
    return true;
}

/* The frame's offset is only written before a call. In between it is in a register, unless that is put to other use. */
static bool offset_in_register(const pu_v8 *v8, const pu_walk *walk, const pu_v8_unit *unit, int64_t *offset) {
    uint64_t bytecode, value;
    if (!pu_walk_register(walk, v8->layout.bytecode_register, &bytecode) || bytecode != unit->text.start ||
        !pu_walk_register(walk, v8->layout.bytecode_offset_register, &value) ||
        (uint64_t)bytecode_offset(v8, (int64_t)(value & INT64_MAX) - 1) + 1 >= unit->text.size)
        return false;
    *offset = bytecode_offset(v8, (int64_t)value);
    return true;
}

static pu_reason emit_function(pu_v8 *v8, pu_walk *walk, certainty certainty) {
    uint64_t pointer, saved;
    pu_reason reason = pu_sample_word(walk->sample, walk->fp + (uint64_t)PU_V8_BYTECODE, &pointer);
    if (reason != PU_OK ||
        (reason = pu_sample_word(walk->sample, walk->fp + (uint64_t)PU_V8_BYTECODE_OFFSET, &saved)) != PU_OK)
        return reason;
    if (!pu_v8_is_pointer(pointer))
        return PU_BAD_FRAME;
    int64_t offset = bytecode_offset(v8, pu_v8_smi(saved));
    if (certainty == AT_CALL && !(saved & PU_V8_TAG) && emit_trusted(v8, walk, pointer, offset))
        return PU_OK;
    pu_v8_unit *unit = find_bytecode(v8, walk, pointer);
    const pu_v8_succession succession = unit ? pu_v8_retire_if_succeeded(v8, unit, walk) : PU_V8_KEPT;
    if (succession != PU_V8_KEPT)
        unit = succession == PU_V8_SUCCEEDED ? find_bytecode(v8, walk, pointer) : NULL;
    if (!unit || !pu_v8_confirm(v8, unit, walk, true))
        return PU_CODE_CHANGED;
    /* A baseline frame, or one that is turning into one, keeps a pointer in that slot. */
    if (certainty == LEAVING_BASELINE || saved & PU_V8_TAG) {
        certainty = LEAVING_BASELINE;
        offset = (int64_t)unit->text.size - 1;
    } else if (walk->interrupted) {
        offset_in_register(v8, walk, unit, &offset);
    }
    if (offset < -1 || offset >= unit->text.size)
        return PU_BAD_FRAME;
    pu_walk_emit(walk, site_in(v8, walk, unit, (int32_t)offset, certainty));
    return PU_OK;
}

/* A handler is shown as the function that it is running. */
static pu_reason enter_handlers_function(pu_walk *walk, bool has_frame) {
    uint64_t fp = walk->fp;
    pu_reason reason = has_frame ? pu_sample_word(walk->sample, walk->fp, &fp) : PU_OK;
    if (reason != PU_OK)
        return reason;
    if (fp < walk->fp || fp + (uint64_t)PU_V8_BYTECODE_OFFSET < walk->sp)
        return PU_BAD_FRAME;
    walk->fp = fp;
    return PU_OK;
}

pu_reason pu_v8_step_interpreter(pu_v8 *v8, pu_walk *walk, const pu_rule *rule) {
    if (!pu_walk_knows(walk, walk->arch->fp))
        return PU_UNKNOWN_REGISTER;
    pu_reason reason = rule->detail[0] == PU_V8_STEP_HANDLER ? enter_handlers_function(walk, rule->detail[1]) : PU_OK;
    /* Until its slots are pushed the frame is nobody's, and a marker in place of a context makes it the builtin's. */
    uint64_t context = 0;
    if (reason == PU_OK && walk->sp <= walk->fp + (uint64_t)PU_V8_BYTECODE_OFFSET)
        reason = pu_sample_word(walk->sample, walk->fp + (uint64_t)PU_V8_CONTEXT, &context);
    if (reason != PU_OK)
        return reason;
    if (context & PU_V8_TAG)
        reason = emit_function(v8, walk,
                               rule->detail[0] == PU_V8_STEP_BASELINE_EPILOGUE ? LEAVING_BASELINE
                               : walk->interrupted                             ? NEARBY
                                                                               : AT_CALL);
    else if (rule->detail[0] == PU_V8_STEP_HANDLER)
        reason = PU_BAD_FRAME;
    else
        pu_walk_emit(walk, rule->site);
    return reason == PU_OK ? pu_v8_leave_frame(walk) : reason;
}

/* The fp of a frame that needs it: from its prologue, or else by a search of the stack. */
#include "native/blocked.h"

#include "native/analysis.h"
#include "native/cfi_step.h"

enum {
    WORD = 8,
    STACK_ALIGNMENT = 16,
    MAX_FUNCTION_BYTES = 1 << 18,
    MAX_VARIABLE_BYTES = 1 << 18,
    CHECKED_FRAMES = 64,
};

pu_reason pu_check_callers(pu_native *native, pu_walk trial) {
    for (size_t i = 0; i < CHECKED_FRAMES; i++) {
        pu_rule rule;
        pu_reason reason = pu_check_return_address(native, trial.pc);
        if (reason != PU_OK || !pu_native_module_at(native, trial.pc - 1))
            return reason;
        if ((reason = pu_walk_find_rule(&trial, &rule)) != PU_OK || rule.kind > PU_RULE_FRAME_POINTER)
            return reason;
        if ((reason = pu_walk_apply(&trial, &rule)) != PU_OK)
            return reason == PU_UNKNOWN_REGISTER || reason == PU_TRUNCATED ? PU_OK : reason;
    }
    return PU_OK;
}

/* How far fp is above sp: at least `least`, and at most `slack` more. */
typedef struct {
    uint32_t least, slack;
} distance;

/* How much more an instruction may lower sp than its effects say. */
static uint32_t slack_of(const pu_arch *arch, const pu_effect *effect, bool in_body) {
    if (effect->value != arch->sp || effect->operation == PU_STORE)
        return 0;
    if (effect->operation == PU_ALIGN)
        return (uint32_t)PU_MIN(-(uint64_t)effect->amount, MAX_VARIABLE_BYTES);
    if (effect->operation != PU_SET)
        return MAX_VARIABLE_BYTES;
    /* Beyond pushing arguments, that is alloca with a constant, or the loop that probes a large frame. */
    bool lowers = effect->base == arch->sp && effect->amount < -STACK_ALIGNMENT;
    bool is_variable = lowers ? in_body || effect->amount == -4096 || effect->amount == -65536
                              : effect->base != arch->sp && effect->base != arch->fp && arch->id == PU_AARCH64;
    return is_variable ? MAX_VARIABLE_BYTES : 0;
}

typedef struct {
    uint32_t slack;
    /* The sum of all the arguments that the body pushes. */
    uint32_t pushed;
    bool has_fp, in_body;
} survey;

static void note(survey *seen, const pu_arch *arch, const pu_instruction *instruction) {
    for (const pu_effect *at = instruction->effects; at < instruction->effects + instruction->effect_count; at++) {
        bool from_sp = at->operation == PU_SET && at->base == arch->sp;
        if (seen->has_fp)
            seen->slack = PU_MAX(seen->slack, slack_of(arch, at, seen->in_body));
        if (seen->in_body && from_sp && at->value == arch->sp && at->amount < 0)
            seen->pushed = PU_MIN(seen->pushed - (uint32_t)at->amount, MAX_VARIABLE_BYTES);
        seen->has_fp |= from_sp && at->value == arch->fp;
    }
    seen->in_body |= seen->has_fp && instruction->flow != PU_FLOW_NEXT;
}

static distance measure(pu_native *native, const pu_code *code, pu_range function, uint64_t pc) {
    const distance anywhere = {0, MAX_VARIABLE_BYTES};
    survey seen = {0};
    pu_instruction next;
    for (uint64_t at = function.start; at < function.end; at += next.length) {
        if (at - function.start > MAX_FUNCTION_BYTES || !pu_code_decode(code, at, &next))
            return anywhere;
        note(&seen, code->arch, &next);
    }
    pu_shape shape;
    if (seen.slack == MAX_VARIABLE_BYTES || !pu_shape_at(native, code, function.start, pc, &shape) || !shape.knows_fp ||
        !shape.knows_sp || shape.sp_depth < shape.fp_depth)
        return anywhere;
    /* The shape was followed from one alignment of sp; another may lower it by more or by less. */
    uint32_t depth = (uint32_t)(shape.sp_depth - shape.fp_depth);
    uint32_t slack = 2 * seen.slack + (shape.is_exact ? 0 : seen.pushed);
    return (distance){depth - PU_MIN(depth, seen.slack), PU_MIN(slack, MAX_VARIABLE_BYTES)};
}

static distance distance_at(pu_native *native, const pu_walk *walk, const pu_described_frame *frame) {
    uint64_t known = pu_map_get(&frame->module->fp_distances, walk->pc);
    if (!known) {
        pu_code code;
        pu_code_at(native, frame->function.start, &code);
        distance found = measure(native, &code, frame->function, walk->pc);
        known = (uint64_t)found.least << 32 | (found.slack + 1);
        pu_map_put(&frame->module->fp_distances, walk->pc, known);
    }
    return (distance){(uint32_t)(known >> 32), (uint32_t)known - 1};
}

bool pu_function_at(pu_native *native, uint64_t address, pu_code *code, pu_range *function) {
    return pu_code_at(native, address, code) && pu_code_function(code, address, function) &&
           function->end - function->start <= MAX_FUNCTION_BYTES;
}

/* Whether a call to this function may end up, by a tail call, in another. */
static bool may_jump_elsewhere(pu_native *native, uint64_t start) {
    pu_code code;
    pu_range function;
    pu_instruction next;
    if (!pu_function_at(native, start, &code, &function))
        return true;
    for (uint64_t at = function.start; at < function.end; at += next.length)
        if (!pu_code_decode(&code, at, &next) || next.flow == PU_FLOW_INDIRECT_JUMP ||
            (next.flow != PU_FLOW_CALL && next.destination && !pu_range_holds(function, next.destination)))
            return true;
    return false;
}

/* What shows that a value of fp is the right one. */
typedef enum { FOLLOWS_CALL, CALL_NAMES_FUNCTION, CALL_MAY_REACH_FUNCTION } evidence;

static pu_reason try_fp(pu_native *native, pu_walk trial, const pu_described_frame *frame, uint64_t fp,
                        evidence wanted) {
    pu_walk_set_fp(&trial, fp);
    pu_reason reason = pu_row_step(&frame->row, frame->table, &trial);
    if (reason != PU_OK)
        return reason;
    if (wanted == FOLLOWS_CALL) {
        reason = pu_check_return_address(native, trial.pc);
        return reason == PU_UNKNOWN_CODE ? pu_native_ask_for_mappings(native, trial.pc) : reason;
    }
    uint64_t callee = pu_native_module_at(native, trial.pc) ? pu_callee_before(native, trial.pc) : 0;
    if (callee != frame->function.start && (wanted == CALL_NAMES_FUNCTION || !may_jump_elsewhere(native, callee)))
        return PU_BAD_FRAME;
    return pu_check_callers(native, trial);
}

/* Succeeds only if exactly one value in the range will do. */
static pu_reason find_fp(pu_native *native, pu_walk *walk, const pu_described_frame *frame, distance range,
                         evidence wanted) {
    uint64_t first = walk->sp + range.least, found = 0, word;
    for (uint64_t fp = first; fp - first <= range.slack && pu_sample_word(walk->sample, fp, &word) == PU_OK;
         fp += WORD) {
        pu_reason reason = try_fp(native, *walk, frame, fp, wanted);
        if (reason == PU_ASKED)
            return reason;
        if (reason == PU_OK && found)
            return PU_UNKNOWN_REGISTER;
        if (reason == PU_OK)
            found = fp;
    }
    if (found)
        pu_walk_set_fp(walk, found);
    return found ? PU_OK : PU_UNKNOWN_REGISTER;
}

typedef enum { NOT_ASKED, MAY_BE_ENTERED_OTHERWISE, IS_ONLY_CALLED } ways_in;

void pu_native_set_only_called(pu_resolver *native, uint32_t module, uint64_t function) {
    pu_map_put(&((pu_native *)native)->modules.items[module]->ways_in, function, IS_ONLY_CALLED);
}

/* If a pointer or a jump led to this frame, the one record that names its function is a stale or an older one. */
static pu_reason check_only_called(pu_native *native, const pu_described_frame *frame) {
    ways_in known = (ways_in)pu_map_get(&frame->module->ways_in, frame->function.start);
    if (known != NOT_ASKED)
        return known == IS_ONLY_CALLED ? PU_OK : PU_UNKNOWN_REGISTER;
    pu_map_put(&frame->module->ways_in, frame->function.start, MAY_BE_ENTERED_OTHERWISE);
    return pu_ask(&native->base, PU_NATIVE_WANTS_WAYS_IN, frame->function.start);
}

pu_reason pu_recover_fp(pu_native *native, pu_walk *walk, const pu_described_frame *frame) {
    distance range = distance_at(native, walk, frame);
    if (!range.slack)
        return find_fp(native, walk, frame, range, FOLLOWS_CALL);
    pu_reason reason = PU_UNKNOWN_REGISTER;
    /* Over a long way, any older frame that was called through a pointer would pass this test. */
    if (range.slack < MAX_VARIABLE_BYTES)
        reason = find_fp(native, walk, frame, range, CALL_MAY_REACH_FUNCTION);
    if (reason != PU_UNKNOWN_REGISTER)
        return reason;
    pu_walk trial = *walk;
    if ((reason = find_fp(native, &trial, frame, range, CALL_NAMES_FUNCTION)) == PU_OK &&
        (reason = check_only_called(native, frame)) == PU_OK)
        pu_walk_set_fp(walk, trial.fp);
    return reason;
}

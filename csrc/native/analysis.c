/* A frame is read from the way out of its function or, in one that never returns, from the way in.
 *
 * Nothing marks where such functions begin and end, so a way may run over a call that never returns and into the next
 * function. That always shows: on x86-64 the caller's sp comes out misaligned, and on AArch64 the link register lost.
 */
#include "native/analysis.h"

#include "walk/path_rule.h"

enum { WORD = 8, STACK_ALIGNMENT = 16, PATH_BUDGET = 8192, LOOK_BACK_BYTES = 8192, MAX_STARTS = 12 };

typedef struct {
    pu_code code;
    uint64_t to;
    bool passes_calls;
} search;

static pu_verdict judge_way_in(void *context, uint64_t address, const pu_instruction *instruction) {
    const search *s = context;
    return s->to - address < instruction->length        ? PU_GOAL
           : instruction->flow == PU_FLOW_INDIRECT_JUMP ? PU_FALLBACK
                                                        : PU_PASS;
}

static bool depth_of(const pu_future *future, uint8_t reg, uint64_t caller_sp, int32_t *depth) {
    uint64_t value;
    bool known = pu_future_register(future, reg, &value) && caller_sp - value <= INT32_MAX;
    *depth = known ? (int32_t)(caller_sp - value) : 0;
    return known;
}

static int32_t slot_holding(const pu_future *future, uint64_t value, uint64_t caller_sp, const pu_shape *shape) {
    for (size_t i = 0; i < future->store_count; i++) {
        uint64_t depth = caller_sp - future->stores[i].address;
        if (future->stores[i].known && future->stores[i].value == value &&
            depth <= (uint64_t)(shape->knows_sp ? shape->sp_depth : INT32_MAX))
            return -(int32_t)depth;
    }
    return PU_IN_REGISTER;
}

bool pu_shape_at(pu_native *native, const pu_code *code, uint64_t start, uint64_t pc, pu_shape *shape) {
    const uint64_t caller_sp = (uint64_t)1 << 36, caller_fp = (uint64_t)1 << 50, return_address = (uint64_t)1 << 51;
    const pu_arch *arch = code->arch;
    search s = {*code, pc, true};
    if (!pu_path_find(&native->path, &(pu_path_query){arch, &s, pu_code_fetch, judge_way_in, PATH_BUDGET}, start))
        return false;
    pu_path_keep(&native->path, (uint64_t)1 << arch->sp | (uint64_t)1 << arch->fp);
    bool has_link = arch->link != PU_NO_REGISTER;
    uint64_t registers[PU_REGISTER_COUNT] = {0};
    pu_walk entry = {.arch = arch, .sp = caller_sp - WORD * !has_link, .registers = registers, .interrupted = true};
    pu_walk_set_fp(&entry, caller_fp);
    if (has_link) {
        registers[arch->link] = return_address;
        entry.known |= 1u << arch->link;
    }
    pu_future future;
    if (!pu_future_run(&future, &entry, native->path.effects.items, native->path.effects.count))
        return false;
    shape->is_exact = pc - native->path.end < native->path.last.length;
    shape->knows_sp = depth_of(&future, arch->sp, caller_sp, &shape->sp_depth);
    shape->knows_fp = depth_of(&future, arch->fp, caller_sp, &shape->fp_depth);
    shape->pc_offset = has_link ? slot_holding(&future, return_address, caller_sp, shape) : -WORD;
    shape->fp_offset = slot_holding(&future, caller_fp, caller_sp, shape);
    return true;
}

static bool leaves_sp_aligned(const pu_walk *walk, const pu_rule *rule) {
    uint64_t sp = walk->interrupted ? walk->sp : 0;
    return rule->kind != PU_RULE_FIXED_SIZE || (sp + (uint64_t)rule->size) % STACK_ALIGNMENT == 0;
}

static bool is_possible(const pu_walk *walk, const pu_rule *rule) {
    bool is_saved = rule->pc_offset != PU_IN_REGISTER;
    if (rule->kind == PU_RULE_FRAME_POINTER)
        return is_saved;
    return is_saved ? rule->size >= -(int64_t)rule->pc_offset && rule->pc_offset < 0
                    : walk->interrupted && rule->size >= 0;
}

static bool lowers_sp(const pu_arch *arch, const pu_instruction *instruction) {
    for (const pu_effect *at = instruction->effects; at < instruction->effects + instruction->effect_count; at++)
        if (at->operation == PU_SET && at->value == arch->sp && at->base == arch->sp && at->amount < 0)
            return true;
    return false;
}

/* Where a prologue may begin: the first instruction to lower sp after each place where a function may end. The nearest
 * are kept, in a ring. x86-64 decoding falls into step within a few instructions of wherever it begins. */
static size_t find_starts(const pu_code *code, uint64_t pc, uint64_t starts[MAX_STARTS]) {
    size_t count = 0;
    bool may_start = true;
    for (uint64_t address = pc - PU_MIN(pc - code->range.start, LOOK_BACK_BYTES); address <= pc;) {
        pu_instruction instruction;
        pu_cursor first = pu_code_bytes(code, address, 1);
        bool is_padding = code->arch->id == PU_X86_64 && !pu_cursor_byte(&first);
        if (is_padding || !pu_code_decode(code, address, &instruction))
            instruction = (pu_instruction){.length = code->arch->id == PU_X86_64 ? 1 : 4, .flow = PU_FLOW_TRAP};
        if (may_start && lowers_sp(code->arch, &instruction)) {
            starts[count++ % MAX_STARTS] = address;
            may_start = false;
        }
        may_start |= instruction.flow != PU_FLOW_NEXT && instruction.flow != PU_FLOW_BRANCH;
        address += instruction.length;
    }
    return count;
}

static pu_rule rule_for(const pu_shape *shape, bool by_fp) {
    return (pu_rule){.kind = by_fp ? PU_RULE_FRAME_POINTER : PU_RULE_FIXED_SIZE,
                     .size = by_fp ? shape->fp_depth : shape->sp_depth,
                     .pc_offset = shape->pc_offset,
                     .fp_offset = shape->fp_offset};
}

/* Returns where the prologue is, or 0. */
static uint64_t by_way_in(pu_native *native, const pu_code *code, const pu_walk *walk, bool may_use_fp, pu_rule *rule) {
    uint64_t starts[MAX_STARTS];
    size_t count = find_starts(code, walk->pc, starts);
    for (size_t i = count; i-- && count - i <= MAX_STARTS;) {
        pu_shape shape;
        if (!pu_shape_at(native, code, starts[i % MAX_STARTS], walk->pc, &shape) || !shape.is_exact ||
            shape.pc_offset == PU_IN_REGISTER)
            continue;
        bool by_fp = may_use_fp && shape.knows_fp && shape.fp_offset == -shape.fp_depth &&
                     shape.pc_offset == shape.fp_offset + WORD;
        *rule = rule_for(&shape, false);
        bool by_sp = shape.knows_sp && leaves_sp_aligned(walk, rule);
        /* Only generated code may leave the stack misaligned at a call. */
        if (by_fp && (by_sp || !shape.knows_sp || !code->module))
            *rule = rule_for(&shape, true);
        if (by_sp || rule->kind == PU_RULE_FRAME_POINTER)
            return starts[i % MAX_STARTS];
    }
    return 0;
}

uint64_t pu_find_prologue(pu_native *native, const pu_code *code, uint64_t address) {
    pu_rule unused;
    return by_way_in(native, code, &(pu_walk){.pc = address}, true, &unused);
}

static pu_verdict judge_way_out(void *context, uint64_t address, const pu_instruction *instruction) {
    const search *s = context;
    pu_range function;
    if (instruction->flow == PU_FLOW_RETURN)
        return PU_GOAL;
    if (instruction->flow == PU_FLOW_CALL && !s->passes_calls)
        return PU_DEAD_END;
    bool is_tail_call = instruction->flow == PU_FLOW_JUMP &&
                        pu_code_function(&s->code, instruction->destination, &function) &&
                        function.start == instruction->destination;
    (void)address;
    return is_tail_call || instruction->flow == PU_FLOW_INDIRECT_JUMP ? PU_FALLBACK : PU_PASS;
}

/* Linkers and compilers keep x16 and x17 for jumps to other functions. On x86-64 alignment tells them from a switch. */
static bool is_jump_to_function(const pu_instruction *jump, const pu_arch *arch) {
    return jump->flow == PU_FLOW_JUMP || arch->id == PU_X86_64 || jump->effects[0].base == 16 ||
           jump->effects[0].base == 17;
}

enum { ONLY_RETURNS = 0, PASSES_CALLS = 1, ENDS_IN_TAIL_CALLS = 2 };

static bool by_way_out(pu_native *native, const pu_code *code, const pu_walk *walk, int liberties, pu_rule *rule) {
    pu_path *path = &native->path;
    search s = {*code, 0, liberties & PASSES_CALLS};
    if (!pu_path_find(path, &(pu_path_query){code->arch, &s, pu_code_fetch, judge_way_out, PATH_BUDGET}, walk->pc))
        return false;
    bool returns = path->last.flow == PU_FLOW_RETURN;
    if (returns)
        pu_path_include_last(path);
    else if (liberties & ENDS_IN_TAIL_CALLS && code->module && is_jump_to_function(&path->last, code->arch))
        pu_path_add_return(path, code->arch, 0);
    else
        return false;
    pu_path_rule_make(native->base.walker, path, rule);
    bool cannot_stray = returns && !s.passes_calls && walk->interrupted;
    if (rule->kind == PU_RULE_PATH)
        return cannot_stray;
    return is_possible(walk, rule) && (cannot_stray || leaves_sp_aligned(walk, rule));
}

bool pu_analyse_frame(pu_native *native, const pu_code *code, const pu_walk *walk, bool may_use_fp, pu_rule *rule) {
    if (!may_use_fp)
        return by_way_in(native, code, walk, false, rule);
    return by_way_out(native, code, walk, ONLY_RETURNS, rule) || by_way_out(native, code, walk, PASSES_CALLS, rule) ||
           by_way_in(native, code, walk, true, rule) ||
           by_way_out(native, code, walk, PASSES_CALLS | ENDS_IN_TAIL_CALLS, rule);
}

static bool begins_with_push(const pu_code *code, uint64_t start, uint64_t pc) {
    enum { MAX_INSTRUCTIONS = 4 };
    pu_instruction next;
    for (size_t i = 0; i < MAX_INSTRUCTIONS && start < pc && pu_code_decode(code, start, &next);
         i++, start += next.length)
        if (lowers_sp(code->arch, &next) || next.flow != PU_FLOW_NEXT)
            return next.flow == PU_FLOW_NEXT;
    return false;
}

/* Up to version 14, clang describes only a function's body on AArch64. Some assembly, such as glibc's multiplication
 * of big numbers on x86-64, has an entry that mentions none of its pushes. */
static bool leaves_something_out(const pu_code *code, const pu_walk *walk, const pu_fde *fde, const pu_rule *rule) {
    if (code->arch->id == PU_AARCH64)
        return pu_cfi_count_changes(fde, code->arch) == 1;
    return rule->kind == PU_RULE_FIXED_SIZE && rule->size == WORD && !pu_cfi_count_changes(fde, code->arch) &&
           begins_with_push(code, fde->function.start + code->module->bias, walk->pc);
}

bool pu_refine_rule(pu_native *native, const pu_code *code, const pu_walk *walk, const pu_fde *fde, pu_rule *rule) {
    if (!walk->interrupted || rule->kind == PU_RULE_LAST || !leaves_something_out(code, walk, fde, rule))
        return false;
    uint64_t start = fde->function.start + code->module->bias;
    pu_rule refined = {0};
    pu_shape shape;
    if (!by_way_out(native, code, walk, ENDS_IN_TAIL_CALLS, &refined)) {
        if (!pu_shape_at(native, code, start, walk->pc, &shape) || !shape.is_exact)
            return false;
        bool has_fp = shape.knows_fp && shape.fp_offset == -shape.fp_depth && shape.pc_offset != PU_IN_REGISTER;
        if (has_fp ? rule->kind == PU_RULE_FRAME_POINTER : !shape.knows_sp)
            return false;
        refined = rule_for(&shape, has_fp && !shape.knows_sp);
    }
    if (!memcmp(&refined, rule, sizeof refined))
        return false;
    *rule = refined;
    return true;
}

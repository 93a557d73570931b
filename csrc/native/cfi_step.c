#include "native/cfi_step.h"

enum { MAX_EXPRESSION_BYTES = 256 };

static bool simplify_place(pu_place place, int32_t *offset) {
    *offset = place.kind == PU_AT_OFFSET ? place.amount : PU_IN_REGISTER;
    return place.kind == PU_AT_OFFSET || place.kind == PU_UNCHANGED;
}

bool pu_row_simplify(const pu_row *row, const pu_arch *arch, pu_rule *rule) {
    pu_place return_address = row->registers[row->return_register];
    if (return_address.kind == PU_UNDEFINED) {
        rule->kind = PU_RULE_LAST;
        rule->detail[0] = PU_ROOT;
        return true;
    }
    rule->kind = row->cfa.reg == arch->sp ? PU_RULE_FIXED_SIZE : PU_RULE_FRAME_POINTER;
    rule->size = row->cfa.amount;
    if (row->is_signal_frame || row->cfa.kind != PU_IS_REGISTER || row->registers[arch->sp].kind != PU_UNCHANGED ||
        (row->cfa.reg != arch->sp && row->cfa.reg != arch->fp) ||
        (return_address.kind == PU_UNCHANGED && row->return_register != arch->link) ||
        !simplify_place(return_address, &rule->pc_offset) ||
        !simplify_place(row->registers[arch->fp], &rule->fp_offset))
        return false;
    /* A slot in the red zone is not in a sample's copy, which must not end the walk. */
    return rule->kind == PU_RULE_FRAME_POINTER || (int64_t)rule->size + rule->fp_offset >= 0;
}

typedef struct {
    pu_cfi_table *table;
    const pu_walk *walk;
    /* NULL while the CFA itself is being found. */
    const uint64_t *cfa;
    bool is_in_epilogue;
} frame;

static pu_reason evaluate(const frame *in, int32_t position, uint64_t *value) {
    pu_cursor code = pu_view_within(&in->table->view, in->table->bytes, (uint64_t)position, MAX_EXPRESSION_BYTES);
    uint64_t size = pu_cursor_leb128(&code, false);
    const uint8_t *bytes = pu_cursor_take(&code, size);
    return bytes ? pu_expression_evaluate(pu_cursor_over(bytes, size), in->walk, in->cfa, value) : PU_NO_UNWIND_INFO;
}

/* After realigning the stack gcc describes slots by fp, and goes on doing so once the epilogue has popped fp itself. */
static bool is_popped(const frame *in, uint64_t slot) {
    return in->is_in_epilogue && (slot < in->walk->sp || slot >= *in->cfa);
}

static pu_reason recover(const frame *in, pu_place place, uint8_t reg, uint64_t *value) {
    pu_reason reason = PU_OK;
    switch (place.kind) {
    case PU_UNCHANGED: return pu_walk_register(in->walk, reg, value) ? PU_OK : PU_UNKNOWN_REGISTER;
    case PU_IS_REGISTER:
        if (!pu_walk_register(in->walk, (uint8_t)place.reg, value))
            return PU_UNKNOWN_REGISTER;
        *value += (uint64_t)place.amount;
        return PU_OK;
    case PU_AT_OFFSET:
    case PU_IS_OFFSET: *value = *in->cfa + (uint64_t)place.amount; break;
    case PU_IS_EXPRESSION: reason = evaluate(in, place.amount, value); break;
    case PU_AT_EXPRESSION:
        if ((reason = evaluate(in, place.amount, value)) == PU_OK && is_popped(in, *value))
            return recover(in, (pu_place){0}, reg, value);
        break;
    default: return PU_UNKNOWN_REGISTER;
    }
    bool is_address = place.kind == PU_AT_OFFSET || place.kind == PU_AT_EXPRESSION;
    return reason == PU_OK && is_address ? pu_sample_word(in->walk->sample, *value, value) : reason;
}

static pu_reason find_caller(const pu_row *row, pu_cfi_table *table, const pu_walk *walk, pu_registers *caller) {
    const pu_arch *arch = walk->arch;
    uint64_t cfa = 0;
    frame in = {table, walk, NULL, false};
    pu_reason reason = row->cfa.kind ? recover(&in, row->cfa, PU_NO_REGISTER, &cfa) : PU_NO_UNWIND_INFO;
    if (reason != PU_OK)
        return reason;
    in.cfa = &cfa;
    in.is_in_epilogue = walk->interrupted && !row->is_signal_frame && row->cfa.kind == PU_IS_REGISTER;
    uint32_t wanted = row->is_signal_frame ? UINT32_MAX : walk->all_registers ? arch->callee_saved : 1u << arch->fp;
    for (uint8_t reg = 0; reg < arch->register_count; reg++)
        if (wanted >> reg & 1 && recover(&in, row->registers[reg], reg, &caller->values[reg]) == PU_OK)
            caller->known |= 1u << reg;
    caller->values[arch->sp] = cfa;
    if (row->registers[arch->sp].kind > PU_UNDEFINED)
        reason = recover(&in, row->registers[arch->sp], arch->sp, &caller->values[arch->sp]);
    if (reason != PU_OK)
        return reason;
    return recover(&in, row->registers[row->return_register], (uint8_t)row->return_register, &caller->pc);
}

pu_reason pu_row_step(const pu_row *row, pu_cfi_table *table, pu_walk *walk) {
    pu_registers caller = {0};
    pu_reason reason = find_caller(row, table, walk, &caller);
    walk->wants_all_registers |= reason == PU_UNKNOWN_REGISTER && !walk->interrupted;
    if (reason == PU_OK && !row->is_signal_frame)
        reason = pu_walk_return(walk, caller.pc, caller.values[walk->arch->sp]);
    if (reason != PU_OK)
        return reason;
    if (!row->is_signal_frame)
        caller.pc = walk->pc;
    pu_walk_interrupt(walk, &caller);
    walk->interrupted = row->is_signal_frame;
    return PU_OK;
}

/* Runs the DW_CFA instructions of an entry up to an address. */
#include "native/cfi.h"

enum {
    NOP,
    SET_LOC,
    ADVANCE_LOC1,
    ADVANCE_LOC2,
    ADVANCE_LOC4,
    OFFSET_EXTENDED,
    RESTORE_EXTENDED,
    UNDEFINED,
    SAME_VALUE,
    REGISTER,
    REMEMBER_STATE,
    RESTORE_STATE,
    DEF_CFA,
    DEF_CFA_REGISTER,
    DEF_CFA_OFFSET,
    DEF_CFA_EXPRESSION,
    EXPRESSION,
    OFFSET_EXTENDED_SF,
    DEF_CFA_SF,
    DEF_CFA_OFFSET_SF,
    VAL_OFFSET,
    VAL_OFFSET_SF,
    VAL_EXPRESSION,
    NEGATE_RA_STATE_WITH_PC = 0x2c,
    NEGATE_RA_STATE,
    GNU_ARGS_SIZE,
    GNU_NEGATIVE_OFFSET_EXTENDED,
    /* These carry an operand in their low six bits. */
    ADVANCE_LOC = 0x40,
    OFFSET = 0x80,
    RESTORE = 0xc0,
};

enum { MAX_REMEMBERED = 16 };

typedef struct {
    const pu_fde *fde;
    const pu_arch *arch;
    pu_cursor code;
    uint64_t code_end, location;
    /* The most that sp has been below the CFA so far. */
    int64_t deepest;
    pu_row *row;
    uint64_t cfa_changed_at;
    size_t cfa_changes, remembered_count;
    pu_row initial, remembered[MAX_REMEMBERED];
} machine;

static uint64_t operand(machine *m) {
    return pu_cursor_leb128(&m->code, false);
}

static int32_t narrow(machine *m, uint64_t amount) {
    m->code.failed |= (int64_t)amount != (int32_t)amount;
    return (int32_t)amount;
}

static int32_t factored(machine *m, bool is_signed) {
    return narrow(m, pu_cursor_leb128(&m->code, is_signed) * m->fde->cie.data_factor);
}

static uint16_t register_operand(machine *m) {
    uint64_t reg = operand(m);
    return (uint16_t)PU_MIN(reg, PU_NO_REGISTER);
}

static uint64_t position(const machine *m) {
    return m->code_end - pu_cursor_left(&m->code);
}

static int32_t skip_expression(machine *m) {
    int32_t start = narrow(m, position(m));
    pu_cursor_take(&m->code, operand(m));
    return start;
}

static void set_register(machine *m, uint8_t opcode, uint16_t reg) {
    pu_place place = {0};
    switch (opcode) {
    case OFFSET:
    case OFFSET_EXTENDED:
    case OFFSET_EXTENDED_SF: place = (pu_place){factored(m, opcode == OFFSET_EXTENDED_SF), PU_AT_OFFSET, 0}; break;
    case GNU_NEGATIVE_OFFSET_EXTENDED:
        place = (pu_place){narrow(m, -(uint64_t)factored(m, false)), PU_AT_OFFSET, 0};
        break;
    case VAL_OFFSET:
    case VAL_OFFSET_SF: place = (pu_place){factored(m, opcode == VAL_OFFSET_SF), PU_IS_OFFSET, 0}; break;
    case RESTORE:
    case RESTORE_EXTENDED: place = m->initial.registers[reg % PU_REGISTER_COUNT]; break;
    case UNDEFINED: place.kind = PU_UNDEFINED; break;
    case SAME_VALUE: break;
    case REGISTER: place = (pu_place){0, PU_IS_REGISTER, register_operand(m)}; break;
    case EXPRESSION: place = (pu_place){skip_expression(m), PU_AT_EXPRESSION, 0}; break;
    case VAL_EXPRESSION: place = (pu_place){skip_expression(m), PU_IS_EXPRESSION, 0}; break;
    default: m->code.failed = true;
    }
    /* Vector registers do not matter to a walk. */
    if (reg < PU_REGISTER_COUNT)
        m->row->registers[reg] = place;
}

static void set_cfa(machine *m, uint8_t opcode) {
    pu_place *cfa = &m->row->cfa;
    if (opcode == DEF_CFA || opcode == DEF_CFA_SF || opcode == DEF_CFA_REGISTER) {
        cfa->kind = PU_IS_REGISTER;
        cfa->reg = register_operand(m);
    }
    if (opcode == DEF_CFA || opcode == DEF_CFA_OFFSET)
        cfa->amount = narrow(m, operand(m));
    else if (opcode == DEF_CFA_SF || opcode == DEF_CFA_OFFSET_SF)
        cfa->amount = factored(m, true);
    else if (opcode == DEF_CFA_EXPRESSION)
        *cfa = (pu_place){skip_expression(m), PU_IS_EXPRESSION, 0};
    m->cfa_changes += m->location != m->cfa_changed_at;
    m->cfa_changed_at = m->location;
    bool by_sp = cfa->kind == PU_IS_REGISTER && cfa->reg == m->arch->sp;
    m->deepest = PU_MAX(m->deepest, by_sp ? cfa->amount : INT32_MAX);
}

static void execute(machine *m, uint8_t byte) {
    const pu_cie *cie = &m->fde->cie;
    uint8_t opcode = byte & 0xc0 ? byte & 0xc0 : byte;
    switch (opcode) {
    case ADVANCE_LOC: m->location += (byte & 0x3f) * cie->code_factor; break;
    case ADVANCE_LOC1:
    case ADVANCE_LOC2:
    case ADVANCE_LOC4:
        m->location += pu_cursor_unsigned(&m->code, 1u << (opcode - ADVANCE_LOC1)) * cie->code_factor;
        break;
    case SET_LOC:
        m->location = pu_cfi_pointer(&m->code, cie->pointer_encoding, m->fde->table->address + position(m));
        break;
    case DEF_CFA:
    case DEF_CFA_SF:
    case DEF_CFA_REGISTER:
    case DEF_CFA_OFFSET:
    case DEF_CFA_OFFSET_SF:
    case DEF_CFA_EXPRESSION: set_cfa(m, opcode); break;
    case REMEMBER_STATE:
        if (!(m->code.failed = m->remembered_count == MAX_REMEMBERED))
            m->remembered[m->remembered_count++] = *m->row;
        break;
    case RESTORE_STATE:
        if (!(m->code.failed = !m->remembered_count))
            *m->row = m->remembered[--m->remembered_count];
        break;
    case GNU_ARGS_SIZE: operand(m); break;
    /* Every return address is masked, signed or not. */
    case NEGATE_RA_STATE:
    case NEGATE_RA_STATE_WITH_PC:
    case NOP: break;
    case OFFSET:
    case RESTORE: set_register(m, opcode, byte & 0x3f); break;
    default: set_register(m, opcode, register_operand(m));
    }
}

static bool run(machine *m, pu_range program, uint64_t address) {
    pu_cfi_table *table = m->fde->table;
    m->code = pu_view_within(&table->view, table->bytes, program.start, program.end - program.start);
    m->code_end = program.end;
    m->location = m->fde->function.start;
    if (position(m) != program.start)
        return false;
    while (pu_cursor_left(&m->code) && !m->code.failed && m->location <= address)
        execute(m, pu_cursor_byte(&m->code));
    return !m->code.failed;
}

/* A slot below sp that was once inside the frame has been popped. One that never was lies in the red zone. */
static void forget_popped(const machine *m) {
    pu_row *row = m->row;
    if (row->cfa.kind != PU_IS_REGISTER || row->cfa.reg != m->arch->sp)
        return;
    for (pu_place *place = row->registers; place < row->registers + m->arch->register_count; place++)
        if (place->kind == PU_AT_OFFSET && -(int64_t)place->amount > row->cfa.amount &&
            -(int64_t)place->amount <= m->deepest)
            *place = (pu_place){0};
}

/* On AArch64, glibc's lazy resolver leaves out of its frame the pair that the PLT has pushed for it. */
static void include_pushed_pair(machine *m) {
    enum { PAIR = 16 };
    pu_row *row = m->row;
    pu_place link = row->registers[row->return_register];
    if (row->return_register != m->arch->link || link.kind != PU_AT_OFFSET || link.amount != PAIR / 2 ||
        row->cfa.kind != PU_IS_REGISTER || row->is_signal_frame)
        return;
    row->cfa.amount = narrow(m, (uint64_t)row->cfa.amount + PAIR);
    m->deepest += PAIR;
    for (pu_place *place = row->registers; place < row->registers + PU_REGISTER_COUNT; place++)
        if (place->kind == PU_AT_OFFSET)
            place->amount = narrow(m, (uint64_t)place->amount - PAIR);
}

/* The machine is too large to clear for every row. */
static bool run_entry(machine *m, const pu_fde *fde, const pu_arch *arch, uint64_t address, pu_row *row) {
    m->fde = fde;
    m->arch = arch;
    m->row = row;
    m->deepest = 0;
    m->remembered_count = m->cfa_changes = 0;
    m->cfa_changed_at = fde->function.start;
    m->initial = *row =
        (pu_row){.return_register = fde->cie.return_register, .is_signal_frame = fde->cie.is_signal_frame};
    if (!run(m, fde->cie.program, address))
        return false;
    m->initial = *row;
    return run(m, fde->program, address);
}

bool pu_cfi_row(const pu_fde *fde, const pu_arch *arch, uint64_t address, pu_row *row) {
    machine m;
    if (!run_entry(&m, fde, arch, address, row))
        return false;
    include_pushed_pair(&m);
    forget_popped(&m);
    return true;
}

size_t pu_cfi_count_changes(const pu_fde *fde, const pu_arch *arch) {
    machine m;
    pu_row last;
    return run_entry(&m, fde, arch, fde->function.end - 1, &last) ? m.cfa_changes : SIZE_MAX;
}

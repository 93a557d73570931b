/* The DWARF expressions that may stand in call frame information. */
#include "native/cfi_step.h"

/* clang-format off */
enum {
    DEREF = 0x06, CONST1U = 0x08, CONST8S = 0x0f, CONSTU, CONSTS, DUP, DROP, OVER, PICK, SWAP, ROT,
    ABS = 0x19, AND, DIV, MINUS, MOD, MUL, NEG, NOT, OR, PLUS, PLUS_UCONST, SHL, SHR, SHRA, XOR,
    BRA, EQ, GE, GT, LE, LT, NE, SKIP, LIT0, LIT31 = 0x4f, BREG0 = 0x70, BREG31 = 0x8f,
    BREGX = 0x92, DEREF_SIZE = 0x94, NOP = 0x96,
};
/* clang-format on */

enum { MAX_STACK = 32, MAX_STEPS = 1024, X86_64_RIP = 16 };

typedef struct {
    const pu_walk *walk;
    const uint8_t *start;
    pu_cursor code;
    pu_reason reason;
    size_t depth;
    uint64_t stack[MAX_STACK];
} machine;

static void push(machine *m, uint64_t value) {
    if (m->depth == MAX_STACK)
        m->code.failed = true;
    else
        m->stack[m->depth++] = value;
}

static uint64_t peek(machine *m, size_t below_top) {
    m->code.failed |= below_top >= m->depth;
    return m->code.failed ? 0 : m->stack[m->depth - 1 - below_top];
}

static uint64_t pop(machine *m) {
    uint64_t value = peek(m, 0);
    m->depth -= !m->code.failed;
    return value;
}

static void push_register(machine *m, uint64_t reg) {
    uint64_t value = m->walk->pc;
    bool is_pc = m->walk->arch->id == PU_X86_64 && reg == X86_64_RIP;
    if (!is_pc && !pu_walk_register(m->walk, (uint8_t)PU_MIN(reg, PU_NO_REGISTER), &value))
        m->reason = PU_UNKNOWN_REGISTER;
    push(m, value + pu_cursor_leb128(&m->code, true));
}

static void dereference(machine *m, size_t size) {
    uint64_t address = pop(m), value = 0;
    if (!(m->code.failed |= size > sizeof value))
        m->reason = pu_sample_read(m->walk->sample, address, &value, size);
    push(m, value);
}

static void jump(machine *m, bool taken) {
    int64_t to = pu_cursor_signed(&m->code, 2);
    to += m->code.at - m->start;
    if (taken && !(m->code.failed |= to < 0 || to > m->code.end - m->start))
        m->code.at = m->start + to;
}

static uint64_t combine(machine *m, uint8_t opcode) {
    uint64_t right = pop(m), left = pop(m);
    if ((opcode == DIV || opcode == MOD) && !right)
        opcode = 0;
    switch (opcode) {
    case AND: return left & right;
    case OR: return left | right;
    case XOR: return left ^ right;
    case PLUS: return left + right;
    case MINUS: return left - right;
    case MUL: return left * right;
    case DIV: return right == UINT64_MAX ? -left : (uint64_t)((int64_t)left / (int64_t)right);
    case MOD: return left % right;
    case SHL: return right < 64 ? left << right : 0;
    case SHR: return right < 64 ? left >> right : 0;
    case SHRA: return (uint64_t)((int64_t)left >> PU_MIN(right, 63));
    case EQ: return left == right;
    case NE: return left != right;
    case GE: return (int64_t)left >= (int64_t)right;
    case GT: return (int64_t)left > (int64_t)right;
    case LE: return (int64_t)left <= (int64_t)right;
    case LT: return (int64_t)left < (int64_t)right;
    default: m->code.failed = true; return 0;
    }
}

/* Moves the top value below the next `count`. */
static void sink(machine *m, size_t count) {
    uint64_t top = peek(m, 0);
    peek(m, count);
    if (m->code.failed)
        return;
    uint64_t *lowest = &m->stack[m->depth - 1 - count];
    memmove(lowest + 1, lowest, count * sizeof *lowest);
    *lowest = top;
}

static void push_constant(machine *m, uint8_t opcode) {
    size_t size = (size_t)1 << (opcode - CONST1U) / 2;
    push(m, opcode & 1 ? (uint64_t)pu_cursor_signed(&m->code, size) : pu_cursor_unsigned(&m->code, size));
}

static void execute(machine *m, uint8_t opcode) {
    switch (opcode) {
    case LIT0 ... LIT31: push(m, opcode - LIT0); break;
    case CONST1U ... CONST8S: push_constant(m, opcode); break;
    case CONSTU:
    case CONSTS: push(m, pu_cursor_leb128(&m->code, opcode == CONSTS)); break;
    case BREG0 ... BREG31: push_register(m, opcode - BREG0); break;
    case BREGX: push_register(m, pu_cursor_leb128(&m->code, false)); break;
    case DEREF: dereference(m, 8); break;
    case DEREF_SIZE: dereference(m, pu_cursor_byte(&m->code)); break;
    case DUP: push(m, peek(m, 0)); break;
    case OVER: push(m, peek(m, 1)); break;
    case PICK: push(m, peek(m, pu_cursor_byte(&m->code))); break;
    case DROP: pop(m); break;
    case SWAP: sink(m, 1); break;
    case ROT: sink(m, 2); break;
    case ABS: push(m, (int64_t)peek(m, 0) < 0 ? -pop(m) : pop(m)); break;
    case NEG: push(m, -pop(m)); break;
    case NOT: push(m, ~pop(m)); break;
    case PLUS_UCONST: push(m, pop(m) + pu_cursor_leb128(&m->code, false)); break;
    case SKIP: jump(m, true); break;
    case BRA: jump(m, pop(m)); break;
    case NOP: break;
    default: push(m, combine(m, opcode));
    }
}

pu_reason pu_expression_evaluate(pu_cursor code, const pu_walk *walk, const uint64_t *first, uint64_t *result) {
    machine m = {.walk = walk, .start = code.at, .code = code, .reason = PU_OK};
    if (first)
        push(&m, *first);
    for (size_t steps = 0; pu_cursor_left(&m.code) && !m.code.failed && m.reason == PU_OK; steps++) {
        execute(&m, pu_cursor_byte(&m.code));
        m.code.failed |= steps == MAX_STEPS;
    }
    *result = pop(&m);
    return m.code.failed ? PU_NO_UNWIND_INFO : m.reason;
}

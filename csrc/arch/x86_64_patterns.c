/* The x86-64 instructions that prologues, epilogues and stubs are made of, and what each does to a frame.
 * All others (a stack bang, a barrier's compare, a poll) leave sp, and the words that a frame keeps, alone. */
#include "arch/x86_64.h"

enum { WORD = 8 };

static void push(pu_instruction *out, uint8_t value) {
    pu_add_effect(out, PU_STORE, value, PU_RSP, -WORD);
    pu_add_effect(out, PU_SET, PU_RSP, PU_RSP, -WORD);
}

static void pop(pu_instruction *out, uint8_t value) {
    pu_add_effect(out, PU_SET, PU_RSP, PU_RSP, WORD);
    pu_add_effect(out, PU_LOAD, value, PU_RSP, -WORD);
}

static void read_operand(pu_instruction *out, uint8_t into, const pu_x86_fields *x) {
    pu_add_effect(out, x->in_memory ? PU_LOAD : PU_SET, into, x->base, x->displacement);
}

/* Only stores through sp, and to the return address of a frame, are followed. Another base may have been changed by
 * an instruction that has no pattern. */
static void write_operand(pu_instruction *out, uint8_t value, const pu_x86_fields *x) {
    if (!x->in_memory)
        pu_add_effect(out, PU_SET, x->base, value, 0);
    else if (x->base == PU_RSP || (x->base == PU_RBP && x->displacement == WORD))
        pu_add_effect(out, PU_STORE, value, x->base, x->displacement);
}

/* Prologues. */
static const char *match_push(const pu_x86_fields *x, pu_instruction *out) {
    /* push rbp */
    if ((x->opcode & ~7) == 0x50) {
        push(out, x->reg);
        return "push";
    }
    /* push 0
     * pushf */
    if (x->opcode == 0x68 || x->opcode == 0x6a || x->opcode == 0x9c) {
        push(out, PU_NO_REGISTER);
        return "push";
    }
    /* push [rsp + 0x20] */
    if (x->opcode == 0xff && x->extension == 6) {
        read_operand(out, PU_TEMPORARY, x);
        push(out, PU_TEMPORARY);
        return "push";
    }
    return NULL;
}

/* Epilogues. */
static const char *match_pop(const pu_x86_fields *x, pu_instruction *out) {
    /* pop rbp
     * popf */
    if ((x->opcode & ~7) == 0x58 || x->opcode == 0x9d) {
        pop(out, x->opcode == 0x9d ? PU_NO_REGISTER : x->reg);
        return "pop";
    }
    /* pop [rsp + 0x28] */
    if (x->opcode == 0x8f) {
        pop(out, PU_TEMPORARY);
        write_operand(out, PU_TEMPORARY, x);
        return "pop";
    }
    /* leave */
    if (x->opcode == 0xc9) {
        pu_add_effect(out, PU_SET, PU_RSP, PU_RBP, 0);
        pop(out, PU_RBP);
        return "leave the frame";
    }
    return NULL;
}

/* Both: making room for a frame and giving it back. */
static const char *match_arithmetic(const pu_x86_fields *x, pu_instruction *out) {
    enum { ADD = 0, AND = 4, SUB = 5, CMP = 7 };
    /* sub rsp, 0x30
     * add rsp, 0x30
     * and rsp, -16 */
    if ((x->opcode == 0x81 || x->opcode == 0x83) && !x->in_memory && x->extension != CMP) {
        bool adds = x->extension == ADD || x->extension == SUB;
        pu_operation operation = adds ? PU_SET : x->extension == AND ? PU_ALIGN : PU_FORGET;
        pu_add_effect(out, operation, x->base, x->base, x->extension == SUB ? -x->immediate : x->immediate);
        return x->base != PU_RSP ? NULL : adds ? "move sp" : "align sp";
    }
    /* sub rsp, rbx */
    if (x->opcode < 0x38 && (x->opcode & 5) == 1 && (x->opcode & 2 || !x->in_memory)) {
        uint8_t changed = x->opcode & 2 ? x->reg : x->base;
        pu_add_effect(out, PU_FORGET, changed, PU_NO_REGISTER, 0);
        return changed == PU_RSP ? "move sp by a variable amount" : NULL;
    }
    return NULL;
}

/* Both: setting up fp, saving and restoring it, sp or the return address. */
static const char *match_move(const pu_x86_fields *x, pu_instruction *out) {
    switch (x->opcode) {
    /* mov [rsp + 0x20], rbp
     * mov rbp, rsp */
    case 0x89: write_operand(out, x->reg, x); break;
    /* mov rbx, [rbp - 8]
     * mov rsp, rbx */
    case 0x8b: read_operand(out, x->reg, x); break;
    /* lea rsp, [rbp - 0x28] */
    case 0x8d: pu_add_effect(out, PU_SET, x->reg, x->base, x->displacement); break;
    /* xchg rbx, [rsp] */
    case 0x87:
        read_operand(out, PU_TEMPORARY, x);
        write_operand(out, x->reg, x);
        pu_add_effect(out, PU_SET, x->reg, PU_TEMPORARY, 0);
        break;
    /* mov qword [rsp + 8], 0 */
    case 0xc7: write_operand(out, PU_NO_REGISTER, x); break;
    default: return NULL;
    }
    return x->reg == PU_RSP || x->base == PU_RSP || x->reg == PU_RBP ? "move" : NULL;
}

static const char *flow(pu_instruction *out, pu_flow kind, const char *pattern) {
    out->flow = (uint8_t)kind;
    return pattern;
}

static const char *match_direct_flow(const pu_x86_fields *x, pu_instruction *out, uint64_t next) {
    out->destination = next + (uint64_t)x->immediate;
    /* call resolve_static_call */
    if (x->opcode == 0xe8 && x->immediate)
        return flow(out, PU_FLOW_CALL, "call");
    /* call next        ; only to push the pc */
    if (x->opcode == 0xe8) {
        push(out, PU_NO_REGISTER);
        return "push";
    }
    /* jmp done */
    if (x->opcode == 0xe9 || x->opcode == 0xeb)
        return flow(out, PU_FLOW_JUMP, "jump");
    /* ja return_poll_slow_path */
    if ((x->opcode & ~0xf) == 0x70 || (x->opcode & ~0xf) == 0x180 || (x->opcode & ~3) == 0xe0)
        return flow(out, PU_FLOW_BRANCH, "branch");
    out->destination = 0;
    return NULL;
}

static const char *match_indirect_flow(const pu_x86_fields *x, pu_instruction *out) {
    /* ret */
    if (x->opcode == 0xc3 || x->opcode == 0xc2) {
        pop(out, PU_DESTINATION);
        pu_add_effect(out, PU_SET, PU_RSP, PU_RSP, x->immediate);
        return flow(out, PU_FLOW_RETURN, "return");
    }
    /* call r10 */
    if (x->opcode == 0xff && x->extension == 2)
        return flow(out, PU_FLOW_CALL, "call");
    /* jmp r13
     * jmp [rbx + 0x40] */
    if (x->opcode == 0xff && x->extension == 4) {
        read_operand(out, PU_DESTINATION, x);
        return flow(out, PU_FLOW_INDIRECT_JUMP, "indirect jump");
    }
    /* hlt
     * int3
     * ud2 */
    if (x->opcode == 0xf4 || x->opcode == 0xcc || x->opcode == 0x10b)
        return flow(out, PU_FLOW_TRAP, "trap");
    return NULL;
}

bool pu_x86_decode(const uint8_t *code, size_t size, uint64_t address, pu_instruction *out) {
    pu_x86_fields x;
    if (!pu_x86_split(code, size, &x))
        return false;
    *out = (pu_instruction){.length = x.length};
    const char *pattern = x.wide ? match_move(&x, out) : NULL;
    if (x.wide && !out->effect_count)
        pattern = match_arithmetic(&x, out);
    if (!pattern && !out->effect_count && !(pattern = match_direct_flow(&x, out, address + x.length)) &&
        !(pattern = match_push(&x, out)) && !(pattern = match_pop(&x, out)))
        pattern = match_indirect_flow(&x, out);
    out->pattern = pattern;
    return true;
}

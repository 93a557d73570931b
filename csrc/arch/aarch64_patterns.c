/* The AArch64 instructions that prologues, epilogues and stubs are made of, and what each does to a frame.
 * All others (a stack bang, a barrier's compare, a poll, signing the link register) leave sp, and the words that a
 * frame keeps, alone. */
#include "arch/aarch64.h"
#include "arch/aarch64_bits.h"

enum { WORD = 8 };

/* Register 31 is sp in some places, and in the others zero, which no frame cares about. */
static uint8_t register_or_sp(uint32_t word, unsigned low) {
    return (uint8_t)bits(word, low, 5);
}

static uint8_t register_or_zero(uint32_t word, unsigned low) {
    return bits(word, low, 5) == 31 ? PU_NO_REGISTER : (uint8_t)bits(word, low, 5);
}

/* Only stores through sp are followed. Another base may have been changed by an instruction that has no pattern. */
static void transfer(pu_instruction *out, bool loads, uint8_t value, uint8_t base, int64_t offset) {
    if (loads || base == PU_XSP)
        pu_add_effect(out, loads ? PU_LOAD : PU_STORE, value, base, offset);
}

/* Prologues and epilogues: the frame record, and pairs pushed inside a body.
 *   stp x29, x30, [sp, #-16]!      ldp x29, x30, [sp], #16
 *   stp x29, x30, [sp, #0x30]      ldp x29, x30, [sp, #0x30]
 *   stp d8, d9, [sp, #-64]! */
static const char *match_pair(uint32_t word, pu_instruction *out) {
    if ((word & 0x3a000000) != 0x28000000)
        return NULL;
    enum { POST_INDEX = 1, PRE_INDEX = 3 };
    unsigned size = bits(word, 30, 2), mode = bits(word, 23, 2);
    bool vector = bits(word, 26, 1), loads = bits(word, 22, 1);
    int64_t offset = signed_bits(word, 15, 7) * (vector ? 4 << size : 4 << size / 2);
    uint8_t base = register_or_sp(word, 5), first = register_or_zero(word, 0), second = register_or_zero(word, 10);
    if (!vector && size == 2) {
        int64_t at = mode == POST_INDEX ? 0 : offset;
        /* ldp x29, x30, [x29] must not lose its base halfway. */
        if (first != base)
            transfer(out, loads, first, base, at);
        transfer(out, loads, second, base, at + WORD);
        if (first == base)
            transfer(out, loads, first, base, at);
    }
    if (mode == POST_INDEX || mode == PRE_INDEX)
        pu_add_effect(out, PU_SET, base, base, offset);
    return base != PU_XSP ? NULL : loads ? "load a pair" : "store a pair";
}

/*   str x30, [sp, #-16]!      ldr x30, [sp], #16
 *   str x13, [sp, #8]         ldur x20, [x29, #-8] */
static const char *match_single(uint32_t word, pu_instruction *out) {
    enum { POST_INDEX = 1, PRE_INDEX = 3 };
    bool scaled = (word & 0x3b000000) == 0x39000000;
    if (!scaled && (word & 0x3b200000) != 0x38000000)
        return NULL;
    unsigned mode = scaled ? 0 : bits(word, 10, 2);
    int64_t offset = scaled ? (int64_t)bits(word, 10, 12) * WORD : signed_bits(word, 12, 9);
    uint8_t base = register_or_sp(word, 5);
    bool loads = bits(word, 22, 1);
    if ((word & 0xc4800000) == 0xc0000000)
        transfer(out, loads, register_or_zero(word, 0), base, mode == POST_INDEX ? 0 : offset);
    if (mode == POST_INDEX || mode == PRE_INDEX)
        pu_add_effect(out, PU_SET, base, base, offset);
    return base != PU_XSP ? NULL : loads ? "load" : "store";
}

/*   st1 {v0.1d-v3.1d}, [sp], x8      ld1 {v0.2d-v3.2d}, [sp], #64 */
static const char *match_vector_list(uint32_t word, pu_instruction *out) {
    static const uint8_t register_counts[16] = {[0] = 4, [2] = 4, [4] = 3, [6] = 3, [7] = 1, [8] = 2, [10] = 2};
    if ((word & 0xbfa00000) != 0x0c800000)
        return NULL;
    uint8_t base = register_or_sp(word, 5), step = register_or_zero(word, 16);
    if (step == PU_NO_REGISTER)
        pu_add_effect(out, PU_SET, base, base, register_counts[bits(word, 12, 4)] * (bits(word, 30, 1) ? 16 : 8));
    else
        pu_add_effect(out, PU_ADD, base, base, step);
    return base == PU_XSP ? "move sp" : NULL;
}

/* Both: making room for a frame and giving it back. */
static const char *match_arithmetic(uint32_t word, pu_instruction *out) {
    uint8_t value = register_or_sp(word, 0), base = register_or_sp(word, 5);
    bool subtracts = bits(word, 30, 1);
    /* sub sp, sp, #0x40      add x29, sp, #0x30      mov sp, x29 */
    if ((word & 0xbf800000) == 0x91000000) {
        int64_t amount = (int64_t)bits(word, 10, 12) << (12 * bits(word, 22, 1));
        pu_add_effect(out, PU_SET, value, base, subtracts ? -amount : amount);
        return value == PU_XSP ? "move sp" : value == PU_X29 ? "move" : NULL;
    }
    /* sub sp, sp, x8         ; a large frame, whose size was put in x8 */
    if ((word & 0xbfe00000) == 0x8b200000) {
        bool plain = bits(word, 10, 3) == 0 && bits(word, 13, 2) == 3;
        pu_add_effect(out, subtracts ? PU_SUBTRACT : PU_ADD, value, base,
                      plain ? register_or_zero(word, 16) : PU_NO_REGISTER);
        return value == PU_XSP ? "move sp by a register" : NULL;
    }
    /* sub x8, x20, x3, lsl #3 */
    if ((word & 0xbf200000) == 0x8b000000)
        pu_add_effect(out, PU_FORGET, register_or_zero(word, 0), PU_NO_REGISTER, 0);
    return NULL;
}

/* The constant of a logical instruction with a 64-bit element: a run of ones, rotated. 0 for any other. */
static int64_t logical_constant(uint32_t word) {
    unsigned ones = bits(word, 10, 6) + 1, rotation = bits(word, 16, 6);
    if (!bits(word, 22, 1) || ones == 64)
        return 0;
    uint64_t run = ((uint64_t)1 << ones) - 1;
    return (int64_t)(rotation ? run >> rotation | run << (64 - rotation) : run);
}

static void set_constant(pu_instruction *out, uint8_t value, int64_t constant, bool known) {
    pu_add_effect(out, known && constant == (int32_t)constant ? PU_CONSTANT : PU_FORGET, value, PU_NO_REGISTER,
                  constant);
}

/* Both: keeping sp or the return address in another register, and the sizes of large frames. */
static const char *match_move(uint32_t word, pu_instruction *out) {
    uint8_t value = register_or_zero(word, 0);
    int64_t constant = logical_constant(word),
            shifted = (int64_t)((uint64_t)bits(word, 5, 16) << 16 * bits(word, 21, 2));
    /* mov x19, x30 */
    if ((word & 0xffe0ffe0) == 0xaa0003e0) {
        pu_add_effect(out, PU_SET, value, register_or_zero(word, 16), 0);
        return value == PU_X29 || value == PU_X30 ? "move" : NULL;
    }
    /* and sp, x20, #-16 */
    if ((word & 0xff800000) == 0x92000000) {
        bool fits = constant && constant == (int32_t)constant;
        pu_add_effect(out, fits ? PU_ALIGN : PU_FORGET, register_or_sp(word, 0), register_or_zero(word, 5), constant);
        return register_or_sp(word, 0) == PU_XSP ? "align sp" : NULL;
    }
    /* orr x8, xzr, #0x1000 */
    if ((word & 0xff8003e0) == 0xb20003e0)
        set_constant(out, register_or_sp(word, 0), constant, constant != 0);
    /* mov x8, #0x1230      mov x8, #-32 */
    else if ((word & 0xbf800000) == 0x92800000)
        set_constant(out, value, bits(word, 30, 1) ? shifted : ~shifted, true);
    /* movk x8, #1, lsl #16      ; always into bits that are still clear */
    else if ((word & 0xff800000) == 0xf2800000)
        pu_add_effect(out, shifted == (int32_t)shifted ? PU_SET : PU_FORGET, value, value, shifted);
    /* adr x30, return_point */
    else if ((word & 0x1f000000) == 0x10000000)
        pu_add_effect(out, PU_FORGET, value, PU_NO_REGISTER, 0);
    return NULL;
}

static const char *flow(pu_instruction *out, pu_flow kind, const char *pattern) {
    out->flow = (uint8_t)kind;
    if (kind == PU_FLOW_CALL)
        pu_add_effect(out, PU_FORGET, PU_X30, PU_NO_REGISTER, 0);
    return pattern;
}

static const char *match_direct_flow(uint32_t word, pu_instruction *out, uint64_t address) {
    /* bl resolve_static_call
     * b done */
    if ((word & 0x7c000000) == 0x14000000) {
        out->destination = address + 4 * (uint64_t)signed_bits(word, 0, 26);
        return bits(word, 31, 1) ? flow(out, PU_FLOW_CALL, "call") : flow(out, PU_FLOW_JUMP, "jump");
    }
    /* b.hi return_poll_slow_path      cbz x0, done      tbnz x8, #0, slow_path */
    bool tests_bit = (word & 0x7e000000) == 0x36000000, conditional = (word & 0xff000000) == 0x54000000;
    if (!tests_bit && !conditional && (word & 0x7e000000) != 0x34000000)
        return NULL;
    out->destination = address + 4 * (uint64_t)signed_bits(word, 5, tests_bit ? 14 : 19);
    return conditional && bits(word, 1, 3) == 7 ? flow(out, PU_FLOW_JUMP, "jump") : flow(out, PU_FLOW_BRANCH, "branch");
}

static const char *match_indirect_flow(uint32_t word, pu_instruction *out) {
    enum { BR, BLR, RET };
    /* brk #0      hlt #0      dcps1 #0xdead      udf #0 */
    if (((word & 0xff000000) == 0xd4000000 && bits(word, 21, 3)) || word >> 16 == 0)
        return flow(out, PU_FLOW_TRAP, "trap");
    if ((word & 0xfe1f0000) != 0xd61f0000)
        return NULL;
    /* blr x8 */
    if (bits(word, 21, 3) == BLR)
        return flow(out, PU_FLOW_CALL, "call");
    /* ret      retaa      br x8 */
    uint8_t target = register_or_sp(word, 5) == 31 ? PU_X30 : register_or_sp(word, 5);
    pu_add_effect(out, PU_SET, PU_DESTINATION, target, 0);
    return bits(word, 21, 3) == RET ? flow(out, PU_FLOW_RETURN, "return")
                                    : flow(out, PU_FLOW_INDIRECT_JUMP, "indirect jump");
}

/* JDK 8's exception stubs. The move is only right in a method handle call, where it changes nothing.
 *   cbz w8, 1f
 *   mov sp, x29
 * 1: */
static bool skips_restoring_sp(const uint8_t *code, size_t size) {
    return size >= 8 && pu_load(code, 8) == 0x910003bf34000048;
}

bool pu_aarch64_decode(const uint8_t *code, size_t size, uint64_t address, pu_instruction *out) {
    static const char *(*const matchers[])(uint32_t, pu_instruction *) = {
        match_pair, match_single, match_vector_list, match_arithmetic, match_move, match_indirect_flow};
    if (size < 4)
        return false;
    uint32_t word = (uint32_t)pu_load(code, 4);
    *out = (pu_instruction){.length = 4};
    out->pattern = match_direct_flow(word, out, address);
    if (skips_restoring_sp(code, size))
        out->flow = PU_FLOW_JUMP;
    for (size_t i = 0; i < sizeof matchers / sizeof *matchers && !out->pattern && !out->effect_count; i++)
        out->pattern = matchers[i](word, out);
    return true;
}

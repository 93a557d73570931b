/* Jumps that take several instructions on AArch64. Each is made to look like the one instruction that it stands for. */
#include "arch/aarch64.h"
#include "arch/aarch64_bits.h"

/* The instructions before a jump, nearest first. Those that could not be had are 0. */
typedef struct {
    uint64_t jump;
    uint32_t words[PU_JUMP_CONTEXT_BYTES / 4];
} context;

static bool is(uint32_t word, uint32_t mask, uint32_t value, unsigned reg) {
    return (word & mask) == value && bits(word, 0, 5) == reg;
}

static bool is_adr(uint32_t word, unsigned reg) {
    return is(word, 0x9f000000, 0x10000000, reg);
}

/* To code that a branch cannot reach. Returns how many instructions make the address.
 *   adrp x8, page              mov  x8, #0x1230
 *   add  x8, x8, #0x380        movk x8, #0x8c93, lsl #16
 *   br   x8                    movk x8, #0xffff, lsl #32
 *                              br   x8 */
static size_t match_far_jump(const context *before, unsigned reg, uint64_t *destination) {
    const uint32_t *words = before->words;
    if (is(words[0], 0xffc003e0, 0x91000000 | reg << 5, reg) && is(words[1], 0x9f000000, 0x90000000, reg)) {
        *destination = adrp_page(words[1], before->jump - 8) + bits(words[0], 10, 12);
        return 2;
    }
    if (!is(words[0], 0xffe00000, 0xf2c00000, reg) || !is(words[1], 0xffe00000, 0xf2a00000, reg) ||
        !is(words[2], 0xffe00000, 0xd2800000, reg))
        return 0;
    *destination = (uint64_t)bits(words[0], 5, 16) << 32 | bits(words[1], 5, 16) << 16 | bits(words[2], 5, 16);
    return 3;
}

/* Into the unrolled loop that follows it.
 *   adr x9, loop_end
 *   sub x9, x9, x8, lsl #2
 *   br  x9 */
static bool is_computed_jump(const context *before, unsigned reg) {
    for (size_t i = 0; i < PU_JUMP_CONTEXT_BYTES / 4; i++) {
        uint32_t word = before->words[i];
        if (is_adr(word, reg))
            return true;
        if (is(word, 0xbf000000, 0x8b000000, reg))
            reg = bits(word, 5, 5);
        else if (bits(word, 0, 5) == reg)
            return false;
    }
    return false;
}

/* A call from a slow path, which returns to the main line. Only the deoptimisation handler names itself.
 *   adr x30, continuation
 *   b   monitorexit */
static void match_linked_jump(const context *before, size_t distance, pu_instruction *jump) {
    uint32_t word = before->words[distance];
    if (!is_adr(word, PU_X30) || !adr_offset(word))
        return;
    jump->destination = before->jump - 4 * (distance + 1) + adr_offset(word);
    jump->pattern = "call that returns elsewhere";
    pu_add_effect(jump, PU_FORGET, PU_X30, PU_NO_REGISTER, 0);
}

void pu_aarch64_refine_jump(const uint8_t *end, size_t size, uint64_t address, pu_instruction *jump) {
    context before = {.jump = address};
    for (size_t i = 0; i < size / 4; i++)
        before.words[i] = (uint32_t)pu_load(end - 4 * (i + 1), 4);
    size_t distance = 0;
    if (jump->flow == PU_FLOW_INDIRECT_JUMP) {
        unsigned reg = jump->effects[0].base;
        if (!(distance = match_far_jump(&before, reg, &jump->destination))) {
            if (is_computed_jump(&before, reg))
                *jump = (pu_instruction){.length = 4, .pattern = "jump into an unrolled loop"};
            return;
        }
        *jump = (pu_instruction){4, PU_FLOW_JUMP, .destination = jump->destination, .pattern = "far jump"};
    }
    match_linked_jump(&before, distance, jump);
}

/* Follows a builtin from its entry, and notes the state of the stack before each instruction. */
#include "v8/shape.h"

int pu_v8_frame_change(const pu_arch *arch, const pu_instruction *instruction) {
    for (const pu_effect *effect = instruction->effects; effect < instruction->effects + instruction->effect_count;
         effect++) {
        if (effect->value == arch->fp && effect->operation == PU_SET && effect->base == arch->sp)
            return 1;
        if (effect->value == arch->fp && effect->operation == PU_LOAD)
            return -1;
    }
    return 0;
}

bool pu_v8_loses_sp(const pu_arch *arch, const pu_instruction *instruction) {
    const pu_effect *effect = instruction->effects;
    return instruction->effect_count && effect->value == arch->sp &&
           (effect->operation == PU_FORGET || (effect->operation == PU_SET && effect->base == PU_NO_REGISTER));
}

/*   mov r8, rsp
 *   sub rsp, r10                ; room for more arguments
 *   mov r10, [r8 + r11 * 8]     ; a loop moves the return address and the arguments down
 *   mov [rsp + r11 * 8], r10 */
static pu_v8_state state_after(const pu_arch *arch, pu_v8_state state, const pu_instruction *instruction) {
    state.depth = (uint8_t)PU_MIN(PU_MAX(state.depth + pu_v8_frame_change(arch, instruction), 0), INT8_MAX);
    for (size_t i = 0; i < instruction->effect_count; i++) {
        pu_effect effect = instruction->effects[i];
        bool copies_sp = effect.operation == PU_SET && effect.base == arch->sp && !effect.amount;
        if (effect.value == arch->sp && effect.operation == PU_FORGET) {
            state.is_shifting = state.old_sp != PU_NO_REGISTER;
        } else if (effect.operation != PU_STORE &&
                   (effect.value == state.old_sp || effect.value == arch->sp || copies_sp)) {
            state.old_sp = copies_sp ? effect.value : PU_NO_REGISTER;
            state.is_shifting = false;
        }
    }
    return state;
}

typedef struct {
    uint64_t offset;
    pu_v8_state state;
} way;

static void follow_all(const pu_arch *arch, pu_v8_text *text, pu_v8_state entry) {
    /* A call may never return, and be followed by other code. So the way past one is taken only when no other is left.
     */
    PU_VECTOR(way) branches = {0}, returns = {0};
    PU_PUSH(branches, {0, entry});
    while (branches.count || returns.count) {
        way at = branches.count ? branches.items[--branches.count] : returns.items[--returns.count];
        pu_instruction next = {.flow = PU_FLOW_NEXT};
        while (next.flow < PU_FLOW_CALL && at.offset < text->size && !text->states[at.offset].is_reached &&
               arch->decode(text->bytes + at.offset, text->size - at.offset, at.offset, &next)) {
            text->states[at.offset] = at.state;
            at = (way){next.flow == PU_FLOW_JUMP ? next.destination : at.offset + next.length,
                       state_after(arch, at.state, &next)};
            if (next.flow == PU_FLOW_BRANCH)
                PU_PUSH(branches, {next.destination, at.state});
            else if (next.flow == PU_FLOW_CALL)
                PU_PUSH(returns, at);
        }
    }
    free(branches.items);
    free(returns.items);
}

pu_v8_state pu_v8_state_at(const pu_arch *arch, pu_v8_text *text, uint32_t offset, uint8_t entry_depth) {
    if (!text->states) {
        text->states = pu_allocate((text->size + 1) * sizeof *text->states);
        follow_all(arch, text, (pu_v8_state){.is_reached = true, .depth = entry_depth, .old_sp = PU_NO_REGISTER});
    }
    return text->states[PU_MIN(offset, text->size)];
}

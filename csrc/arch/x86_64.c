#include "arch/x86_64.h"

#include "base/vector.h"

static bool ends_with_call(const uint8_t *end, size_t size) {
    for (size_t length = 2; length <= PU_MIN(size, 8); length++) {
        pu_instruction instruction;
        if (pu_x86_decode(end - length, length, 0, &instruction) && instruction.length == length &&
            instruction.flow == PU_FLOW_CALL)
            return true;
    }
    return false;
}

const pu_arch pu_x86_64 = {
    .id = PU_X86_64,
    .sp = PU_RSP,
    .fp = PU_RBP,
    .link = PU_NO_REGISTER,
    .register_count = 16,
    .callee_saved = 1 << PU_RBX | 1 << PU_RBP | 0xf << 12,
    .pc_name = "rip",
    .register_names = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10", "r11", "r12", "r13",
                       "r14", "r15"},
    .decode = pu_x86_decode,
    .ends_with_call = ends_with_call,
};

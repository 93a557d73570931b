#include "arch/aarch64.h"

static bool ends_with_call(const uint8_t *end, size_t size) {
    pu_instruction instruction;
    return size >= 4 && pu_aarch64_decode(end - 4, 4, 0, &instruction) && instruction.flow == PU_FLOW_CALL;
}

const pu_arch pu_aarch64 = {
    .id = PU_AARCH64,
    .sp = PU_XSP,
    .fp = PU_X29,
    .link = PU_X30,
    .register_count = 32,
    .callee_saved = 0x7ffu << 19,
    .pc_name = "pc",
    .register_names = {"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",  "x10",
                       "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
                       "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp"},
    .decode = pu_aarch64_decode,
    .refine_jump = pu_aarch64_refine_jump,
    .ends_with_call = ends_with_call,
};

#include "arch/instruction.h"

const pu_arch *pu_arch_get(pu_arch_id id) {
    static const pu_arch *const all[] = {[PU_X86_64] = &pu_x86_64, [PU_AARCH64] = &pu_aarch64};
    return all[id];
}

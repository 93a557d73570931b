#include "include/explain.h"

#include "arch/instruction.h"
#include "walk/walker.h"

pu_rule_account pu_explain_rule(const pu_walker *walker, uint64_t pc, bool interrupted) {
    const pu_rule *rule = pu_rule_cached(&walker->rules, pc | (interrupted ? PU_KEY_INTERRUPTED : PU_KEY_RETURN));
    if (!rule->key)
        return (pu_rule_account){0};
    const char *base = rule->kind == PU_RULE_FIXED_SIZE ? "sp" : rule->kind == PU_RULE_FRAME_POINTER ? "fp" : NULL;
    return (pu_rule_account){walker->sites.items[rule->site].how, base, rule->size, rule->pc_offset,
                             rule->pc_offset == PU_IN_REGISTER};
}

pu_instruction_account pu_explain_instruction(const pu_arch *arch, const uint8_t *code, size_t size, uint64_t address) {
    pu_instruction instruction;
    if (!arch->decode(code, size, address, &instruction))
        return (pu_instruction_account){0};
    uint64_t next = instruction.flow == PU_FLOW_JUMP ? instruction.destination : address + instruction.length;
    return (pu_instruction_account){instruction.length, instruction.pattern,
                                    instruction.flow > PU_FLOW_CALL ? 0 : next};
}

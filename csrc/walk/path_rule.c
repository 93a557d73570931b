#include "walk/path_rule.h"

#include "walk/walker.h"

/* A path is folded by replaying it on marked values, each so far from the next that it is known by its neighbours. */
static uint64_t mark(uint8_t reg) {
    return (uint64_t)(reg + 1) << 34;
}

static bool offset_from(uint64_t value, uint64_t base, int32_t *offset) {
    *offset = (int32_t)(value - base);
    return base + (uint64_t)*offset == value && *offset != PU_IN_REGISTER;
}

/* Where a value ended up coming from: the register `kept`, or a slot near the caller's sp. */
static bool origin(const pu_future *future, uint8_t reg, uint8_t kept, uint64_t caller_sp, int32_t *offset) {
    uint64_t value;
    if (!pu_future_register(future, reg, &value))
        return false;
    *offset = PU_IN_REGISTER;
    uint64_t slot = value >> 16 & (PU_PROBE_LIMIT - 1);
    return value == mark(kept) || (value == PU_PROBED_WORD(slot) && offset_from(slot, caller_sp, offset));
}

static bool fold(const pu_arch *arch, const pu_path *path, pu_rule *rule) {
    /* Marks do not show how a value is aligned, nor that a slot is reached through both fp and sp. */
    for (size_t i = 0; i < path->effects.count; i++) {
        const pu_effect *effect = &path->effects.items[i];
        if (effect->operation == PU_ALIGN || (effect->operation == PU_STORE && effect->base != arch->sp))
            return false;
    }
    uint64_t marks[PU_REGISTER_COUNT], caller_sp;
    for (uint8_t reg = 0; reg < PU_REGISTER_COUNT; reg++)
        marks[reg] = mark(reg);
    pu_walk probe;
    probe.sample = NULL;
    probe.arch = arch;
    probe.sp = mark(arch->sp);
    probe.fp = mark(arch->fp);
    probe.known = UINT32_MAX;
    probe.registers = marks;
    probe.interrupted = true;
    pu_future future;
    if (!pu_future_run(&future, &probe, path->effects.items, path->effects.count) ||
        !pu_future_register(&future, arch->sp, &caller_sp))
        return false;
    rule->kind = offset_from(caller_sp, probe.sp, &rule->size) ? PU_RULE_FIXED_SIZE : PU_RULE_FRAME_POINTER;
    return (rule->kind == PU_RULE_FIXED_SIZE || offset_from(caller_sp, probe.fp, &rule->size)) &&
           origin(&future, PU_DESTINATION, arch->link, caller_sp, &rule->pc_offset) &&
           origin(&future, arch->fp, arch->fp, caller_sp, &rule->fp_offset);
}

void pu_path_rule_make(pu_walker *walker, pu_path *path, pu_rule *rule) {
    const pu_arch *arch = walker->arch;
    pu_path_keep_return(path, arch, 0);
    if (fold(arch, path, rule))
        return;
    rule->kind = PU_RULE_PATH;
    rule->detail[0] = pu_path_rule_keep(walker, path);
}

uint32_t pu_path_rule_keep(pu_walker *walker, const pu_path *path) {
    return pu_intern(&walker->paths, path->effects.items, path->effects.count * sizeof(pu_effect));
}

bool pu_path_rule_replay(const pu_walk *walk, uint32_t id, pu_future *future) {
    size_t size;
    const pu_effect *effects = pu_interned(&walk->walker->paths, id, &size);
    return pu_future_run(future, walk, effects, size / sizeof *effects);
}

pu_reason pu_path_rule_apply(pu_walk *walk, uint32_t id) {
    pu_future future;
    pu_reason reason = pu_path_rule_replay(walk, id, &future) ? pu_future_return(&future, walk) : PU_NO_UNWIND_INFO;
    walk->wants_all_registers |= reason == PU_UNKNOWN_REGISTER && !walk->interrupted;
    return reason;
}

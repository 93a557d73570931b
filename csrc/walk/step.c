/* One step of a walk, in any language: pc, rule, caller. */
#include "walk/path_rule.h"
#include "walk/walker.h"

/* Code that is handing over may have popped a few of its caller's words along with the return address. */
enum { POPPED_BYTES = 64 };

pu_reason pu_walk_return(pu_walk *walk, uint64_t return_address, uint64_t sp) {
    if (sp + (walk->interrupted ? POPPED_BYTES : 0) <= walk->sp)
        return PU_BAD_FRAME;
    walk->pc = return_address & walk->walker->code_mask;
    walk->sp = sp;
    walk->known &= (uint32_t)1 << walk->arch->fp;
    walk->interrupted = false;
    return PU_OK;
}

static pu_reason find_return_address(const pu_walk *walk, const pu_rule *rule, uint64_t caller_sp, uint64_t *pc) {
    if (rule->pc_offset != PU_IN_REGISTER)
        return pu_sample_word(walk->sample, caller_sp + (uint64_t)rule->pc_offset, pc);
    /* Any call since then has overwritten the link register. */
    return walk->interrupted && pu_walk_register(walk, walk->arch->link, pc) ? PU_OK : PU_UNKNOWN_REGISTER;
}

pu_reason pu_walk_apply(pu_walk *walk, const pu_rule *rule) {
    if (rule->kind == PU_RULE_PATH)
        return pu_path_rule_apply(walk, rule->detail[0]);
    bool by_fp = rule->kind == PU_RULE_FRAME_POINTER;
    if (by_fp && !pu_walk_knows(walk, walk->arch->fp))
        return PU_UNKNOWN_REGISTER;
    uint64_t caller_sp = (by_fp ? walk->fp : walk->sp) + (uint64_t)rule->size, pc, fp;
    if (caller_sp + POPPED_BYTES <= walk->sp)
        return PU_BAD_FRAME;
    pu_reason reason = find_return_address(walk, rule, caller_sp, &pc);
    if (reason != PU_OK)
        return reason;
    if (rule->fp_offset != PU_IN_REGISTER) {
        if ((reason = pu_sample_word(walk->sample, caller_sp + (uint64_t)rule->fp_offset, &fp)) != PU_OK)
            return reason;
        pu_walk_set_fp(walk, fp);
    }
    return pu_walk_return(walk, pc, caller_sp);
}

static void start_at(pu_walk *walk, const pu_registers *registers) {
    walk->pc = registers->pc;
    walk->sp = registers->values[walk->arch->sp];
    walk->fp = registers->values[walk->arch->fp];
    walk->known = registers->known;
    walk->registers = registers->values;
    walk->interrupted = true;
}

void pu_walk_interrupt(pu_walk *walk, const pu_registers *registers) {
    start_at(walk, registers);
    walk->registers = memmove(walk->restored, registers->values, sizeof walk->restored);
}

pu_reason pu_walk_find_rule(pu_walk *walk, pu_rule *rule) {
    pu_walker *walker = walk->walker;
    if (walk->pc >= PU_KEY_RETURN)
        return PU_UNKNOWN_CODE;
    uint64_t key = walk->pc | (walk->interrupted ? PU_KEY_INTERRUPTED : PU_KEY_RETURN);
    const pu_rule *cached = pu_rule_find(walker, key);
    for (size_t i = 0; !cached; i++) {
        if (i == walker->resolver_count)
            return PU_UNKNOWN_CODE;
        pu_resolver *resolver = walker->ranked[i];
        *rule = (pu_rule){0};
        pu_reason reason = resolver->resolve ? resolver->resolve(resolver, walk, rule) : PU_UNKNOWN_CODE;
        if (reason == PU_OK)
            cached = pu_rule_add(resolver, key, rule);
        else if (reason != PU_UNKNOWN_CODE)
            return reason;
    }
    *rule = *cached;
    return PU_OK;
}

pu_reason pu_walk_step(pu_walk *walk) {
    pu_rule rule;
    pu_reason reason = pu_walk_find_rule(walk, &rule);
    if (reason != PU_OK)
        return reason;
    if (rule.kind == PU_RULE_LAST) {
        pu_walk_emit(walk, rule.site);
        return rule.detail[0];
    }
    pu_resolver *resolver = walk->walker->resolvers[rule.resolver];
    bool lacks_fp = rule.kind == PU_RULE_FRAME_POINTER && !pu_walk_knows(walk, walk->arch->fp);
    if (resolver->step &&
        (rule.kind == PU_RULE_CUSTOM || lacks_fp || (walk->all_registers && resolver->restores_registers)))
        return resolver->step(resolver, walk, &rule);
    pu_walk_emit(walk, rule.site);
    return pu_walk_apply(walk, &rule);
}

/* Field by field, because clearing `restored` too would cost as much as a few frames. */
void pu_walk_begin(pu_walk *walk, pu_walker *walker, const pu_sample *sample, pu_entries *entries) {
    walk->sample = sample;
    walk->arch = walker->arch;
    walk->walker = walker;
    walk->entries = entries;
    walk->all_registers = walk->wants_all_registers = false;
    walk->marks = 0;
    start_at(walk, &sample->registers);
}

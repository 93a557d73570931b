/* A walk waits for memory twice a frame: for the rule, and for the return address that the rule points to. So scouts go
 * ahead through several samples in step, and have all those waits at once. They only warm the processor's cache and
 * have missing rules made early, so they may guess: a rule holds for its pc whoever asked for it. */
#include "walk/walker.h"

enum { LINE_BYTES = 64, BLIND_BYTES = 1024, MAX_ROUNDS = 96, WORD = 8 };

typedef struct {
    const pu_sample *sample;
    uint64_t key, sp, fp;
    /* Offsets into the stack copy. */
    uint64_t pc_at, fp_at;
    bool is_guess, has_guessed;
} scout;

static void fetch_stack(const pu_sample *sample, uint64_t offset, size_t size) {
    for (uint64_t at = offset; at < sample->stack_size && at - offset < size; at += LINE_BYTES)
        __builtin_prefetch(sample->stack + at);
}

/* Most frames that need their resolver are chained by fp, and have slots below it. */
static bool find_slots(pu_walker *walker, scout *at) {
    static const pu_rule chained = {
        .kind = PU_RULE_FRAME_POINTER, .size = 2 * WORD, .pc_offset = -WORD, .fp_offset = -2 * WORD};
    const pu_sample *sample = at->sample;
    const pu_rule *rule = pu_rule_slot(&walker->rules, at->key);
    /* Until its first guess a scout is where the walk will be, so it may as well have the missing rule made. */
    if (!rule->key && !at->has_guessed) {
        pu_walk_resolve_ahead(walker, sample, at->key, at->sp, at->fp);
        rule = pu_rule_slot(&walker->rules, at->key);
    }
    if (rule->key && rule->stamp != walker->stamp)
        __builtin_prefetch(&walker->identities.all.items[rule->owner]);
    if (!rule->key) {
        fetch_stack(sample, at->sp - sample->stack_address, BLIND_BYTES);
        return false;
    }
    if (rule->kind == PU_RULE_LAST)
        return false;
    if ((at->is_guess = rule->kind > PU_RULE_FRAME_POINTER)) {
        fetch_stack(sample, at->fp - LINE_BYTES - sample->stack_address, 1);
        rule = &chained;
        at->has_guessed = true;
    }
    at->sp = (rule->kind == PU_RULE_FRAME_POINTER ? at->fp : at->sp) + (uint64_t)rule->size;
    at->pc_at = at->sp - sample->stack_address + (uint64_t)rule->pc_offset;
    at->fp_at = at->sp - sample->stack_address + (uint64_t)rule->fp_offset;
    if (sample->stack_size < WORD || at->pc_at > sample->stack_size - WORD)
        return false;
    __builtin_prefetch(sample->stack + at->pc_at);
    return true;
}

static void read_slots(const pu_walker *walker, scout *at) {
    /* HotSpot's interpreter keeps its caller's sp in the slot below fp. */
    uint64_t sender_sp = 0;
    if (at->is_guess && at->pc_at >= 2 * WORD)
        memcpy(&sender_sp, at->sample->stack + at->pc_at - 2 * WORD, WORD);
    if (sender_sp - at->sp < BLIND_BYTES)
        at->sp = sender_sp;
    memcpy(&at->key, at->sample->stack + at->pc_at, WORD);
    if (at->fp_at <= at->sample->stack_size - WORD)
        memcpy(&at->fp, at->sample->stack + at->fp_at, WORD);
    at->key = (at->key & walker->code_mask) | PU_KEY_RETURN;
    pu_rule_prefetch(&walker->rules, at->key);
}

void pu_scout_ahead(pu_walker *walker, const pu_sample *samples, size_t count) {
    scout scouts[PU_SCOUTS];
    for (size_t i = 0; i < count; i++) {
        const pu_registers *registers = &samples[i].registers;
        scouts[i] = (scout){.sample = &samples[i],
                            .key = registers->pc | PU_KEY_INTERRUPTED,
                            .sp = registers->values[walker->arch->sp],
                            .fp = registers->values[walker->arch->fp]};
        pu_rule_prefetch(&walker->rules, scouts[i].key);
    }
    for (int round = 0; count > 1 && round < MAX_ROUNDS; round++) {
        for (size_t i = 0; i < count;)
            if (find_slots(walker, &scouts[i]))
                i++;
            else
                scouts[i] = scouts[--count];
        for (size_t i = 0; i < count; i++)
            read_slots(walker, &scouts[i]);
    }
}

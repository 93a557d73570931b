/* The one loop that walks every language.
 *
 * A walk is a chain of loads, each of which waits for the one before, and the processor's cache is cold when a batch
 * begins. So the samples of a batch are walked in step, a frame a round, and each load is asked for a while before it
 * is needed. That also brings their misses together, so that resolvers can gather their reads. */
#include "walk/walker.h"

enum { MOST_LANES = 256, WORD = 8, FRAMES_AT_ONCE = 32 };

/* A walk at its sample's youngest frame, or at an ordinary one: a return address, sp, fp and no other register. */
typedef struct {
    uint64_t key, sp, fp;
    const pu_rule *rule;
    /* Where the caller's pc and fp will be loaded from. */
    const uint8_t *pc_slot, *fp_slot;
    /* The room that is left for its entries. */
    pu_entry *next, *end;
    const uint8_t *stack;
    uint64_t stack_address, last_offset;
    uint32_t index;
    /* A step need not emit a frame, so they have a limit of their own. */
    uint32_t steps;
} lane;

typedef struct {
    lane *items[MOST_LANES];
    size_t count;
} lanes;

/* Each lane is in one of these. */
typedef struct {
    /* Its next step may be the common one. */
    lanes moving;
    /* Its rule has to report to its identity first. */
    lanes stale;
    /* Its rule is of another kind. */
    lanes unusual;
    /* It has no rule. */
    lanes missing;
} groups;

static void join(lanes *group, lane *at) {
    group->items[group->count++] = at;
}

static bool is_ordinary(const pu_walk *walk) {
    return !walk->interrupted && walk->known == (uint32_t)1 << walk->arch->fp && walk->pc < PU_KEY_RETURN &&
           !walk->all_registers && !walk->marks && walk->sample->stack_size >= WORD;
}

static void resume(pu_walk *walk, const lane *at) {
    walk->entries->count = (size_t)(at->next - walk->entries->items);
    walk->pc = at->key & ~PU_KEY_RETURN;
    walk->sp = at->sp;
    walk->fp = at->fp;
    walk->known = (uint32_t)1 << walk->arch->fp;
    walk->interrupted = false;
}

static void make_room(pu_entries *entries, lane *at) {
    PU_RESERVE(*entries, FRAMES_AT_ONCE);
    at->next = entries->items + entries->count;
    at->end = entries->items + PU_MIN(entries->capacity, PU_MAX_DEPTH);
}

static void suspend(const pu_walk *walk, lane *at) {
    make_room(walk->entries, at);
    at->key = walk->pc | PU_KEY_RETURN;
    at->sp = walk->sp;
    at->fp = walk->fp;
    pu_rule_prefetch(&walk->walker->rules, at->key);
}

static pu_reason step_until_ordinary(pu_walk *walk, lane *at) {
    pu_reason reason;
    do
        reason = at->steps++ < PU_MAX_DEPTH && walk->entries->count < PU_MAX_DEPTH ? pu_walk_step(walk) : PU_TOO_DEEP;
    while (reason == PU_OK && !is_ordinary(walk));
    return reason;
}

/* Takes any kind of step. False if the walk has ended. */
static bool step_alone(pu_walker *walker, const pu_sample *samples, lane *at) {
    pu_entries *entries = &walker->entries.items[at->index];
    pu_walk walk;
    pu_walk_begin(&walk, walker, &samples[at->index], entries);
    if (at->key & PU_KEY_RETURN)
        resume(&walk, at);
    pu_reason reason = step_until_ordinary(&walk, at);
    if (reason == PU_OK) {
        suspend(&walk, at);
        return true;
    }
    if (reason != PU_ROOT && walk.wants_all_registers) {
        entries->count = at->steps = 0;
        pu_walk_begin(&walk, walker, walk.sample, entries);
        walk.all_registers = true;
        reason = step_until_ordinary(&walk, at);
    }
    walker->stacks.items[at->index].reason = reason;
    return false;
}

static void fetch_stack(const lane *at, uint64_t address) {
    if (address - at->stack_address <= at->last_offset)
        pu_prefetch(at->stack + (address - at->stack_address));
}

/* The first half of the common step: by a checked, plain rule whose slots lie in the stack copy. */
static inline bool find_slots(lane *at, const pu_rule *rule, uint16_t stamp) {
    const uint64_t caller_sp = (rule->kind == PU_RULE_FRAME_POINTER ? at->fp : at->sp) + (uint64_t)rule->size;
    const uint64_t pc_offset = caller_sp - at->stack_address + (uint64_t)rule->pc_offset;
    const bool saves_fp = rule->fp_offset != PU_IN_REGISTER;
    const uint64_t fp_offset = caller_sp - at->stack_address + (uint64_t)(saves_fp ? rule->fp_offset : rule->pc_offset);
    if (PU_UNLIKELY(rule->key != at->key || rule->stamp != stamp || rule->kind > PU_RULE_FRAME_POINTER ||
                    caller_sp <= at->sp || pc_offset > at->last_offset || fp_offset > at->last_offset ||
                    at->next >= at->end))
        return false;
    *at->next++ = (pu_entry){pu_key_address(at->key), at->sp, rule->site};
    at->sp = caller_sp;
    at->pc_slot = at->stack + pc_offset;
    at->fp_slot = saves_fp ? at->stack + fp_offset : (const uint8_t *)&at->fp;
    pu_prefetch(at->pc_slot);
    pu_prefetch(at->fp_slot);
    pu_prefetch(at->next + 2);
    return true;
}

/* Fetches what the lane's step will probably need, since its turn comes later. */
static void set_aside(const pu_walker *walker, groups *to, lane *at) {
    const pu_rule *rule = at->rule;
    pu_prefetch(&walker->identities.all.items[rule->owner]);
    if (rule->key != at->key) {
        fetch_stack(at, at->sp + PU_LINE_BYTES);
        fetch_stack(at, at->fp + WORD);
        join(&to->missing, at);
    } else if (rule->stamp != walker->stamp) {
        join(&to->stale, at);
    } else {
        /* Most frames that need their resolver have slots on both sides of fp. */
        fetch_stack(at, at->fp + WORD);
        fetch_stack(at, at->fp - PU_LINE_BYTES);
        join(&to->unusual, at);
    }
}

/* Takes the common step in each moving lane that allows it. */
static void step_together(const pu_walker *walker, groups *all) {
    const pu_rule_cache rules = walker->rules;
    const uint16_t stamp = walker->stamp;
    const uint64_t code_mask = walker->code_mask;
    lane **const first = all->moving.items, **end = first + all->moving.count, **kept = first;
    for (lane **each = first; each < end; each++)
        pu_prefetch((*each)->rule = pu_rule_guess(&rules, (*each)->key));
    for (lane **each = first; each < end; each++) {
        if (find_slots(*each, (*each)->rule, stamp))
            *kept++ = *each;
        else
            set_aside(walker, all, *each);
    }
    for (lane **each = first; each < kept; each++) {
        lane *at = *each;
        uint64_t pc, fp;
        memcpy(&pc, at->pc_slot, WORD);
        memcpy(&fp, at->fp_slot, WORD);
        /* What cannot be an address must not pass for another kind of key. */
        at->key = PU_MIN(pc & code_mask, PU_KEY_RETURN - 1) | PU_KEY_RETURN;
        at->fp = fp;
        pu_rule_prefetch(&rules, at->key);
    }
    all->moving.count = (size_t)(kept - first);
}

static void report_stale(pu_walker *walker, groups *all) {
    for (size_t i = 0; i < all->stale.count; i++)
        join(pu_rule_find(walker, all->stale.items[i]->key) ? &all->moving : &all->missing, all->stale.items[i]);
    all->stale.count = 0;
}

static void foresee(pu_walker *walker, const lanes *missing) {
    uint64_t keys[MOST_LANES];
    for (size_t i = 0; i < missing->count; i++)
        keys[i] = missing->items[i]->key;
    for (size_t i = 0; i < walker->resolver_count; i++)
        if (walker->ranked[i]->foresee)
            walker->ranked[i]->foresee(walker->ranked[i], keys, missing->count);
}

static void step_each(pu_walker *walker, const pu_sample *samples, lanes *from, lanes *moving) {
    for (size_t i = 0; i < from->count; i++)
        if (step_alone(walker, samples, from->items[i]))
            join(moving, from->items[i]);
    from->count = 0;
}

/* False if the common step could not be taken, whatever the rule. */
static bool start(pu_walker *walker, const pu_sample *samples, size_t index, lane *at) {
    const pu_sample *sample = &samples[index];
    const pu_registers *registers = &sample->registers;
    *at = (lane){.key = PU_MIN(registers->pc, PU_KEY_RETURN - 1) | PU_KEY_INTERRUPTED,
                 .sp = registers->values[walker->arch->sp],
                 .fp = registers->values[walker->arch->fp],
                 .stack = sample->stack,
                 .stack_address = sample->stack_address,
                 .last_offset = sample->stack_size - WORD,
                 .index = (uint32_t)index};
    walker->entries.items[index].count = 0;
    make_room(&walker->entries.items[index], at);
    pu_rule_prefetch(&walker->rules, at->key);
    pu_prefetch(at->next);
    pu_prefetch(sample->stack);
    return registers->known >> walker->arch->fp & 1 && sample->stack_size >= WORD;
}

static void walk_lanes(pu_walker *walker, const pu_sample *samples, size_t first, size_t count) {
    lane storage[MOST_LANES];
    groups all;
    all.moving.count = all.stale.count = all.unusual.count = all.missing.count = 0;
    for (lane *at = storage; at < storage + count; at++) {
        if (start(walker, samples, first++, at))
            join(&all.moving, at);
        else
            join(pu_rule_cached(&walker->rules, at->key)->key ? &all.unusual : &all.missing, at);
    }
    do {
        step_together(walker, &all);
        report_stale(walker, &all);
        step_each(walker, samples, &all.unusual, &all.moving);
        /* A miss costs less the more of them there are, and so does a step. */
        if (all.missing.count > all.moving.count) {
            foresee(walker, &all.missing);
            step_each(walker, samples, &all.missing, &all.moving);
        }
    } while (all.moving.count);
}

void pu_walk_in_step(pu_walker *walker, const pu_sample *samples, size_t count) {
    walker->stacks.count = 0;
    PU_RESERVE(walker->stacks, count);
    while (walker->entries.count < count)
        PU_PUSH(walker->entries, {0});
    for (size_t first = 0; first < count; first += MOST_LANES)
        walk_lanes(walker, samples, first, PU_MIN(count - first, MOST_LANES));
}

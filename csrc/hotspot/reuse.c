/* A check shows that code has not changed since it was first read. But it may have changed before that, after the
 * sample was taken: a class was unloaded, and another of the same shape took its place. The JVM's counters say whether
 * there was any chance of it, and if so a stack ends before the first frame whose code was read too late. */
#include "base/clock.h"
#include "hotspot/hotspot.h"

/* While classes come and go, samples that wait less are cut less often. */
enum { HASTE_SECONDS = 2 };

static bool read_counters(hs_resolver *hs, uint64_t *values) {
    const pu_hotspot_layout *layout = &hs->layout;
    const pu_hotspot_counter counters[HS_COUNTERS] = {[HS_UNLOADS] = layout->class_counter,
                                                      [HS_LOADS] = layout->loaded_classes,
                                                      [HS_SWEEPS] = layout->code_counter,
                                                      [HS_COLLECTIONS] = layout->collections,
                                                      [HS_REDEFINITIONS] = layout->redefinitions};
    pu_read reads[HS_COUNTERS];
    for (size_t i = 0; i < HS_COUNTERS; i++)
        reads[i] = (pu_read){counters[i].address, &values[i], counters[i].size, false};
    return hs_gather_all(hs, reads, HS_COUNTERS);
}

/* The first reading is compared with zeros, since samples may be older than the walker. */
static void update_history(hs_resolver *hs) {
    hs_history *history = &hs->history;
    uint64_t values[HS_COUNTERS] = {0};
    if (!read_counters(hs, values))
        return;
    const uint64_t now_ns = pu_clock_ns(CLOCK_MONOTONIC);
    for (size_t i = 0; i < HS_COUNTERS; i++)
        if (values[i] != history->values[i])
            history->moved_ns[i] = now_ns;
    for (size_t i = 0; i < PU_MIN(values[HS_SWEEPS] - history->values[HS_SWEEPS], HS_MOST_GRACE); i++) {
        memmove(history->sweeps_ns + 1, history->sweeps_ns, sizeof history->sweeps_ns - sizeof now_ns);
        history->sweeps_ns[0] = now_ns;
    }
    memcpy(history->values, values, sizeof values);
}

/* Returns a time such that nothing was replaced after it. */
static uint64_t last_chance_of_reuse(const hs_resolver *hs) {
    const hs_history *history = &hs->history;
    const uint8_t grace = PU_MIN(hs->layout.code_grace, HS_MOST_GRACE);
    /* Old versions of methods are not counted, and without jstat's counters no class is. Most collections free
     * neither, so they only count in a JVM where a method has been seen to die. */
    const bool is_uncounted = history->values[HS_REDEFINITIONS] || !hs->layout.loaded_classes.size;
    const uint64_t *moved_ns = history->moved_ns;
    uint64_t last_ns =
        PU_MAX(PU_MIN(moved_ns[HS_UNLOADS], moved_ns[HS_LOADS]), grace ? history->sweeps_ns[grace - 1] : 0);
    return is_uncounted && hs->base.walker->has_seen_a_death ? PU_MAX(last_ns, moved_ns[HS_COLLECTIONS]) : last_ns;
}

static void cut_before_late_code(hs_resolver *hs, pu_stack *stack, uint64_t sample_ns) {
    pu_walker *walker = hs->base.walker;
    for (uint32_t depth = 0; depth < stack->count; depth++) {
        const pu_site *site = &walker->sites.items[stack->entries[depth].site];
        if (site->resolver == hs->base.id && walker->identities.all.items[site->key[1]].read_ns > sample_ns) {
            *stack = (pu_stack){stack->entries, depth, PU_CODE_CHANGED};
            walker->haste_until_ns = pu_clock_ns(CLOCK_MONOTONIC) + HASTE_SECONDS * 1000000000ull;
        }
    }
}

void hs_review(pu_resolver *self, const pu_sample *samples, pu_stack *stacks, size_t count) {
    hs_resolver *hs = (hs_resolver *)self;
    update_history(hs);
    const uint64_t last_chance_ns = last_chance_of_reuse(hs);
    for (size_t i = 0; i < count; i++)
        if (samples[i].time_ns && samples[i].time_ns < last_chance_ns)
            cut_before_late_code(hs, &stacks[i], samples[i].time_ns);
}

/* A check shows that code has not changed since it was first read. But it may have changed before that, after the
 * sample was taken: it was freed, and other code of the same shape took its place. The JVM's counters say whether there
 * was any chance of it, and if so a stack ends before the first frame whose code was read too late. */
#include "base/clock.h"
#include "hotspot/hotspot.h"

/* A marking may end at any moment. Each batch that finds it under way keeps the next one short. */
static const uint64_t HASTE_WHILE_MARKING_NS = 3 * PU_MS;

static bool read_counters(hs_resolver *hs, uint64_t *values) {
    const pu_hotspot_layout *layout = &hs->layout;
    const pu_hotspot_counter counters[HS_COUNTERS] = {[HS_UNLOADS] = layout->class_counter,
                                                      [HS_SWEEPS] = layout->code_counter,
                                                      [HS_COLLECTIONS] = layout->collections,
                                                      [HS_REDEFINITIONS] = layout->redefinitions};
    pu_read reads[HS_COUNTERS];
    for (size_t i = 0; i < HS_COUNTERS; i++)
        reads[i] = (pu_read){counters[i].address, &values[i], counters[i].size, false};
    return hs_gather_all(hs, reads, HS_COUNTERS);
}

/* The first reading is compared with zeros, since samples may be older than the walker. */
static bool update_history(hs_resolver *hs) {
    hs_history *history = &hs->history;
    uint64_t values[HS_COUNTERS] = {0};
    if (!read_counters(hs, values))
        return false;
    const uint64_t now_ns = pu_now_ns();
    if (hs->layout.counts_markings) {
        if (values[HS_SWEEPS] % 2)
            pu_walker_hurry(hs->base.walker, HASTE_WHILE_MARKING_NS);
        values[HS_SWEEPS] = PU_MAX(values[HS_SWEEPS] / 2, 1) - 1;
    }
    for (size_t i = 0; i < HS_COUNTERS; i++)
        if (values[i] != history->values[i])
            history->moved_ns[i] = now_ns;
    for (size_t i = 0; i < PU_MIN(values[HS_SWEEPS] - history->values[HS_SWEEPS], HS_MOST_GRACE); i++) {
        memmove(history->sweeps_ns + 1, history->sweeps_ns, sizeof history->sweeps_ns - sizeof now_ns);
        history->sweeps_ns[0] = now_ns;
    }
    memcpy(history->values, values, sizeof values);
    return true;
}

/* Old versions of methods are not counted, and without jstat's counters no class is. Most collections free neither, so
 * they only count in a JVM where a method has been seen to die. */
static uint64_t last_death_of_methods(const hs_resolver *hs) {
    const hs_history *history = &hs->history;
    const bool is_uncounted = history->values[HS_REDEFINITIONS] || !hs->layout.counts_classes;
    if (is_uncounted && hs->base.walker->has_seen_a_method_die)
        return PU_MAX(history->moved_ns[HS_COLLECTIONS], history->moved_ns[HS_UNLOADS]);
    return hs->layout.counts_classes ? history->moved_ns[HS_UNLOADS] : 0;
}

static uint64_t last_death_of_code(const hs_resolver *hs) {
    const uint8_t grace = PU_MIN(hs->layout.code_grace, HS_MOST_GRACE);
    return grace ? hs->history.sweeps_ns[grace - 1] : 0;
}

/* What takes the place of code that a marking freed is compiled after all that was there before, but for the few
 * methods that waited in a queue meanwhile. */
static bool may_be_a_replacement(const hs_resolver *hs, const pu_identity *identity, uint64_t sample_ns) {
    const hs_blob *blob = identity->subject;
    if (identity->retired)
        return true;
    if (blob->subject.is_method || sample_ns >= last_death_of_code(hs))
        return false;
    return !hs->layout.counts_markings || blob->compile_id > hs->history.reviewed_compile_id;
}

/* With `doubts_all`, even code that was read before the sample. */
static void cut_before_doubtful_code(const hs_resolver *hs, pu_stack *stack, uint64_t sample_ns, bool doubts_all) {
    const pu_walker *walker = hs->base.walker;
    const bool methods_died = sample_ns < last_death_of_methods(hs);
    for (uint32_t depth = 0; depth < stack->count; depth++) {
        const pu_site *site = &walker->sites.items[stack->entries[depth].site];
        if (site->resolver != hs->base.id)
            continue;
        const pu_identity *identity = &walker->identities.all.items[site->key[1]];
        if (doubts_all ||
            (identity->read_ns > sample_ns && (methods_died || may_be_a_replacement(hs, identity, sample_ns))))
            *stack = (pu_stack){stack->entries, depth, PU_CODE_CHANGED};
    }
}

void hs_review(pu_resolver *self, const pu_sample *samples, pu_stack *stacks, size_t count) {
    hs_resolver *hs = (hs_resolver *)self;
    const bool is_readable = update_history(hs);
    /* An exit takes the counters with it. If methods died lately, any may have since the last reading. */
    const bool doubts_all = !is_readable && pu_is_recent(last_death_of_methods(hs));
    const uint64_t last_death_ns = PU_MAX(last_death_of_methods(hs), last_death_of_code(hs));
    bool any_doubted = false;
    for (size_t i = 0; i < count; i++) {
        if (samples[i].time_ns && (doubts_all || samples[i].time_ns < last_death_ns)) {
            cut_before_doubtful_code(hs, &stacks[i], samples[i].time_ns, doubts_all);
            any_doubted = true;
        }
    }
    if (count && !any_doubted)
        hs->history.reviewed_compile_id = hs->history.highest_compile_id;
}

/* A check shows that code has not changed since it was first read. But it may have changed before that, after the
 * sample was taken: it was freed, and other code of the same shape took its place. The JVM's counters say whether there
 * was any chance of it, and if so a stack ends before the first frame whose code was read too late. */
#include "base/clock.h"
#include "hotspot/hotspot.h"

/* A marking may end at any moment. Each batch that finds it under way keeps the next one short. */
static const uint64_t HASTE_WHILE_MARKING_NS = 3 * PU_MS;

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
    if (hs->layout.counts_markings && hs->history.values[HS_SWEEPS] % 2)
        pu_walker_hurry(hs->base.walker, HASTE_WHILE_MARKING_NS);
    /* An exit takes the counters with it. If methods died lately, any may have since the last reading. */
    const bool doubts_all = !hs->history.is_current && pu_is_recent(last_death_of_methods(hs));
    const uint64_t last_death_ns = PU_MAX(last_death_of_methods(hs), last_death_of_code(hs));
    bool any_doubted = false;
    for (size_t i = 0; i < count; i++) {
        if (samples[i].time_ns && (doubts_all || samples[i].time_ns < last_death_ns)) {
            cut_before_doubtful_code(hs, &stacks[i], samples[i].time_ns, doubts_all);
            any_doubted = true;
        }
    }
    if (!any_doubted)
        hs->history.reviewed_compile_id = hs->history.highest_compile_id;
}

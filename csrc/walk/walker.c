/* A walker's life, and the order of work in a batch: walk, name, check. */
#include "walk/walker.h"

#include "base/clock.h"

/* Each round retires what it found dead, so another is only needed if code dies while the batch is walked. */
enum { MAX_ROUNDS = 8 };
/* A walk ends at its first request, so a cold one asks once for each library that it passes through. */
enum { MOST_CALLS_THAT_ASK = 256 };
static const uint64_t USUAL_PATIENCE_NS = 10 * PU_MS, HASTE_PER_CUT_NS = 100 * PU_MS, MOST_HASTE_NS = 2000 * PU_MS;

pu_walker *pu_walker_create(pu_arch_id arch, pu_memory *memory, uint64_t code_mask, pu_names *names) {
    pu_walker *walker = pu_allocate(sizeof *walker);
    walker->arch = pu_arch_get(arch);
    walker->memory = memory;
    walker->names = names;
    walker->code_mask = code_mask;
    walker->stamp = 1;
    pu_walker_drop_rules(walker);
    pu_epochs_init(&walker->epochs);
    pu_identities_init(&walker->identities);
    PU_PUSH(walker->sites, {.how = ""});
    walker->named_sites = 1;
    return walker;
}

static void destroy_resolver(pu_resolver *resolver) {
    if (resolver->release)
        resolver->release(resolver);
    free(resolver);
}

void pu_walker_destroy(pu_walker *walker) {
    /* Code may have been retired since the last batch, and its resolver must still be there to hear of it. */
    pu_identities_forget_retired(walker);
    for (size_t i = 0; i < walker->resolver_count; i++)
        destroy_resolver(walker->resolvers[i]);
    pu_identities_clear(&walker->identities);
    pu_interner_clear(&walker->paths);
    pu_pseudo_clear(&walker->pseudo);
    free(walker->epochs.items);
    pu_rule_cache_clear(&walker->rules);
    free(walker->sites.items);
    for (size_t i = 0; i < walker->entries.count; i++)
        free(walker->entries.items[i].items);
    free(walker->entries.items);
    free(walker->stacks.items);
    free(walker->requests.items);
    free(walker);
}

void pu_walker_add_resolver(pu_walker *walker, pu_resolver *resolver) {
    /* There is one for each kind of runtime, whatever the target holds. */
    if (walker->resolver_count == PU_MAX_RESOLVERS)
        abort();
    size_t at = walker->resolver_count++;
    resolver->id = (uint8_t)at;
    resolver->walker = walker;
    walker->resolvers[at] = resolver;
    walker->has_pseudo_frames |= resolver->pseudo_frames != NULL;
    for (; at && walker->ranked[at - 1]->rank > resolver->rank; at--)
        walker->ranked[at] = walker->ranked[at - 1];
    walker->ranked[at] = resolver;
    if (resolver->join)
        resolver->join(resolver);
    pu_walker_drop_rules(walker);
}

uint32_t pu_site_create(pu_resolver *resolver, const char *how, uint64_t key0, uint64_t key1) {
    PU_PUSH(resolver->walker->sites, {.key = {key0, key1}, .how = how, .resolver = resolver->id});
    return (uint32_t)resolver->walker->sites.count - 1;
}

uint32_t pu_site_create_named(pu_resolver *resolver, const char *how, uint32_t run) {
    PU_PUSH(resolver->walker->sites, {.how = how, .run = run, .resolver = PU_MAX_RESOLVERS});
    return (uint32_t)resolver->walker->sites.count - 1;
}

uint32_t pu_walker_site_run(const pu_walker *walker, uint32_t site) {
    return walker->sites.items[site].run;
}

pu_walk_totals *pu_walker_totals(pu_walker *walker) {
    return &walker->totals;
}

bool pu_walker_sees_code_dying(pu_walker *walker) {
    uint64_t start = pu_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    bool moved = pu_epochs_moved(walker);
    walker->totals.walk_ns += pu_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
    return moved;
}

void pu_walker_hurry(pu_walker *walker, uint64_t more_ns) {
    const uint64_t now_ns = pu_now_ns();
    walker->haste_until_ns = PU_MIN(PU_MAX(walker->haste_until_ns, now_ns) + more_ns, now_ns + MOST_HASTE_NS);
}

uint64_t pu_walker_patience_ns(const pu_walker *walker) {
    if (pu_now_ns() < walker->haste_until_ns)
        return 0;
    for (size_t i = 0; i < walker->resolver_count; i++)
        if (walker->resolvers[i]->wants_haste)
            return 0;
    for (size_t i = 0; i < walker->resolver_count; i++)
        if (walker->resolvers[i]->rank != PU_RANK_NATIVE && !walker->resolvers[i]->is_patient)
            return USUAL_PATIENCE_NS;
    return UINT64_MAX;
}

bool pu_walker_expects_heap_frames(const pu_walker *walker) {
    for (size_t i = 0; i < walker->resolver_count; i++)
        if (walker->resolvers[i]->expects_heap_frames)
            return true;
    return false;
}

const char *pu_walker_herald(const pu_walker *walker) {
    for (size_t i = 0; i < walker->resolver_count; i++)
        if (walker->resolvers[i]->herald)
            return walker->resolvers[i]->herald;
    return NULL;
}

bool pu_walker_has_file_code_in(const pu_walker *walker, uint64_t start, uint64_t end) {
    for (size_t i = 0; i < walker->resolver_count; i++)
        if (walker->resolvers[i]->has_file_code_in &&
            walker->resolvers[i]->has_file_code_in(walker->resolvers[i], start, end))
            return true;
    return false;
}

void pu_walker_copy_for_cold_walk(pu_walker *walker, bool enabled) {
    walker->copies_for_cold_walk = enabled;
}

pu_reason pu_ask(pu_resolver *resolver, uint32_t what, uint64_t address) {
    pu_walker *walker = resolver->walker;
    for (size_t i = 0; i < walker->requests.count; i++) {
        const pu_request *pending = &walker->requests.items[i];
        if (pending->resolver == resolver && pending->what == what && pending->address == address)
            return PU_ASKED;
    }
    PU_PUSH(walker->requests, {resolver, what, address});
    return PU_ASKED;
}

void pu_walker_copy_heap_frames(const pu_walker *walker, const pu_sample *sample) {
    for (size_t i = 0; i < walker->resolver_count; i++)
        if (walker->resolvers[i]->copy_heap_frames)
            walker->resolvers[i]->copy_heap_frames(walker->resolvers[i], sample);
}

static void walk_all(pu_walker *walker, const pu_sample *samples, size_t count) {
    walker->requests.count = 0;
    for (size_t i = 0; i < walker->resolver_count; i++)
        if (walker->ranked[i]->prepare)
            walker->ranked[i]->prepare(walker->ranked[i], samples, count);
    pu_walk_in_step(walker, samples, count);
    walker->stacks.count = count;
    for (size_t i = 0; i < count; i++) {
        pu_entries *entries = &walker->entries.items[i];
        pu_reason reason = walker->stacks.items[i].reason;
        if (walker->has_pseudo_frames)
            reason = pu_pseudo_merge(walker, &samples[i], entries, reason);
        walker->stacks.items[i] =
            (pu_stack){entries->items, (uint32_t)entries->count, reason == PU_ASKED ? PU_UNKNOWN_CODE : reason};
    }
}

/* Returns the CPU time that it took. */
static uint64_t name_new_sites(pu_walker *walker) {
    if (walker->named_sites == walker->sites.count)
        return 0;
    uint64_t start = pu_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (; walker->named_sites < walker->sites.count; walker->named_sites++) {
        pu_site site = walker->sites.items[walker->named_sites];
        if (site.resolver == PU_MAX_RESOLVERS)
            continue;
        pu_resolver *resolver = walker->resolvers[site.resolver];
        uint32_t run = resolver->name(resolver, &site);
        walker->sites.items[walker->named_sites].run = run;
        walker->has_nameless_sites |= run == PU_NO_RUN;
    }
    return pu_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
}

static void cut_at_nameless_sites(pu_walker *walker) {
    for (size_t i = 0; i < walker->stacks.count; i++) {
        pu_stack *stack = &walker->stacks.items[i];
        for (uint32_t depth = 0; depth < stack->count; depth++)
            if (walker->sites.items[stack->entries[depth].site].run == PU_NO_RUN)
                *stack = (pu_stack){stack->entries, depth, PU_UNREADABLE};
    }
}

/* While code comes and goes, samples that wait less are cut less often. A lone burst is over by the time it is seen. */
static void hurry_if_cuts_recur(pu_walker *walker) {
    size_t cuts = 0;
    for (size_t i = 0; i < walker->stacks.count; i++)
        cuts += walker->stacks.items[i].reason == PU_CODE_CHANGED;
    if (!cuts)
        return;
    if (pu_is_recent(walker->cut_ns))
        pu_walker_hurry(walker, cuts * HASTE_PER_CUT_NS);
    walker->cut_ns = pu_now_ns();
}

static uint64_t oldest_time_ns(const pu_sample *samples, size_t count) {
    uint64_t oldest_ns = UINT64_MAX;
    for (size_t i = 0; i < count; i++)
        oldest_ns = PU_MIN(oldest_ns, samples[i].time_ns ?: UINT64_MAX);
    return oldest_ns;
}

pu_batch pu_walker_walk(pu_walker *walker, const pu_sample *samples, size_t count, bool may_ask) {
    uint64_t start = pu_clock_ns(CLOCK_THREAD_CPUTIME_ID), name_ns = 0;
    pu_epochs_begin_batch(walker, oldest_time_ns(samples, count));
    bool checked = false;
    for (int round = 0; round < MAX_ROUNDS && !checked; round++) {
        walk_all(walker, samples, count);
        name_ns += name_new_sites(walker);
        checked = pu_identities_check(walker);
    }
    if (walker->has_nameless_sites)
        cut_at_nameless_sites(walker);
    for (size_t i = 0; i < walker->resolver_count; i++)
        if (walker->resolvers[i]->review)
            walker->resolvers[i]->review(walker->resolvers[i], samples, walker->stacks.items, count);
    for (size_t i = 0; i < count && !checked; i++)
        walker->stacks.items[i] = (pu_stack){.reason = PU_CODE_CHANGED};
    hurry_if_cuts_recur(walker);
    walker->totals.name_ns += name_ns;
    walker->totals.walk_ns += pu_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start - name_ns;
    const bool asks = may_ask && walker->requests.count && walker->calls_that_asked < MOST_CALLS_THAT_ASK;
    walker->calls_that_asked = asks ? walker->calls_that_asked + 1 : 0;
    return (pu_batch){walker->stacks.items, walker->requests.items, asks ? walker->requests.count : 0};
}

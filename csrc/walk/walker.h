/* The inside of a walker. */
#pragma once

#include "base/intern.h"
#include "walk/resolver.h"

enum { PU_MAX_RESOLVERS = 32 };

struct pu_walker {
    const pu_arch *arch;
    pu_memory *memory;
    pu_names *names;
    uint64_t code_mask;

    /* By id, and by rank. */
    pu_resolver *resolvers[PU_MAX_RESOLVERS], *ranked[PU_MAX_RESOLVERS];
    size_t resolver_count;

    pu_rule_cache rules;
    /* A rule with another stamp must report to its identity before it is used. Never 0. */
    uint16_t stamp;
    pu_identities identities;
    pu_epochs epochs;
    /* The effects of the paths that rules refer to. */
    pu_interner paths;

    PU_VECTOR(pu_site) sites;
    size_t named_sites;

    /* For each sample of the largest batch so far. */
    PU_VECTOR(pu_entries) entries;
    PU_VECTOR(pu_stack) stacks;
    PU_VECTOR(pu_request) requests;
    /* Since the last final batch. */
    uint32_t calls_that_asked;

    bool has_pseudo_frames, copies_for_cold_walk;
    pu_pseudo_stack pseudo;

    pu_walk_totals totals;
    bool has_nameless_sites;
    /* Samples must not wait until this time. */
    uint64_t haste_until_ns;
    /* When a stack last ended because its code had changed. */
    uint64_t cut_ns;
    /* A resolver's note, which a walker that replaces this one inherits. */
    bool has_seen_a_method_die;
};

void pu_walker_restamp(pu_walker *walker);

/* Keeps samples from waiting, for so much longer. */
void pu_walker_hurry(pu_walker *walker, uint64_t more_ns);

/* A resolver's `herald`, or NULL. */
const char *pu_walker_herald(const pu_walker *walker);

bool pu_walker_has_file_code_in(const pu_walker *walker, uint64_t start, uint64_t end);

/* The rule for the walk's pc, from the cache or a resolver. */
pu_reason pu_walk_find_rule(pu_walk *walk, pu_rule *rule);

/* Starts a walk at the sample's youngest frame. `entries` is left as it is. */
void pu_walk_begin(pu_walk *walk, pu_walker *walker, const pu_sample *sample, pu_entries *entries);

/* Emits the walk's frame and moves to its caller. */
pu_reason pu_walk_step(pu_walk *walk);

/* Walks all the samples. Fills the walker's entries, and the reason of each of its stacks. */
void pu_walk_in_step(pu_walker *walker, const pu_sample *samples, size_t count);

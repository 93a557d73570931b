/* From samples to named stacks. A walker serves one address space, and one thread at a time. */
#pragma once

#include "include/arch.h"
#include "include/memory.h"
#include "include/names.h"

typedef struct pu_walker pu_walker;
typedef struct pu_resolver pu_resolver;
typedef struct pu_copies pu_copies;

enum { PU_MAX_DEPTH = 1048576 };

/* Pieces of memory in a buffer that the caller provides: each is its address, its size and its bytes, padded to 8. */
struct pu_copies {
    uint8_t *bytes;
    size_t size, capacity;
    /* Pieces are mostly read in the order they were copied, so a search starts at the last one found. */
    size_t last_found;
};

/* One thread at one moment. */
typedef struct {
    pu_registers registers;
    int32_t tid;
    /* On CLOCK_MONOTONIC, or 0 for a thread that has not moved on since. */
    uint64_t time_ns;
    /* A copy of the stack from `stack_address` up. It may be empty. */
    uint64_t stack_address;
    const uint8_t *stack;
    size_t stack_size;
    /* Other memory that was copied at the same moment (frames on a heap), or NULL. */
    pu_copies *copies;
    /* Set while the thread is held still: whatever was not copied is then read from here. */
    pu_memory *held;
} pu_sample;

/* One physical frame. Its site says which named frames it stands for. */
typedef struct {
    uint64_t pc, sp;
    uint32_t site;
} pu_entry;

typedef struct {
    /* Youngest first. */
    const pu_entry *entries;
    uint32_t count;
    pu_reason reason;
} pu_stack;

/* Something that C lacks. The meaning of `what` is between a resolver and its Python half. */
typedef struct {
    pu_resolver *resolver;
    uint32_t what;
    uint64_t address;
} pu_request;

/* What a batch gave. The pointers hold until the next batch. */
typedef struct {
    const pu_stack *stacks;
    const pu_request *requests;
    size_t request_count;
} pu_batch;

/* Running totals. Times are CPU time of the walking thread. */
typedef struct {
    uint64_t walk_ns, name_ns;
} pu_walk_totals;

/* `code_mask` clears the pointer authentication bits of a return address; it is all ones where there are none.
 * Walkers that share `names` give the same ids to the same frames. Neither it nor `memory` is owned. */
pu_walker *pu_walker_create(pu_arch_id arch, pu_memory *memory, uint64_t code_mask, pu_names *names);
void pu_walker_destroy(pu_walker *walker);

pu_names *pu_names_create(void);
void pu_names_destroy(pu_names *names);

/* Takes ownership. Resolvers are asked about a pc by rising `rank`. Cached rules are dropped. */
void pu_walker_add_resolver(pu_walker *walker, pu_resolver *resolver);

/* Drops every cached rule, for when a resolver has learned something that changes its answers. */
void pu_walker_drop_rules(pu_walker *walker);

/* Walks, names and checks the samples. If the batch holds requests, serve them and call again with the same
 * samples; only then are the stacks final. With `may_ask` false, or once it has asked too often, they are final at
 * once, some of them incomplete. */
pu_batch pu_walker_walk(pu_walker *walker, const pu_sample *samples, size_t count, bool may_ask);

/* The run of frames that a site stands for. */
uint32_t pu_walker_site_run(const pu_walker *walker, uint32_t site);

pu_walk_totals *pu_walker_totals(pu_walker *walker);

/* Whether the target has begun to free code since the last batch, so that waiting samples should be walked now. */
bool pu_walker_sees_code_dying(pu_walker *walker);

/* How long a sample may wait for its walk, given how code comes and goes in this process. */
uint64_t pu_walker_patience_ns(const pu_walker *walker);

/* Whether the process holds a runtime (CPython, Gecko) whose running threads nearly always need a stop. */
bool pu_walker_expects_heap_frames(const pu_walker *walker);

/* Has every runtime add its frames on a heap to the copies of a sample that is held. */
void pu_walker_copy_heap_frames(const pu_walker *walker, const pu_sample *sample);

/* While this is on, a stop also copies what this walker knows already, so that a new one can walk the sample. */
void pu_walker_copy_for_cold_walk(pu_walker *walker, bool enabled);

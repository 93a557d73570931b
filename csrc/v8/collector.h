/* Only a full collection moves or frees code, bytecode, functions and scripts. While there is none, they need no check.
 *
 * They are all allocated old, so no scavenge touches them. Heap::MarkCompact runs while the isolate's JS is stopped. It
 * sets `gc_state_`, adds one to `ms_count_`, and only then finishes marking, flushes bytecode, evacuates and starts the
 * sweeper; it resets the state once all has been moved. The sweeper goes on, but frees only what was dead by then, and
 * so nothing that a later sample runs. Deoptimization overwrites instructions but frees nothing.
 *
 * Tearing an isolate down frees everything with no count, but sets the state first. A new isolate may take the address
 * and the count of a dead one between two looks, so V8's count of isolates is watched too. */
#pragma once

#include "include/v8.h"
#include "walk/walker.h"

enum { PU_V8_CHUNK = 256 << 10, PU_V8_MAX_HEAPS = 64 };

typedef struct {
    uint64_t address, isolate;
    /* One of its old chunks, whose flags tell of marking. */
    uint64_t chunk;
    uint32_t collections;
    /* At the last look it was in a collection, or may have been. */
    bool is_collecting;
    /* Witnesses the counts of one calm. 0 until it is needed. */
    uint32_t identity;
    uint64_t identity_calm;
    /* Since when it has not looked like a living heap, or 0. */
    uint64_t lost_ns;
} pu_v8_watched;

typedef struct {
    pu_resolver *resolver;
    pu_v8_collector_layout layout;
    /* Of all that lies on a watched heap. PU_CHECK_EVERY_BATCH until there is a layout. */
    uint8_t epoch;
    /* Goes up each time that a heap is seen to be collected, to have been, or to come or go. Never 0. */
    uint64_t changes, changed_ns;
    uint32_t isolates;
    /* A collection is probably near. Nothing but the pace depends on this. */
    bool is_marking;
    PU_VECTOR(pu_v8_watched) heaps;
    /* From a chunk to the index of its heap, plus one. */
    pu_map chunks;
    PU_VECTOR(uint8_t) copies;
} pu_v8_collector;

void pu_v8_collector_start(pu_v8_collector *collector, const pu_v8_collector_layout *layout);
void pu_v8_collector_clear(pu_v8_collector *collector);

/* The heap that holds an old object, which is watched from now on. NULL if it cannot be. Holds until the next call. */
pu_v8_watched *pu_v8_watch(pu_v8_collector *collector, uint64_t object);

/* Stops watching one heap that is long gone, and returns its address. 0 if there is none. */
uint64_t pu_v8_drop_lost_heap(pu_v8_collector *collector);

/* Names the calm that has lasted since before the batch's oldest sample, or is 0 if there has been none.
 * What is read in one calm is what its samples ran, provided that it is given to pu_v8_rely_on_calm. */
uint64_t pu_v8_calm(const pu_v8_collector *collector);

/* Retires a new identity, and has the batch walked again, if a collection turns out to have begun before it was read.
 */
void pu_v8_rely_on_calm(pu_v8_collector *collector, uint64_t heap, uint32_t identity);

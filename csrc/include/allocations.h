/* The recorder's end of the ring that one process's allocation hook writes. */
#pragma once

#include "include/store.h"

enum { PU_TOKEN_BYTES = 32 };

/* Whether the program's allocations pass through the hook. */
typedef enum { PU_HOOK_SEES_ALL, PU_HOOK_MISSES_NEW, PU_HOOK_BYPASSED } pu_coverage;

typedef struct pu_ring_reader pu_ring_reader;

/* Sums over all the readers that share them. */
typedef struct {
    uint64_t samples, incomplete, approximate, lost, frames;
} pu_ring_totals;

/* Nothing here is owned. */
typedef struct {
    int32_t pid;
    /* The mean number of bytes between samples, or 0 for all. */
    uint64_t interval;
    /* On CLOCK_MONOTONIC. Rows count their time from it. */
    uint64_t start_ns;
    pu_walker *walker;
    pu_store *store;
    pu_ring_totals *totals;
} pu_ring_options;

size_t pu_ring_size(void);

/* `ring` is zeroed memory of pu_ring_size() bytes, which the hook maps too. It must outlive the reader. */
pu_ring_reader *pu_ring_reader_create(void *ring, const pu_ring_options *options);
/* Tells the hook to stop. */
void pu_ring_reader_destroy(pu_ring_reader *reader);

/* The samples of the next events. Walk them, and pass the batch to pu_ring_store. */
const pu_sample *pu_ring_read(pu_ring_reader *reader, size_t *count);
/* Adds a row for each of those events, and gives their room back to the hook. */
void pu_ring_store(pu_ring_reader *reader, pu_batch batch);

/* Between two batches. The old walker must still exist. */
void pu_ring_replace_walker(pu_ring_reader *reader, pu_walker *walker);
/* For when the store's table of threads has been emptied. */
void pu_ring_forget_threads(pu_ring_reader *reader);

/* From now on a thread waits in the hook until its event is walked. */
void pu_ring_hold(pu_ring_reader *reader);
pu_coverage pu_ring_coverage(const pu_ring_reader *reader);

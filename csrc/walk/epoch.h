/* An epoch follows a counter in the target that moves before code is freed, so that the identities of its code need no
 * check while it stands still. */
#pragma once

#include "base/vector.h"
#include "include/walk.h"

typedef struct {
    uint64_t address, value;
    uint8_t size;
} pu_witness;

/* The first two have no counter. */
enum { PU_CHECK_EVERY_BATCH, PU_CHECK_NEVER, PU_FIRST_COUNTED_EPOCH, PU_MAX_EPOCHS = 32 };

/* Adds an epoch. The counter must move between the last run of a piece of code and its being freed. */
uint8_t pu_epoch_create(pu_walker *walker, pu_witness counter);

/* The same, for a counter that a resolver works out. It is asked whenever the others are read. */
uint8_t pu_epoch_create_computed(pu_walker *walker, uint64_t (*count)(void *context), void *context);

/* Whether the counter has had this value from before the batch's oldest sample until the batch began. */
bool pu_epoch_stands_at(const pu_walker *walker, uint8_t epoch, uint64_t value);

/* Makes an epoch move with a second counter too, once a flag in the target is no longer zero. */
void pu_epoch_follow(pu_walker *walker, uint8_t epoch, pu_witness counter, pu_witness flag);

/* The rest is the walker's side. */

typedef struct {
    pu_witness counter, flag;
    uint64_t (*count)(void *context);
    void *context;
    uint32_t generation;
    uint64_t moved_ns;
    uint8_t followed;
    /* It `is_unsettled` in a batch that may hold samples from before its last move. */
    bool is_read, is_unsettled;
} pu_epoch;

typedef PU_VECTOR(pu_epoch) pu_epochs;

void pu_epochs_init(pu_epochs *epochs);
/* Reads the counters, and makes the rules of every epoch that has moved report their next use. */
void pu_epochs_begin_batch(pu_walker *walker, uint64_t oldest_sample_ns);
/* A bit for each epoch whose counter has moved since the last batch began. */
uint32_t pu_epochs_moved(pu_walker *walker);

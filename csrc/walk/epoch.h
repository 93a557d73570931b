/* An epoch follows a counter in the target that moves before code is freed, so that the identities of its code need no
 * check while it stands still. */
#pragma once

#include "base/vector.h"
#include "include/walk.h"

/* The first two have no counter. */
enum { PU_CHECK_EVERY_BATCH, PU_CHECK_NEVER, PU_FIRST_COUNTED_EPOCH, PU_MAX_EPOCHS = 32 };

/* Adds an epoch. `count` reads its counter, which must move between the last run of a piece of code and its being
 * freed. All epochs are asked together, oldest first: before a batch, and after one that has read anything new. */
uint8_t pu_epoch_create(pu_walker *walker, uint64_t (*count)(void *context), void *context);

/* Whether the counter has had this value from before the batch's oldest sample until the batch began. */
bool pu_epoch_stands_at(const pu_walker *walker, uint8_t epoch, uint64_t value);

/* The rest is the walker's side. */

typedef struct {
    uint64_t (*count)(void *context);
    void *context;
    /* When the last batch began, and when it was last seen to have moved. */
    uint64_t value, moved_ns;
    uint32_t generation;
    /* The batch may hold samples from before that move. */
    bool is_unsettled;
} pu_epoch;

typedef PU_VECTOR(pu_epoch) pu_epochs;

void pu_epochs_init(pu_epochs *epochs);
/* Reads the counters, and makes the rules of every epoch that has moved report their next use. */
void pu_epochs_begin_batch(pu_walker *walker, uint64_t oldest_sample_ns);
/* A bit for each epoch whose counter has moved since the last batch began. */
uint32_t pu_epochs_moved(pu_walker *walker);

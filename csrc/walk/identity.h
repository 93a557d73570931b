/* Code dies and its addresses are reused, so each cached rule is tied to an identity, its owner.
 *
 * An identity is a few words of the target's memory, its witnesses, that keep their values for as long as the code
 * lives. Those that a batch used are read again, in one gather, after its frames were named. If one has changed, the
 * identity is retired with all its rules and the batch is walked again. */
#pragma once

#include "walk/epoch.h"

typedef struct {
    uint64_t address, value;
    uint8_t size;
} pu_witness;

/* `subject` is handed to the resolver's `forget`. The new identity counts as used. */
uint32_t pu_identity_create(pu_resolver *resolver, uint8_t epoch, const pu_witness *witnesses, size_t count,
                            void *subject);

/* Notes that the batch relies on the identity. False if it is retired. Cached rules do this themselves. */
bool pu_identity_use(pu_walker *walker, uint32_t identity);

/* Checks now those that their use would have checked later, which spares the batch another round if one is dead. */
void pu_identities_check_early(pu_walker *walker, uint32_t *identities, size_t count);

bool pu_identity_is_retired(const pu_walker *walker, uint32_t identity);

/* What was just learned from `source` is kept under `owner`. If their counters move, both are checked in this round,
 * and the owner goes with the source. */
void pu_identity_borrow(pu_walker *walker, uint32_t owner, uint32_t source);

/* For more that was just read about the subject. */
void pu_identity_add_witnesses(pu_walker *walker, uint32_t identity, const pu_witness *witnesses, size_t count);

/* For a counter that was found after the identity was made. */
void pu_identity_set_epoch(pu_walker *walker, uint32_t identity, uint8_t epoch);

/* For code that the resolver knows to be gone. Its `forget` is called once the batch's sites are named. */
void pu_identity_retire(pu_walker *walker, uint32_t identity);

/* The same for code that this round may already have relied on, though its witnesses hold. Another round follows. */
void pu_identity_refute(pu_walker *walker, uint32_t identity);

/* Calls the resolver's `forget` for each of its identities that is left, as it is released. */
void pu_identities_forget_all(pu_resolver *resolver);

/* Whether a death at this time, 0 for none, means that code is still dying. */
bool pu_is_recent(uint64_t death_ns);

/* The rest is the walker's side. */

typedef enum { PU_NO_CHECK, PU_CHECK_IF_MOVED, PU_CHECK } pu_check_need;

typedef struct {
    pu_witness *witnesses;
    void *subject;
    /* When the last of its witnesses was first read. */
    uint64_t read_ns;
    /* The epoch's generation when the identity was last used. */
    uint32_t generation;
    uint8_t witness_count, epoch, resolver;
    uint8_t need;
    bool retired;
} pu_identity;

typedef struct {
    uint32_t owner, source;
} pu_loan;

typedef struct {
    PU_VECTOR(pu_identity) all;
    /* Those that this round was the first of its generation to use. */
    PU_VECTOR(uint32_t) uses;
    PU_VECTOR(pu_loan) loans;
    PU_VECTOR(uint32_t) to_check, to_forget;
    PU_VECTOR(pu_read) reads;
    PU_VECTOR(uint8_t) bytes;
    size_t retired_count;
    /* Whether this round has refuted one. */
    bool has_refuted;
    /* When a check last failed. */
    uint64_t failed_ns;
    /* How many of the living have no counter. */
    size_t checked_every_batch;
} pu_identities;

void pu_identities_init(pu_identities *identities);
/* Checks those that were used. False if that retired any, or if any was refuted. */
bool pu_identities_check(pu_walker *walker);
/* Calls `forget` for those that were retired since the last check. */
void pu_identities_forget_retired(pu_walker *walker);
void pu_identities_clear(pu_identities *identities);

#include "base/clock.h"
#include "base/cursor.h"
#include "memory/memory.h"
#include "walk/walker.h"

/* A read costs the same whatever its size, so witnesses this close share one. */
enum { SHARED_READ_BYTES = 384 };

static const uint64_t RECENT_NS = 2000 * PU_MS;

bool pu_is_recent(uint64_t death_ns) {
    return death_ns && pu_now_ns() - death_ns < RECENT_NS;
}

void pu_identities_init(pu_identities *identities) {
    PU_PUSH(identities->all, {.epoch = PU_CHECK_NEVER, .generation = 1});
}

void pu_identities_clear(pu_identities *identities) {
    for (size_t i = 0; i < identities->all.count; i++)
        free(identities->all.items[i].witnesses);
    free(identities->all.items);
    free(identities->uses.items);
    free(identities->loans.items);
    free(identities->to_check.items);
    free(identities->to_forget.items);
    free(identities->reads.items);
    free(identities->bytes.items);
}

static bool is_due(const pu_walker *walker, const pu_identity *identity) {
    return identity->generation != walker->epochs.items[identity->epoch].generation;
}

static void queue(pu_identities *identities, uint32_t id, pu_check_need need) {
    pu_identity *identity = &identities->all.items[id];
    if (!identity->witness_count)
        return;
    if (identity->need == PU_NO_CHECK)
        PU_PUSH(identities->to_check, id);
    identity->need = PU_MAX(identity->need, need);
}

/* For something that was just read on the strength of the identity. */
static void doubt(pu_walker *walker, uint32_t id) {
    bool has_counter = walker->identities.all.items[id].epoch >= PU_FIRST_COUNTED_EPOCH;
    queue(&walker->identities, id, has_counter ? PU_CHECK_IF_MOVED : PU_CHECK);
}

uint32_t pu_identity_create(pu_resolver *resolver, uint8_t epoch, const pu_witness *witnesses, size_t count,
                            void *subject) {
    pu_identities *identities = &resolver->walker->identities;
    PU_PUSH(identities->all, {.witnesses = count ? pu_duplicate(witnesses, count * sizeof *witnesses) : NULL,
                              .subject = subject,
                              .read_ns = pu_now_ns(),
                              .generation = resolver->walker->epochs.items[epoch].generation,
                              .witness_count = (uint8_t)count,
                              .epoch = epoch,
                              .resolver = resolver->id});
    identities->checked_every_batch += epoch == PU_CHECK_EVERY_BATCH;
    uint32_t identity = (uint32_t)identities->all.count - 1;
    if (epoch != PU_CHECK_NEVER) {
        PU_PUSH(identities->uses, identity);
        doubt(resolver->walker, identity);
    }
    return identity;
}

bool pu_identity_use(pu_walker *walker, uint32_t id) {
    pu_identities *identities = &walker->identities;
    pu_identity *identity = &identities->all.items[id];
    if (identity->retired)
        return false;
    if (is_due(walker, identity)) {
        queue(identities, id, PU_CHECK);
        PU_PUSH(identities->uses, id);
        identity->generation = walker->epochs.items[identity->epoch].generation;
    }
    return true;
}

bool pu_identity_is_retired(const pu_walker *walker, uint32_t id) {
    return walker->identities.all.items[id].retired;
}

void pu_identity_borrow(pu_walker *walker, uint32_t owner, uint32_t source) {
    doubt(walker, owner);
    doubt(walker, source);
    PU_PUSH(walker->identities.loans, {owner, source});
}

void pu_identity_add_witnesses(pu_walker *walker, uint32_t id, const pu_witness *witnesses, size_t count) {
    pu_identity *identity = &walker->identities.all.items[id];
    if (identity->retired || identity->witness_count + count > UINT8_MAX)
        return;
    identity->witnesses = pu_reallocate(identity->witnesses, (identity->witness_count + count) * sizeof *witnesses);
    memcpy(identity->witnesses + identity->witness_count, witnesses, count * sizeof *witnesses);
    identity->witness_count += (uint8_t)count;
    identity->read_ns = pu_now_ns();
}

void pu_identity_set_epoch(pu_walker *walker, uint32_t id, uint8_t epoch) {
    pu_identity *identity = &walker->identities.all.items[id];
    if (identity->retired)
        return;
    walker->identities.checked_every_batch -= identity->epoch == PU_CHECK_EVERY_BATCH;
    walker->identities.checked_every_batch += epoch == PU_CHECK_EVERY_BATCH;
    identity->epoch = epoch;
    identity->generation = 0;
    pu_walker_restamp(walker);
}

void pu_identity_retire(pu_walker *walker, uint32_t id) {
    pu_identity *identity = &walker->identities.all.items[id];
    if (!id || identity->retired)
        return;
    identity->retired = true;
    walker->identities.retired_count++;
    walker->identities.checked_every_batch -= identity->epoch == PU_CHECK_EVERY_BATCH;
    PU_PUSH(walker->identities.to_forget, id);
    pu_walker_restamp(walker);
}

void pu_identity_refute(pu_walker *walker, uint32_t id) {
    pu_identity_retire(walker, id);
    walker->identities.has_refuted = true;
}

static bool covers(const pu_read *read, const pu_witness *witness) {
    return witness->address - read->address <= SHARED_READ_BYTES;
}

static void plan_reads(pu_identities *identities, const uint32_t *ids, size_t count) {
    size_t bytes = 0;
    identities->reads.count = 0;
    for (size_t i = 0; i < count; i++) {
        const pu_identity *identity = &identities->all.items[ids[i]];
        pu_read *read = NULL;
        for (const pu_witness *at = identity->witnesses; at < identity->witnesses + identity->witness_count; at++) {
            if (!read || !covers(read, at)) {
                PU_PUSH(identities->reads, {.address = at->address});
                read = &identities->reads.items[identities->reads.count - 1];
            }
            size_t size = PU_MAX(read->size, at->address - read->address + at->size);
            bytes += size - read->size;
            read->size = size;
        }
    }
    PU_RESERVE(identities->bytes, bytes);
    uint8_t *into = identities->bytes.items;
    for (size_t i = 0; i < identities->reads.count; into += identities->reads.items[i++].size)
        identities->reads.items[i].into = into;
}

static bool witnesses_hold(pu_memory *memory, const pu_identity *identity, const pu_read **next_read,
                           bool if_unreadable) {
    const pu_read *read = NULL;
    bool hold = true;
    for (const pu_witness *at = identity->witnesses; at < identity->witnesses + identity->witness_count; at++) {
        if (!read || !covers(read, at))
            read = (*next_read)++;
        const uint8_t *bytes = (const uint8_t *)read->into + (at->address - read->address);
        pu_memory_want(memory, at->address, at->size);
        hold &= read->ok ? pu_load(bytes, at->size) == at->value : if_unreadable;
    }
    return hold;
}

static bool is_target_gone(pu_walker *walker) {
    const pu_identities *identities = &walker->identities;
    for (size_t i = 0; i < identities->reads.count; i++)
        if (identities->reads.items[i].ok)
            return false;
    return pu_memory_is_gone(walker->memory);
}

void pu_identities_forget_retired(pu_walker *walker) {
    pu_identities *identities = &walker->identities;
    for (size_t i = 0; i < identities->to_forget.count; i++) {
        pu_identity *identity = &identities->all.items[identities->to_forget.items[i]];
        pu_resolver *resolver = walker->resolvers[identity->resolver];
        free(identity->witnesses);
        identity->witnesses = NULL;
        identity->witness_count = 0;
        if (resolver->forget)
            resolver->forget(resolver, identity->subject);
    }
    identities->to_forget.count = 0;
}

void pu_identities_forget_all(pu_resolver *resolver) {
    pu_identities *identities = &resolver->walker->identities;
    for (uint32_t id = 1; id < identities->all.count; id++)
        if (identities->all.items[id].resolver == resolver->id)
            pu_identity_retire(resolver->walker, id);
    pu_identities_forget_retired(resolver->walker);
}

/* False if any was retired. */
static bool check(pu_walker *walker, const uint32_t *ids, size_t count) {
    pu_identities *identities = &walker->identities;
    bool all_hold = true;
    plan_reads(identities, ids, count);
    if (!identities->reads.count)
        return true;
    pu_memory_gather(pu_memory_ahead(walker->memory), identities->reads.items, identities->reads.count);
    /* An exit leaves nothing to check. Code with a counter is only here if that has moved. Other code is taken to have
     * lasted through its last samples, unless some has died lately. */
    const bool is_gone = is_target_gone(walker), may_have_lasted = is_gone && !pu_is_recent(identities->failed_ns);
    const pu_read *read = identities->reads.items;
    for (size_t i = 0; i < count; i++) {
        const pu_identity *identity = &identities->all.items[ids[i]];
        if (!witnesses_hold(walker->memory, identity, &read,
                            may_have_lasted && identity->epoch < PU_FIRST_COUNTED_EPOCH)) {
            pu_identity_retire(walker, ids[i]);
            all_hold = false;
        }
    }
    if (!all_hold && !is_gone)
        identities->failed_ns = pu_now_ns();
    return all_hold;
}

void pu_identities_check_early(pu_walker *walker, uint32_t *ids, size_t count) {
    pu_identities *identities = &walker->identities;
    size_t due = 0;
    for (size_t i = 0; i < count; i++) {
        pu_identity *identity = &identities->all.items[ids[i]];
        if (is_due(walker, identity) && pu_identity_use(walker, ids[i])) {
            identity->need = PU_NO_CHECK;
            ids[due++] = ids[i];
        }
    }
    check(walker, ids, due);
    for (size_t i = 0; i < due; i++)
        if (!pu_identity_is_retired(walker, ids[i]))
            doubt(walker, ids[i]);
}

/* Dead code keeps its witnesses until its memory is used again, and no counter tells of that. So a check only lasts for
 * code that a sample really ran, and a round that followed dead code may have been led to any other. */
static void disown_uses(pu_identities *identities) {
    for (size_t i = 0; i < identities->uses.count; i++)
        identities->all.items[identities->uses.items[i]].generation = 0;
}

static void drop_needless_checks(pu_walker *walker) {
    pu_identities *identities = &walker->identities;
    const uint32_t moved = identities->to_check.count ? pu_epochs_moved(walker) : 0;
    size_t count = 0;
    for (size_t i = 0; i < identities->to_check.count; i++) {
        pu_identity *identity = &identities->all.items[identities->to_check.items[i]];
        const bool has_moved = walker->epochs.items[identity->epoch].is_unsettled || moved >> identity->epoch & 1;
        if (identity->need == PU_CHECK || (identity->need == PU_CHECK_IF_MOVED && has_moved))
            identities->to_check.items[count++] = identities->to_check.items[i];
        identity->need = PU_NO_CHECK;
    }
    identities->to_check.count = count;
}

bool pu_identities_check(pu_walker *walker) {
    pu_identities *identities = &walker->identities;
    drop_needless_checks(walker);
    const bool all_hold =
        check(walker, identities->to_check.items, identities->to_check.count) && !identities->has_refuted;
    identities->has_refuted = false;
    for (size_t i = 0; i < identities->loans.count; i++)
        if (identities->all.items[identities->loans.items[i].source].retired)
            pu_identity_retire(walker, identities->loans.items[i].owner);
    if (!all_hold)
        disown_uses(identities);
    identities->to_check.count = identities->loans.count = identities->uses.count = 0;
    pu_identities_forget_retired(walker);
    return all_hold;
}

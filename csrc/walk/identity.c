#include "base/clock.h"
#include "base/cursor.h"
#include "memory/memory.h"
#include "walk/walker.h"

enum {
    /* A read costs the same whatever its size, so witnesses this close share one. */
    SHARED_READ_BYTES = 384,
    MAX_EPOCHS = 32,
    FIRST_COUNTED_EPOCH = PU_CHECK_NEVER + 1,
};

void pu_identities_init(pu_identities *identities) {
    PU_PUSH(identities->epochs, {.generation = 1});
    PU_PUSH(identities->epochs, {.generation = 1});
    PU_PUSH(identities->all, {.epoch = PU_CHECK_NEVER, .generation = 1});
}

void pu_identities_clear(pu_identities *identities) {
    for (size_t i = 0; i < identities->all.count; i++)
        free(identities->all.items[i].witnesses);
    free(identities->all.items);
    free(identities->uses.items);
    free(identities->loans.items);
    free(identities->epochs.items);
    free(identities->to_check.items);
    free(identities->to_forget.items);
    free(identities->reads.items);
    free(identities->bytes.items);
}

uint8_t pu_epoch_create(pu_walker *walker, pu_witness counter, uint8_t grace) {
    pu_identities *identities = &walker->identities;
    if (!counter.address || counter.size > 8 || identities->epochs.count == MAX_EPOCHS)
        return PU_CHECK_EVERY_BATCH;
    PU_PUSH(identities->epochs,
            {.counter = {counter.address, UINT64_MAX, counter.size}, .generation = 1, .grace = grace, .is_read = true});
    return (uint8_t)(identities->epochs.count - 1);
}

void pu_epoch_follow(pu_walker *walker, uint8_t epoch, pu_witness counter, pu_witness flag) {
    if (epoch < FIRST_COUNTED_EPOCH || flag.size > 8)
        return;
    uint8_t followed = pu_epoch_create(walker, counter, 1);
    pu_epoch *epochs = walker->identities.epochs.items;
    epochs[followed].is_read = false;
    epochs[epoch].followed = followed;
    epochs[epoch].flag = flag;
}

static uint32_t long_ago(const pu_epoch *epoch) {
    return epoch->age - epoch->grace;
}

static bool may_have_died(const pu_identity *identity, const pu_epoch *epoch) {
    return identity->generation != epoch->generation && epoch->age - identity->ran_at >= epoch->grace;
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
    bool has_counter = walker->identities.all.items[id].epoch >= FIRST_COUNTED_EPOCH;
    queue(&walker->identities, id, has_counter ? PU_CHECK_IF_MOVED : PU_CHECK);
}

uint32_t pu_identity_create(pu_resolver *resolver, uint8_t epoch, const pu_witness *witnesses, size_t count,
                            void *subject) {
    pu_identities *identities = &resolver->walker->identities;
    PU_PUSH(identities->all, {.witnesses = count ? pu_duplicate(witnesses, count * sizeof *witnesses) : NULL,
                              .subject = subject,
                              .read_ns = pu_clock_ns(CLOCK_MONOTONIC),
                              .generation = identities->epochs.items[epoch].generation,
                              .ran_at = identities->epochs.items[epoch].samples_age,
                              .witness_count = (uint8_t)count,
                              .epoch = epoch,
                              .resolver = resolver->id});
    identities->any_checked_every_batch |= epoch == PU_CHECK_EVERY_BATCH;
    uint32_t identity = (uint32_t)identities->all.count - 1;
    if (epoch != PU_CHECK_NEVER) {
        PU_PUSH(identities->uses, {identity, long_ago(&identities->epochs.items[epoch])});
        doubt(resolver->walker, identity);
    }
    return identity;
}

bool pu_identity_use(pu_walker *walker, uint32_t id) {
    pu_identities *identities = &walker->identities;
    pu_identity *identity = &identities->all.items[id];
    if (identity->retired)
        return false;
    const pu_epoch *epoch = &identities->epochs.items[identity->epoch];
    if (identity->generation == epoch->generation)
        return true;
    if (may_have_died(identity, epoch))
        queue(identities, id, PU_CHECK);
    PU_PUSH(identities->uses, {id, identity->ran_at});
    identity->generation = epoch->generation;
    identity->ran_at = epoch->samples_age;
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
    identity->read_ns = pu_clock_ns(CLOCK_MONOTONIC);
}

void pu_identity_retire(pu_walker *walker, uint32_t id) {
    pu_identity *identity = &walker->identities.all.items[id];
    if (!id || identity->retired)
        return;
    identity->retired = true;
    walker->identities.retired_count++;
    PU_PUSH(walker->identities.to_forget, id);
    pu_walker_restamp(walker);
}

/* Reads the counters into `values`, and the flags. No epoch is said to have moved further than its grace, which
 * stands for any other doubt too. */
static void find_steps(pu_walker *walker, uint64_t *values, uint8_t *steps) {
    pu_epoch *epochs = walker->identities.epochs.items;
    const size_t count = walker->identities.epochs.count;
    pu_read reads[2 * count], *read = reads;
    for (size_t i = FIRST_COUNTED_EPOCH; i < count; i++) {
        pu_witness *flag = &epochs[i].flag;
        values[i] = 0;
        if (epochs[i].is_read)
            *read++ = (pu_read){epochs[i].counter.address, &values[i], epochs[i].counter.size, false};
        if (flag->size && !flag->value)
            *read++ = (pu_read){flag->address, &flag->value, flag->size, false};
    }
    pu_memory_gather(walker->memory, reads, (size_t)(read - reads));
    bool all_read = true;
    while (read > reads)
        all_read &= (--read)->ok;
    for (size_t i = FIRST_COUNTED_EPOCH; i < count; i++) {
        const pu_epoch *epoch = &epochs[i], *followed = &epochs[epoch->followed];
        steps[i] = (uint8_t)PU_MIN(all_read ? values[i] - epoch->counter.value : UINT64_MAX, epoch->grace);
        if (epoch->flag.value) {
            if (!followed->is_read || values[epoch->followed] != followed->counter.value)
                steps[i] = epoch->grace;
            epochs[epoch->followed].is_read = epoch->followed >= FIRST_COUNTED_EPOCH;
        }
    }
}

/* Code that last ran before the counter moved may pass a check just after it and still be freed by the same cycle. So
 * each batch with samples from before a move starts a generation, and so does the one after it. */
static void advance(pu_epoch *epoch, uint8_t steps, uint64_t oldest_sample_ns) {
    const bool is_late = oldest_sample_ns < epoch->moved_ns;
    epoch->is_unsettled = steps || is_late || epoch->just_moved;
    epoch->just_moved = steps || is_late;
    epoch->generation += epoch->is_unsettled;
    epoch->samples_age = is_late ? long_ago(epoch) : epoch->age;
    epoch->age += steps;
    if (steps)
        epoch->moved_ns = pu_clock_ns(CLOCK_MONOTONIC);
}

void pu_identities_begin_batch(pu_walker *walker, uint64_t oldest_sample_ns) {
    pu_identities *identities = &walker->identities;
    uint64_t values[MAX_EPOCHS];
    uint8_t steps[MAX_EPOCHS];
    find_steps(walker, values, steps);
    identities->epochs.items[PU_CHECK_EVERY_BATCH].generation++;
    bool any_unsettled = false;
    for (size_t i = FIRST_COUNTED_EPOCH; i < identities->epochs.count; i++) {
        pu_epoch *epoch = &identities->epochs.items[i];
        advance(epoch, steps[i], oldest_sample_ns);
        epoch->counter.value = values[i];
        any_unsettled |= epoch->is_unsettled;
    }
    if (any_unsettled || identities->any_checked_every_batch)
        pu_walker_restamp(walker);
}

bool pu_identities_have_moved(pu_walker *walker) {
    uint64_t values[MAX_EPOCHS];
    uint8_t steps[MAX_EPOCHS];
    bool any_moved = false;
    find_steps(walker, values, steps);
    for (size_t i = FIRST_COUNTED_EPOCH; i < walker->identities.epochs.count; i++)
        any_moved |= steps[i] > 0;
    return any_moved;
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

/* A witness that cannot be read has changed, unless nothing can be read: the code of a process that has just exited
 * was still there when its last samples were taken. */
static bool witnesses_hold(const pu_identity *identity, const pu_read **next_read, bool target_gone) {
    const pu_read *read = NULL;
    bool hold = true;
    for (const pu_witness *at = identity->witnesses; at < identity->witnesses + identity->witness_count; at++) {
        if (!read || !covers(read, at))
            read = (*next_read)++;
        const uint8_t *bytes = (const uint8_t *)read->into + (at->address - read->address);
        hold &= read->ok ? pu_load(bytes, at->size) == at->value : target_gone;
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
    pu_memory_gather(walker->memory, identities->reads.items, identities->reads.count);
    bool target_gone = is_target_gone(walker);
    const pu_read *read = identities->reads.items;
    for (size_t i = 0; i < count; i++) {
        if (!witnesses_hold(&identities->all.items[ids[i]], &read, target_gone)) {
            pu_identity_retire(walker, ids[i]);
            all_hold = false;
        }
    }
    return all_hold;
}

void pu_identities_check_early(pu_walker *walker, uint32_t *ids, size_t count) {
    pu_identities *identities = &walker->identities;
    size_t due = 0;
    for (size_t i = 0; i < count; i++) {
        pu_identity *identity = &identities->all.items[ids[i]];
        if (may_have_died(identity, &identities->epochs.items[identity->epoch]) && pu_identity_use(walker, ids[i])) {
            identity->need = PU_CHECK_IF_MOVED;
            ids[due++] = ids[i];
        }
    }
    check(walker, ids, due);
}

/* Dead code keeps its witnesses until its memory is used again, and no counter tells of that. So a check only lasts for
 * code that a sample really ran, and a round that followed dead code may have been led to any other. */
static void disown_uses(pu_identities *identities) {
    for (size_t i = 0; i < identities->uses.count; i++) {
        pu_identity *identity = &identities->all.items[identities->uses.items[i].identity];
        identity->generation = 0;
        identity->ran_at = identities->uses.items[i].ran_at;
    }
}

static void drop_needless_checks(pu_walker *walker) {
    pu_identities *identities = &walker->identities;
    uint64_t values[MAX_EPOCHS];
    uint8_t steps[MAX_EPOCHS];
    size_t count = 0;
    bool has_looked = false;
    for (size_t i = 0; i < identities->to_check.count; i++) {
        pu_identity *identity = &identities->all.items[identities->to_check.items[i]];
        bool is_due = identity->need == PU_CHECK || identities->epochs.items[identity->epoch].is_unsettled;
        if (!is_due && !has_looked) {
            find_steps(walker, values, steps);
            has_looked = true;
        }
        if (!identity->retired && (is_due || steps[identity->epoch]))
            identities->to_check.items[count++] = identities->to_check.items[i];
        identity->need = PU_NO_CHECK;
    }
    identities->to_check.count = count;
}

bool pu_identities_check(pu_walker *walker) {
    pu_identities *identities = &walker->identities;
    drop_needless_checks(walker);
    const bool all_hold = check(walker, identities->to_check.items, identities->to_check.count);
    for (size_t i = 0; i < identities->loans.count; i++)
        if (identities->all.items[identities->loans.items[i].source].retired)
            pu_identity_retire(walker, identities->loans.items[i].owner);
    if (!all_hold)
        disown_uses(identities);
    identities->to_check.count = identities->loans.count = identities->uses.count = 0;
    pu_identities_forget_retired(walker);
    return all_hold;
}

#include "base/clock.h"
#include "memory/memory.h"
#include "walk/walker.h"

void pu_epochs_init(pu_epochs *epochs) {
    while (epochs->count < PU_FIRST_COUNTED_EPOCH)
        PU_PUSH(*epochs, {.generation = 1});
}

uint8_t pu_epoch_create(pu_walker *walker, pu_witness counter) {
    if (!counter.address || counter.size > 8 || walker->epochs.count == PU_MAX_EPOCHS)
        return PU_CHECK_EVERY_BATCH;
    if (!pu_memory_number(walker->memory, counter.address, counter.size, &counter.value))
        counter.value = UINT64_MAX;
    /* It may have moved at any time before. */
    PU_PUSH(walker->epochs, {.counter = counter, .generation = 1, .moved_ns = pu_now_ns(), .is_read = true});
    return (uint8_t)(walker->epochs.count - 1);
}

uint8_t pu_epoch_create_computed(pu_walker *walker, uint64_t (*count)(void *context), void *context) {
    if (walker->epochs.count == PU_MAX_EPOCHS)
        return PU_CHECK_EVERY_BATCH;
    PU_PUSH(walker->epochs,
            {.counter.value = UINT64_MAX, .count = count, .context = context, .generation = 1, .is_read = true});
    return (uint8_t)(walker->epochs.count - 1);
}

bool pu_epoch_stands_at(const pu_walker *walker, uint8_t id, uint64_t value) {
    const pu_epoch *epoch = &walker->epochs.items[id];
    return id >= PU_FIRST_COUNTED_EPOCH && !epoch->is_unsettled && epoch->counter.value == value;
}

void pu_epoch_follow(pu_walker *walker, uint8_t epoch, pu_witness counter, pu_witness flag) {
    if (epoch < PU_FIRST_COUNTED_EPOCH || flag.size > 8)
        return;
    if (flag.size)
        pu_memory_number(walker->memory, flag.address, flag.size, &flag.value);
    const uint8_t followed = pu_epoch_create(walker, counter);
    pu_epoch *epochs = walker->epochs.items;
    epochs[followed].is_read &= flag.value != 0;
    epochs[epoch].followed = followed;
    epochs[epoch].flag = flag;
}

/* Reads the counters into `values`, and the flags. What cannot be read has moved, unless the target has gone. */
static uint32_t find_moved(pu_walker *walker, uint64_t *values) {
    pu_epoch *epochs = walker->epochs.items;
    const size_t count = walker->epochs.count;
    pu_read reads[2 * count], *read = reads;
    for (size_t i = PU_FIRST_COUNTED_EPOCH; i < count; i++) {
        pu_witness *flag = &epochs[i].flag;
        values[i] = epochs[i].count ? epochs[i].count(epochs[i].context) : 0;
        if (epochs[i].is_read && !epochs[i].count)
            *read++ = (pu_read){epochs[i].counter.address, &values[i], epochs[i].counter.size, false};
        if (flag->size && !flag->value)
            *read++ = (pu_read){flag->address, &flag->value, flag->size, false};
    }
    pu_memory_gather(walker->memory, reads, (size_t)(read - reads));
    bool all_read = true;
    while (read > reads)
        all_read &= (--read)->ok;
    if (!all_read && pu_memory_is_gone(walker->memory))
        return 0;
    uint32_t moved = 0;
    for (size_t i = PU_FIRST_COUNTED_EPOCH; i < count; i++) {
        const pu_epoch *epoch = &epochs[i], *followed = &epochs[epoch->followed];
        bool has_moved = !all_read || (epoch->is_read && values[i] != epoch->counter.value);
        if (epoch->flag.value) {
            has_moved |= !followed->is_read || values[epoch->followed] != followed->counter.value;
            epochs[epoch->followed].is_read = epoch->followed >= PU_FIRST_COUNTED_EPOCH;
        }
        moved |= (uint32_t)has_moved << i;
    }
    return moved;
}

/* Code that last ran before the counter moved may pass a check just after it and still be freed by the same cycle. So
 * each batch with samples from before a move starts a generation, and so does the one after it. Returns whether this
 * one does. */
static bool advance(pu_epoch *epoch, bool has_moved, uint64_t oldest_sample_ns) {
    const bool was_unsettled = epoch->is_unsettled;
    epoch->is_unsettled = has_moved || oldest_sample_ns < epoch->moved_ns;
    epoch->generation += epoch->is_unsettled || was_unsettled;
    if (has_moved)
        epoch->moved_ns = pu_now_ns();
    return epoch->is_unsettled || was_unsettled;
}

void pu_epochs_begin_batch(pu_walker *walker, uint64_t oldest_sample_ns) {
    uint64_t values[PU_MAX_EPOCHS];
    const uint32_t moved = find_moved(walker, values);
    walker->epochs.items[PU_CHECK_EVERY_BATCH].generation++;
    bool any_advanced = false;
    for (size_t i = PU_FIRST_COUNTED_EPOCH; i < walker->epochs.count; i++) {
        pu_epoch *epoch = &walker->epochs.items[i];
        any_advanced |= advance(epoch, moved >> i & 1, oldest_sample_ns);
        epoch->counter.value = values[i];
    }
    if (any_advanced || walker->identities.checked_every_batch)
        pu_walker_restamp(walker);
}

uint32_t pu_epochs_moved(pu_walker *walker) {
    uint64_t values[PU_MAX_EPOCHS];
    return find_moved(walker, values);
}

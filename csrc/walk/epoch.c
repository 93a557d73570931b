#include "base/clock.h"
#include "walk/walker.h"

void pu_epochs_init(pu_epochs *epochs) {
    while (epochs->count < PU_FIRST_COUNTED_EPOCH)
        PU_PUSH(*epochs, {.generation = 1});
}

uint8_t pu_epoch_create(pu_walker *walker, uint64_t (*count)(void *context), void *context) {
    if (walker->epochs.count == PU_MAX_EPOCHS)
        return PU_CHECK_EVERY_BATCH;
    const uint64_t value = count(context);
    /* It may have moved at any time before. */
    PU_PUSH(walker->epochs, {count, context, value, .moved_ns = pu_now_ns(), .generation = 1});
    return (uint8_t)(walker->epochs.count - 1);
}

bool pu_epoch_stands_at(const pu_walker *walker, uint8_t id, uint64_t value) {
    const pu_epoch *epoch = &walker->epochs.items[id];
    return id >= PU_FIRST_COUNTED_EPOCH && !epoch->is_unsettled && epoch->value == value;
}

/* Code that last ran before the counter moved may pass a check just after it and still be freed by the same cycle. So
 * each batch with samples from before a move starts a generation, and so does the one after it. Returns whether this
 * one does. */
static bool advance(pu_epoch *epoch, uint64_t oldest_sample_ns) {
    const uint64_t value = epoch->count(epoch->context);
    const bool was_unsettled = epoch->is_unsettled, has_moved = value != epoch->value;
    epoch->value = value;
    epoch->is_unsettled = has_moved || oldest_sample_ns < epoch->moved_ns;
    epoch->generation += epoch->is_unsettled || was_unsettled;
    if (has_moved)
        epoch->moved_ns = pu_now_ns();
    return epoch->is_unsettled || was_unsettled;
}

void pu_epochs_begin_batch(pu_walker *walker, uint64_t oldest_sample_ns) {
    walker->epochs.items[PU_CHECK_EVERY_BATCH].generation++;
    bool any_advanced = false;
    for (size_t i = PU_FIRST_COUNTED_EPOCH; i < walker->epochs.count; i++)
        any_advanced |= advance(&walker->epochs.items[i], oldest_sample_ns);
    if (any_advanced || walker->identities.checked_every_batch)
        pu_walker_restamp(walker);
}

uint32_t pu_epochs_moved(pu_walker *walker) {
    uint32_t moved = 0;
    for (size_t i = PU_FIRST_COUNTED_EPOCH; i < walker->epochs.count; i++) {
        const pu_epoch *epoch = &walker->epochs.items[i];
        moved |= (uint32_t)(epoch->count(epoch->context) != epoch->value) << i;
    }
    return moved;
}

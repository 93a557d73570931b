/* The JVM's counters that move before it frees code or methods, and when each did. */
#include "base/clock.h"
#include "hotspot/hotspot.h"

/* Collections are only read if something goes by them. */
static bool read_counters(hs_resolver *hs, uint64_t *values) {
    const pu_hotspot_layout *layout = &hs->layout;
    const pu_hotspot_counter counters[HS_COUNTERS] = {[HS_UNLOADS] = layout->class_counter,
                                                      [HS_SWEEPS] = layout->code_counter,
                                                      [HS_REDEFINITIONS] = layout->redefinitions,
                                                      [HS_COLLECTIONS] = layout->collections};
    pu_read reads[HS_COUNTERS];
    for (size_t i = 0; i < HS_COUNTERS; i++)
        reads[i] = (pu_read){counters[i].address, &values[i], counters[i].size, false};
    if (hs->history.values[HS_REDEFINITIONS] || layout->collections_free_code)
        return hs_gather_all(hs, reads, HS_COUNTERS);
    return hs_gather_all(hs, reads, HS_COLLECTIONS) &&
           (!values[HS_REDEFINITIONS] || hs_gather_all(hs, &reads[HS_COLLECTIONS], 1));
}

/* Or of markings that have ended. */
static uint64_t number_of_sweeps(const hs_resolver *hs, const uint64_t *values) {
    return hs->layout.counts_markings ? PU_MAX(values[HS_SWEEPS] / 2, 1) - 1 : values[HS_SWEEPS];
}

/* The first reading is compared with zeros, since samples may be older than the walker. */
static void update_history(hs_resolver *hs) {
    hs_history *history = &hs->history;
    uint64_t values[HS_COUNTERS] = {0};
    if (!(history->is_current = read_counters(hs, values))) {
        history->failures += !pu_memory_is_gone(hs->memory);
        return;
    }
    const uint64_t now_ns = pu_now_ns();
    for (size_t i = 0; i < HS_COUNTERS; i++)
        if (values[i] != history->values[i])
            history->moved_ns[i] = now_ns;
    const uint64_t sweeps = number_of_sweeps(hs, values) - number_of_sweeps(hs, history->values);
    for (size_t i = 0; i < PU_MIN(sweeps, HS_MOST_GRACE); i++) {
        memmove(history->sweeps_ns + 1, history->sweeps_ns, sizeof history->sweeps_ns - sizeof now_ns);
        history->sweeps_ns[0] = now_ns;
    }
    memcpy(history->values, values, sizeof values);
}

/* All counters only go up, so a sum moves with each of its parts. What cannot be read has moved. */
static uint64_t count_for_classes(void *context) {
    hs_resolver *hs = context;
    update_history(hs);
    const uint64_t *values = hs->history.values, redefinitions = values[HS_REDEFINITIONS];
    return hs->history.failures + values[HS_UNLOADS] + (redefinitions ? redefinitions + values[HS_COLLECTIONS] : 0);
}

/* From the reading that was just made for classes. */
static uint64_t count_for_code(void *context) {
    const hs_resolver *hs = context;
    const uint64_t *values = hs->history.values;
    return hs->history.failures + values[HS_SWEEPS] + (hs->layout.unloading_frees_code ? values[HS_UNLOADS] : 0) +
           (hs->layout.collections_free_code ? values[HS_COLLECTIONS] : 0);
}

void hs_create_epochs(hs_resolver *hs) {
    pu_walker *walker = hs->base.walker;
    hs->class_epoch = pu_epoch_create(walker, count_for_classes, hs);
    hs->code_epoch = hs->layout.code_counter.size ? pu_epoch_create(walker, count_for_code, hs) : PU_CHECK_EVERY_BATCH;
}

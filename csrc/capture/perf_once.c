/* One sample of each running thread, for a dump that may not stop them. */
#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "capture/copy.h"
#include "capture/perf.h"

enum { PERIOD_NS = 500000, SLEEP_MS = 1 };

static void keep(pu_capture *capture, const pu_sample *sample) {
    pu_copy_prepare(capture);
    capture->sample.registers = sample->registers;
    capture->sample.stack_address = sample->stack_address;
    capture->sample.stack_size = PU_MIN(sample->stack_size, capture->limit);
    memcpy((void *)capture->sample.stack, sample->stack, capture->sample.stack_size);
    capture->state = PU_COPIED_RUNNING;
    pu_copy_finish(capture);
}

static void take_samples(pu_perf *perf, pu_map *awaited) {
    pu_perf_queue queue = {0};
    pu_perf_take(perf, &queue);
    for (size_t i = 0; i < queue.places.count; i++) {
        const struct perf_event_header *record = (const void *)(queue.bytes.items + queue.places.items[i].offset);
        const uint64_t tid = (uint64_t)pu_perf_origin_of(record)->tid;
        pu_capture *capture = (pu_capture *)(uintptr_t)pu_map_get(awaited, tid);
        if (record->type != PERF_RECORD_SAMPLE || !capture)
            continue;
        pu_sample sample;
        pu_kernel_chain ignored;
        pu_perf_read_sample(record, &sample, &ignored);
        keep(capture, &sample);
        pu_map_remove(awaited, tid);
    }
    pu_perf_queue_clear(&queue);
}

/* A thread that has blocked meanwhile will give perf no sample. */
static void take_blocked(pu_capture **captures, size_t count, pu_map *awaited) {
    for (size_t i = 0; i < count; i++) {
        if (!pu_map_get(awaited, (uint64_t)captures[i]->tid))
            continue;
        pu_capture_blocked(captures[i]);
        if (captures[i]->state != PU_THREAD_RUNNING)
            pu_map_remove(awaited, (uint64_t)captures[i]->tid);
    }
}

void pu_capture_by_perf(pu_capture **captures, size_t count, uint32_t timeout_ms) {
    /* The rings are sized for the few samples that we wait for. */
    pu_perf *perf = count ? pu_perf_create(&(pu_perf_options){.period_ns = 20 * PERIOD_NS, .wake_fd = -1}) : NULL;
    if (!perf)
        return;
    pu_map awaited = {0};
    for (size_t i = 0; i < count; i++)
        if (pu_perf_add_source(perf, captures[i]->tid, PERIOD_NS, false))
            pu_map_put(&awaited, (uint64_t)captures[i]->tid, (uintptr_t)captures[i]);
    const uint64_t deadline_ns = pu_now_ns() + timeout_ms * PU_MS;
    while (awaited.count && pu_now_ns() < deadline_ns) {
        poll(NULL, 0, SLEEP_MS);
        take_samples(perf, &awaited);
        take_blocked(captures, count, &awaited);
    }
    pu_map_clear(&awaited);
    pu_perf_destroy(perf);
}

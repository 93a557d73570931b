/* Empties perf's rings into a queue, keeping only the part of each stack copy that is in use. */
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/perf.h"
#include "capture/threads.h"

enum {
    /* Enough for all of a sample that comes before its stack, but for the kernel chain. */
    SAMPLE_HEAD_BYTES = 384,
    /* However long samples may wait, this much is handed over, since many busy cores would soon fill the queue. */
    BATCH_BYTES = 2 << 20,
    /* Past this the rings are left to fill, and the kernel counts what is lost. */
    MOST_QUEUED_BYTES = 48 << 20,
    /* A time further ahead than this comes from a clock in another time namespace. */
    NEAR_FUTURE_NS = 1000000000,
};

static void copy_out(const pu_perf_ring *ring, uint64_t position, void *into, size_t size) {
    const uint8_t *data = (const uint8_t *)ring->page + ring->page->data_offset;
    size_t start = position & (ring->page->data_size - 1), first = PU_MIN(size, ring->page->data_size - start);
    memcpy(into, data + start, first);
    memcpy((uint8_t *)into + first, data, size - first);
}

/* The kernel leaves room for a whole copy, and says after it how much it filled. Returns the record's new size. */
static size_t copy_sample(const pu_perf *perf, const pu_perf_ring *ring, uint64_t position,
                          struct perf_event_header *record) {
    const size_t whole = record->size;
    uint64_t chain_count, sp, filled = 0;
    copy_out(ring, position + sizeof *record + sizeof(pu_perf_origin), &chain_count, sizeof chain_count);
    copy_out(ring, position, record, PU_MIN(whole, SAMPLE_HEAD_BYTES + chain_count * sizeof(uint64_t)));
    uint64_t *size = pu_perf_stack_field(record, &sp);
    const size_t head = (size_t)((uint8_t *)(size + 1) - (uint8_t *)record);
    if (*size)
        copy_out(ring, position + head + *size, &filled, sizeof filled);
    uint64_t end = pu_map_get(&perf->stack_ends, (uint64_t)pu_perf_origin_of(record)->tid);
    *size = end > sp ? PU_MIN(filled, end - sp) : filled;
    copy_out(ring, position + head, size + 1, *size);
    return (head + *size + 7) & ~(size_t)7;
}

static void drain_ring(pu_perf *perf, const pu_perf_ring *ring, uint64_t until_ns) {
    pu_perf_queue *queue = &perf->queue;
    const uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
    uint64_t tail = ring->page->data_tail;
    for (struct perf_event_header header; tail < head && queue->bytes.count < MOST_QUEUED_BYTES; tail += header.size) {
        copy_out(ring, tail, &header, sizeof header);
        PU_RESERVE(queue->bytes, header.size);
        struct perf_event_header *record = memcpy(queue->bytes.items + queue->bytes.count, &header, sizeof header);
        size_t size = header.size;
        if (header.type == PERF_RECORD_SAMPLE)
            size = copy_sample(perf, ring, tail, record);
        else
            copy_out(ring, tail, record, size);
        const pu_perf_origin *origin = pu_perf_origin_of(record);
        if (origin->time_ns - until_ns < NEAR_FUTURE_NS)
            break;
        if (header.type == PERF_RECORD_COMM && header.misc & PERF_RECORD_MISC_COMM_EXEC)
            pu_map_put(&perf->last_exec_ns, (uint64_t)origin->pid, origin->time_ns);
        if (pu_map_get(&perf->watches, (uint64_t)origin->tid) == PU_WATCH_QUIET)
            pu_map_put(&perf->watches, (uint64_t)origin->tid, PU_WATCH_STIRRED);
        PU_PUSH(queue->places, {origin->time_ns, queue->bytes.count});
        queue->bytes.count += size;
    }
    __atomic_store_n(&ring->page->data_tail, tail, __ATOMIC_RELEASE);
}

/* All rings are read up to one moment, or else a sample could overtake the mapping that it lies in. */
static void drain(pu_perf *perf) {
    const uint64_t now = pu_now_ns();
    for (size_t i = 0; i < perf->rings.count; i++)
        drain_ring(perf, &perf->rings.items[i], now);
}

static int by_time(const void *left, const void *right) {
    const pu_perf_place *a = left, *b = right;
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns ? -1 : 1;
    return a->offset < b->offset ? -1 : 1;
}

void pu_perf_take(pu_perf *perf, pu_perf_queue *queue) {
    pu_perf_queue emptied = *queue;
    emptied.bytes.count = emptied.places.count = 0;
    pthread_mutex_lock(&perf->lock);
    drain(perf);
    *queue = perf->queue;
    perf->queue = emptied;
    pthread_mutex_unlock(&perf->lock);
    if (queue->places.count > 1)
        qsort(queue->places.items, queue->places.count, sizeof(pu_perf_place), by_time);
}

void pu_perf_queue_clear(pu_perf_queue *queue) {
    free(queue->bytes.items);
    free(queue->places.items);
    memset(queue, 0, sizeof *queue);
}

uint64_t pu_perf_last_exec_ns(pu_perf *perf, int pid) {
    pthread_mutex_lock(&perf->lock);
    drain(perf);
    uint64_t time_ns = pu_map_get(&perf->last_exec_ns, (uint64_t)pid);
    pthread_mutex_unlock(&perf->lock);
    return time_ns;
}

void pu_perf_forget_exec(pu_perf *perf, int pid, uint64_t until_ns) {
    pthread_mutex_lock(&perf->lock);
    if (pu_map_get(&perf->last_exec_ns, (uint64_t)pid) <= until_ns)
        pu_map_remove(&perf->last_exec_ns, (uint64_t)pid);
    pthread_mutex_unlock(&perf->lock);
}

bool pu_perf_may_have_run(pu_perf *perf, int tid) {
    pthread_mutex_lock(&perf->lock);
    drain(perf);
    const pu_perf_watch watch = pu_map_get(&perf->watches, (uint64_t)tid);
    const bool is_watched = watch ? watch != PU_WATCH_FAILED : pu_perf_add_switches(perf, tid);
    pu_map_put(&perf->watches, (uint64_t)tid, is_watched ? PU_WATCH_QUIET : PU_WATCH_FAILED);
    pthread_mutex_unlock(&perf->lock);
    return watch != PU_WATCH_QUIET;
}

void pu_perf_set_stack_end(pu_perf *perf, int tid, uint64_t address) {
    pthread_mutex_lock(&perf->lock);
    if (address)
        pu_map_put(&perf->stack_ends, (uint64_t)tid, address);
    else
        pu_map_remove(&perf->stack_ends, (uint64_t)tid);
    pthread_mutex_unlock(&perf->lock);
}

void *pu_perf_stand_by(void *argument) {
    pu_perf *perf = argument;
    const size_t count = perf->rings.count;
    struct pollfd *fds = pu_allocate((count + 1) * sizeof *fds);
    for (size_t i = 0; i <= count; i++)
        fds[i] = (struct pollfd){.fd = i < count ? perf->rings.items[i].fd : perf->quit_fd, .events = POLLIN};
    pu_thread_be_prompt();
    while (poll(fds, count + 1, -1) < 0 || !fds[count].revents) {
        pthread_mutex_lock(&perf->lock);
        drain(perf);
        const bool is_a_batch = perf->queue.bytes.count > BATCH_BYTES;
        pthread_mutex_unlock(&perf->lock);
        if (perf->options.wakes_at_once || is_a_batch)
            eventfd_write(perf->options.wake_fd, 1);
    }
    free(fds);
    return NULL;
}

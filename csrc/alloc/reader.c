/* Turns a ring's events into samples for the walker, and then into rows. The program can write anything to the ring. */
#include <math.h>
#include <stddef.h>

#include "alloc/ring.h"
#include "base/map.h"
#include "walk/walker.h"

enum { BATCH = 512 };

struct pu_ring_reader {
    pu_ring *ring;
    pu_ring_options options;
    pu_trail *trail;
    /* From a thread's id to its index in the store plus one. */
    pu_map threads;
    /* The end of the events that have been read, and how many of the hook's losses are in the totals. */
    uint64_t position, lost;
    size_t count;
    const pu_event *events[BATCH];
    pu_sample samples[BATCH];
};

size_t pu_ring_size(void) {
    return sizeof(pu_ring);
}

pu_ring_reader *pu_ring_reader_create(void *ring, const pu_ring_options *options) {
    pu_ring_reader *reader = pu_allocate(sizeof *reader);
    reader->ring = ring;
    reader->options = *options;
    reader->trail = pu_trail_create();
    return reader;
}

void pu_ring_reader_destroy(pu_ring_reader *reader) {
    reader->ring->closed = true;
    pu_trail_destroy(reader->trail);
    pu_map_clear(&reader->threads);
    free(reader);
}

void pu_ring_replace_walker(pu_ring_reader *reader, pu_walker *walker) {
    walker->has_seen_a_method_die = reader->options.walker->has_seen_a_method_die;
    reader->options.walker = walker;
}

void pu_ring_forget_threads(pu_ring_reader *reader) {
    pu_map_clear(&reader->threads);
}

void pu_ring_hold(pu_ring_reader *reader) {
    reader->ring->hold = true;
}

pu_coverage pu_ring_coverage(const pu_ring_reader *reader) {
    return reader->ring->coverage;
}

static void add_sample(pu_ring_reader *reader, const pu_event *event, size_t stack_size) {
    const pu_walker *walker = reader->options.walker;
    pu_sample *sample = &reader->samples[reader->count];
    const bool is_held = event->held;
    *sample = (pu_sample){.registers = event->registers,
                          .tid = event->tid,
                          .time_ns = is_held ? 0 : event->time_ns,
                          .stack = (const uint8_t *)(event + 1),
                          .stack_size = stack_size,
                          .held = is_held ? walker->memory : NULL};
    sample->stack_address = sample->registers.values[walker->arch->sp];
    reader->events[reader->count++] = event;
}

/* False if the bytes at the reader's position are not an event. */
static bool read_event(pu_ring_reader *reader) {
    const size_t offset = reader->position % PU_RING_BYTES;
    const pu_event *event = (const pu_event *)(reader->ring->events + offset);
    const size_t length = *(const volatile uint32_t *)&event->length;
    const bool is_padding = event->kind == PU_EVENT_PADDING;
    if (length % 8 || length > PU_RING_BYTES - offset || length < (is_padding ? 8 : sizeof *event))
        return false;
    if (!is_padding)
        add_sample(reader, event, length - sizeof *event);
    reader->position += length;
    return true;
}

const pu_sample *pu_ring_read(pu_ring_reader *reader, size_t *count) {
    const uint64_t lost = reader->ring->lost, written = reader->ring->written;
    reader->options.totals->lost += lost - reader->lost;
    reader->lost = lost;
    reader->count = 0;
    while (reader->position != written && reader->count < BATCH && !reader->ring->closed) {
        if (written - reader->position > PU_RING_BYTES || !read_event(reader)) {
            reader->ring->closed = true;
            reader->options.totals->lost++;
        }
    }
    if (!reader->count)
        reader->ring->consumed = reader->position;
    *count = reader->count;
    return reader->samples;
}

/* A block is sampled if a point of a Poisson process falls among its bytes, and stands for those that were not. */
static double weight_of(const pu_ring_reader *reader, const pu_event *event) {
    const double size = (double)PU_MAX(event->size, 1), interval = (double)reader->options.interval;
    const double weight = interval ? round(size / -expm1(-size / interval)) : size;
    return event->kind == PU_EVENT_FREE ? -weight : weight;
}

static int32_t thread_of(pu_ring_reader *reader, const pu_event *event) {
    const int32_t tid = event->tid;
    uint64_t known = pu_map_get(&reader->threads, (uint32_t)tid);
    if (!known) {
        known = (uint64_t)pu_store_add_thread(reader->options.store, reader->options.pid, tid) + 1;
        pu_map_put(&reader->threads, (uint32_t)tid, known);
    }
    pu_store_thread *thread = &pu_store_threads(reader->options.store, &(size_t){0})[known - 1];
    memcpy(thread->name, event->thread_name, sizeof thread->name - 1);
    return (int32_t)known - 1;
}

static pu_stack without_hook(const pu_ring *ring, pu_stack stack) {
    const uint64_t start = ring->code_start, size = ring->code_end - start;
    for (; stack.count && stack.entries->pc - start < size; stack.count--)
        stack.entries++;
    return stack;
}

static void store_event(pu_ring_reader *reader, const pu_event *event, pu_stack stack) {
    const pu_ring_options *options = &reader->options;
    const double approximate_before = pu_store_get_totals(options->store)->approximate;
    options->totals->frames += pu_store_follow(options->store, reader->trail, options->walker, stack, NULL, 0);
    pu_store_add(options->store, reader->trail,
                 (pu_row){.time_ns = (int64_t)(event->time_ns - options->start_ns),
                          .address = event->address,
                          .weight = weight_of(reader, event),
                          .thread = thread_of(reader, event)});
    options->totals->samples++;
    options->totals->incomplete += stack.reason != PU_ROOT;
    options->totals->approximate += pu_store_get_totals(options->store)->approximate != approximate_before;
}

void pu_ring_store(pu_ring_reader *reader, pu_batch batch) {
    for (size_t i = 0; i < reader->count; i++) {
        pu_stack stack = without_hook(reader->ring, batch.stacks[i]);
        /* The thread gave up waiting during the walk, which may then have read anything. */
        if (reader->samples[i].held && !reader->events[i]->held)
            stack = (pu_stack){.reason = PU_NOT_CAPTURED};
        bool is_too_deep = stack.reason == PU_TRUNCATED && reader->samples[i].stack_size == PU_MAX_EVENT_STACK;
        if (stack.reason == PU_HEAP_FRAMES || stack.reason == PU_CODE_CHANGED || is_too_deep)
            pu_ring_hold(reader);
        store_event(reader, reader->events[i], stack);
    }
    reader->ring->consumed = reader->position;
}

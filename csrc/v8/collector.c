#include "v8/collector.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "memory/memory.h"

/* A Heap's states. In the others it is idle, or collects only young objects. */
enum { IN_FULL_COLLECTION = 2, TEARING_DOWN = 4 };
enum { WORD = 8, COUNTER_BYTES = 4, MAX_ISOLATE_BYTES = 256 << 10, MAX_CHUNKS = 1 << 16 };

/* Samples of an isolate that has just died may still be waiting. */
static const uint64_t LONG_GONE_NS = 500 * PU_MS;

static void note_change(pu_v8_collector *collector) {
    collector->changes++;
    collector->changed_ns = pu_now_ns();
    pu_map_clear(&collector->chunks);
}

/* Whether nothing can have been moved or freed since the last look. A collection is counted at its start, so one that
 * the last look met may have gone on until now. */
static bool is_undisturbed(pu_v8_collector *collector, pu_v8_watched *heap, const pu_read *read) {
    const pu_v8_collector_layout *at = &collector->layout;
    const uint8_t *bytes = read->into;
    if (!read->ok || pu_load(bytes + at->heap_isolate, WORD) != heap->isolate ||
        pu_load(bytes + at->heap_state, COUNTER_BYTES) >= TEARING_DOWN) {
        heap->lost_ns = heap->lost_ns ?: pu_now_ns();
        return false;
    }
    const uint32_t before = heap->collections;
    heap->lost_ns = 0;
    heap->collections = (uint32_t)pu_load(bytes + at->heap_collections, COUNTER_BYTES);
    const bool was_collecting = heap->is_collecting;
    heap->is_collecting =
        heap->collections != before || pu_load(bytes + at->heap_state, COUNTER_BYTES) == IN_FULL_COLLECTION;
    return !heap->is_collecting && !was_collecting;
}

/* An old chunk asks the write barrier for the pointers that lead to it only while its heap is being marked. */
static bool is_marking(pu_v8_watched *heap, const pu_read *flags) {
    enum { WANTS_INCOMING_POINTERS = 2 };
    if (!flags->ok)
        heap->chunk = 0;
    return flags->ok && *(const uint8_t *)flags->into & WANTS_INCOMING_POINTERS;
}

static uint64_t count_changes(void *context) {
    pu_v8_collector *collector = context;
    pu_memory *memory = collector->resolver->walker->memory;
    const size_t count = collector->heaps.count, size = collector->layout.heap_collections + COUNTER_BYTES;
    pu_read reads[2 * PU_V8_MAX_HEAPS + 1], *last = &reads[2 * count];
    uint8_t flags[PU_V8_MAX_HEAPS] = {0};
    uint32_t isolates = 0;
    PU_RESERVE(collector->copies, count * size);
    for (size_t i = 0; i < count; i++) {
        const pu_v8_watched *heap = &collector->heaps.items[i];
        reads[2 * i] = (pu_read){heap->address, collector->copies.items + i * size, size, false};
        reads[2 * i + 1] = (pu_read){heap->chunk + collector->layout.chunk_flags, &flags[i], heap->chunk != 0, false};
    }
    *last = (pu_read){collector->layout.isolate_count, &isolates, sizeof isolates, false};
    pu_memory_gather(memory, reads, 2 * count + 1);
    if (!last->ok && pu_memory_is_gone(memory))
        return collector->changes;
    bool is_calm = last->ok && isolates == collector->isolates;
    collector->isolates = isolates;
    collector->is_marking = false;
    for (size_t i = 0; i < count; i++) {
        is_calm &= is_undisturbed(collector, &collector->heaps.items[i], &reads[2 * i]);
        collector->is_marking |= is_marking(&collector->heaps.items[i], &reads[2 * i + 1]);
    }
    if (!is_calm)
        note_change(collector);
    return collector->changes;
}

void pu_v8_collector_start(pu_v8_collector *collector, const pu_v8_collector_layout *layout) {
    collector->layout = *layout;
    collector->changes = 1;
    collector->epoch = pu_epoch_create(collector->resolver->walker, count_changes, collector);
}

void pu_v8_collector_clear(pu_v8_collector *collector) {
    pu_map_clear(&collector->chunks);
    free(collector->heaps.items);
    free(collector->copies.items);
}

/* A Heap is a member of its Isolate, and points back to it. */
static bool find_heap(const pu_v8_collector *collector, uint64_t chunk, pu_v8_watched *heap) {
    const pu_v8_collector_layout *at = &collector->layout;
    pu_memory *memory = collector->resolver->walker->memory;
    return (!at->chunk_metadata || pu_memory_word(memory, chunk + at->chunk_metadata, &chunk)) &&
           pu_memory_word(memory, chunk + at->chunk_heap, &heap->address) &&
           pu_memory_word(memory, heap->address + at->heap_isolate, &heap->isolate) &&
           heap->address - heap->isolate - 1 < MAX_ISOLATE_BYTES;
}

/* The number of heaps if it is not among them. */
static size_t index_of(const pu_v8_collector *collector, uint64_t address) {
    size_t index = 0;
    while (index < collector->heaps.count && collector->heaps.items[index].address != address)
        index++;
    return index;
}

pu_v8_watched *pu_v8_watch(pu_v8_collector *collector, uint64_t object) {
    const uint64_t chunk = object & -(uint64_t)PU_V8_CHUNK, known = pu_map_get(&collector->chunks, chunk);
    if (known)
        return &collector->heaps.items[known - 1];
    pu_v8_watched found = {0};
    if (collector->epoch == PU_CHECK_EVERY_BATCH || !find_heap(collector, chunk, &found))
        return NULL;
    const size_t index = index_of(collector, found.address);
    if (index == PU_V8_MAX_HEAPS)
        return NULL;
    if (index == collector->heaps.count) {
        PU_PUSH(collector->heaps, found);
        note_change(collector);
    }
    if (collector->chunks.count == MAX_CHUNKS)
        pu_map_clear(&collector->chunks);
    pu_map_put(&collector->chunks, chunk, index + 1);
    collector->heaps.items[index].chunk = collector->heaps.items[index].chunk ?: chunk;
    return &collector->heaps.items[index];
}

uint64_t pu_v8_drop_lost_heap(pu_v8_collector *collector) {
    for (size_t i = 0; i < collector->heaps.count; i++) {
        const pu_v8_watched heap = collector->heaps.items[i];
        if (heap.lost_ns && pu_now_ns() - heap.lost_ns > LONG_GONE_NS) {
            pu_identity_retire(collector->resolver->walker, heap.identity);
            collector->heaps.items[i] = collector->heaps.items[--collector->heaps.count];
            note_change(collector);
            return heap.address;
        }
    }
    return 0;
}

uint64_t pu_v8_calm(const pu_v8_collector *collector) {
    return pu_epoch_stands_at(collector->resolver->walker, collector->epoch, collector->changes) ? collector->changes
                                                                                                 : 0;
}

void pu_v8_rely_on_calm(pu_v8_collector *collector, uint64_t address, uint32_t identity) {
    pu_v8_watched *heap = &collector->heaps.items[index_of(collector, address)];
    pu_walker *walker = collector->resolver->walker;
    if (heap->identity_calm != collector->changes) {
        const pu_witness witnesses[] = {
            {heap->address + collector->layout.heap_collections, heap->collections, COUNTER_BYTES},
            {collector->layout.isolate_count, collector->isolates, COUNTER_BYTES}};
        pu_identity_retire(walker, heap->identity);
        heap->identity =
            pu_identity_create(collector->resolver, collector->epoch, witnesses, PU_COUNT(witnesses), NULL);
        heap->identity_calm = collector->changes;
    }
    pu_identity_borrow(walker, identity, heap->identity);
}

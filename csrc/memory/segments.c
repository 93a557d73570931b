/* Memory pieced together from ranges of other memories, as a core file's is from itself and the files it had mapped. */
#include <string.h>

#include "base/vector.h"
#include "include/recorded.h"
#include "memory/memory.h"

typedef struct {
    pu_memory base;
    size_t count;
    pu_segment segments[];
} segmented_memory;

static const pu_segment *find_segment(const segmented_memory *memory, uint64_t address) {
    size_t low = 0, high = memory->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (memory->segments[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const pu_segment *segment = low ? &memory->segments[low - 1] : NULL;
    return segment && address - segment->address < segment->size ? segment : NULL;
}

static size_t read_some(pu_memory *base, uint64_t address, void *into, size_t size) {
    size_t done = 0;
    for (const pu_segment *segment; done < size && (segment = find_segment((void *)base, address + done));) {
        uint64_t offset = address + done - segment->address;
        size_t wanted = PU_MIN(size - done, segment->size - offset);
        size_t part = pu_memory_read_some(segment->source, segment->offset + offset, (uint8_t *)into + done, wanted);
        done += part;
        if (part < wanted)
            break;
    }
    return done;
}

pu_memory *pu_segments_create(const pu_segment *segments, size_t count) {
    segmented_memory *memory = pu_allocate(sizeof *memory + count * sizeof *segments);
    memory->base.read_some = read_some;
    memory->count = count;
    if (count)
        memcpy(memory->segments, segments, count * sizeof *segments);
    return &memory->base;
}

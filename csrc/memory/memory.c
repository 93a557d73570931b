#include "memory/memory.h"

#include <stdlib.h>
#include <string.h>

void pu_memory_destroy(pu_memory *memory) {
    if (memory && memory->release)
        memory->release(memory);
    free(memory);
}

size_t pu_memory_read_some(pu_memory *memory, uint64_t address, void *into, size_t size) {
    return size && address + size > address ? memory->read_some(memory, address, into, size) : 0;
}

bool pu_memory_read(pu_memory *memory, uint64_t address, void *into, size_t size) {
    return pu_memory_read_some(memory, address, into, size) == size;
}

size_t pu_memory_peek(pu_memory *memory, uint64_t address, void *into, size_t size) {
    return pu_memory_read_some(pu_memory_ahead(memory), address, into, size);
}

bool pu_memory_text(pu_memory *memory, uint64_t address, char *into, size_t capacity) {
    const size_t size = pu_memory_peek(memory, address, into, capacity - 1);
    into[size] = '\0';
    pu_memory_want(memory, address, strlen(into));
    return size > 0;
}

void pu_memory_gather(pu_memory *memory, pu_read *reads, size_t count) {
    if (memory->gather) {
        memory->gather(memory, reads, count);
        return;
    }
    for (size_t i = 0; i < count; i++)
        reads[i].ok = pu_memory_read(memory, reads[i].address, reads[i].into, reads[i].size);
}

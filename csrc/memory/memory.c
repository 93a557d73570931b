#include "memory/memory.h"

#include <stdlib.h>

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

void pu_memory_gather(pu_memory *memory, pu_read *reads, size_t count) {
    if (memory->gather) {
        memory->gather(memory, reads, count);
        return;
    }
    for (size_t i = 0; i < count; i++)
        reads[i].ok = pu_memory_read(memory, reads[i].address, reads[i].into, reads[i].size);
}

/* What a kind of memory implements. Its own struct starts with this one. */
#pragma once

#include "include/memory.h"

struct pu_memory {
    size_t (*read_some)(pu_memory *memory, uint64_t address, void *into, size_t size);
    /* Optional: without it the reads are done one by one. */
    void (*gather)(pu_memory *memory, pu_read *reads, size_t count);
    /* Optional: whether the process has exited. */
    bool (*is_gone)(pu_memory *memory);
    /* Optional: frees what the struct points to. */
    void (*release)(pu_memory *memory);
};

static inline bool pu_memory_is_gone(pu_memory *memory) {
    return memory->is_gone && memory->is_gone(memory);
}

/* A little-endian number of 1 to 8 bytes. */
static inline bool pu_memory_number(pu_memory *memory, uint64_t address, size_t size, uint64_t *value) {
    *value = 0;
    return pu_memory_read(memory, address, value, size);
}

static inline bool pu_memory_word(pu_memory *memory, uint64_t address, uint64_t *value) {
    return pu_memory_number(memory, address, sizeof *value, value);
}

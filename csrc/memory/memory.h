/* What a kind of memory implements. Its own struct starts with this one. */
#pragma once

#include "base/vector.h"
#include "include/memory.h"

struct pu_memory {
    size_t (*read_some)(pu_memory *memory, uint64_t address, void *into, size_t size);
    /* Optional: without it the reads are done one by one. */
    void (*gather)(pu_memory *memory, pu_read *reads, size_t count);
    /* Optional: whether the process has exited. */
    bool (*is_gone)(pu_memory *memory);
    /* Optional: frees what the struct points to. */
    void (*release)(pu_memory *memory);
    /* Only a journal has these: see pu_memory_ahead and pu_memory_want. */
    pu_memory *ahead;
    void (*want)(pu_memory *memory, uint64_t address, size_t size);
};

/* A snapshot keeps a secret only where a reader wanted its bytes, and a plain read wants them all. So whatever reads
 * more than it needs, to save calls or because it does not know the length, reads from this instead. */
static inline pu_memory *pu_memory_ahead(pu_memory *memory) {
    return memory->ahead ?: memory;
}

/* For the part of what was read ahead that has turned out to be needed. */
static inline void pu_memory_want(pu_memory *memory, uint64_t address, size_t size) {
    if (PU_UNLIKELY(memory->want))
        memory->want(memory, address, size);
}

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

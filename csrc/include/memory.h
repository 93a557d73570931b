/* One interface to every source of bytes: a live process, a file, a core, a snapshot. */
#pragma once

#include "include/vocabulary.h"

typedef struct pu_memory pu_memory;

typedef struct {
    uint64_t address;
    void *into;
    size_t size;
    bool ok;
} pu_read;

/* The memory of a live process. Reading allocates nothing and takes no lock. */
pu_memory *pu_memory_create_live(int pid);
/* Whether the kernel refuses us every read of it. */
bool pu_memory_is_forbidden(pu_memory *live);
/* From now on the process counts as gone, because its pid stands for another program. */
void pu_memory_cut_off(pu_memory *live);

/* A file by offset. It owns the descriptor, and once that is closed nothing can be read. */
pu_memory *pu_memory_create_file(int descriptor);
void pu_memory_close_file(pu_memory *file);

/* Bytes by offset. They are not copied. */
pu_memory *pu_memory_create_bytes(const void *bytes, size_t size);

void pu_memory_destroy(pu_memory *memory);

/* Reads all `size` bytes, or fails. */
bool pu_memory_read(pu_memory *memory, uint64_t address, void *into, size_t size);

/* Reads up to the first byte that cannot be read, and returns how many that were. */
size_t pu_memory_read_some(pu_memory *memory, uint64_t address, void *into, size_t size);

/* The same for a search or a guess: a snapshot need not keep any text that these bytes hold. */
size_t pu_memory_peek(pu_memory *memory, uint64_t address, void *into, size_t size);

/* A C string, cut off to fit and always terminated. False if nothing could be read. */
bool pu_memory_text(pu_memory *memory, uint64_t address, char *into, size_t capacity);

/* Does many reads for the price of few system calls, and sets `ok` in each. */
void pu_memory_gather(pu_memory *memory, pu_read *reads, size_t count);

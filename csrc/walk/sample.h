/* Reading what belongs to a sample: its stack copy, its other copies, or the memory of a thread that is held still. */
#pragma once

#include <string.h>

#include "base/vector.h"
#include "include/walk.h"

/* Fails with PU_UNREADABLE if the thread is held, and with PU_TRUNCATED if the bytes were not copied.
 * A sample that is held and has `copies` adds what it reads to them, while they have room. Allocates nothing. */
pu_reason pu_sample_read(const pu_sample *sample, uint64_t address, void *into, size_t size);

/* The same, for bytes that may not all be needed: see pu_memory_ahead. */
pu_reason pu_sample_peek(const pu_sample *sample, uint64_t address, void *into, size_t size);
void pu_sample_want(const pu_sample *sample, uint64_t address, size_t size);

static inline pu_reason pu_sample_word(const pu_sample *sample, uint64_t address, uint64_t *value) {
    uint64_t offset = address - sample->stack_address;
    if (PU_LIKELY(offset < sample->stack_size && sample->stack_size - offset >= sizeof *value)) {
        memcpy(value, sample->stack + offset, sizeof *value);
        return PU_OK;
    }
    return pu_sample_read(sample, address, value, sizeof *value);
}

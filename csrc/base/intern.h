/* Gives each distinct byte string a dense id. They lie back to back, so records of one size form an array. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

typedef struct {
    uint32_t hash, id_plus_one;
} pu_intern_slot;

/* A zeroed interner is empty. */
typedef struct {
    PU_VECTOR(uint8_t) bytes;
    PU_VECTOR(size_t) ends;
    pu_intern_slot *slots;
    size_t capacity;
} pu_interner;

uint32_t pu_intern(pu_interner *interner, const void *bytes, size_t size);

static inline const void *pu_interned(const pu_interner *interner, uint32_t id, size_t *size) {
    size_t start = id ? interner->ends.items[id - 1] : 0;
    *size = interner->ends.items[id] - start;
    return interner->bytes.items + start;
}

void pu_interner_clear(pu_interner *interner);

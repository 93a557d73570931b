#include "base/intern.h"

#include "base/cursor.h"

static uint32_t hash_bytes(const uint8_t *bytes, size_t size) {
    uint64_t hash = size;
    for (size_t i = 0; i < size; i += 8) {
        hash = (hash ^ pu_load(bytes + i, PU_MIN(8, size - i))) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 29;
    }
    return (uint32_t)((hash * 0x9e3779b97f4a7c15) >> 32);
}

static void grow(pu_interner *interner) {
    size_t capacity = interner->capacity ? 2 * interner->capacity : 256;
    pu_intern_slot *slots = pu_allocate_table(capacity * sizeof *slots);
    for (size_t old = 0; old < interner->capacity; old++) {
        if (!interner->slots[old].id_plus_one)
            continue;
        size_t i = interner->slots[old].hash;
        while (slots[i & (capacity - 1)].id_plus_one)
            i++;
        slots[i & (capacity - 1)] = interner->slots[old];
    }
    free(interner->slots);
    interner->slots = slots;
    interner->capacity = capacity;
}

static uint32_t append(pu_interner *interner, const void *bytes, size_t size) {
    PU_RESERVE(interner->bytes, size);
    if (size)
        memcpy(interner->bytes.items + interner->bytes.count, bytes, size);
    interner->bytes.count += size;
    PU_PUSH(interner->ends, interner->bytes.count);
    return (uint32_t)interner->ends.count - 1;
}

uint32_t pu_intern(pu_interner *interner, const void *bytes, size_t size) {
    if (2 * interner->ends.count >= interner->capacity)
        grow(interner);
    uint32_t hash = hash_bytes(bytes, size);
    for (size_t i = hash;; i++) {
        pu_intern_slot *slot = &interner->slots[i & (interner->capacity - 1)];
        if (!slot->id_plus_one) {
            *slot = (pu_intern_slot){hash, append(interner, bytes, size) + 1};
            return slot->id_plus_one - 1;
        }
        if (slot->hash != hash)
            continue;
        size_t known_size;
        const void *known = pu_interned(interner, slot->id_plus_one - 1, &known_size);
        if (known_size == size && (!size || !memcmp(known, bytes, size)))
            return slot->id_plus_one - 1;
    }
}

void pu_interner_clear(pu_interner *interner) {
    free(interner->bytes.items);
    free(interner->ends.items);
    free(interner->slots);
    *interner = (pu_interner){0};
}

/* A hash table from a 64-bit key to a 64-bit value that is not 0. A zeroed map is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/vector.h"

typedef struct {
    uint64_t key, value;
} pu_map_slot;

typedef struct {
    pu_map_slot *slots;
    size_t capacity, count;
} pu_map;

static inline size_t pu_hash(uint64_t key) {
    return (size_t)((key * 0x9e3779b97f4a7c15) >> 32);
}

/* 0 if the key is absent. */
static inline uint64_t pu_map_get(const pu_map *map, uint64_t key) {
    if (!map->count)
        return 0;
    for (size_t i = pu_hash(key);; i++) {
        const pu_map_slot *slot = &map->slots[i & (map->capacity - 1)];
        if (slot->key == key || !slot->value)
            return slot->value;
    }
}

static inline void pu_map_prefetch(const pu_map *map, uint64_t key) {
    if (map->count)
        pu_prefetch(&map->slots[pu_hash(key) & (map->capacity - 1)]);
}

void pu_map_put(pu_map *map, uint64_t key, uint64_t value);
void pu_map_remove(pu_map *map, uint64_t key);
/* Frees the slots, which leaves the map empty and usable. */
void pu_map_clear(pu_map *map);

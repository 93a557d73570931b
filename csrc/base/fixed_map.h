/* A hash table that never moves, so that a stop's copier may read it while the walker writes it.
 * It is a cache: it forgets everything when it is half full. A zeroed one is empty, and values are not 0. */
#pragma once

#include <string.h>

#include "base/map.h"

enum { PU_FIXED_MAP_SLOTS = 1 << 16 };

typedef struct {
    size_t count;
    pu_map_slot slots[PU_FIXED_MAP_SLOTS];
} pu_fixed_map;

/* 0 if the key is absent. */
static inline uint64_t pu_fixed_map_get(const pu_fixed_map *map, uint64_t key) {
    for (size_t i = pu_hash(key);; i++) {
        const pu_map_slot *slot = &map->slots[i % PU_FIXED_MAP_SLOTS];
        uint64_t value = __atomic_load_n(&slot->value, __ATOMIC_ACQUIRE);
        if (!value || slot->key == key)
            return value;
    }
}

static inline void pu_fixed_map_put(pu_fixed_map *map, uint64_t key, uint64_t value) {
    if (2 * map->count > PU_FIXED_MAP_SLOTS)
        memset(map, 0, sizeof *map);
    for (size_t i = pu_hash(key);; i++) {
        pu_map_slot *slot = &map->slots[i % PU_FIXED_MAP_SLOTS];
        if (slot->value && slot->key != key)
            continue;
        map->count += !slot->value;
        slot->key = key;
        __atomic_store_n(&slot->value, value, __ATOMIC_RELEASE);
        return;
    }
}

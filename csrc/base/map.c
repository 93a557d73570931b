#include "base/map.h"

#include "base/vector.h"

static pu_map_slot *slot_for(const pu_map *map, uint64_t key) {
    for (size_t i = pu_hash(key);; i++) {
        pu_map_slot *slot = &map->slots[i & (map->capacity - 1)];
        if (!slot->value || slot->key == key)
            return slot;
    }
}

static void grow(pu_map *map) {
    pu_map old = *map;
    map->capacity = old.capacity ? 2 * old.capacity : 64;
    map->slots = pu_allocate_table(map->capacity * sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].value)
            *slot_for(map, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

void pu_map_put(pu_map *map, uint64_t key, uint64_t value) {
    if (2 * map->count >= map->capacity)
        grow(map);
    pu_map_slot *slot = slot_for(map, key);
    map->count += !slot->value;
    *slot = (pu_map_slot){key, value};
}

void pu_map_remove(pu_map *map, uint64_t key) {
    if (!pu_map_get(map, key))
        return;
    pu_map_slot *hole = slot_for(map, key);
    *hole = (pu_map_slot){0};
    map->count--;
    /* The keys behind the hole may have probed past it. */
    for (size_t i = (size_t)(hole - map->slots) + 1; map->slots[i & (map->capacity - 1)].value; i++) {
        pu_map_slot *slot = &map->slots[i & (map->capacity - 1)], moved = *slot;
        *slot = (pu_map_slot){0};
        *slot_for(map, moved.key) = moved;
    }
}

void pu_map_clear(pu_map *map) {
    free(map->slots);
    *map = (pu_map){0};
}

#include "v8/heap.h"

#include "memory/memory.h"

enum { MAX_ARRAY_BYTES = 64 << 20, MAX_KNOWN_MAPS = 4096 };

/* The maps of strings and of V8's own classes never move or die, but a stale pointer can lead to any other. */
static bool is_immortal(const pu_v8_types *types, uint16_t type) {
    return type < types->first_nonstring || type == types->shared || type == types->scope_info ||
           type == types->script || type == types->bytecode || type == types->code || type == types->instructions ||
           type == types->wrapper;
}

bool pu_v8_map_type(pu_v8_heap *heap, uint64_t map, uint16_t *type) {
    uint64_t known = pu_map_get(&heap->types, map), value;
    *type = (uint16_t)(known - 1);
    if (known)
        return true;
    if (!pu_v8_is_pointer(map) ||
        !pu_memory_number(heap->memory, map - PU_V8_TAG + heap->layout->offsets.map_type, sizeof *type, &value))
        return false;
    *type = (uint16_t)value;
    if (heap->types.count == MAX_KNOWN_MAPS)
        pu_map_clear(&heap->types);
    if (is_immortal(&heap->layout->types, *type))
        pu_map_put(&heap->types, map, value + 1);
    return true;
}

bool pu_v8_read(pu_v8_heap *heap, uint64_t pointer, pu_v8_object *object) {
    *object = (pu_v8_object){.pointer = pointer};
    /* A small object may be the last thing in its mapping. */
    return pu_v8_is_pointer(pointer) &&
           pu_memory_read_some(heap->memory, pointer - PU_V8_TAG, object->bytes, sizeof object->bytes) >=
               PU_V8_ARRAY_START &&
           pu_v8_map_type(heap, pu_v8_word(object, 0), &object->type);
}

bool pu_v8_read_as(pu_v8_heap *heap, uint64_t pointer, uint16_t type, pu_v8_object *object) {
    return pu_v8_read(heap, pointer, object) && object->type == type;
}

bool pu_v8_read_field(pu_v8_heap *heap, uint64_t pointer, size_t offset, uint64_t *value) {
    return pu_v8_is_pointer(pointer) && pu_memory_word(heap->memory, pointer - PU_V8_TAG + offset, value);
}

bool pu_v8_read_array(pu_v8_heap *heap, uint64_t pointer, size_t element_size, pu_v8_bytes *into) {
    /* Most arrays are short enough to come with their header. */
    uint8_t first[1024];
    into->count = 0;
    size_t got =
        pu_v8_is_pointer(pointer) ? pu_memory_read_some(heap->memory, pointer - PU_V8_TAG, first, sizeof first) : 0;
    if (got < PU_V8_ARRAY_START || !pu_v8_is_pointer(pu_load(first, PU_V8_WORD)))
        return false;
    uint64_t length = pu_load(first + PU_V8_WORD, PU_V8_WORD), size = (length >> 32) * element_size;
    if ((uint32_t)length || size > MAX_ARRAY_BYTES)
        return false;
    size_t have = PU_MIN(size, got - PU_V8_ARRAY_START);
    PU_RESERVE(*into, size);
    memcpy(into->items, first + PU_V8_ARRAY_START, have);
    if (!pu_memory_read(heap->memory, pointer - PU_V8_TAG + got, into->items + have, size - have))
        return false;
    into->count = size;
    return true;
}

#include "v8/heap.h"

enum { MAX_ARRAY_BYTES = 64 << 20, MAX_KNOWN_MAPS = 4096 };

void pu_v8_look_afresh(pu_v8_heap *heap) {
    heap->pages.memory = heap->memory;
    pu_view_expire(&heap->pages);
}

static size_t peek_some(pu_v8_heap *heap, uint64_t address, void *into, size_t size) {
    if (size > PU_VIEW_PAGE)
        return pu_memory_peek(heap->memory, address, into, size);
    pu_cursor bytes = pu_view_peek(&heap->pages, address, size);
    if (pu_cursor_left(&bytes))
        memcpy(into, bytes.at, pu_cursor_left(&bytes));
    return pu_cursor_left(&bytes);
}

bool pu_v8_peek(pu_v8_heap *heap, uint64_t address, void *into, size_t size) {
    return peek_some(heap, address, into, size) == size;
}

size_t pu_v8_copy_some(pu_v8_heap *heap, uint64_t address, void *into, size_t size) {
    size = peek_some(heap, address, into, size);
    pu_memory_want(heap->memory, address, size);
    return size;
}

bool pu_v8_copy(pu_v8_heap *heap, uint64_t address, void *into, size_t size) {
    return pu_v8_copy_some(heap, address, into, size) == size;
}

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
    *object = (pu_v8_object){.memory = heap->memory, .pointer = pointer};
    /* A small object may be the last thing in its mapping. */
    pu_cursor start =
        pu_view_peek(&heap->pages, pointer - PU_V8_TAG, pu_v8_is_pointer(pointer) ? sizeof object->bytes : 0);
    if (pu_cursor_left(&start) < PU_V8_ARRAY_START)
        return false;
    memcpy(object->bytes, start.at, pu_cursor_left(&start));
    return pu_v8_map_type(heap, pu_v8_word(object, 0), &object->type);
}

bool pu_v8_read_as(pu_v8_heap *heap, uint64_t pointer, uint16_t type, pu_v8_object *object) {
    return pu_v8_read(heap, pointer, object) && object->type == type;
}

bool pu_v8_read_field(pu_v8_heap *heap, uint64_t pointer, size_t offset, uint64_t *value) {
    return pu_v8_is_pointer(pointer) && pu_v8_copy(heap, pointer - PU_V8_TAG + offset, value, sizeof *value);
}

bool pu_v8_read_array(pu_v8_heap *heap, uint64_t pointer, size_t element_size, pu_v8_bytes *into) {
    uint64_t header[2];
    into->count = 0;
    if (!pu_v8_is_pointer(pointer) || !pu_v8_copy(heap, pointer - PU_V8_TAG, header, sizeof header) ||
        !pu_v8_is_pointer(header[0]))
        return false;
    uint64_t size = (header[1] >> 32) * element_size;
    if ((uint32_t)header[1] || size > MAX_ARRAY_BYTES)
        return false;
    PU_RESERVE(*into, size);
    if (!pu_v8_copy(heap, pointer - PU_V8_TAG + sizeof header, into->items, size))
        return false;
    into->count = size;
    return true;
}

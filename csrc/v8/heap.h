/* Reading objects from V8's heap, which the collector may be changing at the same time. */
#pragma once

#include "base/cursor.h"
#include "base/map.h"
#include "base/vector.h"
#include "include/v8.h"
#include "memory/memory.h"
#include "native/view.h"

enum { PU_V8_WORD = 8, PU_V8_TAG = 1, PU_V8_ARRAY_START = 16 };

typedef PU_VECTOR(uint8_t) pu_v8_bytes;

typedef struct {
    pu_memory *memory;
    const pu_v8_layout *layout;
    /* By the address of a map, plus one. */
    pu_map types;
    /* Objects that were made together lie together, so whole pages are read, and kept until pu_v8_look_afresh. */
    pu_view pages;
} pu_v8_heap;

/* Call this before following a chain of pointers: pages kept from earlier may be out of date. */
void pu_v8_look_afresh(pu_v8_heap *heap);
size_t pu_v8_copy_some(pu_v8_heap *heap, uint64_t address, void *into, size_t size);
bool pu_v8_copy(pu_v8_heap *heap, uint64_t address, void *into, size_t size);
/* The same, for bytes that may not all be needed: see pu_memory_ahead. */
bool pu_v8_peek(pu_v8_heap *heap, uint64_t address, void *into, size_t size);

/* The start of an object, and often the objects after it. So only the fields that are used count as wanted. */
typedef struct {
    pu_memory *memory;
    /* Tagged, as other objects point to it. */
    uint64_t pointer;
    uint16_t type;
    uint8_t bytes[PU_V8_OBJECT_BYTES];
} pu_v8_object;

static inline bool pu_v8_is_pointer(uint64_t word) {
    return (word & (PU_V8_WORD - 1)) == PU_V8_TAG && word >> 16 && !(word >> 52);
}

/* A small integer, which fills the upper half of a word. */
static inline int32_t pu_v8_smi(uint64_t word) {
    return (int32_t)(word >> 32);
}

static inline const uint8_t *pu_v8_field(const pu_v8_object *object, size_t offset, size_t size) {
    pu_memory_want(object->memory, object->pointer - PU_V8_TAG + offset, size);
    return object->bytes + offset;
}

static inline uint64_t pu_v8_word(const pu_v8_object *object, size_t offset) {
    return pu_load(pu_v8_field(object, offset, PU_V8_WORD), PU_V8_WORD);
}

static inline uint32_t pu_v8_half(const pu_v8_object *object, size_t offset) {
    return (uint32_t)pu_load(pu_v8_field(object, offset, sizeof(uint32_t)), sizeof(uint32_t));
}

/* The instance type of the objects that have this map. */
bool pu_v8_map_type(pu_v8_heap *heap, uint64_t map, uint16_t *type);

/* Both fail for an object that the collector has just moved, whose map is overwritten. */
bool pu_v8_read(pu_v8_heap *heap, uint64_t pointer, pu_v8_object *object);
bool pu_v8_read_as(pu_v8_heap *heap, uint64_t pointer, uint16_t type, pu_v8_object *object);

/* One field, with no check of the object's type. */
bool pu_v8_read_field(pu_v8_heap *heap, uint64_t pointer, size_t offset, uint64_t *value);

/* Replaces `into` with the elements of a fixed array or a byte array. */
bool pu_v8_read_array(pu_v8_heap *heap, uint64_t pointer, size_t element_size, pu_v8_bytes *into);

/* Element `index` of such a copy of a fixed array, or 0, which is no pointer, past its end. */
static inline uint64_t pu_v8_element(const pu_v8_bytes *array, size_t index) {
    return index < array->count / PU_V8_WORD ? pu_load(array->items + index * PU_V8_WORD, PU_V8_WORD) : 0;
}

/* Is given a string piece by piece: Latin-1 if `width` is 1, UTF-16 if it is 2. The pieces are read ahead, so it tells
 * the memory which units it wants. */
typedef void (*pu_v8_text_visitor)(void *context, uint64_t address, const uint8_t *units, size_t count, size_t width);

/* Visits up to `limit` characters. Anything but a string, such as `undefined`, counts as empty. */
bool pu_v8_visit_string(pu_v8_heap *heap, uint64_t pointer, size_t limit, pu_v8_text_visitor visit, void *context);

/* The string's id in `names`. */
bool pu_v8_read_name(pu_v8_heap *heap, uint64_t pointer, pu_names *names, uint32_t *id);

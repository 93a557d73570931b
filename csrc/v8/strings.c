/* V8's strings: flat, external, sliced, thin and concatenated, in one or two bytes a character. */
#include "base/utf8.h"
#include "v8/heap.h"

/* Bits of a string's instance type. */
enum { SEQUENTIAL, CONCATENATED, EXTERNAL, SLICED, THIN = 5, SHAPE_MASK = 7, ONE_BYTE = 8, UNCACHED = 16 };
enum { LENGTH = 12, FIRST = 16, SECOND = 24 };
enum { MAX_NESTING = 64, MAX_PIECES = 1024, CHUNK_BYTES = 32768 };

typedef struct {
    pu_v8_heap *heap;
    pu_v8_text_visitor visit;
    void *context;
    size_t wanted, pieces;
} reader;

static bool visit_memory(reader *reader, uint64_t address, size_t count, size_t width) {
    uint8_t chunk[CHUNK_BYTES];
    for (size_t now; count; count -= now, address += now * width) {
        now = PU_MIN(count, sizeof chunk / width);
        if (!pu_v8_peek(reader->heap, address, chunk, now * width))
            return false;
        reader->visit(reader->context, address, chunk, now, width);
    }
    return true;
}

static bool visit_flat(reader *reader, const pu_v8_object *string, size_t skip, size_t count) {
    size_t width = string->type & ONE_BYTE ? 1 : 2;
    reader->wanted -= count;
    if ((string->type & SHAPE_MASK) == EXTERNAL)
        /* Without the cached address, only a virtual call could say where the characters are. */
        return string->type & UNCACHED || visit_memory(reader, pu_v8_word(string, SECOND) + skip * width, count, width);
    const uint64_t address = string->pointer - PU_V8_TAG + FIRST + skip * width;
    if (FIRST + (skip + count) * width > sizeof string->bytes)
        return visit_memory(reader, address, count, width);
    reader->visit(reader->context, address, string->bytes + FIRST + skip * width, count, width);
    return true;
}

/* Only a flat string is ever sliced, so `skip` does not reach a concatenation. */
static bool visit_part(reader *reader, uint64_t pointer, size_t skip, size_t most, unsigned depth) {
    pu_v8_object string;
    if (depth > MAX_NESTING || ++reader->pieces > MAX_PIECES || !pu_v8_read(reader->heap, pointer, &string))
        return false;
    if (string.type >= reader->heap->layout->types.first_nonstring)
        return depth == 0;
    size_t length = pu_v8_half(&string, LENGTH), count = PU_MIN(PU_MIN(length - skip, most), reader->wanted);
    if (skip > length)
        return false;
    if (!count)
        return true;
    switch (string.type & SHAPE_MASK) {
    case SEQUENTIAL:
    case EXTERNAL: return visit_flat(reader, &string, skip, count);
    case THIN: return visit_part(reader, pu_v8_word(&string, FIRST), skip, count, depth + 1);
    case SLICED:
        return visit_part(reader, pu_v8_word(&string, FIRST), skip + (uint32_t)pu_v8_smi(pu_v8_word(&string, SECOND)),
                          count, depth + 1);
    case CONCATENATED:
        return visit_part(reader, pu_v8_word(&string, FIRST), 0, count, depth + 1) &&
               visit_part(reader, pu_v8_word(&string, SECOND), 0, count, depth + 1);
    default: return false;
    }
}

bool pu_v8_visit_string(pu_v8_heap *heap, uint64_t pointer, size_t limit, pu_v8_text_visitor visit, void *context) {
    return !(pointer & PU_V8_TAG) || visit_part(&(reader){heap, visit, context, limit, 0}, pointer, 0, limit, 0);
}

typedef struct {
    pu_memory *memory;
    /* No UTF-16 unit takes more than three bytes. */
    char text[3 * PU_MAX_NAME_BYTES];
    size_t size;
    uint32_t high_surrogate;
} utf8_text;

static void append_utf8(void *context, uint64_t address, const uint8_t *units, size_t count, size_t width) {
    utf8_text *to = context;
    pu_memory_want(to->memory, address, count * width);
    for (size_t i = 0; i < count; i++) {
        uint32_t unit = (uint32_t)pu_load(units + i * width, width), high = to->high_surrogate;
        to->high_surrogate = unit >> 10 == 0x36 ? unit : 0;
        if (unit >> 10 == 0x37)
            to->size +=
                pu_put_utf8(to->text + to->size, high ? 0x10000 + ((high & 0x3ff) << 10) + (unit & 0x3ff) : 0xfffd);
        else if (!to->high_surrogate)
            to->size += pu_put_utf8(to->text + to->size, unit);
    }
}

bool pu_v8_read_name(pu_v8_heap *heap, uint64_t pointer, pu_names *names, uint32_t *id) {
    utf8_text text;
    text.memory = heap->memory;
    text.size = text.high_surrogate = 0;
    if (!pu_v8_visit_string(heap, pointer, PU_MAX_NAME_BYTES, append_utf8, &text))
        return false;
    *id = pu_names_string(names, text.text, text.size);
    return true;
}

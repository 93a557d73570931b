/* The one way to parse untrusted bytes. A read past the end sets `failed` for good: check it before using a value. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/vector.h"

typedef struct {
    const uint8_t *at, *end;
    bool failed;
} pu_cursor;

static inline pu_cursor pu_cursor_over(const void *bytes, size_t size) {
    return (pu_cursor){bytes, size ? (const uint8_t *)bytes + size : bytes, false};
}

static inline size_t pu_cursor_left(const pu_cursor *cursor) {
    return (size_t)(cursor->end - cursor->at);
}

static inline void pu_cursor_prefetch(pu_cursor cursor) {
    for (size_t offset = 0; offset < pu_cursor_left(&cursor); offset += PU_LINE_BYTES)
        pu_prefetch(cursor.at + offset);
    if (pu_cursor_left(&cursor))
        pu_prefetch(cursor.end - 1);
}

/* The next `size` bytes, or NULL. */
static inline const uint8_t *pu_cursor_take(pu_cursor *cursor, uint64_t size) {
    if (size > pu_cursor_left(cursor) || !cursor->at) {
        cursor->failed = true;
        cursor->at = cursor->end;
        return NULL;
    }
    cursor->at += size;
    return cursor->at - size;
}

/* A little-endian number of 1 to 8 bytes. */
static inline uint64_t pu_load(const void *bytes, size_t size) {
    uint64_t value = 0;
    switch (size) {
    case 1: memcpy(&value, bytes, 1); break;
    case 2: memcpy(&value, bytes, 2); break;
    case 4: memcpy(&value, bytes, 4); break;
    case 8: memcpy(&value, bytes, 8); break;
    default: memcpy(&value, bytes, size);
    }
    return value;
}

static inline int64_t pu_sign_extend(uint64_t value, unsigned bits) {
    return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

static inline uint64_t pu_cursor_unsigned(pu_cursor *cursor, size_t size) {
    const uint8_t *bytes = pu_cursor_take(cursor, size);
    return bytes ? pu_load(bytes, size) : 0;
}

static inline int64_t pu_cursor_signed(pu_cursor *cursor, size_t size) {
    return pu_sign_extend(pu_cursor_unsigned(cursor, size), 8 * (unsigned)size);
}

static inline uint8_t pu_cursor_byte(pu_cursor *cursor) {
    return (uint8_t)pu_cursor_unsigned(cursor, 1);
}

static inline uint64_t pu_cursor_leb128(pu_cursor *cursor, bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 70; shift += 7) {
        uint8_t byte = pu_cursor_byte(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return is_signed && shift < 57 ? (uint64_t)pu_sign_extend(value, shift + 7) : value;
    }
    cursor->failed = true;
    return 0;
}

/* A cache of the pages of a memory whose bytes do not change. Only the pages that are touched get read. */
#pragma once

#include "base/cursor.h"
#include "base/map.h"
#include "base/vector.h"
#include "include/elf_file.h"

enum { PU_VIEW_PAGE = 4096, PU_VIEW_MAX_BYTES = 16 << 20 };

/* Set `memory` in a zeroed view. */
typedef struct {
    pu_memory *memory;
    /* By page: its buffer's number, above 32 bits for how much of it was read. */
    pu_map pages;
    /* The first `pages.count` are in use. */
    PU_VECTOR(uint8_t *) buffers;
    PU_VECTOR(uint8_t) joined;
} pu_view;

/* Up to `size` bytes: fewer if the rest cannot be read. They hold until the view's next call. */
pu_cursor pu_view_some(pu_view *view, uint64_t offset, uint64_t size);

/* The same, as pu_memory_peek: the caller tells the memory which of them it wants. */
pu_cursor pu_view_peek(pu_view *view, uint64_t offset, uint64_t size);

/* As pu_view_some, from `at` within an extent and not past its end. */
static inline pu_cursor pu_view_within(pu_view *view, pu_extent extent, uint64_t at, uint64_t size) {
    return pu_view_some(view, extent.offset + at, at < extent.size ? PU_MIN(size, extent.size - at) : 0);
}

/* Copies all `size` bytes, or fails. */
bool pu_view_copy(pu_view *view, pu_extent extent, uint64_t at, void *into, size_t size);

/* A C string without its terminator, cut off at `limit` bytes. */
pu_cursor pu_view_text(pu_view *view, pu_extent extent, uint64_t at, size_t limit);

/* For a memory that may have changed after all: pages are read again, into the same buffers. */
void pu_view_expire(pu_view *view);

void pu_view_clear(pu_view *view);

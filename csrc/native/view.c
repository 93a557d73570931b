#include "native/view.h"

#include "memory/memory.h"

/* A failure is not kept, so garbage offsets cost no memory. */
static pu_cursor rest_of_page(pu_view *view, uint64_t offset) {
    const uint64_t number = offset / PU_VIEW_PAGE, skip = offset % PU_VIEW_PAGE;
    uint64_t found = pu_map_get(&view->pages, number);
    if (!found) {
        const size_t buffer = view->pages.count;
        if (buffer == view->buffers.count)
            PU_PUSH(view->buffers, pu_reallocate(NULL, PU_VIEW_PAGE));
        const size_t size = pu_memory_peek(view->memory, offset - skip, view->buffers.items[buffer], PU_VIEW_PAGE);
        if (!size)
            return (pu_cursor){0};
        pu_map_put(&view->pages, number, found = (uint64_t)buffer << 32 | size);
    }
    const size_t size = (uint32_t)found;
    return pu_cursor_over(view->buffers.items[found >> 32] + skip, size - PU_MIN(skip, size));
}

pu_cursor pu_view_peek(pu_view *view, uint64_t offset, uint64_t size) {
    if (!size || size > PU_VIEW_MAX_BYTES)
        return (pu_cursor){0};
    pu_cursor part = rest_of_page(view, offset);
    if (pu_cursor_left(&part) >= size)
        return pu_cursor_over(part.at, size);
    view->joined.count = 0;
    while (pu_cursor_left(&part)) {
        size_t more = PU_MIN(pu_cursor_left(&part), size - view->joined.count);
        PU_RESERVE(view->joined, more);
        memcpy(view->joined.items + view->joined.count, part.at, more);
        if ((view->joined.count += more) == size)
            break;
        part = rest_of_page(view, offset + view->joined.count);
    }
    return pu_cursor_over(view->joined.items, view->joined.count);
}

pu_cursor pu_view_some(pu_view *view, uint64_t offset, uint64_t size) {
    const pu_cursor bytes = pu_view_peek(view, offset, size);
    if (pu_cursor_left(&bytes))
        pu_memory_want(view->memory, offset, pu_cursor_left(&bytes));
    return bytes;
}

bool pu_view_copy(pu_view *view, pu_extent extent, uint64_t at, void *into, size_t size) {
    pu_cursor cursor = pu_view_within(view, extent, at, size);
    const uint8_t *bytes = pu_cursor_take(&cursor, size);
    if (bytes)
        memcpy(into, bytes, size);
    return bytes;
}

pu_cursor pu_view_text(pu_view *view, pu_extent extent, uint64_t at, size_t limit) {
    /* Most strings end in the page where they start. */
    size_t size = PU_MIN(limit, PU_VIEW_PAGE - (extent.offset + at) % PU_VIEW_PAGE);
    for (;; size = limit) {
        pu_cursor text = pu_view_within(view, extent, at, size);
        const uint8_t *end = pu_cursor_left(&text) ? memchr(text.at, 0, pu_cursor_left(&text)) : NULL;
        if (end)
            text.end = end;
        if (end || size == limit)
            return text;
    }
}

void pu_view_expire(pu_view *view) {
    pu_map_clear(&view->pages);
}

void pu_view_clear(pu_view *view) {
    for (size_t i = 0; i < view->buffers.count; i++)
        free(view->buffers.items[i]);
    free(view->buffers.items);
    pu_map_clear(&view->pages);
    free(view->joined.items);
    *view = (pu_view){.memory = view->memory};
}

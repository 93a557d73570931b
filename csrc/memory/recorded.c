/* Memory kept as pages: a journal writes down what is read through it, and a snapshot gives that back. */
#include "include/recorded.h"

#include <stddef.h>
#include <string.h>

#include "base/map.h"
#include "base/vector.h"
#include "memory/memory.h"

typedef struct {
    pu_memory base, ahead;
    /* NULL unless this is a journal, which owns its pages' bytes. */
    pu_memory *source;
    PU_VECTOR(pu_page) pages;
    /* From a page's number to its index plus one. */
    pu_map index;
} paged_memory;

static pu_page *find_page(const paged_memory *memory, uint64_t address) {
    uint64_t place = pu_map_get(&memory->index, address / PU_PAGE_SIZE);
    return place ? &memory->pages.items[place - 1] : NULL;
}

static pu_page *add_page(paged_memory *memory, pu_page page) {
    PU_PUSH(memory->pages, page);
    pu_map_put(&memory->index, page.address / PU_PAGE_SIZE, memory->pages.count);
    return &memory->pages.items[memory->pages.count - 1];
}

static pu_page *fetch_page(paged_memory *memory, uint64_t address) {
    pu_page *page = find_page(memory, address);
    if (!page) {
        uint8_t *block = pu_allocate(2 * PU_PAGE_SIZE);
        page = add_page(memory, (pu_page){address, block, 0, block + PU_PAGE_SIZE});
    }
    /* The last page of a file is tried again, since a perf map grows. */
    page->size += pu_memory_read_some(memory->source, address + page->size, (uint8_t *)page->bytes + page->size,
                                      PU_PAGE_SIZE - page->size);
    return page;
}

static size_t copy_pages(paged_memory *memory, uint64_t address, void *into, size_t size) {
    size_t done = 0;
    while (done < size) {
        size_t offset = (address + done) % PU_PAGE_SIZE;
        uint64_t start = address + done - offset;
        pu_page *page = memory->source ? fetch_page(memory, start) : find_page(memory, start);
        if (!page || page->size <= offset)
            break;
        size_t part = PU_MIN(size - done, page->size - offset);
        memcpy((uint8_t *)into + done, page->bytes + offset, part);
        done += part;
    }
    return done;
}

static void want(pu_memory *base, uint64_t address, size_t size) {
    for (size_t part; size; address += part, size -= part) {
        const pu_page *page = find_page((paged_memory *)base, address);
        part = PU_MIN(size, PU_PAGE_SIZE - address % PU_PAGE_SIZE);
        if (page)
            memset((uint8_t *)page->asked + address % PU_PAGE_SIZE, 1, part);
    }
}

static size_t read_some(pu_memory *base, uint64_t address, void *into, size_t size) {
    const size_t done = copy_pages((paged_memory *)base, address, into, size);
    pu_memory_want(base, address, done);
    return done;
}

static size_t read_ahead(pu_memory *ahead, uint64_t address, void *into, size_t size) {
    return copy_pages((paged_memory *)((char *)ahead - offsetof(paged_memory, ahead)), address, into, size);
}

void pu_journal_clear(pu_memory *journal) {
    paged_memory *memory = (paged_memory *)journal;
    for (size_t i = 0; memory->source && i < memory->pages.count; i++)
        free((void *)memory->pages.items[i].bytes);
    memory->pages.count = 0;
    pu_map_clear(&memory->index);
}

static void release(pu_memory *base) {
    pu_journal_clear(base);
    free(((paged_memory *)base)->pages.items);
}

pu_memory *pu_journal_create(pu_memory *source) {
    paged_memory *memory = (paged_memory *)pu_pages_create();
    memory->source = source;
    memory->ahead.read_some = read_ahead;
    memory->base.ahead = &memory->ahead;
    memory->base.want = want;
    return &memory->base;
}

const pu_page *pu_journal_pages(const pu_memory *journal, size_t *count) {
    const paged_memory *memory = (const paged_memory *)journal;
    *count = memory->pages.count;
    return memory->pages.items;
}

pu_memory *pu_pages_create(void) {
    paged_memory memory = {.base = {.read_some = read_some, .release = release}};
    return pu_duplicate(&memory, sizeof memory);
}

void pu_pages_put(pu_memory *pages, uint64_t address, const uint8_t *bytes, size_t size) {
    paged_memory *memory = (paged_memory *)pages;
    size_t done = 0;
    do {
        pu_page page = {address + done, bytes + done, PU_MIN(size - done, PU_PAGE_SIZE), NULL};
        pu_page *present = find_page(memory, page.address);
        if (present)
            *present = page;
        else
            add_page(memory, page);
        done += page.size;
    } while (done < size);
}

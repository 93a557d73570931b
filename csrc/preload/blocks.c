/* The live sampled blocks: a chained hash table, so that an empty bucket tells free() at once that it has nothing to
 * do. */
#include <sys/mman.h>

#include "preload/hook.h"

enum { FIRST_CAPACITY = 1 << 14, MAX_CAPACITY = 1 << 30 };

/* Links are places in the pool, where place 0 means none. */
struct pu_block {
    const void *address;
    size_t size;
    uint32_t next;
};

pu_block_table pu_blocks;

static bool grow(void) {
    size_t capacity = pu_blocks.capacity ? 2 * (size_t)pu_blocks.capacity : FIRST_CAPACITY;
    size_t bytes = capacity * sizeof *pu_blocks.pool;
    if (capacity > MAX_CAPACITY)
        return false;
    void *pool = pu_blocks.pool ? mremap(pu_blocks.pool, bytes / 2, bytes, MREMAP_MAYMOVE)
                                : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pool == MAP_FAILED)
        return false;
    madvise(pool, bytes, MADV_DONTFORK);
    pu_blocks.pool = pool;
    pu_blocks.capacity = (uint32_t)capacity;
    return true;
}

bool pu_blocks_add(const void *block, size_t size) {
    uint32_t place = pu_blocks.first_free;
    if (place)
        pu_blocks.first_free = pu_blocks.pool[place].next;
    else if (pu_blocks.used + 1 < pu_blocks.capacity || grow())
        place = ++pu_blocks.used;
    else
        return false;
    pu_blocks.pool[place] = (struct pu_block){block, size, *pu_bucket(block)};
    *pu_bucket(block) = place;
    return true;
}

size_t pu_blocks_remove(const void *block) {
    struct pu_block *previous = NULL;
    for (uint32_t place = *pu_bucket(block); place; place = previous->next) {
        struct pu_block *entry = &pu_blocks.pool[place];
        if (entry->address != block) {
            previous = entry;
            continue;
        }
        if (previous)
            previous->next = entry->next;
        else
            *pu_bucket(block) = entry->next;
        entry->next = pu_blocks.first_free;
        pu_blocks.first_free = place;
        return entry->size;
    }
    return 0;
}

#include "base/vector.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

static void *checked(void *block) {
    if (!block) {
        fputs("pyunwind: out of memory; raise the memory limit or record for a shorter time\n", stderr);
        _Exit(1);
    }
    return block;
}

/* Large tables are probed at random. Huge pages spare them most page faults and misses of the TLB. */
void *pu_allocate_table(size_t size) {
    enum { HUGE_PAGE_BYTES = 2 << 20 };
    if (size < HUGE_PAGE_BYTES / 4)
        return pu_allocate(size);
    size_t whole = (size + HUGE_PAGE_BYTES - 1) & -(size_t)HUGE_PAGE_BYTES;
    void *table = checked(aligned_alloc(HUGE_PAGE_BYTES, whole));
    madvise(table, whole, MADV_HUGEPAGE);
    return memset(table, 0, size);
}

void *pu_allocate(size_t size) {
    return checked(calloc(1, size ? size : 1));
}

void *pu_reallocate(void *block, size_t size) {
    return checked(realloc(block, size ? size : 1));
}

void *pu_duplicate(const void *bytes, size_t size) {
    void *copy = pu_reallocate(NULL, size);
    return size ? memcpy(copy, bytes, size) : copy;
}

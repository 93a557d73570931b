#include "base/vector.h"

#include <stdio.h>
#include <string.h>

static void *checked(void *block) {
    if (!block) {
        fputs("pyunwind: out of memory; raise the memory limit or record for a shorter time\n", stderr);
        _Exit(1);
    }
    return block;
}

void *pu_allocate(size_t size) {
    return checked(calloc(1, size ? size : 1));
}

void *pu_allocate_table(size_t size) {
    void *table = pu_reallocate(NULL, size);
    /* The compiler would turn a memset into calloc. */
    explicit_bzero(table, size);
    return table;
}

void *pu_reallocate(void *block, size_t size) {
    return checked(realloc(block, size ? size : 1));
}

void *pu_duplicate(const void *bytes, size_t size) {
    void *copy = pu_reallocate(NULL, size);
    return size ? memcpy(copy, bytes, size) : copy;
}

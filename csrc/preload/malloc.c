/* The wrappers of the C allocator. One that has nothing to report is a few instructions and a jump to the real one. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "preload/hook.h"

/* The slow halves are apart so that the quick ones need no frame. */
#define SLOW __attribute__((noinline, cold)) static

SLOW void *slow_malloc(size_t size);
SLOW void slow_free(void *block);

/* The slow halves stand in for the real functions until they have looked them up. */
static void *(*_Atomic real_malloc)(size_t) = slow_malloc;
static void (*_Atomic real_free)(void *) = slow_free;

SLOW void *slow_malloc(size_t size) {
    void *(*next)(size_t) = NEXT(malloc);
    if (!next)
        return NULL;
    if (real_malloc == next)
        return pu_allocated(next(size), size);
    real_malloc = next;
    return malloc(size);
}

EXPORTED void *malloc(size_t size) {
    return pu_skips(size) ? real_malloc(size) : slow_malloc(size);
}

SLOW void slow_free(void *block) {
    void (*next)(void *) = NEXT(free);
    if (!next)
        return;
    if (real_free != next)
        real_free = next;
    pu_freeing(block);
    next(block);
}

EXPORTED void free(void *block) {
    if (LIKELY(!pu_may_be_sampled(block)))
        real_free(block);
    else
        slow_free(block);
}

/* The body of a wrapper that returns a new block of `size` bytes. */
#define ALLOCATE(function, size, ...)                                                                                  \
    __typeof__(function) *next = NEXT(function);                                                                       \
    if (!next)                                                                                                         \
        return NULL;                                                                                                   \
    return pu_skips(size) ? next(__VA_ARGS__) : pu_allocated(next(__VA_ARGS__), size)

EXPORTED void *calloc(size_t count, size_t size) {
    ALLOCATE(calloc, count * size, count, size);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size) {
    ALLOCATE(aligned_alloc, size, alignment, size);
}

EXPORTED void *memalign(size_t alignment, size_t size) {
    ALLOCATE(memalign, size, alignment, size);
}

EXPORTED void *valloc(size_t size) {
    ALLOCATE(valloc, size, size);
}

#ifdef __GLIBC__
EXPORTED void *pvalloc(size_t size) {
    ALLOCATE(pvalloc, size, size);
}
#endif

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size) {
    __typeof__(posix_memalign) *next = NEXT(posix_memalign);
    int error = next ? next(block, alignment, size) : ENOMEM;
    if (!error && !pu_skips(size))
        pu_allocated(*block, size);
    return error;
}

static void *real_realloc(void *block, size_t size, int flags) {
    (void)flags;
    __typeof__(realloc) *next = NEXT(realloc);
    return next ? next(block, size) : NULL;
}

/* It counts as a free and a new allocation, whether or not the block moves. */
EXPORTED void *realloc(void *block, size_t size) {
    void *result = pu_may_be_sampled(block) ? pu_resize(real_realloc, block, size, 0) : real_realloc(block, size, 0);
    return pu_skips(size) ? result : pu_allocated(result, size);
}

/* jemalloc's other ways in, which do not pass through malloc and free. They are only in the hook's jemalloc variant,
 * because programs tell that jemalloc is there by finding these names. */
#include "preload/hook.h"

EXPORTED void *mallocx(size_t size, int flags) {
    return pu_skips(size) ? NEXT(mallocx)(size, flags) : pu_allocated(NEXT(mallocx)(size, flags), size);
}

EXPORTED void *rallocx(void *block, size_t size, int flags) {
    __typeof__(rallocx) *next = NEXT(rallocx);
    void *result = pu_may_be_sampled(block) ? pu_resize(next, block, size, flags) : next(block, size, flags);
    return pu_skips(size) ? result : pu_allocated(result, size);
}

EXPORTED void dallocx(void *block, int flags) {
    pu_freeing(block);
    NEXT(dallocx)(block, flags);
}

EXPORTED void sdallocx(void *block, size_t size, int flags) {
    pu_freeing(block);
    NEXT(sdallocx)(block, size, flags);
}

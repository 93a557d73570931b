/* jemalloc's other ways in, which do not pass through malloc and free. They are only in the hook's jemalloc variant,
 * because programs tell that jemalloc is there by finding these names. */
#include <stdlib.h>

#include "preload/hook.h"

bool pu_wraps_jemalloc = true;

EXPORTED void *mallocx(size_t size, int flags) {
    return pu_skips(size) ? NEXT(mallocx)(size, flags) : pu_allocated(NEXT(mallocx)(size, flags), size);
}

EXPORTED void *rallocx(void *block, size_t size, int flags) {
    __typeof__(rallocx) *next = NEXT(rallocx);
    void *result = pu_may_be_sampled(block) ? pu_resize(next, block, size, flags) : next(block, size, flags);
    return pu_skips(size) ? result : pu_allocated(result, size);
}

EXPORTED void dallocx(void *block, int flags) {
    if (pu_may_be_sampled(block))
        pu_freeing(block);
    NEXT(dallocx)(block, flags);
}

EXPORTED void sdallocx(void *block, size_t size, int flags) {
    if (pu_may_be_sampled(block))
        pu_freeing(block);
    NEXT(sdallocx)(block, size, flags);
}

/* C++'s operators, by their mangled names. None takes more than three words, and passing on one too many is harmless.
 * Which of them call malloc differs between jemalloc's versions, so the real `new` is only asked when memory is short:
 * it then calls the new-handler or throws. */
#define OPERATOR_NEW(name, allocate)                                                                                   \
    EXPORTED void *name(size_t size, size_t second, size_t third) {                                                    \
        return allocate ?: NEXT(name)(size, second, third);                                                            \
    }

#define OPERATOR_DELETE(name)                                                                                          \
    EXPORTED void name(void *block, size_t second, size_t third) {                                                     \
        if (pu_may_be_sampled(block))                                                                                  \
            pu_freeing(block);                                                                                         \
        NEXT(name)(block, second, third);                                                                              \
    }

/* For an object and for an array. */
#define NEW(parameters, allocate) OPERATOR_NEW(_Znwm##parameters, allocate) OPERATOR_NEW(_Znam##parameters, allocate)
#define DELETE(parameters) OPERATOR_DELETE(_ZdlPv##parameters) OPERATOR_DELETE(_ZdaPv##parameters)

NEW(, malloc(size))
NEW(RKSt9nothrow_t, malloc(size))
NEW(St11align_val_t, aligned_alloc(second, size))
NEW(St11align_val_tRKSt9nothrow_t, aligned_alloc(second, size))
DELETE()
DELETE(m)
DELETE(RKSt9nothrow_t)
DELETE(St11align_val_t)
DELETE(mSt11align_val_t)
DELETE(St11align_val_tRKSt9nothrow_t)

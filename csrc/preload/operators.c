/* C++'s new and delete, for an allocator that defines them itself so that they skip malloc and free. They are only in
 * the hook's variants for such allocators: elsewhere they would hide a library's own operators. */
#include <stdlib.h>

#include "preload/hook.h"

bool pu_wraps_operators = true;

/* They go by their mangled names. None takes more than three words, and passing on one too many is harmless.
 * Which of them call malloc differs between allocators, so the real `new` is only asked when memory is short:
 * it then calls the new-handler or throws. */
#define OPERATOR_NEW(name, allocate)                                                                                   \
    EXPORTED void *name(size_t size, size_t second, size_t third) {                                                    \
        return allocate ?: NEXT(name)(size, second, third);                                                            \
    }

#define OPERATOR_DELETE(name)                                                                                          \
    EXPORTED void name(void *block, size_t second, size_t third) {                                                     \
        pu_freeing(block);                                                                                             \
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

/* Allocation and growable arrays. Every size that comes from a target is bounded first, so running out is fatal. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define PU_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PU_MIN(a, b) ((a) < (b) ? (a) : (b))
#define PU_MAX(a, b) ((a) > (b) ? (a) : (b))
#define PU_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define PU_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* Of the processor's cache. */
enum { PU_LINE_BYTES = 64 };

static inline void pu_prefetch(const void *address) {
    __builtin_prefetch(address);
    /* GCC drops calls to a function that does nothing but prefetch. */
    __asm__ volatile("");
}

/* None returns NULL. The first gives zeroed memory. */
void *pu_allocate(size_t size);
/* Zeroed too, for a hash table. Its pages are read before they are written, and a fresh one would fault twice. */
void *pu_allocate_table(size_t size);
void *pu_reallocate(void *block, size_t size);
void *pu_duplicate(const void *bytes, size_t size);

/* A zeroed vector is empty. free(items) ends it. */
#define PU_VECTOR(type)                                                                                                \
    struct {                                                                                                           \
        type *items;                                                                                                   \
        size_t count, capacity;                                                                                        \
    }

/* Makes room for `more` items after the present ones. */
#define PU_RESERVE(vector, more)                                                                                       \
    do {                                                                                                               \
        size_t needed_ = (vector).count + (more);                                                                      \
        if (PU_UNLIKELY(needed_ > (vector).capacity || !(vector).items)) {                                             \
            (vector).capacity = PU_MAX(needed_, 2 * (vector).capacity + 16);                                           \
            (vector).items = pu_reallocate((vector).items, (vector).capacity * sizeof *(vector).items);                \
        }                                                                                                              \
    } while (0)

#define PU_PUSH(vector, ...)                                                                                           \
    do {                                                                                                               \
        __typeof__(*(vector).items) item_ = __VA_ARGS__;                                                               \
        PU_RESERVE(vector, 1);                                                                                         \
        (vector).items[(vector).count++] = item_;                                                                      \
    } while (0)

#define PU_EACH(item, vector)                                                                                          \
    for (__typeof__(*(vector).items) *item = (vector).items; item && item < (vector).items + (vector).count; item++)

/* The allocation hook. It runs inside malloc in somebody else's program, so it never allocates, keeps errno, holds no
 * file open, and makes its system calls directly: libc's wrappers would let a thread be cancelled inside malloc. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "alloc/ring.h"

#define EXPORTED __attribute__((visibility("default")))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define THREAD_LOCAL __attribute__((tls_model("initial-exec"))) _Thread_local
/* A variable that is zero again in the child of any kind of fork. It has its pages to itself. */
#define WIPED_ON_FORK __attribute__((aligned(65536)))

#pragma GCC visibility push(hidden)

/* blocks.c: the sampled blocks that are live. Only `pu_may_be_sampled` may be called without the lock. */
enum { PU_BUCKETS = 1 << 20 };
typedef struct WIPED_ON_FORK {
    _Atomic uint32_t buckets[PU_BUCKETS];
    struct pu_block *pool;
    uint32_t capacity, used, first_free;
} pu_block_table;
extern pu_block_table pu_blocks;

/* Neighbours share a cache line, and page-aligned blocks still spread. */
static inline _Atomic uint32_t *pu_bucket(const void *block) {
    uintptr_t address = (uintptr_t)block;
    return &pu_blocks.buckets[(address >> 4 ^ address >> 12 ^ address >> 26) % PU_BUCKETS];
}

static inline bool pu_may_be_sampled(const void *block) {
    return atomic_load_explicit(pu_bucket(block), memory_order_relaxed);
}

bool pu_blocks_add(const void *block, size_t size);
/* The block's size, or 0 if it was not sampled. */
size_t pu_blocks_remove(const void *block);

/* channel.c: the way to the recorder. Calls after `pu_channel_configure` need the lock. */
typedef enum { PU_TOO_EARLY, PU_SWITCHED_OFF, PU_SAMPLING } pu_mode;
pu_mode pu_channel_configure(uint64_t *interval);
/* The process's ring, asked for if need be, or NULL if nobody records this process. */
pu_ring *pu_channel_open(void);
/* The ring if this very process has one, which the child of a vfork has not. Needs no lock. */
pu_ring *pu_channel_current(void);
/* Waits until the recorder has consumed up to a position. False if it is stopped or gone. Needs no lock. */
bool pu_channel_wait(pu_ring *ring, uint64_t position);

/* events.c: writes an event with the calling thread's stack, or counts it as lost. Needs the lock. */
void pu_write_event(pu_ring *ring, pu_event_kind kind, const void *block, size_t size);

/* sampler.c */
extern THREAD_LOCAL uint64_t pu_bytes_to_sample;

/* True for nearly every allocation, which then needs nothing more. Otherwise call `pu_allocated` with its result. */
static inline bool pu_skips(size_t size) {
    if (!LIKELY(size < pu_bytes_to_sample))
        return false;
    pu_bytes_to_sample -= size;
    return true;
}

/* Returns `block`. */
void *pu_allocated(void *block, size_t size);
void pu_freeing_sampled(void *block);

/* Call it before the block is really freed. */
static inline void pu_freeing(void *block) {
    if (pu_may_be_sampled(block))
        pu_freeing_sampled(block);
}

/* Calls `resize`, and reports a free if it gave up the block. */
void *pu_resize(void *(*resize)(void *block, size_t size, int flags), void *block, size_t size, int flags);
/* Lets the recorder walk what is pending, before code or the whole process goes away. */
void pu_settle(void);

/* operators.c, in the variants that have it. */
extern bool pu_wraps_operators;

/* lookup.c: the definition that the hook hides. NULL only while the same thread is already looking one up. */
void *pu_next_definition(const char *name);

/* The hidden definition of a function, looked up once. */
#define NEXT(function)                                                                                                 \
    ({                                                                                                                 \
        static __typeof__(function) *_Atomic next_;                                                                    \
        __typeof__(function) *found_ = atomic_load_explicit(&next_, memory_order_relaxed);                             \
        if (!LIKELY(found_))                                                                                           \
            next_ = found_ = (__typeof__(function) *)pu_next_definition(#function);                                    \
        found_;                                                                                                        \
    })

#pragma GCC visibility pop

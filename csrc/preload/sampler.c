/* Chooses allocations as a Poisson process over their bytes, and reports them and their frees in order. */
#include <dlfcn.h>
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "preload/hook.h"

THREAD_LOCAL uint64_t pu_bytes_to_sample;
__attribute__((weak)) bool pu_wraps_operators;

static THREAD_LOCAL struct {
    uint64_t random;
    /* Set inside the hook, where a signal handler or the real allocator might call it again. */
    volatile bool busy;
    volatile bool probing;
    int saved_errno;
} thread;

/* One lock orders all events, so a block's free always comes before the next allocation at its address. */
static struct WIPED_ON_FORK {
    pthread_mutex_t lock;
} process;

/* SplitMix64. The clock keeps the children of a fork from drawing the same numbers. */
static uint64_t draw_gap(uint64_t interval) {
    uint64_t bits = thread.random += 0x9e3779b97f4a7c15 + (pu_now_ns() << 1);
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    double uniform = (double)(((bits ^ bits >> 31) >> 11) + 1) * 0x1p-53;
    return interval ? (uint64_t)(-log(uniform) * (double)interval) + 1 : 0;
}

/* Takes the lock. The result is NULL if nobody records this process; `leave` must follow either way. */
static pu_ring *enter(void) {
    static bool prepared;
    thread.busy = true;
    thread.saved_errno = errno;
    if (!prepared)
        prepared = !madvise(&process, sizeof process, MADV_WIPEONFORK);
    pthread_mutex_lock(&process.lock);
    return pu_channel_open();
}

static void leave(void) {
    pthread_mutex_unlock(&process.lock);
    errno = thread.saved_errno;
    thread.busy = false;
}

static bool is_sampled(size_t size) {
    uint64_t interval;
    pu_mode mode = pu_channel_configure(&interval);
    if (mode != PU_SAMPLING) {
        pu_bytes_to_sample = mode == PU_TOO_EARLY ? 0 : UINT64_MAX;
        return false;
    }
    /* A new thread comes here without having drawn its first gap. */
    if (!thread.random) {
        thread.random = (uintptr_t)&thread;
        pu_bytes_to_sample = draw_gap(interval);
        if (pu_skips(size))
            return false;
    }
    pu_bytes_to_sample = draw_gap(interval);
    return true;
}

void *pu_allocated(void *block, size_t size) {
    thread.probing = false;
    if (thread.busy || !is_sampled(size) || !block || !size)
        return block;
    pu_ring *ring = enter();
    if (ring) {
        /* An entry is left behind when a block is freed by a way that the hook does not see. */
        pu_blocks_remove(block);
        if (pu_blocks_add(block, size))
            pu_write_event(ring, PU_EVENT_ALLOCATION, block, size);
        else
            ring->lost++;
    }
    leave();
    return block;
}

static void report_free(pu_ring *ring, void *block) {
    size_t size = pu_blocks_remove(block);
    if (ring && size)
        pu_write_event(ring, PU_EVENT_FREE, block, size);
}

void pu_freeing_sampled(void *block) {
    if (thread.busy || !block)
        return;
    report_free(enter(), block);
    leave();
}

void *pu_resize(void *(*resize)(void *block, size_t size, int flags), void *block, size_t size, int flags) {
    if (thread.busy || !block)
        return resize(block, size, flags);
    /* Only the result says whether the block was freed, and by then another thread may have its address. */
    pu_ring *ring = enter();
    errno = thread.saved_errno;
    void *result = resize(block, size, flags);
    thread.saved_errno = errno;
    if (result || !size)
        report_free(ring, block);
    leave();
    return result;
}

void pu_settle(void) {
    int saved = errno;
    pu_ring *ring = pu_channel_current();
    if (ring)
        pu_channel_wait(ring, ring->written);
    errno = saved;
}

/* A program that defines malloc itself comes before any preloaded library. */
static bool sees_allocations(void) {
    void *(*allocate)(size_t) = dlsym(RTLD_DEFAULT, "malloc");
    void (*release)(void *) = dlsym(RTLD_DEFAULT, "free");
    uint64_t gap = pu_bytes_to_sample;
    pu_bytes_to_sample = 0;
    thread.probing = true;
    release(allocate(1));
    pu_bytes_to_sample = gap;
    return !thread.probing;
}

static void finish(void *unused) {
    (void)unused;
    pu_settle();
}

int __cxa_atexit(void (*function)(void *), void *argument, void *library);

static void *library_defining(const char *name) {
    Dl_info found;
    void *definition = dlsym(RTLD_NEXT, name);
    return definition && dladdr(definition, &found) ? found.dli_fbase : NULL;
}

static pu_coverage find_coverage(void) {
    if (!sees_allocations())
        return PU_HOOK_BYPASSED;
    bool misses_new = !pu_wraps_operators && library_defining("_Znwm") == library_defining("malloc");
    /* A failed look-up leaves a message that the program would take for its own. */
    dlerror();
    return misses_new ? PU_HOOK_MISSES_NEW : PU_HOOK_SEES_ALL;
}

__attribute__((constructor)) static void start(void) {
    if (pu_channel_configure(&(uint64_t){0}) != PU_SAMPLING)
        return;
    /* The look-ups allocate, which is not the program's doing. */
    thread.busy = true;
    pu_coverage coverage = find_coverage();
    pu_ring *ring = enter();
    if (ring)
        ring->coverage = coverage;
    leave();
    /* Tied to no library and registered before main, it runs after every destructor. */
    __cxa_atexit(finish, NULL, NULL);
}

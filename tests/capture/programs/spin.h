#pragma once
#include <stdint.h>
#include <time.h>

/* Keeps a function a frame of its own, under its own name. */
#define FRAME __attribute__((noinline, noipa, optimize("no-optimize-sibling-calls")))

static inline int64_t microseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Uses this much CPU time, nearly all of it outside the kernel, however loaded the machine is. */
static inline __attribute__((always_inline)) void spin(int64_t duration_us) {
    const int64_t end = microseconds(CLOCK_THREAD_CPUTIME_ID) + duration_us;
    while (microseconds(CLOCK_THREAD_CPUTIME_ID) < end)
        for (int i = 0; i < 100000; i++)
            __asm__ volatile("");
}

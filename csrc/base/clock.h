#pragma once

#include <stdint.h>
#include <time.h>

#define PU_MS ((uint64_t)1000000)

static inline uint64_t pu_clock_ns(clockid_t clock) {
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static inline uint64_t pu_now_ns(void) {
    return pu_clock_ns(CLOCK_MONOTONIC);
}

static inline struct timespec pu_timespec(uint64_t ns) {
    return (struct timespec){(time_t)(ns / 1000000000), (long)(ns % 1000000000)};
}

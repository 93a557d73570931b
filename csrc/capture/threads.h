/* Our own background threads. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Starts a thread with every signal blocked, so that they all reach Python. */
bool pu_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* Asks the scheduler to run the calling thread soon after each wake-up, even when all CPUs are busy. */
void pu_thread_be_prompt(void);

static inline struct timespec pu_timespec(uint64_t ns) {
    return (struct timespec){(time_t)(ns / 1000000000), (long)(ns % 1000000000)};
}

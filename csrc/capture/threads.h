/* Our own background threads. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* Starts a thread with every signal blocked, so that they all reach Python. */
bool pu_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* Asks the scheduler to run the calling thread soon after each wake-up, even when all CPUs are busy. */
void pu_thread_be_prompt(void);

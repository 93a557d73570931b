/* A program that does little but allocate: it keeps replacing the strings of a table, a few calls deep.
 * The arguments are the threads and the replacements in each. It prints its wall and CPU seconds. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { SLOTS = 4096, DEPTH = 12 };

static long rounds;

__attribute__((noinline)) static void replace(char **table) {
    uint64_t random = (uintptr_t)table;
    for (long i = 0; i < rounds; i++) {
        random = random * 6364136223846793005 + 1442695040888963407;
        size_t slot = (random >> 40) % SLOTS, size = 16 + (random >> 52) % (i % 64 ? 200 : 4000);
        free(table[slot]);
        table[slot] = malloc(size);
        table[slot][size - 1] = 0;
    }
}

__attribute__((noinline)) static void descend(char **table, int depth) {
    depth ? descend(table, depth - 1) : replace(table);
    __asm__ volatile("" ::: "memory");
}

static void *work(void *table) {
    descend(table, DEPTH);
    return NULL;
}

static double seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int count, char **words) {
    if (count != 3)
        return 2;
    int thread_count = atoi(words[1]);
    rounds = atol(words[2]);
    pthread_t threads[thread_count];
    double wall = seconds(CLOCK_MONOTONIC), cpu = seconds(CLOCK_PROCESS_CPUTIME_ID);
    for (int i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, work, calloc(SLOTS, sizeof(char *)));
    for (int i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    printf("seconds %f %f\n", seconds(CLOCK_MONOTONIC) - wall, seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu);
    return 0;
}

/* A known call graph: main waits in outer > middle > inner, four threads sleep in nap, and one spins. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, noclone)) static
#define NO_TAIL_CALL __asm__ volatile("" ::: "memory")

static pthread_barrier_t started;
static volatile long spins;

FRAME void nap(void) {
    pthread_barrier_wait(&started);
    for (;;)
        pause();
}

FRAME void *sleeper(void *name) {
    pthread_setname_np(pthread_self(), name);
    nap();
    NO_TAIL_CALL;
    return NULL;
}

FRAME void spin(void) {
    for (;;)
        spins++;
}

FRAME void *spinner(void *name) {
    pthread_setname_np(pthread_self(), name);
    pthread_barrier_wait(&started);
    spin();
    NO_TAIL_CALL;
    return NULL;
}

FRAME void inner(void) {
    char secret[64] = "";
    strncat(secret, getenv("SECRET") ?: "", sizeof secret - 1);
    while (!spins)
        usleep(1000);
    puts("ready");
    fflush(stdout);
    if (read(0, secret, 1) == 1)
        abort();
}

FRAME void middle(int depth) {
    if (depth)
        middle(depth - 1);
    else
        inner();
    NO_TAIL_CALL;
}

FRAME void outer(void) {
    middle(9);
    NO_TAIL_CALL;
}

int main(void) {
    pthread_t thread;
    char *names[] = {"sleeper", "sleeper", "sleeper", "\033[31mred\nline"};
    pthread_barrier_init(&started, NULL, 6);
    for (int i = 0; i < 4; i++)
        pthread_create(&thread, NULL, sleeper, names[i]);
    pthread_create(&thread, NULL, spinner, "spinner");
    pthread_barrier_wait(&started);
    outer();
    return 0;
}

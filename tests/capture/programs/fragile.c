/* Notices harm. For each line of input it prints what its threads have counted, as JSON. With an argument, its running
 * threads are too deep for perf. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "spin.h"

enum { TIMEOUT_MS = 10, SIGNAL_BURST = 400 };

static atomic_long sums, wrong_sums, polls, interruptions, timeouts, signals_sent, signals_lost, signals_received;
/* By how much timeouts overran: in all, and at most since the last line. */
static atomic_long late_us, most_late_us;
static int depth;

static void count_signal(int number) {
    (void)number;
    signals_received++;
}

static void compute_and_take_signals(void) {
    uint64_t sum = 0;
    const uint64_t n = 300000;
    for (volatile uint64_t i = 1; i <= n; i++)
        sum += i * i;
    wrong_sums += sum != n * (n + 1) * (2 * n + 1) / 6;
    sums++;
    /* A signal to oneself is handled before the call returns. */
    for (int i = 0; i < SIGNAL_BURST; i++) {
        long before = signals_received;
        pthread_kill(pthread_self(), SIGRTMIN);
        signals_sent++;
        signals_lost += signals_received != before + 1;
    }
}

static int events[2], pollers[2];

/* Two threads hand a token back and forth, so each is forever entering and leaving epoll_wait. */
static void pass_token(int side) {
    struct epoll_event event;
    eventfd_t token;
    if (epoll_wait(pollers[side], &event, 1, -1) < 0) {
        interruptions += errno == EINTR;
        return;
    }
    eventfd_read(events[side], &token);
    eventfd_write(events[!side], 1);
    polls++;
}

static void ping(void) {
    pass_token(0);
}

static void pong(void) {
    pass_token(1);
}

/* If stops restarted the timeout, it would never expire. */
static void wait_out(void) {
    static int empty;
    struct epoll_event event;
    empty = empty ?: epoll_create1(0);
    const int64_t due_us = microseconds(CLOCK_MONOTONIC) + TIMEOUT_MS * 1000;
    if (epoll_wait(empty, &event, 1, TIMEOUT_MS) < 0) {
        interruptions += errno == EINTR;
        return;
    }
    long over_us = microseconds(CLOCK_MONOTONIC) - due_us;
    late_us += over_us;
    if (over_us > most_late_us)
        most_late_us = over_us;
    timeouts++;
}

FRAME static void repeat(int levels, void (*work)(void)) {
    volatile char padding[1024];
    padding[0] = 0;
    if (levels)
        repeat(levels - 1, work);
    while (!padding[0])
        work();
}

static void *run(void *work) {
    repeat(depth, work);
    return NULL;
}

int main(int count, char **words) {
    (void)words;
    depth = count > 1 ? 100 : 0;
    signal(SIGRTMIN, count_signal);
    for (int side = 0; side < 2; side++) {
        events[side] = eventfd(side, 0);
        pollers[side] = epoll_create1(0);
        epoll_ctl(pollers[side], EPOLL_CTL_ADD, events[side], &(struct epoll_event){.events = EPOLLIN});
    }
    void (*works[])(void) = {compute_and_take_signals, ping, pong, wait_out};
    pthread_t thread;
    for (int i = 0; i < 4; i++)
        pthread_create(&thread, NULL, run, works[i]);
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    while (getchar() != EOF)
        printf("{\"sums\": %ld, \"wrong_sums\": %ld, \"polls\": %ld, \"interruptions\": %ld, \"timeouts\": %ld, "
               "\"signals_sent\": %ld, \"signals_lost\": %ld, \"late_us\": %ld, \"most_late_us\": %ld}\n",
               sums, wrong_sums, polls, interruptions, timeouts, signals_sent, signals_lost, late_us,
               atomic_exchange(&most_late_us, 0));
    return 0;
}

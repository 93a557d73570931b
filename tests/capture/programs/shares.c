/* Programs whose time is split in a known way: shares MODE [ARGUMENT]. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static char **arguments;

FRAME static void ready(void) {
    puts("ready");
    fflush(stdout);
}

FRAME static void minor(int64_t duration_us) {
    spin(duration_us);
}

FRAME static void major(int64_t duration_us) {
    spin(duration_us);
}

FRAME static void descend(int depth, void (*bottom)(int64_t), int64_t duration_us) {
    volatile char padding[32];
    padding[0] = 0;
    if (depth > 1)
        descend(depth - 1, bottom, duration_us);
    else
        bottom(duration_us);
    (void)padding[0];
}

static void start(void *(*run)(void *), int count) {
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    while (count--)
        pthread_create(&thread, &small, run, NULL);
}

FRAME static void *busy_thread(void *unused) {
    pthread_setname_np(pthread_self(), "busy");
    for (;;)
        major(1000000);
    return unused;
}

FRAME static void *bulky_thread(void *unused) {
    char buffer[60 << 10] = {0};
    for (;;)
        __asm__ volatile("" : : "r"(buffer) : "memory");
    return unused;
}

FRAME static void *idle_thread(void *unused) {
    for (;;)
        pause();
    return unused;
}

FRAME static void *short_thread(void *unused) {
    minor(2000);
    return unused;
}

FRAME static void nap(int64_t duration_us) {
    usleep((useconds_t)duration_us);
}

/* A quarter of the time 10,000 frames deep. */
FRAME static void deep(void) {
    for (ready();; major(21000))
        descend(10000, minor, 7000);
}

FRAME static void deep_asleep(void) {
    ready();
    descend(10000, nap, 1000000000);
}

/* A quarter of the time in threads that live 2 ms. */
FRAME static void short_lived(void) {
    pthread_t thread;
    for (ready();; major(6000)) {
        pthread_create(&thread, NULL, short_thread, NULL);
        pthread_join(thread, NULL);
    }
}

/* Half of the time in the kernel. */
FRAME static void system_calls(void) {
    static char buffer[1 << 20];
    int zero = open("/dev/zero", O_RDONLY);
    for (ready();; major(7000))
        for (int64_t end = microseconds(CLOCK_THREAD_CPUTIME_ID) + 7000; microseconds(CLOCK_THREAD_CPUTIME_ID) < end;)
            if (read(zero, buffer, sizeof buffer) < 0)
                abort();
}

/* ARGUMENT threads that never wake, and one that never sleeps. */
FRAME static void idle(void) {
    start(idle_thread, atoi(arguments[2]));
    ready();
    busy_thread(NULL);
}

FRAME static void busy(void) {
    start(busy_thread, atoi(arguments[2]));
    ready();
    idle_thread(NULL);
}

/* ARGUMENT busy threads, each of whose samples is as large as perf allows. */
FRAME static void bulky(void) {
    start(bulky_thread, atoi(arguments[2]));
    ready();
    idle_thread(NULL);
}

/* Starts a busy thread when a line arrives. */
FRAME static void late(void) {
    ready();
    getchar();
    start(busy_thread, 1);
    idle_thread(NULL);
}

FRAME static void napping(void) {
    for (ready();; nap(50000))
        major(20000);
}

/* Under a frame whose pages were never touched. */
FRAME static void hole(void) {
    char buffer[24 << 10];
    __asm__ volatile("" : : "r"(buffer));
    ready();
    busy_thread(NULL);
}

FRAME static void on_signal(int number) {
    (void)number;
    ready();
    idle_thread(NULL);
}

FRAME static void other_stack(void) {
    sigaltstack(&(stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
}

/* The parent of a vfork sleeps uninterruptibly until its child is done. */
FRAME static void uninterruptible(void) {
    if (!vfork()) {
        ready();
        idle_thread(NULL);
    }
}

FRAME static void leaderless(void) {
    start(busy_thread, 1);
    ready();
    pthread_exit(NULL);
}

/* Runs for ARGUMENT microseconds and exits. */
FRAME static void brief(void) {
    major(atoi(arguments[2]));
}

/* Runs for ARGUMENT microseconds, then becomes the command that follows. */
FRAME static void then_exec(void) {
    minor(atoi(arguments[2]));
    execv(arguments[3], arguments + 3);
}

/* Runs the command that follows ARGUMENT times, one after another. */
FRAME static void children(void) {
    ready();
    for (int left = atoi(arguments[2]); left--; wait(NULL))
        if (!fork())
            _exit(execv(arguments[3], arguments + 3));
}

static void finish(int number) {
    (void)number;
    _exit(0);
}

#define MODE(name) {#name, name}

int main(int count, char **words) {
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {MODE(deep),  MODE(deep_asleep), MODE(short_lived), MODE(system_calls), MODE(idle),
                 MODE(busy),  MODE(late),        MODE(napping),     MODE(hole),         MODE(other_stack),
                 MODE(brief), MODE(then_exec),   MODE(children),    MODE(leaderless),   MODE(uninterruptible),
                 MODE(bulky)};
    arguments = words;
    /* In case the test that started it is killed. */
    signal(SIGALRM, finish);
    alarm(300);
    /* A budget of CPU time gives the same number of samples however loaded the machine is. */
    if (getenv("CPU_MS")) {
        const int budget = atoi(getenv("CPU_MS"));
        timer_t timer;
        timer_create(CLOCK_PROCESS_CPUTIME_ID, NULL, &timer);
        timer_settime(timer, 0, &(struct itimerspec){.it_value = {budget / 1000, budget % 1000 * 1000000}}, NULL);
    }
    for (size_t i = 0; count > 1 && i < sizeof modes / sizeof *modes; i++)
        if (!strcmp(modes[i].name, words[1]))
            modes[i].run();
    return 0;
}

/* Allocations of known sizes. The first argument names a scenario. */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, noclone))
#define CHECK(condition) ((condition) ? (void)0 : abort())

static void *volatile kept;
static char **words;

#define LEAK(name, count, ...)                                                                                         \
    FRAME void name(void) {                                                                                            \
        for (int i = 0; i < count; i++)                                                                                \
            CHECK(kept = (__VA_ARGS__));                                                                               \
    }

static void *block;
LEAK(leak_malloc, 10, malloc(1000))
LEAK(leak_calloc, 10, calloc(20, 100))
LEAK(leak_realloc, 10, realloc(realloc(NULL, 50), 3000))
LEAK(leak_aligned_alloc, 10, aligned_alloc(64, 4096))
LEAK(leak_memalign, 10, memalign(64, 5000))
LEAK(leak_posix_memalign, 10, posix_memalign(&block, 64, 6000) ? NULL : block)
LEAK(leak_valloc, 10, valloc(7000))
LEAK(leak_small, 1000000, malloc(40))
LEAK(leak_medium, 4000, malloc(10000))
LEAK(leak_large, 10, malloc(4000000))
LEAK(leak_in_child, 10, malloc(111))
LEAK(leak_before_exec, 10, malloc(222))
LEAK(leak_on_other_stack, 10, malloc(333))

FRAME void leak_despite_failed_realloc(void) {
    kept = malloc(8000);
    CHECK(!realloc(kept, (size_t)1 << 60) && errno == ENOMEM);
}

FRAME void tidy(long rounds) {
    for (long i = 0; i < rounds; i++) {
        errno = EDOM;
        void *volatile own = realloc(malloc(100 + i % 1000), 2000);
        free(own);
        CHECK(errno == EDOM);
    }
}

FRAME void *make(void) {
    return kept = malloc(900);
}

FRAME void *release(void *given) {
    free(given);
    return kept = NULL;
}

static void *tidy_thread(void *rounds) {
    tidy((long)rounds);
    return NULL;
}

static void run_threads(int count, void *(*body)(void *), void *argument) {
    pthread_t threads[count];
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, body, argument);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

void each(void) {
    leak_malloc(), leak_calloc(), leak_realloc(), leak_aligned_alloc(), leak_memalign(), leak_posix_memalign();
    leak_valloc(), leak_despite_failed_realloc();
    run_threads(1, release, make());
    run_threads(4, tidy_thread, (void *)2000);
}

void sizes(void) {
    leak_small(), leak_medium(), leak_large();
    run_threads(2, tidy_thread, (void *)100000);
}

static void *fork_thread(void *unused) {
    for (int i = 0; i < 5; i++) {
        void *inherited = make();
        pid_t child = fork();
        free(inherited);
        if (!child) {
            leak_in_child();
            _exit(0);
        }
        int status;
        CHECK(waitpid(child, &status, 0) == child && !status);
    }
    return unused;
}

/* Another thread is inside the hook at most of the forks. */
void forks(void) {
    pthread_t busy;
    pthread_create(&busy, NULL, tidy_thread, (void *)5000);
    run_threads(1, fork_thread, NULL);
    pthread_join(busy, NULL);
}

void execs(void) {
    leak_before_exec();
    execl(words[0], words[0], "each", NULL);
    abort();
}

void unloads(void) {
    void *library = dlopen(words[2], RTLD_NOW);
    ((void (*)(void))dlsym(library, "leak_malloc"))();
    dlclose(library);
}

void coroutine(void) {
    static ucontext_t home, away;
    static char stack[65536];
    getcontext(&away);
    away.uc_stack = (stack_t){stack, 0, sizeof stack};
    away.uc_link = &home;
    makecontext(&away, leak_on_other_stack, 0);
    swapcontext(&home, &away);
}

FRAME void descend(int depth) {
    depth ? descend(depth - 1) : leak_malloc();
    kept = NULL;
}

void deep(void) {
    descend(9999);
}

void short_threads(void) {
    for (;; usleep(1000))
        run_threads(1, release, make());
}

/* Far more than the ring holds, between two lines of input. */
void floods(void) {
    puts("ready");
    getchar();
    tidy(20000);
    puts("done");
    getchar();
}

int main(int count, char **arguments) {
    words = arguments;
    setvbuf(stdout, NULL, _IONBF, 0);
    CHECK(count > 1 && !dlerror());
    ((void (*)(void))dlsym(RTLD_DEFAULT, arguments[1]))();
    return 0;
}

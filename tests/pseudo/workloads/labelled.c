/* Opens labels in known places. Each `inside_X` function runs only under the label X, and `outside` under none. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "pyunwind_labels.h"

#define FUNCTION __attribute__((noinline)) void
#define NO_TAIL_CALL __asm__ volatile("")

#ifdef __cplusplus
extern "C" {
#endif

static volatile unsigned long counter;
static jmp_buf escape;

FUNCTION rest(void) {
    puts("ready");
    fflush(stdout);
    for (;;)
        pause();
}

static inline __attribute__((always_inline)) void inlined(void) {
    PYUNWIND_LABEL("third", "Parsing");
    rest();
}

FUNCTION inner(int number) {
    char route[300];
    snprintf(route, sizeof route, "GET /users/%d", number);
    PYUNWIND_LABEL("first", "Network");
    {
        PYUNWIND_LABEL("closed", "Network");
    }
    PYUNWIND_LABEL_DYNAMIC(route, "Network");
    memset(route, 'x', sizeof route - 1);
    route[sizeof route - 1] = 0;
    PYUNWIND_LABEL_DYNAMIC(route, "Grüße");
    inlined();
}

FUNCTION nested(void) {
    PYUNWIND_LABEL("outer", "App");
    inner(7);
}

FUNCTION leaf(void) {
    PYUNWIND_LABEL("spinning", "App");
    for (;;)
        counter++;
}

FUNCTION jump_out(void) {
    PYUNWIND_LABEL("abandoned", "App");
    longjmp(escape, 1);
}

FUNCTION deeper(void) {
    volatile char room[512];
    room[0] = 0;
    jump_out();
    counter += room[0];
}

FUNCTION cover(void) {
    char untouched[4096];
    __asm__ volatile("" : : "r"(untouched));
    rest();
    NO_TAIL_CALL;
}

FUNCTION handler(int number) {
    PYUNWIND_LABEL("handling", "App");
    counter += number;
    rest();
}

/* The handler's stack lies above the frames that it interrupts. */
FUNCTION signalled(char *room, size_t size) {
    PYUNWIND_LABEL("raising", "App");
    stack_t stack = {room, 0, size};
    struct sigaction action;
    memset(&action, 0, sizeof action);
    action.sa_handler = handler;
    action.sa_flags = SA_ONSTACK;
    sigaltstack(&stack, NULL);
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
}

#define BUSY(name, rounds)                                                                                             \
    FUNCTION name(void) {                                                                                              \
        for (int i = 0; i < rounds; i++)                                                                               \
            counter++;                                                                                                 \
    }
BUSY(inside_a, 20)
BUSY(inside_b, 21)
BUSY(outside, 22)

FUNCTION phases(void) {
    {
        PYUNWIND_LABEL("a", "App");
        inside_a();
    }
    {
        PYUNWIND_LABEL_DYNAMIC("b", "App");
        inside_b();
    }
    outside();
    NO_TAIL_CALL;
}

#ifdef __cplusplus
}
#endif

int main(int count, char **words) {
    char room[32768];
    const char *mode = count > 1 ? words[1] : "";
    if (!strcmp(mode, "nested"))
        nested();
    if (!strcmp(mode, "signal"))
        signalled(room, sizeof room);
    if (!strcmp(mode, "longjmp")) {
        if (!setjmp(escape))
            deeper();
        cover();
    }
    puts("ready");
    fflush(stdout);
    if (!strcmp(mode, "leaf"))
        leaf();
    for (;;)
        phases();
}

/* Blocks in a frame that alloca has grown, among other frame records of the same function. The argument says how. */
#include <alloca.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, noipa))

static volatile long sink;

static inline __attribute__((always_inline)) void wait_in(size_t size) {
    char *bytes = alloca(size);
    sink += read(0, bytes + size - 1, size > 1);
}

KEPT static void only_called(size_t size) {
    wait_in(size);
}

KEPT static void pointed_to(size_t size, void (*before)(void)) {
    if (before)
        before();
    wait_in(size);
}

KEPT static void jumped_to(size_t size) {
    wait_in(size);
}

static void (*volatile pointer)(size_t, void (*)(void));

/* Leaves the frames of calls that have returned, well below its caller's. */
KEPT static void earlier(int is_jumped_to) {
    volatile char padding[2048];
    if (is_jumped_to)
        jumped_to(1);
    else
        pointed_to(1, NULL);
    padding[0] = 0;
    sink += padding[0];
}

KEPT static void jumps(void) {
    jumped_to(16384);
}

KEPT static void again(void) {
    pointer(16384, NULL);
    sink++;
}

int main(int count, char **words) {
    const char *way = words[count - 1];
    pointer = pointed_to;
    puts("ready");
    fflush(stdout);
    if (!strcmp(way, "direct"))
        only_called(16384);
    if (!strcmp(way, "recursion"))
        pointed_to(1, again);
    int by_jump = !strcmp(way, "jump");
    earlier(by_jump);
    if (by_jump)
        jumps();
    pointer(16384, NULL);
    return 0;
}

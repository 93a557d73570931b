/* Waits for lines under a known chain of calls: main, outer, middle, inner. */
#include <stdio.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, noipa))

static volatile long sink;

KEPT static void inner(void) {
    char byte;
    while (read(0, &byte, 1) == 1) /* in inner */
        sink++;
}

KEPT static void middle(void) {
    inner(); /* in middle */
    sink++;
}

KEPT void outer(void) {
    middle(); /* in outer */
    sink++;
}

#ifndef AS_LIBRARY
int main(void) {
    puts("ready");
    fflush(stdout);
    outer(); /* in main */
    return 0;
}
#endif

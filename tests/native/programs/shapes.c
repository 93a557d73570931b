/* Goes once through every shape of frame that a C program has. Built for stepping, so it is short. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, noipa))

static volatile long sink;

KEPT static long leaf(long value) {
    return value * 3 + sink;
}

KEPT static void touch(void *bytes) {
    sink += *(volatile char *)bytes;
}

KEPT static long saves_registers(long a, long b, long c, long d) {
    long first = leaf(a), second = leaf(b), third = leaf(c), fourth = leaf(d);
    return leaf(first) + first * second + third * fourth + a + b + c + d;
}

KEPT static long many_arguments(long a, long b, long c, long d, long e, long f, long g, long h, long i) {
    return leaf(a + b + c + d + e) + f + g + h + i;
}

KEPT static long tail_calls(long value) {
    return saves_registers(value, 1, 2, 3);
}

KEPT static long returns_early(long value) {
    if (!value)
        return 0;
    return leaf(value) + returns_early(value - 1) * value;
}

KEPT static long switches(int which) {
    long kept = leaf(which);
    switch (which) {
    case 0: return leaf(1) + kept;
    case 1: return tail_calls(2) - kept;
    case 2: return returns_early(3) * kept;
    case 3: return many_arguments(1, 2, 3, 4, 5, 6, 7, 8, 9) ^ kept;
    case 4: return kept;
    case 5: return leaf(kept) | 5;
    default: abort();
    }
}

KEPT static void grows(size_t size) {
    touch(alloca(size));
    sink += syscall(SYS_getpid);
    sink += leaf(1);
}

KEPT static void realigns(void) {
    _Alignas(64) char bytes[200];
    touch(bytes);
    sink += syscall(SYS_getppid);
}

KEPT static void grows_and_realigns(size_t size) {
    _Alignas(64) char bytes[64];
    touch(bytes);
    touch(alloca(size));
    sink += leaf(2);
}

KEPT static void large(void) {
    char bytes[20000];
    touch(bytes);
    sink += syscall(SYS_getuid);
}

#if defined __x86_64__ && !defined AS_LIBRARY
/* As in glibc's own assembly, the table's entry mentions none of the pushes. */
void undescribed(void);
__asm__(".text; .type undescribed, @function; undescribed: .cfi_startproc; push %rbx; push %rbp; xor %ebp, %ebp;"
        "pop %rbp; pop %rbx; ret; .cfi_endproc; .size undescribed, . - undescribed");
#endif

KEPT static int compare(const void *left, const void *right) {
    return (int)(leaf(*(const int *)left) - leaf(*(const int *)right));
}

KEPT static void on_inner_signal(int number) {
    sink += leaf(number);
}

KEPT static void on_signal(int number) {
    raise(SIGUSR2);
    sink += leaf(number);
}

KEPT static void signals(void) {
    static char other_stack[65536];
    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_inner_signal, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
}

KEPT static void *in_thread(void *unused) {
    for (int i = 0; i < 300; i++)
        sink += saves_registers(i, 1, 2, 3);
    return unused;
}

KEPT __attribute__((noreturn)) static void never_returns(void) {
    sink += leaf(3);
    exit(0);
}

int main(void) {
    for (int i = 0; i < 6; i++)
        sink += switches(i);
    grows(100);
    realigns();
    grows_and_realigns(50);
    large();
#if defined __x86_64__ && !defined AS_LIBRARY
    undescribed();
#endif
    int numbers[] = {3, 1, 2};
    qsort(numbers, 3, sizeof *numbers, compare);
    struct timespec now;
    clock_getres(CLOCK_MONOTONIC, &now);
    signals();
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    never_returns();
}

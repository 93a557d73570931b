/* Puts the calling thread's registers and stack into the ring. */
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "arch/aarch64.h"
#include "arch/x86_64.h"
#include "base/clock.h"
#include "preload/hook.h"

enum { LARGEST_THREAD_STACK = 64 << 20, UNKNOWN_STACK_BYTES = 128 << 10 };

/* Stores pc, sp and the registers that a call preserves, by DWARF number. A macro, as they must be the caller's. */
#if defined(__x86_64__)
enum { SP = PU_RSP, KNOWN = 1 << PU_RBX | 1 << PU_RBP | 1 << SP | 0xf << PU_R12 };
#define READ_REGISTERS(into)                                                                                           \
    __asm__ volatile("mov %%rbx, 24(%1); mov %%rbp, 48(%1); mov %%rsp, 56(%1); mov %%r12, 96(%1);"                     \
                     "mov %%r13, 104(%1); mov %%r14, 112(%1); mov %%r15, 120(%1); lea 0(%%rip), %0; nop"               \
                     : "=&a"((into)->pc)                                                                               \
                     : "r"((into)->values)                                                                             \
                     : "memory")
#elif defined(__aarch64__)
enum { SP = PU_XSP, KNOWN = (int)(0x1fffu << 19) };
#define READ_REGISTERS(into)                                                                                           \
    __asm__ volatile("stp x19, x20, [%1, 152]; stp x21, x22, [%1, 168]; stp x23, x24, [%1, 184];"                      \
                     "stp x25, x26, [%1, 200]; stp x27, x28, [%1, 216]; stp x29, x30, [%1, 232];"                      \
                     "mov %0, sp; str %0, [%1, 248]; adr %0, ."                                                        \
                     : "=&r"((into)->pc)                                                                               \
                     : "r"((into)->values)                                                                             \
                     : "memory")
#endif

/* A thread's descriptor lies just above its stack, and the kernel's random bytes above the first thread's. Asking
 * pthread_getattr_np could deadlock, since it allocates under a lock. A coroutine's stack may be anywhere. */
static size_t stack_bytes_above(uintptr_t sp) {
    uintptr_t to_descriptor = (uintptr_t)pthread_self() - sp, to_random = getauxval(AT_RANDOM) - sp;
    uintptr_t size = to_descriptor < to_random ? to_descriptor : to_random;
    if (size > LARGEST_THREAD_STACK)
        return UNKNOWN_STACK_BYTES;
    return size < PU_MAX_EVENT_STACK ? size : PU_MAX_EVENT_STACK;
}

static pu_event *event_at(pu_ring *ring, uint64_t position) {
    return (pu_event *)(ring->events + position % PU_RING_BYTES);
}

/* Room for `length` bytes in one piece, at `ring->written`. A full ring slows the program rather than lose an event. */
static pu_event *reserve(pu_ring *ring, size_t length) {
    uint64_t position = ring->written, to_end = PU_RING_BYTES - position % PU_RING_BYTES;
    uint64_t padding = to_end < length ? to_end : 0, end = position + padding + length;
    if (end > PU_RING_BYTES && !pu_channel_wait(ring, end - PU_RING_BYTES))
        return NULL;
    if (padding) {
        event_at(ring, position)->length = (uint32_t)padding;
        event_at(ring, position)->kind = PU_EVENT_PADDING;
        ring->written = position + padding;
    }
    return event_at(ring, position + padding);
}

/* The kernel stops at the end of the stack, where a plain copy would fault. */
static uint32_t copy_stack(pid_t tid, uintptr_t sp, void *into, size_t size) {
    ssize_t copied = process_vm_readv(tid, &(struct iovec){into, size}, 1, &(struct iovec){(void *)sp, size}, 1, 0);
    return copied < 0 ? 0 : (uint32_t)copied & ~7u;
}

void pu_write_event(pu_ring *ring, pu_event_kind kind, const void *block, size_t size) {
    pu_registers registers = {.known = (uint32_t)KNOWN};
    READ_REGISTERS(&registers);
    size_t stack_size = stack_bytes_above(registers.values[SP]);
    pu_event *event = reserve(ring, sizeof *event + stack_size);
    if (!event) {
        ring->lost++;
        return;
    }
    bool held = ring->hold;
    *event = (pu_event){.kind = kind,
                        .held = held,
                        .tid = (pid_t)syscall(SYS_gettid),
                        .time_ns = pu_now_ns(),
                        .address = (uintptr_t)block,
                        .size = size,
                        .registers = registers};
    prctl(PR_GET_NAME, event->thread_name);
    event->length = (uint32_t)sizeof *event + copy_stack(event->tid, registers.values[SP], event + 1, stack_size);
    uint64_t end = atomic_fetch_add(&ring->written, event->length) + event->length;
    if (held && !pu_channel_wait(ring, end))
        event->held = false;
}

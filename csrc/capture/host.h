/* How the kernel that we run on hands out registers. One of host_x86_64.c and host_aarch64.c defines it. */
#pragma once

#include "include/arch.h"

enum { PU_SYSCALL_ARGUMENTS = 6, PU_PERF_PC = 254 };

/* Registers are named by their DWARF numbers. */
typedef struct {
    uint8_t sp;
    /* What holds each argument while a system call runs, or PU_NO_REGISTER if it is overwritten. */
    uint8_t syscall_arguments[PU_SYSCALL_ARGUMENTS];
    /* How far below sp a function may keep data. */
    uint8_t red_zone_bytes;
    /* What to ask perf for, and the order in which it answers. */
    uint64_t perf_mask;
    uint8_t perf_order[PU_REGISTER_COUNT + 1], perf_count, perf_sp_index;
} pu_host_table;

extern const pu_host_table pu_host;

static inline void pu_set_register(pu_registers *registers, uint8_t number, uint64_t value) {
    if (number == PU_PERF_PC) {
        registers->pc = value;
    } else if (number != PU_NO_REGISTER) {
        registers->values[number] = value;
        registers->known |= (uint32_t)1 << number;
    }
}

/* The registers of a tracee that is stopped, and the address of its thread-local storage. */
bool pu_host_registers(int tid, pu_registers *registers, uint64_t *thread_pointer);

/* Some system calls (epoll_wait, sigtimedwait, a timed recv) fail with EINTR after a mere stop. This makes the tracee
 * repeat the call instead. `signal` is the one that it is about to receive, or 0. */
void pu_host_hide_interruption(int tid, int signal);

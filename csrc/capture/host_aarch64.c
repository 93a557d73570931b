#include "capture/host.h"

#ifdef __aarch64__
#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "arch/aarch64.h"
#include "capture/procfs.h"

enum { SYSCALL_NUMBER = 8 };

const pu_host_table pu_host = {
    .sp = PU_XSP,
    .syscall_arguments = {PU_NO_REGISTER, 1, 2, 3, 4, 5},
    .red_zone_bytes = 0,
    .perf_mask = 0x1ffffffff,
    .perf_count = 33,
    .perf_sp_index = 31,
    .perf_order = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14,     15,        16,
                   17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, PU_XSP, PU_PERF_PC},
};

static bool transfer(int request, int tid, long set, void *bytes, size_t size) {
    return !ptrace(request, tid, set, &(struct iovec){bytes, size});
}

bool pu_host_registers(int tid, pu_registers *registers, uint64_t *thread_pointer) {
    struct user_regs_struct r;
    if (!transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, &r, sizeof r))
        return false;
    *registers = (pu_registers){.pc = r.pc, .known = UINT32_MAX};
    memcpy(registers->values, r.regs, sizeof r.regs);
    registers->values[PU_XSP] = r.sp;
    return transfer(PTRACE_GETREGSET, tid, NT_ARM_TLS, thread_pointer, sizeof *thread_pointer);
}

/* The result has overwritten x0. Only procfs shows the kernel's saved copy, and only for a thread that it takes to be
 * in a system call, which the kernel has forgotten by the time of a stop. */
static bool first_argument(int tid, int number, unsigned long long *value) {
    char text[256], *at = text;
    int none = -1;
    bool ok = transfer(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, &number, sizeof number) &&
              pu_task_read(tid, tid, "syscall", text, sizeof text) > 0 && strtol(at, &at, 10) == number;
    transfer(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, &none, sizeof none);
    *value = ok ? strtoull(at, NULL, 16) : 0;
    return ok;
}

/* Here the kernel decides about a restart before the stop, so the call is set up again by hand. */
void pu_host_hide_interruption(int tid, int signal) {
    const uint32_t svc_0 = 0xd4000001;
    struct user_regs_struct r;
    if (signal || !transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, &r, sizeof r) || (long)r.regs[0] != -EINTR)
        return;
    /* close has given up its descriptor even when it fails. */
    int number = (int)r.regs[SYSCALL_NUMBER];
    r.pc -= sizeof svc_0;
    if (number != SYS_close && (uint32_t)ptrace(PTRACE_PEEKTEXT, tid, r.pc, NULL) == svc_0 &&
        first_argument(tid, number, &r.regs[0]))
        transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, &r, sizeof r);
}
#endif

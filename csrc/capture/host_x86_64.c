#include "capture/host.h"

#ifdef __x86_64__
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

#include "arch/x86_64.h"

const pu_host_table pu_host = {
    .sp = PU_RSP,
    .syscall_arguments = {PU_RDI, PU_RSI, PU_RDX, PU_R10, PU_R8, PU_R9},
    .red_zone_bytes = 128,
    .perf_mask = 0xff01ff,
    .perf_count = 17,
    .perf_sp_index = 7,
    .perf_order = {PU_RAX, PU_RBX, PU_RCX, PU_RDX, PU_RSI, PU_RDI, PU_RBP, PU_RSP, PU_PERF_PC, PU_R8, PU_R9, PU_R10,
                   PU_R11, PU_R12, PU_R13, PU_R14, PU_R15},
};

bool pu_host_registers(int tid, pu_registers *registers, uint64_t *thread_pointer) {
    struct user_regs_struct r;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &r))
        return false;
    *registers = (pu_registers){.pc = r.rip,
                                .known = 0xffff,
                                .values = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10,
                                           r.r11, r.r12, r.r13, r.r14, r.r15}};
    *thread_pointer = r.fs_base;
    return true;
}

void pu_host_hide_interruption(int tid, int signal) {
    /* The kernel's own code for "restart, unless a handler runs", so a real signal still gives EINTR. */
    const long restart_unless_handled = -514;
    (void)signal;
    struct user_regs_struct r;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &r))
        return;
    /* close has given up its descriptor even when it fails. */
    if ((long)r.rax == -EINTR && (long)r.orig_rax >= 0 && r.orig_rax != SYS_close)
        ptrace(PTRACE_POKEUSER, tid, offsetof(struct user_regs_struct, rax), restart_unless_handled);
}
#endif

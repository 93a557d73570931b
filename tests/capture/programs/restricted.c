/* Runs a command with fewer rights: restricted RESTRICTION... -- COMMAND. */
#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { NOBODY = 65534 };

static void check(long result, const char *what) {
    if (result) {
        perror(what);
        exit(99);
    }
}

/* It keeps the right to read files, because the checkout and Python may lie in root's home. */
static void become_nobody(void) {
    if (getuid())
        return;
    const unsigned read_files = 1u << CAP_DAC_READ_SEARCH;
    struct __user_cap_data_struct sets[2] = {{read_files, read_files, read_files}};
    check(prctl(PR_SET_KEEPCAPS, 1) || setgroups(0, NULL) || setgid(NOBODY) || setuid(NOBODY), "setuid");
    check(syscall(SYS_capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3, 0}, sets), "capset");
    check(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_DAC_READ_SEARCH, 0, 0), "ambient");
}

/* As a container's default filter does. */
static void forbid(unsigned call) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "no_new_privs");
    check(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, filter}), "seccomp");
}

int main(int count, char **words) {
    (void)count;
    for (words++; strcmp(*words, "--"); words++) {
        if (!strcmp(*words, "nobody"))
            become_nobody();
        else if (!strcmp(*words, "no-locked-memory"))
            check(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){0, 0}), "setrlimit");
        else if (!strcmp(*words, "no-file-override"))
            check(prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE) || prctl(PR_CAPBSET_DROP, CAP_DAC_READ_SEARCH), "prctl");
        else if (!strcmp(*words, "few-files"))
            check(setrlimit(RLIMIT_NOFILE, &(struct rlimit){256, 256}), "setrlimit");
        else if (!strcmp(*words, "no-perf"))
            forbid(SYS_perf_event_open);
        else if (!strcmp(*words, "no-ptrace"))
            forbid(SYS_ptrace);
        else if (!strcmp(*words, "no-reading"))
            forbid(SYS_process_vm_readv);
        else
            check(errno = EINVAL, *words);
    }
    check(execvp(words[1], words + 1), words[1]);
}

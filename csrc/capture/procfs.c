#include "capture/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/host.h"

int pu_task_open(int pid, int tid, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static ssize_t read_text(int fd, char *text, size_t capacity) {
    ssize_t size = pread(fd, text, capacity - 1, 0);
    text[size < 0 ? 0 : size] = 0;
    return size;
}

ssize_t pu_task_read(int pid, int tid, const char *name, char *text, size_t capacity) {
    int fd = pu_task_open(pid, tid, name);
    if (fd < 0)
        return -1;
    ssize_t size = read_text(fd, text, capacity);
    close(fd);
    return size;
}

size_t pu_descriptor_limit(void) {
    return (size_t)sysconf(_SC_OPEN_MAX);
}

bool pu_schedstat_read(int fd, pu_schedstat *schedstat) {
    char text[80], *at = text;
    if (read_text(fd, text, sizeof text) <= 0)
        return false;
    schedstat->run_ns = strtoull(at, &at, 10);
    schedstat->wait_ns = strtoull(at, &at, 10);
    schedstat->slices = strtoull(at, &at, 10);
    return true;
}

bool pu_task_stat_read(int pid, int tid, pu_task_stat *stat) {
    enum { FIRST_NUMBER = 4, STIME = 15, NUM_THREADS = 20 };
    char text[512];
    /* The name comes before the state, and may itself hold brackets. */
    char *at = pu_task_read(pid, tid, "stat", text, sizeof text) > 0 ? strrchr(text, ')') : NULL;
    if (!at || strlen(at) < 3)
        return false;
    stat->state = at[2];
    at += 3;
    uint64_t fields[NUM_THREADS + 1];
    for (int i = FIRST_NUMBER; i <= NUM_THREADS; i++)
        fields[i] = strtoull(at, &at, 10);
    stat->kernel_ns = fields[STIME] * (1000000000 / (uint64_t)sysconf(_SC_CLK_TCK));
    stat->threads_in_process = fields[NUM_THREADS];
    return true;
}

pu_ids pu_list_threads(int pid) {
    pu_ids ids = {0};
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *folder = opendir(path);
    if (!folder)
        return ids;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            PU_PUSH(ids, atoi(entry->d_name));
    closedir(folder);
    return ids;
}

pu_capture_state pu_state_from_errno(void) {
    return errno == ENOENT || errno == ESRCH ? PU_THREAD_GONE : PU_THREAD_DENIED;
}

/* The file says "running", "-1 SP PC" outside a system call, or "NUMBER ARGUMENT*6 SP PC". */
pu_capture_state pu_task_registers(int pid, int tid, pu_registers *registers) {
    char text[256], *at = text;
    if (pu_task_read(pid, tid, "syscall", text, sizeof text) <= 0)
        return pu_state_from_errno();
    if (text[0] == 'r')
        return PU_THREAD_RUNNING;
    *registers = (pu_registers){0};
    bool in_system_call = strtol(at, &at, 10) >= 0;
    for (size_t i = 0; in_system_call && i < PU_SYSCALL_ARGUMENTS; i++)
        pu_set_register(registers, pu_host.syscall_arguments[i], strtoull(at, &at, 16));
    pu_set_register(registers, pu_host.sp, strtoull(at, &at, 16));
    registers->pc = strtoull(at, &at, 16);
    return registers->pc ? PU_THREAD_WAITING : PU_THREAD_GONE;
}

bool pu_process_is_alive(int pid) {
    pu_task_stat stat;
    return pu_task_stat_read(pid, pid, &stat) && (!strchr("ZX", stat.state) || stat.threads_in_process > 1);
}

/* An open `mem` stays with the memory that it was opened on. It fails at a bad address, and reads as empty after. */
bool pu_memory_handle_is_gone(int fd) {
    char byte;
    return fd < 0 || pread(fd, &byte, 1, 0) == 0;
}

static int open_memory_of(int pid, int tid) {
    int fd = pu_task_open(pid, tid, "mem");
    if (fd < 0 || !pu_memory_handle_is_gone(fd))
        return fd;
    close(fd);
    return -1;
}

/* The first thread has no memory if it has exited before the others. */
int pu_memory_handle_open(int pid) {
    int fd = open_memory_of(pid, pid);
    pu_ids tids = fd < 0 ? pu_list_threads(pid) : (pu_ids){0};
    for (size_t i = 0; fd < 0 && i < tids.count; i++)
        fd = open_memory_of(pid, tids.items[i]);
    free(tids.items);
    return fd;
}

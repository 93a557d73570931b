/* What procfs says about a thread. Only the list allocates, so the stop helper may use the rest. */
#pragma once

#include <sys/types.h>

#include "base/vector.h"
#include "include/capture.h"

/* Opens /proc/PID/task/TID/NAME, or returns -1. */
int pu_task_open(int pid, int tid, const char *name);

/* Reads the file as a C string. Returns its length, or -1 with errno set. */
ssize_t pu_task_read(int pid, int tid, const char *name, char *text, size_t capacity);

/* How many descriptors this process may have open. */
size_t pu_descriptor_limit(void);

bool pu_schedstat_read(int fd, pu_schedstat *schedstat);

static inline bool pu_schedstat_equal(const pu_schedstat *a, const pu_schedstat *b) {
    return a->run_ns == b->run_ns && a->wait_ns == b->wait_ns && a->slices == b->slices;
}

typedef struct {
    /* As ps shows it: R, S, D, T, t or Z. */
    char state;
    uint64_t kernel_ns;
    uint64_t threads_in_process;
} pu_task_stat;

bool pu_task_stat_read(int pid, int tid, pu_task_stat *stat);

/* Empty if the process has gone. */
typedef PU_VECTOR(int) pu_ids;
pu_ids pu_list_threads(int pid);

/* The few registers of a blocked thread. Returns PU_THREAD_WAITING if it has them, or else why not. */
pu_capture_state pu_task_registers(int pid, int tid, pu_registers *registers);

/* What a failed call means for the thread. */
pu_capture_state pu_state_from_errno(void);

/* False once every thread has exited, even if the process has not been reaped. */
bool pu_process_is_alive(int pid);

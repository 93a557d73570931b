/* Copies the registers and stack of a live thread, without harm to it. */
#pragma once

#include "include/walk.h"

typedef enum {
    PU_THREAD_RUNNING, /* nothing was copied yet: the thread was running, or woke during the copy */
    PU_THREAD_WAITING, /* nothing was copied yet: the thread was blocked, so it was not stopped */
    PU_THREAD_GONE,    /* it has exited, or has no user stack */
    PU_THREAD_DENIED,  /* the kernel refused */
    PU_THREAD_LATE,    /* it did not stop in time */
    PU_COPIED_BLOCKED, /* from procfs, with few registers */
    PU_COPIED_RUNNING, /* with all registers */
} pu_capture_state;

enum { PU_FIRST_COPY_BYTES = 65536, PU_COPY_GROWTH = 8, PU_MAX_COPY_BYTES = 268435456 };

/* A thread's line in schedstat. */
typedef struct {
    uint64_t run_ns, wait_ns, slices;
} pu_schedstat;

/* The caller zeroes it and fills the first group. The sample's buffers belong to the capture. */
typedef struct {
    int32_t pid, tid;
    /* Its runtimes copy their heap frames. */
    const pu_walker *walker;
    /* The most that is copied of the stack, and again of heap frames. */
    size_t limit;
    /* Where a blocked thread's stack is known to end, or 0. */
    uint64_t stack_end;
    /* Keep the buffers for the next copy, which then takes no page faults while the thread is stopped. */
    bool is_reused;

    pu_capture_state state;
    pu_sample sample;
    pu_memory *memory;
    /* For a blocked thread: as it stood before the copy. */
    pu_schedstat schedstat;
    size_t proven_copies_size;
} pu_capture;

/* Copies a blocked thread without waking it, and proves that it did not run meanwhile. */
void pu_capture_blocked(pu_capture *capture);

/* Waits for perf to sample each running thread, or for it to block. The others keep their state. */
void pu_capture_by_perf(pu_capture **captures, size_t count, uint32_t timeout_ms);

/* Lets a walk of a blocked thread's sample read on from live memory, and add up to `bytes` to its copies. */
void pu_capture_hold(pu_capture *capture, size_t bytes);

/* Ends that. Returns whether the thread has still not run; if it has, what was added is dropped. */
bool pu_capture_let_go(pu_capture *capture);

/* If a larger copy could take the walk past `reason`, raises the limit and returns true. */
bool pu_capture_enlarge(pu_capture *capture, pu_reason reason);

/* Frees the sample's buffers. The capture can be used again. */
void pu_capture_release(pu_capture *capture);

/* A descriptor, or -1, for the memory that a process has now. It tells when that is gone, by exit or by exec. */
int pu_memory_handle_open(int pid);
bool pu_memory_handle_is_gone(int fd);

/* Stops threads from a helper process, which lets them go whatever happens to this one. It starts on first use. */
typedef struct pu_stopper pu_stopper;

pu_stopper *pu_stopper_create(void);
void pu_stopper_destroy(pu_stopper *stopper);

/* Stops, copies and releases each thread that is running or stopped by a signal. The others become PU_THREAD_WAITING.
 * Nothing may use the captures' walkers meanwhile. */
void pu_stopper_capture(pu_stopper *stopper, pu_capture **captures, size_t count, uint32_t timeout_ms);

/* For a new child of ours. Yama may let only ancestors trace it, and the helper is not one. */
void pu_let_parent_stop_us(void);

/* Samples of running threads, from perf's CPU clock.
 *
 * A source is a set of events, one for each CPU, on one thread and all that it starts later. Every source writes into
 * the same ring for each CPU. A standby thread empties the rings whenever the caller is too busy to. */
#pragma once

#include <pthread.h>

#include "base/map.h"
#include "base/vector.h"
#include "capture/perf_records.h"

typedef struct {
    /* The usual one, by which the rings are sized. */
    uint64_t period_ns;
    bool with_switches, with_children;
    /* An eventfd, or -1. It is signalled for a full batch, and with `wakes_at_once` for every sample. */
    int wake_fd;
    bool wakes_at_once;
} pu_perf_options;

typedef struct {
    int fd, cpu;
    struct perf_event_mmap_page *page;
} pu_perf_ring;

/* Records copied out of the rings. */
typedef struct {
    uint64_t time_ns;
    size_t offset;
} pu_perf_place;

typedef struct {
    PU_VECTOR(uint8_t) bytes;
    PU_VECTOR(pu_perf_place) places;
} pu_perf_queue;

typedef struct {
    pu_perf_options options;
    PU_VECTOR(pu_perf_ring) rings;
    size_t ring_bytes;
    uint32_t stack_bytes;
    bool sees_kernel, is_old_kernel;

    PU_VECTOR(int) events;
    /* From an event's id to its source, and from there to its period. Source 0 is none. */
    pu_map sources;
    PU_VECTOR(uint64_t) periods_ns;
    /* Unlike PERF_RECORD_LOST this misses no loss at the very end, but an old kernel leaves it 0. */
    uint64_t lost_by_closed_events;

    pthread_t standby;
    int quit_fd;
    /* Guards the rings' tails and everything below. */
    pthread_mutex_t lock;
    pu_perf_queue queue;
    pu_map stack_ends, last_exec_ns;
    /* A pu_perf_watch for each thread that pu_perf_may_have_run was asked about. */
    pu_map watches;
} pu_perf;

typedef enum { PU_WATCH_QUIET = 1, PU_WATCH_STIRRED, PU_WATCH_FAILED } pu_perf_watch;

/* NULL, with errno set, if perf cannot be used. */
pu_perf *pu_perf_create(const pu_perf_options *options);
void pu_perf_destroy(pu_perf *perf);

/* Returns the new source, or 0 with errno set. With `at_exec` it starts when the thread next calls exec. */
uint32_t pu_perf_add_source(pu_perf *perf, int tid, uint64_t period_ns, bool at_exec);
/* Has the thread's context switches reported, until the sources are closed. */
bool pu_perf_add_switches(pu_perf *perf, int tid);
void pu_perf_close_sources(pu_perf *perf);

/* Replaces the queue's contents with all records up to now, in order of time. */
void pu_perf_take(pu_perf *perf, pu_perf_queue *queue);
void pu_perf_queue_clear(pu_perf_queue *queue);

/* When the process last called exec, or 0. This knows of records that have not been taken yet. */
uint64_t pu_perf_last_exec_ns(pu_perf *perf, int pid);
/* For a process that has ended. A later exec than `until_ns` is that of another with the same pid. */
void pu_perf_forget_exec(pu_perf *perf, int pid, uint64_t until_ns);

/* False if the thread has not run since the last call for it. Only the first, and the first after the
 * sources were closed, make system calls. */
bool pu_perf_may_have_run(pu_perf *perf, int tid);

/* perf copies past the top of a stack. From now on the thread's copies end at this address; 0 undoes that. */
void pu_perf_set_stack_end(pu_perf *perf, int tid, uint64_t address);

/* The standby thread's main function, which takes the pu_perf. */
void *pu_perf_stand_by(void *perf);

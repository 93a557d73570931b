/* Samples a live process into a store. One thread makes every call but pu_recorder_interrupt. */
#pragma once

#include "include/store.h"

typedef struct pu_recorder pu_recorder;

/* What the recorder needs from Python, about the program that a process is running. */
typedef enum {
    PU_NOTICE_ATTACH,   /* set `walker`, or leave it NULL if the process cannot be read */
    PU_NOTICE_DEPARTED, /* the same for a program that has ended: its walker only learns from PU_NOTICE_MAPPED */
    PU_NOTICE_DETACH,   /* its walker is no longer used */
    PU_NOTICE_REQUESTS, /* serve the walker's requests */
    PU_NOTICE_MAPPED,   /* code was mapped, and no sample that it bears on is waiting */
    PU_NOTICE_RELOAD,   /* some mappings may not have been reported */
} pu_notice_kind;

typedef struct {
    uint64_t start, end, offset, inode;
    uint32_t major, minor;
    const char *path;
} pu_mapped;

typedef struct {
    pu_notice_kind kind;
    int32_t pid;
    /* Whether PU_NOTICE_MAPPED tells of every change. */
    bool reports_mappings;
    pu_walker *walker;
    const pu_request *requests;
    size_t request_count;
    pu_mapped mapped;
} pu_notice;

typedef void (*pu_listener)(void *context, pu_notice *notice);

typedef struct {
    int32_t pid;
    uint64_t period_ns;
    /* How long the process has been running. */
    uint64_t age_ns;
    /* Sample blocked threads too. */
    bool wall;
    bool may_stop, with_children;
    /* The process is held before an exec, with which the recording begins. */
    bool at_exec;
    /* How many raw samples to keep for pu_recorder_kept. */
    size_t samples_to_keep;
    pu_listener listener;
    void *context;
} pu_record_options;

typedef struct {
    /* 0 while perf is in use, otherwise the errno that ruled it out. */
    int perf_error;
    bool sees_kernel;
    bool target_ended;
    uint64_t ring_bytes;
    /* Samples that never reached the store. */
    uint64_t lost;
    /* Stacks that were walked, and their frames. A blocked thread's stack is walked once for many samples. */
    uint64_t walks, frames;
    uint64_t stops, denied_stops;
    /* On CLOCK_MONOTONIC. Rows count their time from the first. */
    uint64_t start_ns, end_ns;
} pu_record_status;

/* Sampling begins at once. Neither the store nor its names are owned. */
pu_recorder *pu_recorder_create(const pu_record_options *options, pu_store *store, pu_names *names);
void pu_recorder_destroy(pu_recorder *recorder);

/* Works until a time on CLOCK_MONOTONIC, the end of the target, or pu_recorder_interrupt. Also returns after the
 * first batch that comes later than `enough_ns`, which cuts no wait short. */
void pu_recorder_run(pu_recorder *recorder, uint64_t until_ns, uint64_t enough_ns);

/* Makes the present pu_recorder_run, or else the next, return soon. Any thread may call this. */
void pu_recorder_interrupt(pu_recorder *recorder);

/* Stores the time that blocked threads have waited since their last rows. */
void pu_recorder_settle(pu_recorder *recorder);

/* Whether so much code has died that pu_recorder_renew would free a fair amount of memory. */
bool pu_recorder_holds_dead_code(const pu_recorder *recorder);

/* Gives every program a new walker. With `forgets_names` the names are emptied too; the store must be empty then. */
void pu_recorder_renew(pu_recorder *recorder, bool forgets_names);

/* For a store that has just been taken: empties its table of threads if most have exited, and says whether it did. */
bool pu_recorder_shed_threads(pu_recorder *recorder);

/* The same two tests, for a recorder that keeps its own walkers and store. */
bool pu_walker_holds_dead_code(const pu_walker *walker);
bool pu_shed_threads(pu_store *store, size_t living);

/* Ends sampling, and stores all that is left. */
void pu_recorder_finish(pu_recorder *recorder);

/* Gives freed memory back to the kernel, and from now on each large block as it is freed. What a recorder's thread has
 * freed is of no use to other threads. This changes the whole process, so it is for the command line only. */
void pu_return_free_memory(void);

const pu_record_status *pu_recorder_status(const pu_recorder *recorder);

/* The first samples of the target's first program, as they were captured, for replay. */
const pu_sample *pu_recorder_kept(const pu_recorder *recorder, size_t *count);

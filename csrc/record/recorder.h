/* The inside of a recorder. Each group of functions below is the file of that name. */
#pragma once

#include "base/clock.h"
#include "capture/perf.h"
#include "capture/procfs.h"
#include "include/record.h"
#include "record/kernel_names.h"

typedef struct pu_process pu_process;

/* Keeps one sample, picked at random, of every few. */
typedef struct {
    uint32_t seen, pick;
} pu_thinner;

typedef struct {
    /* Every tick reads these of every thread, so they share a line of the processor's cache. */
    bool has_exited;
    /* While perf's samples would be incomplete, it is stopped instead. */
    bool by_stops;
    /* For wall time. It is idle while `blocked` is known to be its stack. The ticks have no row yet. */
    bool is_idle, may_have_run, has_running_stack;
    uint32_t idle_ticks, running_ticks, retried_ticks;

    pu_process *process;
    int32_t tid, parent_tid;
    /* In the store, or -1 until it has a row. */
    int32_t thread;
    char name[16];
    /* 0 if it is older than the recording. */
    uint64_t born_ns;
    pu_trail *running, *blocked;
    /* Just above the oldest frame that it was seen to have, or 0. */
    uint64_t stack_end;

    /* The perf source whose samples count: a thread that started while sources were being added may have two. */
    uint32_t source;
    bool has_own_source;
    pu_thinner thinner;
    /* When a short-lived child last exited, and when it last did so while such children were found to matter. */
    uint64_t saw_short_exit_ns, started_short_thread_ns;

    bool refuses_stops;
    uint64_t stops_since_ns, touched_stack_ns;
    uint32_t truncation_score, needless_stops;
    /* For its stops. Its limit also holds when the thread is copied while blocked. */
    pu_capture capture;

    /* CPU time since the recording began: by schedstat, in samples, and as rows for system calls. */
    int schedstat_fd;
    bool is_missing;
    pu_schedstat schedstat;
    int64_t run_ns, sampled_ns, system_ns;
    uint64_t first_kernel_ns, last_ran_ns;
} pu_task;

/* The CPU time that no row stands for yet. */
static inline int64_t pu_task_unsampled_ns(const pu_task *task) {
    return task->run_ns - task->sampled_ns - task->system_ns;
}

/* A sample that waits for its walk. */
typedef struct {
    pu_task *task;
    uint64_t time_ns;
    double weight;
    pu_kernel_chain kernel;
    /* NULL for a sample from perf. That of a blocked thread is owned. */
    pu_capture *capture;
} pu_pending;

struct pu_process {
    int32_t pid;
    bool has_ended;
    PU_VECTOR(pu_task *) tasks;

    /* The program that it runs now. It is only attached to once there is a sample. */
    pu_walker *walker;
    bool is_attached, is_in_exec, is_cut_off, expects_heap_frames;
    /* When it began, or 0 if before the recording. */
    uint64_t begun_ns;
    /* Reads nothing once the program's memory is gone, whether by exit or by exec. */
    int memory_fd;
    PU_VECTOR(pu_mapped) early_mappings;
    /* The thread that is its walker's herald: 0 until that is sought, and -1 if there is none. */
    int32_t herald_tid;

    PU_VECTOR(pu_sample) samples;
    PU_VECTOR(pu_pending) pending;

    /* Its CPU time since the recording began is its threads' `run_ns`, past and present, and an unexplained rest. */
    clockid_t clock;
    int64_t first_cpu_ns, cpu_ns, explained_ns, unexplained_ns;
    /* What exited threads ran without being sampled, as far as they were seen, and how much of it all has rows. */
    int64_t exited_unsampled_ns, last_unsampled_ns, stored_unsampled_ns;
    int32_t exited_threads;
    /* Since `window_ns`: for judging whether threads are too short-lived for the period. */
    uint32_t short_exits;
    int64_t window_cpu_ns, window_unsampled_ns;
};

struct pu_recorder {
    pu_record_options options;
    pu_record_status status;
    pu_store *store;
    pu_names *names;
    int wake_fd;
    bool is_interrupted;
    uint64_t random;

    /* The first is the target. */
    PU_VECTOR(pu_process *) processes;
    pu_map process_by_pid, task_by_tid;
    bool has_leavers;

    pu_perf *perf;
    pu_perf_queue queue;
    uint64_t reported_losses;
    pu_thinner newcomers;
    bool has_fine_sources, wants_new_sources;
    uint64_t sources_added_ns;

    pu_stopper *stopper;
    bool has_stop_tasks;
    uint64_t ticks, next_tick_ns, next_ledger_ns, window_ns, next_search_ns;

    pu_kernel_names kernel;
    PU_VECTOR(uint32_t) kernel_runs;
    pu_trail *spare_trail;
    PU_VECTOR(pu_sample) kept;
};

/* recorder.c */
uint64_t pu_random_below(pu_recorder *recorder, uint64_t limit);

/* tasks.c: which processes and threads there are. */
static inline pu_process *pu_process_find(const pu_recorder *recorder, int pid) {
    return (pu_process *)(uintptr_t)pu_map_get(&recorder->process_by_pid, (uint64_t)pid);
}
static inline pu_task *pu_task_find(const pu_recorder *recorder, int tid) {
    return (pu_task *)(uintptr_t)pu_map_get(&recorder->task_by_tid, (uint64_t)tid);
}
pu_process *pu_process_add(pu_recorder *recorder, int pid, uint64_t born_ns);
void pu_process_end(pu_recorder *recorder, pu_process *process);
pu_task *pu_task_add(pu_recorder *recorder, pu_process *process, int tid, uint64_t born_ns);
/* It stays in memory until the next sweep. */
void pu_task_end(pu_recorder *recorder, pu_task *task);
bool pu_task_schedstat(pu_task *task, pu_schedstat *schedstat);
/* From procfs, unless it has exited. */
void pu_task_read_name(pu_recorder *recorder, pu_task *task);
void pu_task_rename(pu_recorder *recorder, pu_task *task, const char *name);
/* Add the threads, and with `with_children` the processes, that procfs shows and we lack. */
void pu_search_threads(pu_recorder *recorder, pu_process *process, uint64_t born_ns);
void pu_search_children(pu_recorder *recorder, uint64_t born_ns);
/* Frees those that have ended. No sample may be pending. */
void pu_sweep(pu_recorder *recorder);

/* programs.c: the program in a process, from exec to exec. */
void pu_program_begin(pu_recorder *recorder, pu_process *process, uint64_t time_ns);
void pu_program_attach(pu_recorder *recorder, pu_process *process);
/* Lets go of its walker. The next need for one attaches again. */
void pu_program_detach(pu_recorder *recorder, pu_process *process);
void pu_program_map(pu_recorder *recorder, pu_process *process, const pu_mapped *mapped);
void pu_program_end(pu_recorder *recorder, pu_process *process);
/* Whether the program has ended, in which case its walker reads no more memory. */
bool pu_program_check_gone(pu_recorder *recorder, pu_process *process);
/* For one that has ended: whether by exec. */
bool pu_program_was_replaced(pu_recorder *recorder, const pu_process *process);
/* Switches its threads to stops once it has a runtime that nearly always needs them. */
void pu_program_learn_runtimes(pu_recorder *recorder, pu_process *process);
/* Whether it has begun to free code since its last batch. */
bool pu_program_frees_code(pu_recorder *recorder, pu_process *process);
/* Notices an exit, and an exec that perf did not report. */
void pu_program_watch(pu_recorder *recorder, pu_process *process);
pu_walker *pu_notify(pu_recorder *recorder, const pu_process *process, pu_notice notice);

/* batches.c: from pending samples to rows. */
void pu_batch_add(pu_recorder *recorder, const pu_sample *sample, pu_pending pending);
void pu_batch_flush(pu_recorder *recorder, pu_process *process);
void pu_add_row(pu_recorder *recorder, pu_task *task, pu_trail *trail, uint64_t time_ns, double weight);
/* A trail for time that has no stack: just the run, if that is not 0. */
pu_trail *pu_uncaptured_trail(pu_recorder *recorder, uint32_t run);

/* sources.c: perf's sources and records. */
void pu_sources_start(pu_recorder *recorder);
void pu_sources_read(pu_recorder *recorder);
/* Replaces all sources, if the threads call for other periods. */
void pu_sources_adapt(pu_recorder *recorder, uint64_t now_ns);
void pu_sources_close(pu_recorder *recorder);
bool pu_starts_short_threads(const pu_task *task, uint64_t now_ns);

/* ticks.c: sampling by our own clock, for wall time and by stops. */
bool pu_needs_ticks(const pu_recorder *recorder);
void pu_tick(pu_recorder *recorder, uint64_t now_ns);
void pu_task_use_stops(pu_recorder *recorder, pu_task *task, bool by_stops);
/* Undoes the charge for a capture that will be taken again, so that the next one stands for its time too. */
void pu_task_retry(const pu_recorder *recorder, const pu_pending *pending);
/* Stores the task's idle ticks, and if it is `leaving` all else that it is owed. */
void pu_task_settle(pu_recorder *recorder, pu_task *task, bool leaving);

/* ledger.c: CPU time, and that part of it which no sample stands for. */
void pu_ledger_poll_task(pu_task *task, uint64_t now_ns);
void pu_ledger_poll(pu_recorder *recorder, pu_process *process, uint64_t now_ns);
void pu_ledger_note_exit(pu_recorder *recorder, const pu_task *task, uint64_t time_ns);
void pu_ledger_balance(pu_recorder *recorder, uint64_t now_ns);

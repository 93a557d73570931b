/* After an exec the same pid stands for other memory. A sample must never be walked through that. */
#include <string.h>
#include <unistd.h>

#include "record/recorder.h"
#include "walk/walker.h"

/* A program that maps code this often without being sampled is attached to, so that the list need not grow. */
enum { MOST_EARLY_MAPPINGS = 1024 };

pu_walker *pu_notify(pu_recorder *recorder, const pu_process *process, pu_notice notice) {
    notice.pid = process->pid;
    notice.reports_mappings = recorder->perf;
    if (recorder->options.listener)
        recorder->options.listener(recorder->options.context, &notice);
    return notice.walker;
}

static void drop_early_mappings(pu_process *process) {
    PU_EACH (mapped, process->early_mappings)
        free((void *)mapped->path);
    process->early_mappings.count = 0;
}

void pu_program_detach(pu_recorder *recorder, pu_process *process) {
    pu_batch_flush(recorder, process);
    if (process->is_attached)
        pu_notify(recorder, process, (pu_notice){.kind = PU_NOTICE_DETACH});
    process->walker = NULL;
    process->herald_tid = 0;
    process->is_attached = false;
}

void pu_program_end(pu_recorder *recorder, pu_process *process) {
    pu_program_detach(recorder, process);
    if (process->memory_fd >= 0)
        close(process->memory_fd);
    drop_early_mappings(process);
    process->memory_fd = -1;
    process->is_cut_off = process->expects_heap_frames = false;
}

void pu_program_begin(pu_recorder *recorder, pu_process *process, uint64_t time_ns) {
    pu_program_end(recorder, process);
    process->begun_ns = time_ns;
    process->memory_fd = pu_memory_handle_open(process->pid);
    PU_EACH (at, process->tasks) {
        pu_task *task = *at;
        pu_task_use_stops(recorder, task, !recorder->perf);
        task->stack_end = 0;
        task->may_have_run = true;
        if (recorder->perf)
            pu_perf_set_stack_end(recorder->perf, task->tid, 0);
    }
}

/* perf also knows of an exec from before `mem` was opened, and of one by a child that shared its parent's memory. */
static bool has_newer_exec(pu_recorder *recorder, const pu_process *process) {
    return recorder->perf && pu_perf_last_exec_ns(recorder->perf, process->pid) > process->begun_ns;
}

bool pu_program_check_gone(pu_recorder *recorder, pu_process *process) {
    if (!process->is_cut_off && (pu_memory_handle_is_gone(process->memory_fd) || has_newer_exec(recorder, process))) {
        process->is_cut_off = true;
        if (process->walker)
            pu_memory_cut_off(process->walker->memory);
    }
    return process->is_cut_off;
}

bool pu_program_was_replaced(pu_recorder *recorder, const pu_process *process) {
    int fd = pu_memory_handle_open(process->pid);
    if (fd >= 0)
        close(fd);
    return fd >= 0 || has_newer_exec(recorder, process);
}

void pu_program_learn_runtimes(pu_recorder *recorder, pu_process *process) {
    if (process->expects_heap_frames || !process->walker || !pu_walker_expects_heap_frames(process->walker))
        return;
    process->expects_heap_frames = true;
    PU_EACH (task, process->tasks)
        pu_task_use_stops(recorder, *task, true);
}

static int32_t find_herald(pu_recorder *recorder, const pu_process *process) {
    const char *name = pu_walker_herald(process->walker);
    for (size_t i = 0; name && i < process->tasks.count; i++) {
        pu_task *task = process->tasks.items[i];
        if (!*task->name)
            pu_task_read_name(recorder, task);
        if (!strcmp(task->name, name))
            return task->tid;
    }
    return -1;
}

/* The first remote read after a sleep costs as much as ten walks. */
bool pu_program_frees_code(pu_recorder *recorder, pu_process *process) {
    if (!process->walker)
        return false;
    if (!process->herald_tid)
        process->herald_tid = find_herald(recorder, process);
    if (recorder->perf && process->herald_tid > 0 && !pu_perf_may_have_run(recorder->perf, process->herald_tid))
        return false;
    return pu_walker_sees_code_dying(process->walker);
}

static void tell_mapped(pu_recorder *recorder, pu_process *process, const pu_mapped *mapped) {
    if (process->walker)
        pu_notify(recorder, process, (pu_notice){.kind = PU_NOTICE_MAPPED, .mapped = *mapped});
}

void pu_program_attach(pu_recorder *recorder, pu_process *process) {
    if (process->is_attached)
        return;
    process->is_attached = true;
    if (!pu_program_check_gone(recorder, process))
        process->walker = pu_notify(recorder, process, (pu_notice){.kind = PU_NOTICE_ATTACH});
    if (pu_program_check_gone(recorder, process)) {
        /* What was read just now may be the next program's, but perf has said what this one had mapped. */
        process->walker = pu_notify(recorder, process, (pu_notice){.kind = PU_NOTICE_DEPARTED});
        PU_EACH (mapped, process->early_mappings)
            tell_mapped(recorder, process, mapped);
    }
    drop_early_mappings(process);
    pu_program_learn_runtimes(recorder, process);
}

void pu_program_map(pu_recorder *recorder, pu_process *process, const pu_mapped *mapped) {
    /* A JIT's memory grows in many small steps, which change nothing for the samples that wait. */
    if (mapped->inode || !process->walker || pu_walker_has_file_code_in(process->walker, mapped->start, mapped->end))
        pu_batch_flush(recorder, process);
    if (process->early_mappings.count == MOST_EARLY_MAPPINGS)
        pu_program_attach(recorder, process);
    if (process->is_attached) {
        pu_program_check_gone(recorder, process);
        tell_mapped(recorder, process, mapped);
        return;
    }
    pu_mapped kept = *mapped;
    kept.path = pu_duplicate(mapped->path, strlen(mapped->path) + 1);
    PU_PUSH(process->early_mappings, kept);
}

void pu_program_watch(pu_recorder *recorder, pu_process *process) {
    if (process->has_ended || !pu_memory_handle_is_gone(process->memory_fd))
        return;
    const bool is_alive = pu_process_is_alive(process->pid);
    /* The records of what has happened may have come since the rings were read. */
    if (recorder->perf)
        pu_sources_read(recorder);
    if (!is_alive)
        pu_process_end(recorder, process);
    else if (!process->has_ended && pu_memory_handle_is_gone(process->memory_fd) &&
             pu_program_was_replaced(recorder, process))
        pu_program_begin(recorder, process, pu_now_ns());
}

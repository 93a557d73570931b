#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/recorder.h"

pu_process *pu_process_add(pu_recorder *recorder, int pid, uint64_t born_ns) {
    pu_process *process = pu_allocate(sizeof *process);
    process->pid = pid;
    process->memory_fd = process->exited_threads = -1;
    /* That of a process which has gone reads as 0, and so does this one. */
    if (clock_getcpuclockid(pid, &process->clock))
        process->clock = -1;
    process->first_cpu_ns = born_ns ? 0 : (int64_t)pu_clock_ns(process->clock);
    PU_PUSH(recorder->processes, process);
    pu_map_put(&recorder->process_by_pid, (uint64_t)pid, (uintptr_t)process);
    pu_program_begin(recorder, process, born_ns);
    return process;
}

void pu_process_end(pu_recorder *recorder, pu_process *process) {
    if (process->has_ended)
        return;
    pu_batch_flush(recorder, process);
    PU_EACH (task, process->tasks)
        pu_task_end(recorder, *task);
    pu_program_end(recorder, process);
    pu_map_remove(&recorder->process_by_pid, (uint64_t)process->pid);
    process->has_ended = recorder->has_leavers = true;
    recorder->status.target_ended |= process->pid == recorder->options.pid;
}

/* Keeping the file open makes the next reading three times cheaper, but descriptors may be scarce. */
bool pu_task_schedstat(pu_task *task, pu_schedstat *schedstat) {
    if (task->schedstat_fd >= 0)
        return pu_schedstat_read(task->schedstat_fd, schedstat);
    const int fd = pu_task_open(task->process->pid, task->tid, "schedstat");
    const bool is_read = pu_schedstat_read(fd, schedstat);
    if (fd < 0 || (size_t)fd < pu_descriptor_limit() / 4)
        task->schedstat_fd = fd;
    else
        close(fd);
    return is_read;
}

/* Only the CPU time that it uses from now on counts. */
static void open_account(const pu_recorder *recorder, pu_task *task) {
    pu_task_stat stat;
    pu_task_schedstat(task, &task->schedstat);
    if (recorder->perf && !recorder->perf->sees_kernel && pu_task_stat_read(task->process->pid, task->tid, &stat))
        task->first_kernel_ns = stat.kernel_ns;
}

pu_task *pu_task_add(pu_recorder *recorder, pu_process *process, int tid, uint64_t born_ns) {
    pu_task *task = pu_allocate(sizeof *task);
    *task = (pu_task){.process = process,
                      .tid = tid,
                      .thread = -1,
                      .born_ns = born_ns,
                      .running = pu_trail_create(),
                      .blocked = pu_trail_create(),
                      .capture = {.pid = process->pid, .tid = tid, .limit = PU_FIRST_COPY_BYTES, .is_reused = true},
                      .schedstat_fd = -1,
                      .last_ran_ns = born_ns,
                      .may_have_run = true};
    if (!born_ns)
        open_account(recorder, task);
    PU_PUSH(process->tasks, task);
    pu_map_put(&recorder->task_by_tid, (uint64_t)tid, (uintptr_t)task);
    task->by_stops = recorder->options.may_stop && (!recorder->perf || process->expects_heap_frames);
    recorder->has_stop_tasks |= task->by_stops;
    return task;
}

void pu_task_end(pu_recorder *recorder, pu_task *task) {
    if (task->has_exited)
        return;
    task->has_exited = recorder->has_leavers = true;
    pu_map_remove(&recorder->task_by_tid, (uint64_t)task->tid);
    if (recorder->perf && task->stack_end)
        pu_perf_set_stack_end(recorder->perf, task->tid, 0);
}

void pu_task_read_name(pu_recorder *recorder, pu_task *task) {
    char name[sizeof task->name + 1];
    ssize_t size = task->has_exited ? 0 : pu_task_read(task->process->pid, task->tid, "comm", name, sizeof name);
    if (size > 0)
        name[size - 1] = 0;
    else
        memcpy(name, task->name, sizeof task->name);
    pu_task_rename(recorder, task, name);
}

void pu_task_rename(pu_recorder *recorder, pu_task *task, const char *name) {
    size_t count;
    snprintf(task->name, sizeof task->name, "%s", name);
    if (task->thread >= 0)
        memcpy(pu_store_threads(recorder->store, &count)[task->thread].name, task->name, sizeof task->name);
}

void pu_search_threads(pu_recorder *recorder, pu_process *process, uint64_t born_ns) {
    pu_ids tids = pu_list_threads(process->pid);
    PU_EACH (tid, tids)
        if (!pu_task_find(recorder, *tid))
            pu_task_add(recorder, process, *tid, born_ns);
    free(tids.items);
}

static void search_children_of(pu_recorder *recorder, const pu_task *task, uint64_t born_ns) {
    int fd = pu_task_open(task->process->pid, task->tid, "children");
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    /* With `record -p` on the shell that started us, we are among the children. */
    for (int pid; file && fscanf(file, "%d", &pid) == 1;)
        if (!pu_process_find(recorder, pid) && pid != getpid() && pu_process_is_alive(pid))
            pu_search_threads(recorder, pu_process_add(recorder, pid, born_ns), born_ns);
    if (file)
        fclose(file);
}

void pu_search_children(pu_recorder *recorder, uint64_t born_ns) {
    for (size_t i = 0; recorder->options.with_children && i < recorder->processes.count; i++)
        PU_EACH (task, recorder->processes.items[i]->tasks)
            search_children_of(recorder, *task, born_ns);
}

static void free_task(pu_recorder *recorder, pu_task *task) {
    pu_task_settle(recorder, task, true);
    task->process->exited_unsampled_ns += pu_task_unsampled_ns(task);
    if (task->schedstat_fd >= 0)
        close(task->schedstat_fd);
    pu_capture_release(&task->capture);
    pu_trail_destroy(task->running);
    pu_trail_destroy(task->blocked);
    free(task);
}

static void sweep_tasks(pu_recorder *recorder, pu_process *process) {
    size_t kept = 0;
    PU_EACH (task, process->tasks) {
        if ((*task)->has_exited)
            free_task(recorder, *task);
        else
            process->tasks.items[kept++] = *task;
    }
    process->tasks.count = kept;
}

void pu_sweep(pu_recorder *recorder) {
    if (!recorder->has_leavers)
        return;
    size_t kept = 0;
    PU_EACH (at, recorder->processes) {
        pu_process *process = *at;
        sweep_tasks(recorder, process);
        if (!process->has_ended) {
            recorder->processes.items[kept++] = process;
            continue;
        }
        if (recorder->perf)
            pu_perf_forget_exec(recorder->perf, process->pid, process->begun_ns);
        free(process->tasks.items);
        free(process->early_mappings.items);
        free(process->samples.items);
        free(process->pending.items);
        free(process);
    }
    recorder->processes.count = kept;
    recorder->has_leavers = false;
}

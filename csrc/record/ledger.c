/* Reading every thread's CPU time is dear, but the process's is one call. So only threads that ran lately are read,
 * and the others when those do not add up to the whole. What is left then was used by threads that have exited. */
#include <stdio.h>

#include "base/clock.h"
#include "record/recorder.h"

enum {
    /* The ledger takes at most one part in this many of a CPU. */
    COST_DIVISOR = 500,
    /* Threads count as too short-lived when so many have left this share of the CPU time unsampled. */
    LEAST_SHORT_EXITS = 3,
    UNSAMPLED_PERCENT = 2,
};

static const uint64_t LATELY_NS = 1000 * PU_MS, WINDOW_NS = 1000 * PU_MS;
static const uint64_t USUAL_INTERVAL_NS = 100 * PU_MS, ALERT_INTERVAL_NS = 10 * PU_MS;

void pu_ledger_poll_task(pu_task *task, uint64_t now_ns) {
    pu_schedstat now;
    task->is_missing = !pu_task_schedstat(task, &now);
    if (task->is_missing || pu_schedstat_equal(&now, &task->schedstat))
        return;
    /* After an exec by another thread, the id shows that thread's count. */
    const int64_t ran_ns = PU_MAX(0, (int64_t)(now.run_ns - task->schedstat.run_ns));
    task->run_ns += ran_ns;
    task->process->explained_ns += ran_ns;
    task->schedstat = now;
    task->last_ran_ns = now_ns;
    task->may_have_run = true;
}

static void poll_tasks(pu_recorder *recorder, pu_process *process, uint64_t now_ns, bool ran_lately) {
    PU_EACH (at, process->tasks) {
        pu_task *task = *at;
        if (task->has_exited || (now_ns - task->last_ran_ns < LATELY_NS) != ran_lately)
            continue;
        const bool was_missing = task->is_missing;
        pu_ledger_poll_task(task, now_ns);
        /* perf reports an exit in order with the thread's last samples, unless the record was lost. */
        if (task->is_missing && (!recorder->perf || was_missing))
            pu_task_end(recorder, task);
    }
}

/* The process is read before its threads, so a tick in between cannot be taken for unexplained time. */
void pu_ledger_poll(pu_recorder *recorder, pu_process *process, uint64_t now_ns) {
    process->cpu_ns = PU_MAX(process->cpu_ns, (int64_t)pu_clock_ns(process->clock) - process->first_cpu_ns);
    poll_tasks(recorder, process, now_ns, true);
    if (process->cpu_ns - process->explained_ns <= process->unexplained_ns)
        return;
    const size_t known = process->tasks.count;
    if (!recorder->perf)
        pu_search_threads(recorder, process, now_ns);
    for (size_t i = known; i < process->tasks.count; i++)
        pu_ledger_poll_task(process->tasks.items[i], now_ns);
    poll_tasks(recorder, process, now_ns, false);
    process->unexplained_ns = process->cpu_ns - process->explained_ns;
}

/* Without the right to sample the kernel, perf drops the samples that fall there. */
static void store_system_calls(pu_recorder *recorder, pu_task *task, uint64_t now_ns) {
    const int64_t period_ns = (int64_t)recorder->options.period_ns;
    const int64_t unsampled_ns = pu_task_unsampled_ns(task);
    pu_task_stat stat;
    if (task->by_stops || task->last_ran_ns != now_ns || unsampled_ns < 2 * period_ns ||
        !pu_task_stat_read(task->process->pid, task->tid, &stat))
        return;
    /* The kernel's own figure is a coarse estimate. It only keeps the part of a period that perf has begun on each CPU,
     * and lost samples, from being taken for system calls. */
    const int64_t plausible_ns = 2 * (int64_t)(stat.kernel_ns - task->first_kernel_ns) - task->system_ns;
    const int64_t periods = PU_MIN(unsampled_ns - period_ns, plausible_ns) / period_ns;
    if (periods <= 0)
        return;
    pu_trail *trail = pu_uncaptured_trail(recorder, pu_kernel_run_named(recorder->names, "[system calls]"));
    pu_add_row(recorder, task, trail, now_ns, (double)periods);
    task->system_ns += periods * period_ns;
}

static int64_t exited_unsampled_ns(const pu_process *process) {
    return process->unexplained_ns + process->exited_unsampled_ns;
}

/* A figure counts once it has stood for two rounds: a thread may be gone while its last samples are still to come. */
static void store_exited_threads(pu_recorder *recorder, pu_process *process, uint64_t now_ns) {
    const int64_t period_ns = (int64_t)recorder->options.period_ns;
    const int64_t certain_ns = PU_MIN(process->last_unsampled_ns, exited_unsampled_ns(process));
    const int64_t periods = (certain_ns - process->stored_unsampled_ns) / period_ns;
    process->last_unsampled_ns = exited_unsampled_ns(process);
    if (periods <= 0)
        return;
    if (process->exited_threads < 0) {
        size_t count;
        process->exited_threads = pu_store_add_thread(recorder->store, process->pid, 0);
        pu_store_thread *thread = &pu_store_threads(recorder->store, &count)[process->exited_threads];
        snprintf(thread->name, sizeof thread->name, "exited threads");
    }
    pu_row row = {.time_ns = (int64_t)(now_ns - recorder->status.start_ns),
                  .weight = (double)periods,
                  .thread = process->exited_threads};
    pu_store_add(recorder->store, pu_uncaptured_trail(recorder, 0), row);
    process->stored_unsampled_ns += periods * period_ns;
}

void pu_ledger_note_exit(pu_recorder *recorder, const pu_task *task, uint64_t time_ns) {
    pu_task *spawner = pu_task_find(recorder, task->parent_tid);
    if (recorder->options.wall || !spawner || task->sampled_ns >= 4 * (int64_t)recorder->options.period_ns)
        return;
    spawner->saw_short_exit_ns = time_ns;
    if (pu_starts_short_threads(spawner, time_ns))
        spawner->started_short_thread_ns = time_ns;
    pu_process *process = spawner->process;
    /* A child process takes its CPU time with it, so its lifetime has to do. */
    if (process != task->process)
        process->window_unsampled_ns -= (int64_t)PU_MIN(time_ns - task->born_ns, recorder->options.period_ns / 2);
    if (++process->short_exits == LEAST_SHORT_EXITS)
        recorder->next_ledger_ns = 0;
}

/* Returns whether the matter is still open. */
static bool judge_short_threads(pu_recorder *recorder, pu_process *process, uint64_t now_ns) {
    if (process->short_exits < LEAST_SHORT_EXITS)
        return false;
    const int64_t unsampled_ns = exited_unsampled_ns(process) - process->window_unsampled_ns;
    const bool matters = unsampled_ns > 2 * (int64_t)PU_MS &&
                         unsampled_ns * 100 > (process->cpu_ns - process->window_cpu_ns) * UNSAMPLED_PERCENT;
    bool is_open = false;
    PU_EACH (at, process->tasks) {
        pu_task *task = *at;
        if (task->saw_short_exit_ns < recorder->window_ns || pu_starts_short_threads(task, now_ns))
            continue;
        is_open = true;
        task->started_short_thread_ns = matters ? now_ns : 0;
        recorder->wants_new_sources |= matters;
    }
    return is_open && !matters;
}

void pu_ledger_balance(pu_recorder *recorder, uint64_t now_ns) {
    const uint64_t start_ns = pu_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    const bool is_new_window = now_ns - recorder->window_ns > WINDOW_NS;
    bool is_alert = false;
    pu_sweep(recorder);
    PU_EACH (at, recorder->processes) {
        pu_process *process = *at;
        pu_ledger_poll(recorder, process, now_ns);
        if (recorder->perf && !recorder->perf->sees_kernel)
            PU_EACH (task, process->tasks)
                store_system_calls(recorder, *task, now_ns);
        store_exited_threads(recorder, process, now_ns);
        is_alert |= judge_short_threads(recorder, process, now_ns);
        if (is_new_window) {
            process->short_exits = 0;
            process->window_cpu_ns = process->cpu_ns;
            process->window_unsampled_ns = exited_unsampled_ns(process);
        }
    }
    if (is_new_window)
        recorder->window_ns = now_ns;
    const uint64_t cost_ns = pu_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    recorder->next_ledger_ns =
        now_ns + PU_MAX(is_alert ? ALERT_INTERVAL_NS : USUAL_INTERVAL_NS, cost_ns * COST_DIVISOR);
}

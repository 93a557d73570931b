#include "record/recorder.h"

enum { STOP_TIMEOUT_MS = 100, MOST_IDLE_ROWS_PER_TICK = 20 };

/* The kernel brings a running thread's CPU time up to date only this often. */
static const int64_t KERNEL_TICK_NS = 10 * PU_MS;
/* A sample may stand in for this much time before it. Beyond that, the time is stored as not captured, or lost. */
static const uint64_t MOST_OWED_NS = 1000 * PU_MS;

typedef PU_VECTOR(pu_capture *) pu_captures;

bool pu_needs_ticks(const pu_recorder *recorder) {
    return recorder->options.wall || recorder->has_stop_tasks || !recorder->perf;
}

void pu_task_use_stops(pu_recorder *recorder, pu_task *task, bool by_stops) {
    by_stops &= recorder->options.may_stop && !task->refuses_stops;
    task->truncation_score = task->needless_stops = 0;
    if (by_stops == task->by_stops)
        return;
    task->by_stops = by_stops;
    recorder->has_stop_tasks |= by_stops;
    if (!by_stops || recorder->options.wall)
        return;
    /* It starts level: perf's samples up to now are still to come or were counted, so they stand for the past. */
    pu_ledger_poll_task(task, pu_now_ns());
    task->sampled_ns = task->run_ns - task->system_ns;
    task->stops_since_ns = pu_now_ns();
}

static void give_up_on(pu_recorder *recorder, pu_task *task, uint64_t now_ns) {
    const int64_t period_ns = (int64_t)recorder->options.period_ns;
    const int64_t periods = recorder->options.wall ? task->running_ticks : pu_task_unsampled_ns(task) / period_ns;
    if (periods <= 0)
        return;
    pu_add_row(recorder, task, pu_uncaptured_trail(recorder, 0), now_ns, (double)periods);
    task->sampled_ns += periods * period_ns;
    task->running_ticks = 0;
}

static void store_idle_ticks(pu_recorder *recorder, pu_task *task, uint64_t now_ns) {
    /* The row stands in the middle of its span. */
    if (task->idle_ticks)
        pu_add_row(recorder, task, task->blocked, now_ns - task->idle_ticks / 2 * recorder->options.period_ns,
                   task->idle_ticks);
    task->idle_ticks = 0;
}

void pu_task_settle(pu_recorder *recorder, pu_task *task, bool leaving) {
    const uint64_t now_ns = pu_now_ns(), period_ns = recorder->options.period_ns;
    store_idle_ticks(recorder, task, now_ns);
    if (!leaving)
        return;
    if (task->running_ticks && task->has_running_stack) {
        pu_add_row(recorder, task, task->running, now_ns, task->running_ticks);
        task->running_ticks = 0;
    }
    task->running_ticks += task->retried_ticks;
    /* A running thread is always a little ahead of its samples. */
    const uint64_t usual_lag_ns = 2 * period_ns + KERNEL_TICK_NS;
    const bool is_ticked = task->by_stops || !recorder->perf;
    if (recorder->options.wall || (is_ticked && pu_task_unsampled_ns(task) > (int64_t)usual_lag_ns))
        give_up_on(recorder, task, now_ns);
}

void pu_task_retry(const pu_recorder *recorder, const pu_pending *pending) {
    pu_task *task = pending->task;
    task->may_have_run = true;
    if (pending->capture->state == PU_COPIED_BLOCKED)
        task->retried_ticks += (uint32_t)pending->weight;
    else if (recorder->options.wall)
        task->running_ticks += (uint32_t)pending->weight;
    else
        task->sampled_ns -= (int64_t)(pending->weight * (double)recorder->options.period_ns);
}

/* Outside a system call procfs gives only sp and pc. A thread that a signal has stopped there gives all its registers
 * to a stop, and stays stopped. */
static void complete_registers(pu_recorder *recorder, pu_capture *capture) {
    if (capture->state != PU_COPIED_BLOCKED || __builtin_popcount(capture->sample.registers.known) > 1 ||
        !recorder->options.may_stop)
        return;
    pu_capture stopped = {.pid = capture->pid, .tid = capture->tid, .walker = capture->walker, .limit = capture->limit};
    pu_stopper_capture(recorder->stopper, &(pu_capture *){&stopped}, 1, STOP_TIMEOUT_MS);
    if (stopped.state != PU_COPIED_RUNNING)
        return;
    pu_capture_release(capture);
    *capture = stopped;
    capture->state = PU_COPIED_BLOCKED;
    recorder->status.stops++;
}

static pu_capture *capture_blocked(pu_recorder *recorder, const pu_task *task) {
    pu_capture *capture = pu_allocate(sizeof *capture);
    *capture = (pu_capture){.pid = task->process->pid,
                            .tid = task->tid,
                            .walker = task->process->walker,
                            .limit = task->capture.limit,
                            .stack_end = task->stack_end,
                            .state = PU_THREAD_DENIED};
    if (capture->walker)
        pu_capture_blocked(capture);
    complete_registers(recorder, capture);
    return capture;
}

/* Returns whether the thread is running. */
static bool tick_wall(pu_recorder *recorder, pu_task *task, uint32_t ticks, uint64_t now_ns) {
    if (task->is_idle && !task->may_have_run) {
        task->idle_ticks += ticks;
        if (task->idle_ticks > recorder->task_by_tid.count / MOST_IDLE_ROWS_PER_TICK ||
            task->idle_ticks * recorder->options.period_ns > MOST_OWED_NS)
            store_idle_ticks(recorder, task, now_ns);
        return false;
    }
    store_idle_ticks(recorder, task, now_ns - ticks * recorder->options.period_ns);
    /* We were held up, and it may have been anywhere meanwhile. */
    uint32_t fresh_ticks = PU_MIN(ticks, (uint32_t)(MOST_OWED_NS / recorder->options.period_ns) + 1);
    recorder->status.lost += ticks - fresh_ticks;
    fresh_ticks += task->retried_ticks;
    task->retried_ticks = 0;
    pu_capture *capture = capture_blocked(recorder, task);
    task->may_have_run = false;
    task->is_idle = capture->state == PU_COPIED_BLOCKED;
    if (task->is_idle) {
        pu_batch_add(recorder, &capture->sample, (pu_pending){task, now_ns, fresh_ticks, {0}, capture});
        return false;
    }
    const pu_capture_state state = capture->state;
    free(capture);
    if (state == PU_THREAD_GONE)
        pu_task_end(recorder, task);
    else
        task->running_ticks += fresh_ticks;
    if (task->running_ticks * recorder->options.period_ns > MOST_OWED_NS)
        give_up_on(recorder, task, now_ns);
    return state == PU_THREAD_RUNNING;
}

/* Returns whether the thread is due a sample. Its samples may get ahead of it, but by less than a period. */
static bool tick_cpu(pu_recorder *recorder, pu_task *task, uint64_t now_ns) {
    if (!task->by_stops && recorder->perf)
        return false;
    if (pu_task_unsampled_ns(task) > (int64_t)(MOST_OWED_NS + recorder->options.period_ns))
        give_up_on(recorder, task, now_ns);
    return pu_task_unsampled_ns(task) > 0 && now_ns - task->last_ran_ns < MOST_OWED_NS &&
           (task->sampled_ns || 2 * pu_task_unsampled_ns(task) >= (int64_t)recorder->options.period_ns);
}

static double take_stop_weight(const pu_recorder *recorder, pu_task *task) {
    const int64_t period_ns = (int64_t)recorder->options.period_ns;
    const int64_t periods = recorder->options.wall
                                ? task->running_ticks
                                : 1 + PU_MAX(0, pu_task_unsampled_ns(task) - KERNEL_TICK_NS) / period_ns;
    task->sampled_ns += periods * period_ns;
    task->running_ticks = 0;
    return (double)periods;
}

static void stop_all(pu_recorder *recorder, const pu_captures *captures, uint64_t now_ns) {
    pu_stopper_capture(recorder->stopper, captures->items, captures->count, STOP_TIMEOUT_MS);
    PU_EACH (at, *captures) {
        pu_capture *capture = *at;
        pu_task *task = pu_task_find(recorder, capture->tid);
        if (capture->state == PU_COPIED_RUNNING) {
            recorder->status.stops++;
            pu_pending pending = {task, now_ns, take_stop_weight(recorder, task), {0}, capture};
            pu_batch_add(recorder, &capture->sample, pending);
            continue;
        }
        /* A thread that is exiting refuses too. Without perf there is nothing else to try. */
        if (capture->state == PU_THREAD_DENIED) {
            recorder->status.denied_stops++;
            task->refuses_stops = recorder->perf;
            pu_task_use_stops(recorder, task, !task->refuses_stops);
        }
    }
}

/* Returns whether any of its threads is sampled by stops. */
static bool tick_process(pu_recorder *recorder, pu_process *process, uint32_t ticks, uint64_t now_ns,
                         pu_captures *to_stop) {
    bool has_stop_tasks = false;
    PU_EACH (task, process->tasks)
        has_stop_tasks |= (*task)->by_stops;
    /* Until its exec, a command that we started is still a copy of ourselves. */
    const bool is_held = recorder->options.at_exec && !process->begun_ns;
    if (is_held || (!recorder->options.wall && !has_stop_tasks && recorder->perf))
        return has_stop_tasks;
    if (!recorder->options.wall || !recorder->perf)
        pu_ledger_poll(recorder, process, now_ns);
    pu_program_attach(recorder, process);
    if (pu_program_check_gone(recorder, process))
        return has_stop_tasks;
    PU_EACH (at, process->tasks) {
        pu_task *task = *at;
        if (task->has_exited)
            continue;
        bool is_due =
            recorder->options.wall ? tick_wall(recorder, task, ticks, now_ns) : tick_cpu(recorder, task, now_ns);
        if (!is_due || !task->by_stops || !process->walker)
            continue;
        task->capture.walker = process->walker;
        PU_PUSH(*to_stop, &task->capture);
    }
    return has_stop_tasks;
}

/* Each tick falls at a random moment of its period, so that it cannot keep step with a loop in the target. */
void pu_tick(pu_recorder *recorder, uint64_t now_ns) {
    const uint64_t period_ns = recorder->options.period_ns, start_ns = recorder->status.start_ns;
    const uint64_t due_ns = PU_MAX(recorder->next_tick_ns, start_ns);
    const uint32_t ticks = 1 + (uint32_t)((now_ns - PU_MIN(now_ns, due_ns)) / period_ns);
    recorder->ticks += ticks;
    recorder->next_tick_ns = start_ns + recorder->ticks * period_ns + pu_random_below(recorder, period_ns);
    pu_captures to_stop = {0};
    recorder->has_stop_tasks = false;
    for (size_t i = 0; i < recorder->processes.count; i++)
        if (!recorder->processes.items[i]->has_ended &&
            tick_process(recorder, recorder->processes.items[i], ticks, now_ns, &to_stop))
            recorder->has_stop_tasks = true;
    if (to_stop.count)
        stop_all(recorder, &to_stop, now_ns);
    free(to_stop.items);
    PU_EACH (process, recorder->processes)
        pu_batch_flush(recorder, *process);
}

/* perf's period starts afresh in each thread, so one that lives less than a period is never sampled. A thread that
 * starts such threads gets a source with a fine period, which they inherit, and most of those samples are dropped. */
#include <errno.h>

#include "record/recorder.h"

/* A thread that starts while sources are being added may or may not have inherited one. */
enum { MOST_SEARCHES = 4 };

static const uint64_t FINE_PERIOD_NS = 200000;
/* How long a fine source outlasts the need for it, and how much CPU time makes a thread long-lived. */
static const uint64_t FINE_LINGER_NS = 2000 * PU_MS;
static const int64_t LONG_LIVED_NS = 500 * PU_MS;

bool pu_starts_short_threads(const pu_task *task, uint64_t now_ns) {
    return task->started_short_thread_ns && now_ns < task->started_short_thread_ns + FINE_LINGER_NS;
}

static uint64_t period_for(const pu_recorder *recorder, const pu_task *task, uint64_t now_ns) {
    const uint64_t period_ns = recorder->options.period_ns;
    return pu_starts_short_threads(task, now_ns) ? period_ns / PU_MAX(1, period_ns / FINE_PERIOD_NS) : period_ns;
}

/* Returns how many were added, or -1 with errno set. */
static int add_missing_sources(pu_recorder *recorder, bool at_exec) {
    const uint64_t now_ns = pu_now_ns();
    int added = 0;
    PU_EACH (process, recorder->processes) {
        PU_EACH (at, (*process)->tasks) {
            pu_task *task = *at;
            if (task->has_own_source || task->has_exited)
                continue;
            const uint64_t period_ns = period_for(recorder, task, now_ns);
            task->source = pu_perf_add_source(recorder->perf, task->tid, period_ns, at_exec);
            task->has_own_source = true;
            if (!task->source && errno == ESRCH)
                pu_task_end(recorder, task);
            else if (!task->source && (*process)->pid == recorder->options.pid)
                return -1;
            recorder->has_fine_sources |= period_ns < recorder->options.period_ns;
            added++;
        }
    }
    return added;
}

static void search(pu_recorder *recorder, uint64_t born_ns) {
    PU_EACH (process, recorder->processes)
        if (!(*process)->has_ended)
            pu_search_threads(recorder, *process, born_ns);
    pu_search_children(recorder, born_ns);
}

static void do_without_perf(pu_recorder *recorder, int error) {
    recorder->status.perf_error = error;
    if (recorder->perf)
        pu_perf_destroy(recorder->perf);
    recorder->perf = NULL;
    recorder->status.sees_kernel = false;
    PU_EACH (process, recorder->processes) {
        if ((*process)->walker)
            pu_notify(recorder, *process, (pu_notice){.kind = PU_NOTICE_RELOAD});
        PU_EACH (task, (*process)->tasks)
            pu_task_use_stops(recorder, *task, true);
    }
}

static void add_sources(pu_recorder *recorder, bool at_exec, uint64_t born_ns) {
    int added = 1;
    for (int i = 0; added > 0 && i < MOST_SEARCHES; i++) {
        search(recorder, born_ns);
        added = add_missing_sources(recorder, at_exec);
    }
    if (added < 0)
        do_without_perf(recorder, errno);
    recorder->sources_added_ns = pu_now_ns();
}

void pu_sources_start(pu_recorder *recorder) {
    const int error = errno;
    /* Later on, samples would grow old waiting for this. */
    if (recorder->perf && recorder->perf->sees_kernel)
        pu_kernel_names_load(&recorder->kernel);
    pu_process_add(recorder, recorder->options.pid, 0);
    if (!recorder->perf) {
        search(recorder, 0);
        do_without_perf(recorder, error);
        return;
    }
    recorder->status.sees_kernel = recorder->perf->sees_kernel;
    recorder->status.ring_bytes = recorder->perf->ring_bytes * recorder->perf->rings.count;
    add_sources(recorder, recorder->options.at_exec, 0);
}

static uint64_t known_losses(const pu_recorder *recorder) {
    return PU_MAX(recorder->reported_losses, recorder->perf->lost_by_closed_events);
}

static void count_losses(pu_recorder *recorder, uint64_t before) {
    recorder->status.lost += known_losses(recorder) - before;
}

void pu_sources_close(pu_recorder *recorder) {
    const uint64_t before = known_losses(recorder);
    pu_perf_close_sources(recorder->perf);
    count_losses(recorder, before);
}

static void reload_all(pu_recorder *recorder) {
    PU_EACH (process, recorder->processes) {
        pu_batch_flush(recorder, *process);
        if ((*process)->walker && !pu_program_check_gone(recorder, *process))
            pu_notify(recorder, *process, (pu_notice){.kind = PU_NOTICE_RELOAD});
    }
}

static bool has_outlived_fine_period(const pu_recorder *recorder, const pu_task *task, uint64_t now_ns) {
    const uint64_t period_ns = recorder->perf->periods_ns.items[task->source];
    if (!task->source || period_ns >= period_for(recorder, task, now_ns))
        return false;
    return task->has_own_source || task->sampled_ns > LONG_LIVED_NS;
}

/* An inherited event cannot be given another period, or closed alone. */
void pu_sources_adapt(pu_recorder *recorder, uint64_t now_ns) {
    if (recorder->has_fine_sources && now_ns - recorder->sources_added_ns > FINE_LINGER_NS)
        PU_EACH (process, recorder->processes)
            PU_EACH (task, (*process)->tasks)
                recorder->wants_new_sources |= has_outlived_fine_period(recorder, *task, now_ns);
    if (!recorder->wants_new_sources)
        return;
    pu_sources_close(recorder);
    pu_sources_read(recorder);
    recorder->wants_new_sources = recorder->has_fine_sources = false;
    PU_EACH (process, recorder->processes)
        PU_EACH (task, (*process)->tasks)
            (*task)->has_own_source = false;
    add_sources(recorder, false, now_ns);
    reload_all(recorder);
}

static bool keeps(pu_recorder *recorder, pu_thinner *thinner, uint64_t one_in) {
    if (thinner->seen >= one_in)
        thinner->seen = 0;
    if (!thinner->seen)
        thinner->pick = (uint32_t)pu_random_below(recorder, one_in);
    return thinner->seen++ == thinner->pick;
}

/* Returns the weight of a sample that came from `source`, which is 0 to drop it. */
static double weigh(pu_recorder *recorder, pu_task *task, uint32_t source, uint64_t time_ns) {
    if (!task->source)
        task->source = source;
    if (source != task->source || (task->by_stops && time_ns > task->stops_since_ns))
        return 0;
    if (recorder->options.wall) {
        const double ticks = task->running_ticks;
        task->running_ticks = 0;
        return ticks;
    }
    const uint64_t period_ns = recorder->perf->periods_ns.items[source];
    task->sampled_ns += task->by_stops ? 0 : (int64_t)period_ns;
    return keeps(recorder, task->has_own_source ? &task->thinner : &recorder->newcomers,
                 recorder->options.period_ns / period_ns);
}

static void on_sample(pu_recorder *recorder, pu_task *task, const struct perf_event_header *record) {
    const pu_perf_origin *origin = pu_perf_origin_of(record);
    const uint32_t source = (uint32_t)pu_map_get(&recorder->perf->sources, origin->event_id);
    pu_pending pending = {
        task, origin->time_ns, source ? weigh(recorder, task, source, origin->time_ns) : 0, {0}, NULL};
    if (!pending.weight)
        return;
    pu_sample sample;
    pu_perf_read_sample(record, &sample, &pending.kernel);
    sample.time_ns = origin->time_ns;
    /* Until exec returns, the registers are still those of the program before. */
    if (task->process->is_in_exec && pending.kernel.count && !sample.stack_size)
        sample.registers.pc = 0;
    task->process->is_in_exec &= pending.kernel.count != 0;
    pu_batch_add(recorder, &sample, pending);
}

static void on_fork(pu_recorder *recorder, const pu_perf_task *fork, uint64_t time_ns) {
    pu_process *process = pu_process_find(recorder, fork->pid);
    if (pu_task_find(recorder, fork->tid) || (!process && !recorder->options.with_children))
        return;
    const pu_task *parent = pu_task_find(recorder, fork->parent_tid);
    pu_task *task = pu_task_add(recorder, process ?: pu_process_add(recorder, fork->pid, time_ns), fork->tid, time_ns);
    task->parent_tid = fork->parent_tid;
    if (parent)
        pu_task_rename(recorder, task, parent->name);
}

static void on_comm(pu_recorder *recorder, const struct perf_event_header *record, pu_task *task) {
    const pu_perf_comm *comm = (const pu_perf_comm *)(record + 1);
    if (record->misc & PERF_RECORD_MISC_COMM_EXEC) {
        pu_program_begin(recorder, task->process, pu_perf_origin_of(record)->time_ns);
        task->process->is_in_exec = true;
        /* A thread that calls exec takes over the first one's id. */
        PU_EACH (other, task->process->tasks)
            if (*other != task)
                pu_task_end(recorder, *other);
    }
    if ((task = pu_task_find(recorder, comm->tid)))
        pu_task_rename(recorder, task, comm->name);
}

static void on_mmap(pu_recorder *recorder, pu_process *process, const pu_perf_mmap *map) {
    pu_program_map(recorder, process,
                   &(pu_mapped){map->address, map->address + map->size, map->offset, map->inode, map->major, map->minor,
                                map->path});
}

/* Any record may have been among them. */
static void on_loss(pu_recorder *recorder, const pu_perf_loss *loss, uint64_t time_ns) {
    const uint64_t before = known_losses(recorder);
    recorder->reported_losses += loss->count;
    count_losses(recorder, before);
    reload_all(recorder);
    search(recorder, time_ns);
    PU_EACH (process, recorder->processes)
        PU_EACH (task, (*process)->tasks)
            (*task)->may_have_run = true;
}

static void on_record(pu_recorder *recorder, const struct perf_event_header *record) {
    const pu_perf_origin *origin = pu_perf_origin_of(record);
    if (record->type == PERF_RECORD_LOST)
        return on_loss(recorder, (const pu_perf_loss *)(record + 1), origin->time_ns);
    if (record->type == PERF_RECORD_FORK)
        return on_fork(recorder, (const pu_perf_task *)(record + 1), origin->time_ns);
    pu_task *task = pu_task_find(recorder, origin->tid);
    pu_process *process = task ? task->process : pu_process_find(recorder, origin->pid);
    if (!process || origin->tid <= 0 ||
        (!task && record->type != PERF_RECORD_SAMPLE && record->type != PERF_RECORD_COMM &&
         record->type != PERF_RECORD_MMAP2))
        return;
    task = task ?: pu_task_add(recorder, process, origin->tid, origin->time_ns);
    switch (record->type) {
    case PERF_RECORD_SAMPLE: return on_sample(recorder, task, record);
    case PERF_RECORD_SWITCH: task->may_have_run = true; return;
    case PERF_RECORD_COMM: return on_comm(recorder, record, task);
    case PERF_RECORD_MMAP2: return on_mmap(recorder, process, (const pu_perf_mmap *)(record + 1));
    case PERF_RECORD_EXIT: pu_ledger_note_exit(recorder, task, origin->time_ns); return pu_task_end(recorder, task);
    }
}

void pu_sources_read(pu_recorder *recorder) {
    pu_perf_take(recorder->perf, &recorder->queue);
    PU_EACH (place, recorder->queue.places)
        on_record(recorder, (const struct perf_event_header *)(recorder->queue.bytes.items + place->offset));
    PU_EACH (process, recorder->processes)
        pu_batch_flush(recorder, *process);
    /* A backlog's buffer would stay in memory for good. */
    if (recorder->queue.bytes.capacity > 8 << 20)
        pu_perf_queue_clear(&recorder->queue);
}

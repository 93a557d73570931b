/* The recorder's life and its loop: read perf's records, tick, walk, sleep. */
#include "record/recorder.h"

#include <malloc.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/threads.h"
#include "walk/walker.h"

/* Batches are cheaper the larger they are, but code may die and a process may exit while a sample waits. */
static const uint64_t SHORTEST_WAIT_NS = 2 * PU_MS, LONGEST_WAIT_NS = 250 * PU_MS;
/* An exit takes with it the code that waiting samples need. So they wait for no more than these parts of the program's
 * life and of the recording so far, which counts as no shorter than its first seconds. They wait less in a program that
 * we saw start, because we will probably see it end. */
static const uint64_t LIFE_PER_WAIT = 100, RECORDING_PER_WAIT = 25, FIRST_SECONDS_NS = 2500 * PU_MS;
static const uint64_t LONGEST_WAIT_IF_SEEN_TO_START_NS = 10 * PU_MS, FIRST_WAIT_NS = 10 * PU_MS;
/* Samples this far apart are never batched, so each may as well wake us. */
static const uint64_t SPARSE_PERIOD_NS = 4 * PU_MS, SPARSE_SLEEP_NS = 20 * PU_MS;
/* During a long wait, we look this often whether the target has begun to free code. A JVM's sweeps come in bursts,
 * which can free code that ran 70 ms before. */
static const uint64_t NAP_NS = 50 * PU_MS;
static const uint64_t CHILD_SEARCH_NS = 100 * PU_MS;

uint64_t pu_random_below(pu_recorder *recorder, uint64_t limit) {
    recorder->random = recorder->random * 6364136223846793005 + 1442695040888963407;
    return (recorder->random >> 24) % limit;
}

pu_recorder *pu_recorder_create(const pu_record_options *options, pu_store *store, pu_names *names) {
    pu_recorder *recorder = pu_allocate(sizeof *recorder);
    recorder->options = *options;
    recorder->store = store;
    recorder->names = names;
    recorder->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    recorder->stopper = pu_stopper_create();
    recorder->spare_trail = pu_trail_create();
    recorder->perf = pu_perf_create(&(pu_perf_options){.period_ns = options->period_ns,
                                                       .with_switches = options->wall,
                                                       .with_children = options->with_children,
                                                       .wakes_at_once = options->period_ns >= SPARSE_PERIOD_NS,
                                                       .wake_fd = recorder->wake_fd});
    pu_sources_start(recorder);
    recorder->status.start_ns = recorder->random = pu_now_ns();
    if (!options->at_exec)
        pu_program_attach(recorder, recorder->processes.items[0]);
    return recorder;
}

static uint64_t longest_sleep_ns(const pu_recorder *recorder, uint64_t now_ns) {
    if (!recorder->perf || recorder->perf->options.wakes_at_once)
        return SPARSE_SLEEP_NS;
    const uint64_t recorded_ns = now_ns - recorder->status.start_ns;
    uint64_t wait_ns = PU_MIN(LONGEST_WAIT_NS, PU_MAX(recorded_ns, FIRST_SECONDS_NS) / RECORDING_PER_WAIT);
    /* The first few batches show whether the program has code or threads that cannot wait. */
    wait_ns = PU_MIN(wait_ns, PU_MAX(recorded_ns, FIRST_WAIT_NS));
    PU_EACH (at, recorder->processes) {
        const pu_process *process = *at;
        const uint64_t life_ns =
            process->begun_ns ? now_ns - process->begun_ns : recorded_ns + recorder->options.age_ns;
        wait_ns = PU_MIN(wait_ns, life_ns / LIFE_PER_WAIT);
        if (process->begun_ns)
            wait_ns = PU_MIN(wait_ns, LONGEST_WAIT_IF_SEEN_TO_START_NS);
        if (process->walker)
            wait_ns = PU_MIN(wait_ns, pu_walker_patience_ns(process->walker));
    }
    return PU_MAX(wait_ns, SHORTEST_WAIT_NS);
}

/* False if it was woken early. */
static bool nap(pu_recorder *recorder, uint64_t until_ns) {
    const uint64_t now_ns = pu_now_ns();
    struct timespec timeout = pu_timespec(until_ns > now_ns ? until_ns - now_ns : 0);
    eventfd_t ignored;
    const int ready = ppoll(&(struct pollfd){.fd = recorder->wake_fd, .events = POLLIN}, 1, &timeout, NULL);
    if (ready > 0)
        eventfd_read(recorder->wake_fd, &ignored);
    return !ready;
}

static bool is_code_dying(pu_recorder *recorder) {
    PU_EACH (process, recorder->processes)
        if (pu_program_frees_code(recorder, *process))
            return true;
    return false;
}

static bool can_see_code_dying(const pu_recorder *recorder) {
    PU_EACH (process, recorder->processes)
        if ((*process)->walker && (*process)->walker->epochs.count > PU_FIRST_COUNTED_EPOCH)
            return true;
    return false;
}

static void sleep_until(pu_recorder *recorder, uint64_t until_ns) {
    const uint64_t now_ns = pu_now_ns(), nap_ns = can_see_code_dying(recorder) ? NAP_NS : LONGEST_WAIT_NS;
    until_ns = PU_MIN(until_ns, now_ns + longest_sleep_ns(recorder, now_ns));
    if (pu_needs_ticks(recorder))
        until_ns = PU_MIN(until_ns, recorder->next_tick_ns);
    for (uint64_t nap_end_ns = now_ns + nap_ns; nap(recorder, PU_MIN(nap_end_ns, until_ns)); nap_end_ns += nap_ns)
        if (nap_end_ns >= until_ns || is_code_dying(recorder))
            return;
}

static void work(pu_recorder *recorder) {
    if (recorder->perf)
        pu_sources_read(recorder);
    const uint64_t now_ns = pu_now_ns();
    if (!recorder->perf && now_ns >= recorder->next_search_ns) {
        pu_search_children(recorder, now_ns);
        recorder->next_search_ns = now_ns + CHILD_SEARCH_NS;
    }
    for (size_t i = 0; i < recorder->processes.count; i++)
        pu_program_watch(recorder, recorder->processes.items[i]);
    if (pu_needs_ticks(recorder) && now_ns >= recorder->next_tick_ns)
        pu_tick(recorder, now_ns);
    if (!recorder->options.wall && now_ns >= recorder->next_ledger_ns)
        pu_ledger_balance(recorder, now_ns);
    if (recorder->perf)
        pu_sources_adapt(recorder, now_ns);
    pu_sweep(recorder);
}

void pu_recorder_run(pu_recorder *recorder, uint64_t until_ns, uint64_t enough_ns) {
    pu_thread_be_prompt();
    while (!recorder->status.target_ended && !__atomic_exchange_n(&recorder->is_interrupted, false, __ATOMIC_SEQ_CST) &&
           pu_now_ns() < PU_MIN(until_ns, enough_ns)) {
        sleep_until(recorder, until_ns);
        work(recorder);
    }
    recorder->status.end_ns = pu_now_ns();
}

void pu_recorder_interrupt(pu_recorder *recorder) {
    __atomic_store_n(&recorder->is_interrupted, true, __ATOMIC_SEQ_CST);
    eventfd_write(recorder->wake_fd, 1);
}

static void settle_all(pu_recorder *recorder, bool leaving) {
    PU_EACH (process, recorder->processes)
        PU_EACH (task, (*process)->tasks)
            pu_task_settle(recorder, *task, leaving);
}

void pu_recorder_settle(pu_recorder *recorder) {
    settle_all(recorder, false);
}

void pu_recorder_finish(pu_recorder *recorder) {
    recorder->status.end_ns = pu_now_ns();
    if (!recorder->options.wall)
        pu_ledger_balance(recorder, recorder->status.end_ns);
    else if (!recorder->ticks)
        /* Attaching has taken all of a short recording. */
        pu_tick(recorder, recorder->status.end_ns);
    if (recorder->perf) {
        pu_sources_close(recorder);
        pu_sources_read(recorder);
    }
    settle_all(recorder, true);
}

void pu_recorder_destroy(pu_recorder *recorder) {
    recorder->options.listener = NULL;
    PU_EACH (process, recorder->processes)
        pu_process_end(recorder, *process);
    pu_sweep(recorder);
    if (recorder->perf)
        pu_perf_destroy(recorder->perf);
    pu_stopper_destroy(recorder->stopper);
    close(recorder->wake_fd);
    PU_EACH (sample, recorder->kept) {
        free((void *)sample->stack);
        free(sample->copies);
    }
    pu_perf_queue_clear(&recorder->queue);
    pu_kernel_names_clear(&recorder->kernel);
    pu_trail_destroy(recorder->spare_trail);
    pu_map_clear(&recorder->process_by_pid);
    pu_map_clear(&recorder->task_by_tid);
    free(recorder->processes.items);
    free(recorder->kernel_runs.items);
    free(recorder->kept.items);
    free(recorder);
}

void pu_return_free_memory(void) {
#ifdef __GLIBC__
    malloc_trim(0);
    /* Left alone, this limit rises to the largest block that was ever freed. */
    mallopt(M_MMAP_THRESHOLD, 512 << 10);
#endif
}

const pu_record_status *pu_recorder_status(const pu_recorder *recorder) {
    return &recorder->status;
}

const pu_sample *pu_recorder_kept(const pu_recorder *recorder, size_t *count) {
    *count = recorder->kept.count;
    return recorder->kept.items;
}

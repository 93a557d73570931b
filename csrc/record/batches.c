#include <string.h>

#include "memory/memory.h"
#include "record/recorder.h"
#include "walk/walker.h"

enum {
    /* A larger batch saves no more, and its stacks fall out of the cache. */
    MOST_SAMPLES = 512,
    /* What the oldest frame's own step may read, and the rest of its frame. */
    ROOT_FRAME_BYTES = 1024,
    /* The most that the rest of a perf record takes from the room for its stack. */
    RECORD_HEAD_BYTES = 2048,
    /* A copy that ends before it is full only leads to stops if that keeps happening. */
    SHORT_COPY_SCORE = 4,
    SCORE_FOR_STOPS = 12,
    /* After this many stops in a row that perf could have done, it takes over again. */
    MOST_NEEDLESS_STOPS = 500,
};

static const uint64_t HASTE_AFTER_DEEP_THREAD_NS = 2000 * PU_MS;

void pu_batch_add(pu_recorder *recorder, const pu_sample *sample, pu_pending pending) {
    pu_process *process = pending.task->process;
    PU_PUSH(process->samples, *sample);
    PU_PUSH(process->pending, pending);
    if (process->samples.count == MOST_SAMPLES)
        pu_batch_flush(recorder, process);
}

void pu_add_row(pu_recorder *recorder, pu_task *task, pu_trail *trail, uint64_t time_ns, double weight) {
    if (task->thread < 0) {
        task->thread = pu_store_add_thread(recorder->store, task->process->pid, task->tid);
        pu_task_read_name(recorder, task);
    }
    int64_t since_start_ns = PU_MAX(0, (int64_t)(time_ns - recorder->status.start_ns));
    pu_store_add(recorder->store, trail, (pu_row){.time_ns = since_start_ns, .weight = weight, .thread = task->thread});
}

pu_trail *pu_uncaptured_trail(pu_recorder *recorder, uint32_t run) {
    pu_store_follow(recorder->store, recorder->spare_trail, NULL, (pu_stack){.reason = PU_NOT_CAPTURED}, &run,
                    run != 0);
    return recorder->spare_trail;
}

static void name_kernel_frames(pu_recorder *recorder, pu_kernel_chain chain) {
    recorder->kernel_runs.count = 0;
    for (size_t i = 0; i < chain.count; i++) {
        /* A return address may be the first byte of the next function. */
        uint32_t run = pu_kernel_run(&recorder->kernel, recorder->names, chain.addresses[i] - (i > 0));
        if (!i || recorder->kernel.symbols.count)
            PU_PUSH(recorder->kernel_runs, run);
    }
}

static void set_stack_end(pu_recorder *recorder, pu_task *task, uint64_t end) {
    task->stack_end = end;
    if (recorder->perf && !task->has_exited)
        pu_perf_set_stack_end(recorder->perf, task->tid, end);
}

/* perf's copy ends at a page that the thread has never touched, as in a large buffer. Once we have read that page, the
 * kernel backs it with its shared page of zeros, and perf gets past it. */
static void touch_stack(const pu_recorder *recorder, pu_task *task, const pu_sample *sample) {
    void *ignored = pu_reallocate(NULL, recorder->perf->stack_bytes);
    pu_memory_read_some(task->process->walker->memory, sample->stack_address, ignored, recorder->perf->stack_bytes);
    free(ignored);
    task->touched_stack_ns = pu_now_ns();
}

static void learn_from_perf(pu_recorder *recorder, const pu_pending *pending, const pu_sample *sample,
                            pu_reason reason) {
    pu_task *task = pending->task;
    const bool was_full = sample->stack_size + RECORD_HEAD_BYTES > recorder->perf->stack_bytes;
    if (reason == PU_HEAP_FRAMES || (reason == PU_TRUNCATED && was_full)) {
        task->truncation_score = SCORE_FOR_STOPS;
    } else if (reason == PU_TRUNCATED && pending->time_ns > task->touched_stack_ns) {
        task->truncation_score += SHORT_COPY_SCORE;
        touch_stack(recorder, task, sample);
    } else if (task->truncation_score) {
        task->truncation_score--;
    }
    if (task->truncation_score >= SCORE_FOR_STOPS) {
        pu_task_use_stops(recorder, task, true);
        /* The next such thread loses its samples until the first of them is walked. */
        if (task->by_stops)
            pu_walker_hurry(task->process->walker, HASTE_AFTER_DEEP_THREAD_NS);
    }
}

static void learn_from_stop(pu_recorder *recorder, pu_task *task, pu_reason reason) {
    const pu_sample *sample = &task->capture.sample;
    const bool perf_would_do = recorder->perf && reason == PU_ROOT && !sample->copies->size &&
                               task->stack_end - sample->stack_address < recorder->perf->stack_bytes;
    task->needless_stops = perf_would_do ? task->needless_stops + 1 : 0;
    if (task->needless_stops >= MOST_NEEDLESS_STOPS && !task->process->expects_heap_frames)
        pu_task_use_stops(recorder, task, false);
}

/* Adjusts how the thread is captured from now on. Returns whether this capture was too small, and is taken again. */
static bool learn(pu_recorder *recorder, const pu_pending *pending, const pu_sample *sample, const pu_stack *stack) {
    pu_task *task = pending->task;
    pu_capture *capture = pending->capture;
    const uint64_t oldest_sp = stack->count ? stack->entries[stack->count - 1].sp : 0;
    if (stack->reason == PU_ROOT && oldest_sp && oldest_sp + ROOT_FRAME_BYTES > task->stack_end)
        set_stack_end(recorder, task, oldest_sp + ROOT_FRAME_BYTES);
    if (stack->reason == PU_TRUNCATED && sample->stack_address + sample->stack_size == task->stack_end) {
        set_stack_end(recorder, task, 0);
        return capture;
    }
    if (capture && pu_capture_enlarge(capture, stack->reason)) {
        task->capture.limit = capture->limit;
        return true;
    }
    if (!capture)
        learn_from_perf(recorder, pending, sample, stack->reason);
    else if (capture->state == PU_COPIED_RUNNING)
        learn_from_stop(recorder, task, stack->reason);
    else
        task->may_have_run |= stack->reason == PU_CODE_CHANGED;
    return false;
}

static void keep(pu_recorder *recorder, pu_sample sample) {
    sample.stack = pu_duplicate(sample.stack, sample.stack_size);
    if (sample.copies) {
        pu_copies *copies = pu_allocate(sizeof *copies + sample.copies->size);
        copies->size = copies->capacity = sample.copies->size;
        copies->bytes = memcpy(copies + 1, sample.copies->bytes, copies->size);
        sample.copies = copies;
    }
    PU_PUSH(recorder->kept, sample);
}

static bool is_blocked(const pu_pending *pending) {
    return pending->capture && pending->capture->state == PU_COPIED_BLOCKED;
}

static void store(pu_recorder *recorder, const pu_pending *pending, pu_stack stack) {
    pu_task *task = pending->task;
    pu_trail *trail = is_blocked(pending) ? task->blocked : task->running;
    name_kernel_frames(recorder, pending->kernel);
    recorder->status.frames += pu_store_follow(recorder->store, trail, task->process->walker, stack,
                                               recorder->kernel_runs.items, recorder->kernel_runs.count);
    pu_add_row(recorder, task, trail, pending->time_ns, pending->weight);
    task->has_running_stack |= !is_blocked(pending);
}

/* Without a batch, the samples end for `reason` before their first frame. */
static void store_all(pu_recorder *recorder, pu_process *process, const pu_batch *batch, pu_reason reason) {
    for (size_t i = 0; i < process->pending.count; i++) {
        const pu_pending *pending = &process->pending.items[i];
        const pu_sample *sample = &process->samples.items[i];
        /* A thread that is inside exec or exit has no user stack. */
        if (!batch || !sample->registers.pc)
            store(recorder, pending, (pu_stack){.reason = batch ? PU_NOT_CAPTURED : reason});
        else if (learn(recorder, pending, sample, &batch->stacks[i]))
            pu_task_retry(recorder, pending);
        else
            store(recorder, pending, batch->stacks[i]);
        if (recorder->kept.count < recorder->options.samples_to_keep && process->pid == recorder->options.pid)
            keep(recorder, *sample);
        if (is_blocked(pending)) {
            pu_capture_release(pending->capture);
            free(pending->capture);
        }
    }
    recorder->status.walks += process->pending.count;
    process->pending.count = process->samples.count = 0;
}

/* False if an exec came during the walk, so that it may have read the next program's memory. */
static bool walk(pu_recorder *recorder, pu_process *process, pu_batch *batch) {
    pu_walker *walker = process->walker;
    const bool was_gone = pu_program_check_gone(recorder, process);
    while ((*batch = pu_walker_walk(walker, process->samples.items, process->samples.count, true)).request_count)
        pu_notify(recorder, process,
                  (pu_notice){
                      .kind = PU_NOTICE_REQUESTS, .requests = batch->requests, .request_count = batch->request_count});
    return was_gone || !pu_program_check_gone(recorder, process) || !pu_program_was_replaced(recorder, process);
}

void pu_batch_flush(pu_recorder *recorder, pu_process *process) {
    if (!process->pending.count)
        return;
    pu_batch batch;
    pu_program_attach(recorder, process);
    if (!process->walker)
        store_all(recorder, process, NULL, PU_UNREADABLE);
    else
        store_all(recorder, process, walk(recorder, process, &batch) ? &batch : NULL, PU_CODE_CHANGED);
    pu_program_learn_runtimes(recorder, process);
}

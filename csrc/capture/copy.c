#include "capture/copy.h"

#include <unistd.h>

#include "base/clock.h"
#include "capture/host.h"
#include "capture/procfs.h"

void pu_capture_release(pu_capture *capture) {
    free((void *)capture->sample.stack);
    if (capture->sample.copies)
        free(capture->sample.copies->bytes);
    free(capture->sample.copies);
    if (capture->memory)
        pu_memory_destroy(capture->memory);
    capture->memory = NULL;
    capture->sample = (pu_sample){.tid = capture->tid};
}

void pu_copy_prepare(pu_capture *capture) {
    if (capture->is_reused && capture->sample.copies && capture->sample.copies->capacity == capture->limit) {
        capture->sample.copies->size = capture->sample.copies->last_found = 0;
        return;
    }
    pu_capture_release(capture);
    pu_copies copies = {.bytes = pu_reallocate(NULL, capture->limit), .capacity = capture->limit};
    capture->memory = pu_memory_create_live(capture->tid);
    capture->sample.stack = pu_reallocate(NULL, capture->limit);
    capture->sample.copies = pu_duplicate(&copies, sizeof copies);
}

void pu_copy_fill(pu_capture *capture, uint64_t stack_end) {
    pu_sample *sample = &capture->sample;
    const uint64_t sp = sample->registers.values[pu_host.sp];
    /* The red zone may lie in a guard page. */
    for (uint64_t from = sp - pu_host.red_zone_bytes;; from = sp) {
        size_t size = stack_end > sp ? PU_MIN(capture->limit, stack_end - from) : capture->limit;
        sample->stack_address = from;
        sample->stack_size = pu_memory_read_some(capture->memory, from, (void *)sample->stack, size);
        if (sample->stack_size || from == sp)
            break;
    }
    sample->held = capture->memory;
    pu_walker_copy_heap_frames(capture->walker, sample);
    sample->held = NULL;
}

void pu_copy_finish(pu_capture *capture) {
    pu_sample *sample = &capture->sample;
    if (capture->is_reused)
        return;
    if (capture->state < PU_COPIED_BLOCKED) {
        pu_capture_release(capture);
        return;
    }
    sample->stack = pu_reallocate((void *)sample->stack, sample->stack_size);
    sample->copies->bytes = pu_reallocate(sample->copies->bytes, sample->copies->size);
    sample->copies->capacity = sample->copies->size;
}

bool pu_capture_enlarge(pu_capture *capture, pu_reason reason) {
    bool was_cut = reason == PU_TRUNCATED && capture->sample.stack_size == capture->limit;
    if (capture->limit >= PU_MAX_COPY_BYTES || !(was_cut || reason == PU_HEAP_FRAMES))
        return false;
    capture->limit *= PU_COPY_GROWTH;
    return true;
}

static bool has_not_run(int schedstat_fd, const pu_schedstat *before) {
    pu_schedstat now;
    return pu_schedstat_read(schedstat_fd, &now) && pu_schedstat_equal(before, &now);
}

/* Equal counts alone prove nothing, as they stand still between the ticks of a thread that is on a CPU. But a thread
 * that was seen off its CPU in between cannot get back on without being counted. */
static pu_capture_state copy_blocked(pu_capture *capture, int schedstat_fd) {
    pu_registers registers;
    if (schedstat_fd < 0 || !pu_schedstat_read(schedstat_fd, &capture->schedstat))
        return pu_state_from_errno();
    pu_capture_state state = pu_task_registers(capture->pid, capture->tid, &registers);
    if (state != PU_THREAD_WAITING)
        return state;
    pu_copy_prepare(capture);
    capture->sample.registers = registers;
    capture->sample.time_ns = pu_now_ns();
    pu_copy_fill(capture, capture->stack_end);
    return has_not_run(schedstat_fd, &capture->schedstat) ? PU_COPIED_BLOCKED : PU_THREAD_RUNNING;
}

void pu_capture_blocked(pu_capture *capture) {
    int schedstat_fd = pu_task_open(capture->pid, capture->tid, "schedstat");
    capture->state = copy_blocked(capture, schedstat_fd);
    pu_copy_finish(capture);
    if (schedstat_fd >= 0)
        close(schedstat_fd);
}

void pu_capture_hold(pu_capture *capture, size_t bytes) {
    pu_copies *copies = capture->sample.copies;
    capture->proven_copies_size = copies->size;
    copies->capacity += bytes;
    copies->bytes = pu_reallocate(copies->bytes, copies->capacity);
    capture->sample.held = capture->memory;
    capture->sample.time_ns = 0;
}

bool pu_capture_let_go(pu_capture *capture) {
    int schedstat_fd = pu_task_open(capture->pid, capture->tid, "schedstat");
    bool is_still = has_not_run(schedstat_fd, &capture->schedstat);
    if (schedstat_fd >= 0)
        close(schedstat_fd);
    if (!is_still)
        capture->sample.copies->size = capture->proven_copies_size;
    capture->sample.copies->last_found = 0;
    capture->sample.held = NULL;
    pu_copy_finish(capture);
    return is_still;
}

/* Opens perf's rings and events. */
#include <errno.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/host.h"
#include "capture/perf.h"
#include "capture/procfs.h"
#include "capture/threads.h"

enum {
    /* A record's size has 16 bits, and the kernel shortens the copy to fit. */
    MOST_STACK_BYTES = 65528,
    LEAST_RING_BYTES = 128 << 10,
    USUAL_RING_BYTES = 2 << 20,
    MOST_BYTES_IN_ALL_RINGS = 32 << 20,
    /* How long a ring should last unattended, and how long it must before stacks are cut shorter instead. */
    AMPLE_NS = 60000000,
    SCANT_NS = 15000000,
    /* For the target's libraries, and for saving the profile. */
    SPARE_DESCRIPTORS = 128,
    /* Not in the headers of older systems. */
    READ_LOST = 1 << 4,
};

static const uint64_t INHERIT_THREADS_ONLY = (uint64_t)1 << 35;

static int open_event(struct perf_event_attr *attributes, int tid, int cpu) {
    attributes->size = sizeof *attributes;
    attributes->type = PERF_TYPE_SOFTWARE;
    attributes->exclude_hv = attributes->use_clockid = 1;
    attributes->clockid = CLOCK_MONOTONIC;
    return (int)syscall(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static bool can_open(struct perf_event_attr attributes) {
    attributes.config = PERF_COUNT_SW_DUMMY;
    attributes.disabled = 1;
    int fd = open_event(&attributes, 0, -1);
    return fd >= 0 && !close(fd);
}

static size_t mapped_bytes(const pu_perf *perf) {
    return perf->ring_bytes + (size_t)sysconf(_SC_PAGESIZE);
}

static void close_rings(pu_perf *perf) {
    for (; perf->rings.count; perf->rings.count--) {
        const pu_perf_ring *ring = &perf->rings.items[perf->rings.count - 1];
        if (ring->page != MAP_FAILED)
            munmap(ring->page, mapped_bytes(perf));
        close(ring->fd);
    }
}

/* The rings hang on idle events of our own, so that they outlive every thread of the target. */
static bool open_rings(pu_perf *perf, int cpus) {
    struct perf_event_attr idle = {.config = PERF_COUNT_SW_DUMMY, .disabled = 1, .exclude_kernel = 1, .watermark = 1};
    idle.wakeup_watermark = (uint32_t)(perf->ring_bytes / (perf->ring_bytes < USUAL_RING_BYTES ? 4 : 2));
    for (int cpu = 0; cpu < cpus; cpu++) {
        int fd = open_event(&idle, getpid(), cpu);
        if (fd < 0 && errno == ENODEV)
            continue;
        if (fd < 0)
            return false;
        void *page = mmap(NULL, mapped_bytes(perf), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        PU_PUSH(perf->rings, {fd, cpu, page});
        if (page == MAP_FAILED)
            return false;
    }
    return perf->rings.count;
}

static uint64_t ring_lasts_ns(const pu_perf *perf) {
    return perf->ring_bytes / perf->stack_bytes * perf->options.period_ns;
}

/* An unprivileged user may lock little memory, and only trying tells how much. */
static bool open_largest_rings(pu_perf *perf) {
    const int cpus = (int)sysconf(_SC_NPROCESSORS_CONF);
    perf->stack_bytes = MOST_STACK_BYTES;
    for (perf->ring_bytes = USUAL_RING_BYTES; ring_lasts_ns(perf) < AMPLE_NS;)
        perf->ring_bytes *= 2;
    while (perf->ring_bytes * (size_t)cpus > MOST_BYTES_IN_ALL_RINGS && perf->ring_bytes > USUAL_RING_BYTES / 4)
        perf->ring_bytes /= 2;
    for (; !open_rings(perf, cpus); perf->ring_bytes /= 2) {
        int error = errno;
        bool is_too_large = perf->rings.count && (error == EPERM || error == ENOMEM);
        close_rings(perf);
        errno = is_too_large ? ENOMEM : error;
        if (!is_too_large || perf->ring_bytes == LEAST_RING_BYTES)
            return false;
    }
    /* A sample takes the room of a whole copy, however small its stack is. */
    if (ring_lasts_ns(perf) < SCANT_NS)
        perf->stack_bytes = 31 << 10;
    return true;
}

static void ask_for_new_features(struct perf_event_attr *attributes, bool with_children) {
    attributes->read_format = READ_LOST;
    uint64_t *flags = (uint64_t *)&attributes->read_format + 1;
    *flags |= with_children ? 0 : INHERIT_THREADS_ONLY;
}

pu_perf *pu_perf_create(const pu_perf_options *options) {
    pu_perf *perf = pu_allocate(sizeof *perf);
    perf->options = *options;
    perf->quit_fd = eventfd(0, EFD_CLOEXEC);
    pthread_mutex_init(&perf->lock, NULL);
    PU_PUSH(perf->periods_ns, 0);
    perf->sees_kernel = can_open((struct perf_event_attr){0});
    perf->is_old_kernel = !can_open((struct perf_event_attr){.exclude_kernel = 1, .read_format = READ_LOST});
    if (open_largest_rings(perf) && pu_thread_start(&perf->standby, pu_perf_stand_by, perf))
        return perf;
    int error = errno;
    perf->standby = 0;
    pu_perf_destroy(perf);
    errno = error;
    return NULL;
}

void pu_perf_destroy(pu_perf *perf) {
    pu_perf_close_sources(perf);
    if (perf->standby && !eventfd_write(perf->quit_fd, 1))
        pthread_join(perf->standby, NULL);
    close(perf->quit_fd);
    close_rings(perf);
    pu_perf_queue_clear(&perf->queue);
    pu_map_clear(&perf->sources);
    pu_map_clear(&perf->stack_ends);
    pu_map_clear(&perf->last_exec_ns);
    free(perf->rings.items);
    free(perf->events.items);
    free(perf->periods_ns.items);
    free(perf);
}

static struct perf_event_attr clock_attributes(const pu_perf *perf, uint64_t period_ns) {
    struct perf_event_attr attributes = {.config = PERF_COUNT_SW_CPU_CLOCK,
                                         .sample_period = period_ns,
                                         .sample_type = PU_PERF_SAMPLE_TYPE,
                                         .sample_regs_user = pu_host.perf_mask,
                                         .sample_stack_user = perf->stack_bytes,
                                         .exclude_kernel = !perf->sees_kernel,
                                         .exclude_callchain_kernel = !perf->sees_kernel,
                                         .exclude_callchain_user = 1,
                                         .inherit = 1,
                                         .sample_id_all = 1,
                                         .task = 1,
                                         .comm = 1,
                                         .comm_exec = 1,
                                         .mmap = 1,
                                         .mmap2 = 1,
                                         .context_switch = perf->options.with_switches};
    attributes.wakeup_events = perf->options.wakes_at_once && period_ns >= perf->options.period_ns;
    if (!perf->is_old_kernel)
        ask_for_new_features(&attributes, perf->options.with_children);
    return attributes;
}

/* One event for each CPU. */
static bool add_events(pu_perf *perf, struct perf_event_attr attributes, int tid, uint32_t source) {
    for (size_t i = 0; i < perf->rings.count; i++) {
        const pu_perf_ring *ring = &perf->rings.items[i];
        uint64_t id;
        int fd = open_event(&attributes, tid, ring->cpu);
        if (fd < 0)
            return false;
        PU_PUSH(perf->events, fd);
        if ((size_t)fd + SPARE_DESCRIPTORS > pu_descriptor_limit()) {
            errno = EMFILE;
            return false;
        }
        if (ioctl(fd, PERF_EVENT_IOC_ID, &id) || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd))
            return false;
        if (source)
            pu_map_put(&perf->sources, id, source);
    }
    return true;
}

uint32_t pu_perf_add_source(pu_perf *perf, int tid, uint64_t period_ns, bool at_exec) {
    struct perf_event_attr attributes = clock_attributes(perf, period_ns);
    attributes.disabled = attributes.enable_on_exec = at_exec;
    const uint32_t source = (uint32_t)perf->periods_ns.count;
    PU_PUSH(perf->periods_ns, period_ns);
    return add_events(perf, attributes, tid, source) ? source : 0;
}

bool pu_perf_add_switches(pu_perf *perf, int tid) {
    const struct perf_event_attr attributes = {.config = PERF_COUNT_SW_DUMMY,
                                               .sample_type = PU_PERF_ORIGIN_TYPE,
                                               .read_format = perf->is_old_kernel ? 0 : READ_LOST,
                                               .exclude_kernel = 1,
                                               .sample_id_all = 1,
                                               .context_switch = 1};
    return perf->options.with_switches || add_events(perf, attributes, tid, 0);
}

void pu_perf_close_sources(pu_perf *perf) {
    for (size_t i = 0; i < perf->events.count; i++) {
        uint64_t value_and_lost[2];
        if (!perf->is_old_kernel && read(perf->events.items[i], value_and_lost, sizeof value_and_lost) > 0)
            perf->lost_by_closed_events += value_and_lost[1];
        close(perf->events.items[i]);
    }
    perf->events.count = 0;
    pthread_mutex_lock(&perf->lock);
    pu_map_clear(&perf->watches);
    pthread_mutex_unlock(&perf->lock);
}

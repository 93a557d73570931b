#include "capture/tracer.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/vector.h"
#include "capture/copy.h"
#include "capture/host.h"
#include "capture/procfs.h"
#include "capture/threads.h"

enum {
    /* A thread on a CPU stops within this time, and waking up for it would lengthen its pause. */
    SPIN_NS = 30000,
    /* One that takes longer than this is waiting for a CPU, so the next is asked meanwhile. */
    PATIENCE_NS = 200000,
    LINGER_NS = 1000000000,
};

typedef struct {
    const pu_tracer_job *job;
    int child_signals;
    /* The job's first `asked` captures have been dealt with, and `awaited` of them have yet to stop. */
    size_t asked, awaited;
    bool has_tracees;
} tracer;

/* Stopping a thread that has been waiting would restart its timeout. One that a signal has stopped stays so. */
static pu_capture_state interrupt(pu_capture *capture) {
    pu_task_stat stat;
    if (!pu_task_stat_read(capture->pid, capture->tid, &stat) || stat.state == 'Z' || stat.state == 'X')
        return PU_THREAD_GONE;
    if (stat.state != 'R' && stat.state != 'T')
        return PU_THREAD_WAITING;
    if (ptrace(PTRACE_SEIZE, capture->tid, NULL, NULL) && errno != EPERM)
        return pu_state_from_errno();
    /* This fails unless the thread is ours: newly so, or since an earlier job that it was too late for. */
    return ptrace(PTRACE_INTERRUPT, capture->tid, NULL, NULL) ? PU_THREAD_DENIED : PU_THREAD_LATE;
}

static pu_capture *awaited_capture(tracer *self, int tid) {
    for (size_t i = self->asked; i--;)
        if (self->job->captures[i]->tid == tid && self->job->captures[i]->state == PU_THREAD_LATE)
            return self->job->captures[i];
    return NULL;
}

static pu_capture_state copy_stopped(pu_capture *capture) {
    uint64_t thread_pointer;
    capture->sample.time_ns = pu_now_ns();
    if (!pu_host_registers(capture->tid, &capture->sample.registers, &thread_pointer))
        return PU_THREAD_GONE;
    /* glibc and musl put a thread's local storage just above its stack. */
    pu_copy_fill(capture, thread_pointer);
    return PU_COPIED_RUNNING;
}

static void serve_stop(tracer *self, int tid, int status) {
    pu_capture *capture = awaited_capture(self, tid);
    if (capture)
        capture->state = WIFSTOPPED(status) ? copy_stopped(capture) : PU_THREAD_GONE;
    if (WIFSTOPPED(status)) {
        /* Without an event, the thread stopped on its way to a signal, which must be passed on. */
        int signal = status >> 16 ? 0 : WSTOPSIG(status);
        pu_host_hide_interruption(tid, signal);
        ptrace(PTRACE_DETACH, tid, NULL, (long)signal);
    }
    self->awaited -= capture != NULL;
}

static void serve_stops(tracer *self) {
    int status, tid;
    while ((tid = waitpid(-1, &status, WNOHANG | __WALL)) > 0)
        serve_stop(self, tid, status);
    self->has_tracees = tid == 0;
}

/* Returns whether `fd`, which may be -1, is ready. */
static bool sleep_and_serve(tracer *self, int fd, const struct timespec *timeout) {
    struct pollfd fds[] = {{.fd = self->child_signals, .events = POLLIN}, {.fd = fd, .events = POLLIN}};
    struct signalfd_siginfo ignored;
    ppoll(fds, PU_COUNT(fds), timeout, NULL);
    if (!fds[0].revents || read(self->child_signals, &ignored, sizeof ignored))
        serve_stops(self);
    return fds[1].revents;
}

static bool serve_before(tracer *self, uint64_t deadline_ns) {
    uint64_t now = pu_now_ns();
    if (now >= deadline_ns)
        return false;
    struct timespec timeout = pu_timespec(deadline_ns - now);
    sleep_and_serve(self, -1, &timeout);
    return true;
}

static void do_job(tracer *self) {
    while (self->asked < self->job->count) {
        pu_capture *capture = self->job->captures[self->asked++];
        if ((capture->state = interrupt(capture)) != PU_THREAD_LATE)
            continue;
        self->awaited++;
        const uint64_t asked_ns = pu_now_ns();
        do
            serve_stops(self);
        while (capture->state == PU_THREAD_LATE &&
               (pu_now_ns() < asked_ns + SPIN_NS || serve_before(self, asked_ns + PATIENCE_NS)));
    }
    const uint64_t deadline_ns = pu_now_ns() + self->job->timeout_ms * PU_MS;
    while (self->awaited && serve_before(self, deadline_ns)) {
    }
    self->asked = self->awaited = 0;
}

/* Our copies would keep pipes and perf events open. */
static void close_all_but(int kept) {
#ifdef SYS_close_range
    if (!syscall(SYS_close_range, kept + 1, ~0u, 0) && (!kept || !syscall(SYS_close_range, 0, kept - 1, 0)))
        return;
#endif
    for (int fd = 0, end = (int)pu_descriptor_limit(); fd < end; fd++)
        if (fd != kept)
            close(fd);
}

int pu_tracer_main(void *job) {
    tracer self = {.job = job};
    const int socket = self.job->socket;
    /* Should it be stopped when pyunwind dies, nobody else would wake it. */
    prctl(PR_SET_PDEATHSIG, SIGCONT);
    setsid();
    prctl(PR_SET_NAME, "stack-copier");
    close_all_but(socket);
    /* Whatever delays us lengthens a pause. Only a privileged user gets this. */
    setpriority(PRIO_PROCESS, 0, -20);
    pu_thread_be_prompt();
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    if ((self.child_signals = signalfd(-1, &child, SFD_NONBLOCK)) < 0)
        return 1;
    for (char byte;;) {
        if (!sleep_and_serve(&self, socket, NULL))
            continue;
        if (read(socket, &byte, 1) != 1)
            break;
        do_job(&self);
        send(socket, &byte, 1, MSG_NOSIGNAL);
    }
    /* Our exit frees a thread that has still not stopped, but would not hide the interruption from it. */
    for (uint64_t deadline_ns = pu_now_ns() + LINGER_NS; self.has_tracees && serve_before(&self, deadline_ns);) {
    }
    return 0;
}

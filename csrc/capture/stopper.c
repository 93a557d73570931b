/* Our side of the helper in tracer.h: starts it, and hands it jobs. */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/vector.h"
#include "capture/copy.h"
#include "capture/threads.h"
#include "capture/tracer.h"

enum { HELPER_STACK_BYTES = 256 * 1024, USUAL_STACK_BYTES = 32 * 1024 };

struct pu_stopper {
    pu_tracer_job job;
    pthread_t host;
    int socket;
    /* The process that started the helper, or 0. A fork of it has no helper. */
    pid_t owner;
};

/* The helper needs thread-local storage, if only for errno. It borrows that of this thread, which only waits. */
static void *host_helper(void *argument) {
    pu_tracer_job *job = argument;
    char *stack = pu_reallocate(NULL, HELPER_STACK_BYTES);
    /* With no exit signal, it is hidden from the application's own calls to wait. */
    pid_t helper = clone(pu_tracer_main, stack + HELPER_STACK_BYTES, CLONE_VM, job);
    /* A SIGSTOP for our group can catch it as it leaves, and then the SIGCONT would miss it. */
    for (int status;
         helper > 0 && TEMP_FAILURE_RETRY(waitpid(helper, &status, __WALL | WUNTRACED)) > 0 && WIFSTOPPED(status);)
        kill(helper, SIGCONT);
    close(job->socket);
    free(stack);
    return NULL;
}

static bool start(pu_stopper *stopper) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return false;
    stopper->socket = ends[0];
    stopper->job.socket = ends[1];
    if (!pu_thread_start(&stopper->host, host_helper, &stopper->job)) {
        close(ends[0]);
        close(ends[1]);
        return false;
    }
    stopper->owner = getpid();
    return true;
}

static void end(pu_stopper *stopper) {
    if (stopper->owner == getpid()) {
        shutdown(stopper->socket, SHUT_RDWR);
        pthread_join(stopper->host, NULL);
        close(stopper->socket);
    }
    stopper->owner = 0;
}

pu_stopper *pu_stopper_create(void) {
    return pu_allocate(sizeof(pu_stopper));
}

void pu_stopper_destroy(pu_stopper *stopper) {
    end(stopper);
    free(stopper);
}

static bool run_job(pu_stopper *stopper) {
    char byte = 0;
    return (stopper->owner == getpid() || start(stopper)) && send(stopper->socket, &byte, 1, MSG_NOSIGNAL) == 1 &&
           TEMP_FAILURE_RETRY(read(stopper->socket, &byte, 1)) == 1;
}

void pu_stopper_capture(pu_stopper *stopper, pu_capture **captures, size_t count, uint32_t timeout_ms) {
    for (size_t i = 0; i < count; i++) {
        pu_copy_prepare(captures[i]);
        /* Page faults are taken now rather than during the pause. */
        memset((void *)captures[i]->sample.stack, 0, PU_MIN(captures[i]->limit, USUAL_STACK_BYTES));
        captures[i]->state = PU_THREAD_DENIED;
    }
    stopper->job.captures = captures;
    stopper->job.count = count;
    stopper->job.timeout_ms = timeout_ms;
    if (count && !run_job(stopper))
        end(stopper);
    for (size_t i = 0; i < count; i++)
        pu_copy_finish(captures[i]);
}

void pu_let_parent_stop_us(void) {
    prctl(PR_SET_PTRACER, getppid());
}

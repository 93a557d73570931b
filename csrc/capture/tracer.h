/* The helper process that stops threads.
 *
 * A tracer that is itself stopped freezes its tracee. So the tracer is a process of its own, in its own session, out
 * of the reach of Ctrl-Z and of signals meant for pyunwind. It shares our memory, but never waits for us while it
 * holds a thread: it takes no lock and does not allocate. */
#pragma once

#include "include/capture.h"

typedef struct {
    /* The helper's end. One byte asks for the job below, and one answers. When the other end closes, it exits. */
    int socket;
    pu_capture **captures;
    size_t count;
    uint32_t timeout_ms;
} pu_tracer_job;

/* The helper's main function, which takes a pu_tracer_job. All signals must be blocked. */
int pu_tracer_main(void *job);

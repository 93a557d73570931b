/* Places in a C library or a linker's stubs that unwind tables leave out or get wrong, known by their instructions. */
#pragma once

#include "native/code.h"

typedef enum {
    PU_NO_LANDMARK,
    PU_SIGNAL_RETURN, /* the kernel's signal frame is at sp */
    PU_AFTER_CLONE, /* the new thread's first frame if the system call gave 0, and otherwise a function with no frame */
    PU_THREAD_START, /* a thread's first frame */
    PU_LAZY_BINDING, /* 16 bytes are pushed, and the link register is intact */
    PU_NO_FRAME,
    PU_AT_SYSTEM_CALL, /* where a blocked thread waits */
} pu_landmark;

pu_landmark pu_landmark_at(const pu_code *code, uint64_t pc);

/* Whether the pc is in the code that the kernel starts a program, or the dynamic loader, at. */
bool pu_is_program_start(const pu_code *code, uint64_t pc, bool interrupted);

/* Moves the walk from a signal frame to the frame that the signal interrupted. */
pu_reason pu_leave_signal_frame(pu_walk *walk);

/* The steps of a copy, shared by blocked and stopped threads. */
#pragma once

#include "include/capture.h"

/* Gives the capture empty buffers of its limit. */
void pu_copy_prepare(pu_capture *capture);

/* Fills them, given the sample's registers, while the thread is still. Allocates nothing.
 * `stack_end` is an address that the stack cannot reach, or 0. */
void pu_copy_fill(pu_capture *capture, uint64_t stack_end);

/* Gives back the room that was not needed: all of it if the capture failed. */
void pu_copy_finish(pu_capture *capture);

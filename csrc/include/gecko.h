/* Gecko's ProfilingStack: the labels that Firefox keeps for its own profiler, and its interpreted JS frames. */
#pragma once

#include "include/walk.h"

typedef struct {
    /* Where a thread's registration holds its ProfilingStack. */
    uint32_t stack_offset;
    /* The size of a ProfilingStackFrame, and where its flags and category pair are. */
    uint32_t frame_bytes, frame_flags;
} pu_gecko_layout;

enum { PU_GECKO_MAX_FRAME_BYTES = 64, PU_GECKO_NO_SLOT = 1 };

/* Its request. The address is a thread's id as we see it. */
enum { PU_GECKO_WANTS_SLOT };

/* `start` and `end` bound libxul. */
pu_resolver *pu_gecko_create(uint64_t start, uint64_t end);

/* Call this before any thread is given a slot. */
void pu_gecko_set_layout(pu_resolver *gecko, const pu_gecko_layout *layout);

/* Appends the next category pair. */
void pu_gecko_add_category(pu_resolver *gecko, const char *category, const char *subcategory);

/* The address of the thread-local variable that points to a thread's registration, or PU_GECKO_NO_SLOT. */
void pu_gecko_set_slot(pu_resolver *gecko, int32_t tid, uint64_t slot);

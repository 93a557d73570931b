/* The memory that one process's allocation hook writes events to, and the recorder reads. */
#pragma once

#include <stdatomic.h>

#include "include/allocations.h"
#include "include/arch.h"

enum { PU_RING_BYTES = 4 << 20, PU_MAX_EVENT_STACK = 1 << 20 };

typedef enum { PU_EVENT_PADDING, PU_EVENT_ALLOCATION, PU_EVENT_FREE } pu_event_kind;

/* A copy of the stack from its sp up follows. An event never wraps: padding, which is only its first two fields,
 * fills the end of the ring. */
typedef struct {
    /* To the next event, a multiple of 8. */
    uint32_t length, kind;
    /* Set for as long as the thread waits for its walk. */
    _Atomic uint32_t held;
    int32_t tid;
    char thread_name[16];
    uint64_t time_ns, address, size;
    pu_registers registers;
} pu_event;

typedef struct {
    /* Written by the hook. Positions only grow. */
    _Atomic uint64_t written, lost;
    /* The hook's own code, whose frames are left out. */
    uint64_t code_start, code_end;
    _Atomic pu_coverage coverage;
    /* Written by the recorder. */
    _Alignas(64) _Atomic uint64_t consumed;
    /* Asks threads to wait for their walks, since their frames live on a heap. */
    _Atomic uint32_t hold;
    _Atomic uint32_t closed;
    _Alignas(64) uint8_t events[PU_RING_BYTES];
} pu_ring;

/* The layout of the perf records that we ask for. Each follows a perf_event_header. */
#pragma once

#include <linux/perf_event.h>

#include "include/walk.h"

#define PU_PERF_ORIGIN_TYPE (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID)
#define PU_PERF_SAMPLE_TYPE                                                                                            \
    (PU_PERF_ORIGIN_TYPE | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

/* At the start of a sample, and at the end of every other record. */
typedef struct {
    int32_t pid, tid;
    uint64_t time_ns, event_id;
} pu_perf_origin;

/* PERF_RECORD_FORK and PERF_RECORD_EXIT. */
typedef struct {
    int32_t pid, parent_pid, tid, parent_tid;
} pu_perf_task;

typedef struct {
    int32_t pid, tid;
    char name[];
} pu_perf_comm;

typedef struct {
    int32_t pid, tid;
    uint64_t address, size, offset;
    uint32_t major, minor;
    uint64_t inode, inode_generation;
    uint32_t protection, flags;
    char path[];
} pu_perf_mmap;

typedef struct {
    uint64_t event_id, count;
} pu_perf_loss;

/* The kernel's return addresses, youngest first. */
typedef struct {
    const uint64_t *addresses;
    size_t count;
} pu_kernel_chain;

static inline const pu_perf_origin *pu_perf_origin_of(const struct perf_event_header *record) {
    if (record->type == PERF_RECORD_SAMPLE)
        return (const pu_perf_origin *)(record + 1);
    return (const pu_perf_origin *)((const uint8_t *)record + record->size) - 1;
}

/* The word that says how many bytes of stack follow it, and the user's sp, which is 0 if there are no registers. */
uint64_t *pu_perf_stack_field(const struct perf_event_header *record, uint64_t *sp);

/* For a sample from a pu_perf_queue. The results point into it. */
void pu_perf_read_sample(const struct perf_event_header *record, pu_sample *sample, pu_kernel_chain *kernel);

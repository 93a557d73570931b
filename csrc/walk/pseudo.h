/* Pseudo frames are those that a program keeps apart from its machine stack: labels, an interpreter's frames.
 * A resolver finds them once the machine stack is walked, and says which physical frame holds each. */
#pragma once

#include "walk/walk.h"

/* Where a pseudo frame goes, next to its holder. */
typedef enum { PU_CALLED_BY_HOLDER, PU_INSTEAD_OF_HOLDER, PU_CALLER_OF_HOLDER } pu_pseudo_place;

typedef struct {
    uint64_t sp;
    /* An index of `physical`, or `physical_count` for a frame that is older than all of them. */
    uint32_t holder;
    pu_pseudo_place place;
    uint32_t site;
    /* Set by pu_pseudo_add. */
    uint32_t sequence;
} pu_pseudo_frame;

typedef struct {
    const pu_sample *sample;
    /* The walked frames, youngest first, and whether they reach the root. There is at least one. */
    const pu_entry *physical;
    uint32_t physical_count;
    bool complete;

    /* The rest is the walker's side. */
    uint32_t own_stack_start;
    PU_VECTOR(pu_pseudo_frame) frames;
    PU_VECTOR(uint64_t) positions;
    PU_VECTOR(uint32_t) order;
    pu_entries merged;
    pu_map sites_by_run;
} pu_pseudo_stack;

/* Code addresses from `start` up to `end`. */
typedef struct {
    uint64_t start, end;
} pu_code_range;

static inline bool pu_code_range_holds(pu_code_range range, uint64_t pc) {
    return pc - range.start < range.end - range.start;
}

/* Whether any physical frame runs code in the range. */
bool pu_pseudo_passes_through(const pu_pseudo_stack *stack, pu_code_range range);

/* The physical frame whose stack bytes include the address, or `physical_count`. */
uint32_t pu_pseudo_holder(const pu_pseudo_stack *stack, uint64_t address);

/* Frames that share a holder and a place must be added youngest first. */
static inline void pu_pseudo_add(pu_pseudo_stack *stack, pu_pseudo_frame frame) {
    frame.sequence = (uint32_t)stack->frames.count;
    PU_PUSH(stack->frames, frame);
}

/* The one site for a single frame. */
uint32_t pu_pseudo_site(pu_resolver *resolver, const char *how, const pu_function *function, pu_kind kind,
                        uint32_t line);

/* The rest is the walker's side. */

/* Merges every source's frames into the entries. Returns how the stack then ends. */
pu_reason pu_pseudo_merge(pu_walker *walker, const pu_sample *sample, pu_entries *entries, pu_reason reason);
void pu_pseudo_clear(pu_pseudo_stack *stack);

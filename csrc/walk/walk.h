/* The state of one walk: the frame it is at, and the frames it has found. */
#pragma once

#include "walk/rule.h"
#include "walk/sample.h"

typedef PU_VECTOR(pu_entry) pu_entries;

typedef struct {
    const pu_sample *sample;
    const pu_arch *arch;
    pu_walker *walker;
    pu_entries *entries;

    /* `sp` is the one that the frame's own code sees: HotSpot's "unextended sp". */
    uint64_t pc, sp, fp;
    /* A bit for each known register. Only an interrupted frame knows any but the callee-saved ones. */
    uint32_t known;
    /* The others: the sample's in the youngest frame, later `restored`. */
    const uint64_t *registers;
    uint64_t restored[PU_REGISTER_COUNT];
    /* The pc is the next instruction to run, not a return address: the youngest frame, or one under a signal. */
    bool interrupted;

    /* Most frames need only sp and fp, so others are dropped. A step that misses one sets `wants_all_registers` and
     * fails; the walk then starts again with `all_registers`. */
    bool wants_all_registers, all_registers;

    /* Zero at the start of a walk: a bit for each resolver that has met a frame which bears on older ones.
     * No other walk takes a step from then until this one ends. */
    uint32_t marks;
} pu_walk;

static inline bool pu_walk_knows(const pu_walk *walk, uint8_t reg) {
    return reg < PU_REGISTER_COUNT && (walk->known >> reg & 1);
}

static inline bool pu_walk_register(const pu_walk *walk, uint8_t reg, uint64_t *value) {
    if (reg != walk->arch->sp && !pu_walk_knows(walk, reg))
        return false;
    *value = reg == walk->arch->sp ? walk->sp : reg == walk->arch->fp ? walk->fp : walk->registers[reg];
    return true;
}

static inline void pu_walk_set_fp(pu_walk *walk, uint64_t fp) {
    walk->fp = fp;
    walk->known |= (uint32_t)1 << walk->arch->fp;
}

/* Adds the present frame to the stack. */
static inline void pu_walk_emit(pu_walk *walk, uint32_t site) {
    PU_PUSH(*walk->entries, {walk->pc, walk->sp, site});
}

/* Moves to the caller, keeping fp and no other register. Fails unless the stack has shrunk or, in an interrupted
 * frame, at least hardly grown. */
pu_reason pu_walk_return(pu_walk *walk, uint64_t return_address, uint64_t sp);

/* Moves to the caller by a fixed-size, frame pointer or path rule. Emits nothing. */
pu_reason pu_walk_apply(pu_walk *walk, const pu_rule *rule);

/* Moves to a frame that a signal interrupted, which may be on another stack. */
void pu_walk_interrupt(pu_walk *walk, const pu_registers *registers);

/* Finds a way through machine code to a point where the frame's layout is known.
 *
 * Every way between two instructions moves sp by the same amount, so any one will do, and branch conditions do not
 * matter. Replaying its effects (walk/future.h) turns a half-built or half-removed frame into a whole one or none. */
#pragma once

#include "arch/instruction.h"
#include "base/vector.h"

typedef enum {
    PU_PASS,     /* go on: into both arms of a branch, over a call */
    PU_SKIP,     /* go on with the next instruction, as if this one were not there */
    PU_DEAD_END, /* try another way */
    PU_FALLBACK, /* an end, if no way reaches a goal */
    PU_GOAL,
} pu_verdict;

typedef struct {
    const pu_arch *arch;
    void *context;
    /* The code at an address and in `size` how much of it there is, or NULL outside the code being searched. */
    const uint8_t *(*fetch)(void *context, uint64_t address, size_t *size);
    /* Judges the moment before an instruction runs. Returns, indirect jumps and traps cannot be passed. */
    pu_verdict (*judge)(void *context, uint64_t address, const pu_instruction *instruction);
    /* The most instructions to look at. */
    size_t budget;
} pu_path_query;

typedef struct {
    uint64_t address;
    size_t effect_count;
} pu_fork;

typedef PU_VECTOR(pu_effect) pu_effects;

/* Stands in a path for each call that it passes over. It changes nothing. */
#define PU_CALL_MARK ((pu_effect){PU_FORGET, PU_TEMPORARY, PU_NO_REGISTER, 0})

/* A result, and scratch space that the next search reuses. A zeroed path is ready. */
typedef struct {
    /* The effects of the instructions before `end`. */
    pu_effects effects;
    uint64_t end;
    pu_instruction last;

    pu_effects fallback;
    PU_VECTOR(pu_fork) forks;
    PU_VECTOR(uint64_t) followed;
} pu_path;

bool pu_path_find(pu_path *path, const pu_path_query *query, uint64_t start);

/* Whether any effect on the path writes the register. */
bool pu_path_writes(const pu_path *path, uint8_t reg);

/* Appends the effects of the last instruction: for a return, the path then ends in the caller. */
void pu_path_include_last(pu_path *path);

/* Appends the effects of leaving a whole frame of `size` bytes whose top two words are the caller's fp and the return
 * address. With size 0, of a return instruction where there is no frame. */
void pu_path_add_return(pu_path *path, const pu_arch *arch, int32_t size);

/* Drops the effects that none of the registers in the mask, nor a store, depends on. */
void pu_path_keep(pu_path *path, uint64_t registers);

/* Drops the effects, stores included, that have no bearing on the caller's pc, sp and fp, or the `more` registers. */
void pu_path_keep_return(pu_path *path, const pu_arch *arch, uint32_t more);

void pu_path_clear(pu_path *path);

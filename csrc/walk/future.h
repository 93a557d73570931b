/* What a frame's registers and stack will be once the effects of a path (arch/path.h) have happened. */
#pragma once

#include "arch/instruction.h"
#include "walk/walk.h"

enum { PU_FUTURE_STORES = 96 };

typedef struct {
    const pu_walk *walk;
    uint64_t values[PU_PATH_REGISTER_COUNT];
    uint64_t known;
    struct {
        uint64_t address, value;
        bool known;
    } stores[PU_FUTURE_STORES];
    size_t store_count;
} pu_future;

/* A walk with no sample is a probe: reading the word at an address gives this, which shows where it came from. */
#define PU_PROBED_WORD(address) ((uint64_t)1 << 60 | (uint64_t)(address) << 16)
#define PU_PROBE_LIMIT ((uint64_t)1 << 40)

/* Replays the effects on the walk's present frame. False if they store more than fits. */
bool pu_future_run(pu_future *future, const pu_walk *walk, const pu_effect *effects, size_t count);

bool pu_future_register(const pu_future *future, uint8_t reg, uint64_t *value);
pu_reason pu_future_word(const pu_future *future, uint64_t address, uint64_t *value);

/* Moves the walk to the caller, for a path that includes its return instruction. */
pu_reason pu_future_return(const pu_future *future, pu_walk *walk);

/* Whether a piece of V8's machine code has a frame at an instruction, and where its return address is if it has none.
 *
 * Every frame of V8's is linked by fp, and no code uses that register for anything else. So the code itself tells:
 * copying sp to fp builds a frame, and loading fp removes one. */
#pragma once

#include "arch/path.h"
#include "base/intern.h"
#include "walk/future.h"

/* The stack before an instruction. */
typedef struct {
    bool is_reached : 1;
    /* The return address is being moved down, from where the register `old_sp` points. */
    bool is_shifting : 1;
    uint8_t old_sp;
    /* How many frames the code has built. */
    uint8_t depth;
} pu_v8_state;

/* A copy of some code. Addresses in it count from `start`, whichever copy of it runs. */
typedef struct {
    uint64_t start;
    uint8_t *bytes;
    uint32_t size;
    /* For each byte, made on demand. */
    pu_v8_state *states;
} pu_v8_text;

typedef struct {
    const pu_arch *arch;
    pu_path path;
    /* The effects that all rules replay, each list stored once. */
    pu_interner replays;
} pu_v8_shapes;

/* What a replay ends with. */
typedef enum {
    PU_V8_RETURNS,      /* it has returned */
    PU_V8_LEAVES,       /* it is about to jump to other code, which will return in its place */
    PU_V8_BUILDS_FRAME, /* it has just built its frame */
} pu_v8_ending;

typedef struct {
    uint32_t effects;
    pu_v8_ending ending;
} pu_v8_replay;

/* 1 if the instruction builds a frame, -1 if it removes one, and otherwise 0. */
int pu_v8_frame_change(const pu_arch *arch, const pu_instruction *instruction);
bool pu_v8_loses_sp(const pu_arch *arch, const pu_instruction *instruction);
pu_v8_state pu_v8_state_at(const pu_arch *arch, pu_v8_text *text, uint32_t offset, uint8_t entry_depth);

const uint8_t *pu_v8_text_at(const pu_v8_text *text, uint64_t address, size_t *size);
bool pu_v8_follows_call(const pu_v8_shapes *shapes, const pu_v8_text *text, uint32_t offset);

/* For a builtin, which may be entered with `entry_depth` frames that it treats as its own. */
bool pu_v8_builtin_has_frame(pu_v8_shapes *shapes, pu_v8_text *text, uint32_t offset, uint8_t entry_depth);
/* For a JS function or a regular expression, which have a frame everywhere but at their two ends. */
bool pu_v8_function_has_frame(pu_v8_shapes *shapes, const pu_v8_text *text, uint32_t offset);
/* For baseline code, which leaves its frame to a builtin to remove. */
bool pu_v8_baseline_has_frame(pu_v8_shapes *shapes, const pu_v8_text *text, uint32_t offset);

/* The plain rule for code that has its frame. Code that C calls may keep saved registers above it. */
void pu_v8_frame_rule(pu_rule *rule);
void pu_v8_c_frame_rule(pu_v8_shapes *shapes, const pu_v8_text *text, pu_rule *rule);

/* The way from an instruction that has no frame to the nearest point where the return address is known. */
bool pu_v8_plan_frameless(pu_v8_shapes *shapes, const pu_v8_text *text, uint32_t offset, pu_v8_replay *replay);
/* The same for the start of baseline code, which may end by calling the builtin that builds its frame. */
bool pu_v8_plan_entry(pu_v8_shapes *shapes, const pu_v8_text *text, uint32_t offset, pu_v8_replay *replay);
/* The way to the code's own return instruction, through any frames that it builds. */
bool pu_v8_plan_return(pu_v8_shapes *shapes, const pu_v8_text *text, uint32_t offset, pu_v8_replay *replay);

/* Moves the walk to the caller. `future` is left at the end of the replay. */
pu_reason pu_v8_replay_to_caller(const pu_v8_shapes *shapes, pu_v8_replay replay, pu_walk *walk, pu_future *future);
/* Moves the walk to the caller of the frame that `future` has. */
pu_reason pu_v8_leave_future_frame(const pu_future *future, pu_walk *walk);

/* What the instructions themselves say about a frame. */
#pragma once

#include "native/code.h"

/* The frame that a function has built by the time it reaches some pc. Depths count down from the caller's sp. */
typedef struct {
    int32_t sp_depth, fp_depth;
    bool knows_sp, knows_fp;
    /* Otherwise the way ends at a switch, whose cases have its frame unless they push arguments. */
    bool is_exact;
    /* As in a rule. */
    int32_t pc_offset, fp_offset;
} pu_shape;

/* Follows the code from a function's start to the instruction that holds an address. */
bool pu_shape_at(pu_native *native, const pu_code *code, uint64_t start, uint64_t pc, pu_shape *shape);

/* Where the frame that is whole at an address began to be built, or 0. */
uint64_t pu_find_prologue(pu_native *native, const pu_code *code, uint64_t address);

/* Replaces the plain rule that the tables gave for an interrupted frame, if they are of a kind that leaves something
 * out and the instructions disagree. */
bool pu_refine_rule(pu_native *native, const pu_code *code, const pu_walk *walk, const pu_fde *fde, pu_rule *rule);

/* For code without unwind tables: a plain or path rule for the walk's frame. What it gives must still be checked.
 * Without `may_use_fp` the rule goes by sp. */
bool pu_analyse_frame(pu_native *native, const pu_code *code, const pu_walk *walk, bool may_use_fp, pu_rule *rule);

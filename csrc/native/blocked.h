/* A blocked thread is known by pc and sp alone. These find the register that its frame's rule needs besides. */
#pragma once

#include "native/code.h"

/* blocked.c */

/* Old frames linger on a stack, but their callers do not lead back to the root. Fails unless these do, as far as
 * plain native rules go. */
pu_reason pu_check_callers(pu_native *native, pu_walk trial);

/* The function that holds an address, unless it is too large to read through. */
bool pu_function_at(pu_native *native, uint64_t address, pu_code *code, pu_range *function);

/* Sets the walk's fp, for a frame whose row needs it. */
pu_reason pu_recover_fp(pu_native *native, pu_walk *walk, const pu_described_frame *frame);

/* link.c */

/* Moves the walk out of an AArch64 leaf function, whose return address is only in the link register. */
pu_reason pu_recover_link(pu_native *native, pu_walk *walk, const pu_rule *leaf);

/* A blocked thread is known by pc and sp alone. These find the register that its frame's rule needs besides. */
#pragma once

#include "native/resolver.h"

/* Sets the walk's fp, for a frame whose row needs it. */
pu_reason pu_recover_fp(pu_native *native, pu_walk *walk, const pu_described_frame *frame);

/* Moves the walk out of an AArch64 leaf function, whose return address is only in the link register. */
pu_reason pu_recover_link(pu_native *native, pu_walk *walk, const pu_rule *leaf);

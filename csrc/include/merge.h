/* The merge step: three stacks of one thread become one, ordered by stack address. */
#pragma once

#include "include/vocabulary.h"

/* In place of a label's address: it takes that of the last label before it that has one, or it is left out. */
enum { PU_MERGE_INHERITED = 0, PU_MERGE_DROPPED = 1 };

/* `addresses` holds those of the native frames, then the JS frames, then the labels. Frames are youngest first and
 * labels oldest first. */
typedef struct {
    uint64_t *addresses;
    size_t native_count, js_count, label_count;
} pu_merge_input;

/* The index of the first address that is out of order in its own stack, or -1. */
int64_t pu_merge_find_disorder(const pu_merge_input *input);

/* Writes indexes of `addresses` to `order`, youngest first, and returns how many. Inherited addresses are filled in;
 * with no label before them they are UINT64_MAX. At one address, JS frames are younger than labels, either replaces
 * all native frames, and each stack keeps its own order. */
size_t pu_merge(const pu_merge_input *input, uint32_t *order);

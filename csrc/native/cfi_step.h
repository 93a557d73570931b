/* Applying a row of call frame information to a walk. */
#pragma once

#include "native/cfi.h"
#include "walk/walk.h"

/* Fills in the rule's kind and offsets, if a plain rule can say all that the row says about pc, sp and fp. */
bool pu_row_simplify(const pu_row *row, const pu_arch *arch, pu_rule *rule);

/* Moves the walk to the caller, with every register that can be restored. `table` holds the row's expressions. */
pu_reason pu_row_step(const pu_row *row, pu_cfi_table *table, pu_walk *walk);

/* Evaluates a DWARF expression in the walk's frame. `first` is pushed before it starts, unless it is NULL. */
pu_reason pu_expression_evaluate(pu_cursor code, const pu_walk *walk, const uint64_t *first, uint64_t *result);

/* The labels of pyunwind_labels.h, which lie in the stack frames of the functions that opened them. */
#pragma once

#include "include/walk.h"

pu_resolver *pu_labels_create(void);

/* Replaces the modules that use labels. `bounds` has the start and the end of each. */
void pu_labels_set_modules(pu_resolver *labels, const uint64_t *bounds, size_t count);

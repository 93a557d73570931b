/* An index from address to the entry of a table: functions by symbol, by unwind record or by compilation unit. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

typedef struct {
    uint64_t start;
    uint32_t size, entry;
} pu_span;

typedef PU_VECTOR(pu_span) pu_spans;

/* By start, in linear time. Equal ones keep their order. */
void pu_spans_sort(pu_spans *spans);

/* How many start at or before the address. */
size_t pu_spans_up_to(const pu_spans *spans, uint64_t address);

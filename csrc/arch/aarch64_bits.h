/* The fields of an AArch64 instruction. */
#pragma once

#include "base/cursor.h"

static inline uint32_t bits(uint32_t word, unsigned low, unsigned count) {
    return word >> low & ((1u << count) - 1);
}

static inline int64_t signed_bits(uint32_t word, unsigned low, unsigned count) {
    return pu_sign_extend(bits(word, low, count), count);
}

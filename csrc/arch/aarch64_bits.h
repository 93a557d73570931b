/* The fields of an AArch64 instruction. */
#pragma once

#include "base/cursor.h"

static inline uint32_t bits(uint32_t word, unsigned low, unsigned count) {
    return word >> low & ((1u << count) - 1);
}

static inline int64_t signed_bits(uint32_t word, unsigned low, unsigned count) {
    return pu_sign_extend(bits(word, low, count), count);
}

static inline uint64_t adr_offset(uint32_t word) {
    return (uint64_t)signed_bits(word, 5, 19) << 2 | bits(word, 29, 2);
}

/* What the `adrp` at an address yields. */
static inline uint64_t adrp_page(uint32_t word, uint64_t address) {
    return ((address >> 12) + adr_offset(word)) << 12;
}

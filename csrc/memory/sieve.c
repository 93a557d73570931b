#include <string.h>

#include "base/cursor.h"
#include "base/map.h"
#include "base/vector.h"
#include "include/recorded.h"

enum { FILTER_BITS = 14 };

struct pu_sieve {
    /* By a hash of the start. It is small enough to stay in the processor's cache. */
    bool filter[1 << FILTER_BITS];
    /* From a start to its last text, and from each text to the one before with that start. Both count from 1. */
    pu_map last;
    pu_map words;
    size_t earlier[];
};

static inline uint32_t start_at(const char *bytes) {
    uint32_t start;
    _Static_assert(sizeof start == PU_SIEVE_BYTES, "a start is one word");
    memcpy(&start, bytes, sizeof start);
    return start;
}

static inline uint32_t place_of(uint32_t start) {
    return start * 0x9e3779b1u >> (32 - FILTER_BITS);
}

pu_sieve *pu_sieve_create(const char *starts, size_t count) {
    pu_sieve *sieve = pu_allocate(sizeof *sieve + count * sizeof *sieve->earlier);
    for (size_t i = 0; i < count; i++) {
        const uint32_t start = start_at(starts + i * PU_SIEVE_BYTES);
        sieve->filter[place_of(start)] = true;
        sieve->earlier[i] = pu_map_get(&sieve->last, start);
        pu_map_put(&sieve->last, start, i + 1);
    }
    return sieve;
}

void pu_sieve_destroy(pu_sieve *sieve) {
    pu_map_clear(&sieve->last);
    pu_map_clear(&sieve->words);
    free(sieve);
}

void pu_sieve_scan(const pu_sieve *sieve, const char *bytes, size_t size, bool *seen) {
    for (size_t at = 0; at + PU_SIEVE_BYTES <= size; at++) {
        const uint32_t start = start_at(bytes + at);
        if (!sieve->filter[place_of(start)])
            continue;
        for (size_t text = pu_map_get(&sieve->last, start); text && !seen[text - 1]; text = sieve->earlier[text - 1])
            seen[text - 1] = true;
    }
}

void pu_sieve_add_words(pu_sieve *sieve, const char *text, size_t size) {
    for (size_t at = 0; at + PU_SIEVE_WORD_BYTES <= size; at++)
        pu_map_put(&sieve->words, pu_load((const uint8_t *)text + at, PU_SIEVE_WORD_BYTES), true);
}

size_t pu_sieve_next_word(const pu_sieve *sieve, const char *bytes, size_t size, size_t from) {
    for (size_t at = from; at + PU_SIEVE_WORD_BYTES <= size; at += PU_SIEVE_WORD_BYTES)
        if (pu_map_get(&sieve->words, pu_load((const uint8_t *)bytes + at, PU_SIEVE_WORD_BYTES)))
            return at;
    return size;
}

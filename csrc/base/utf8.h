#pragma once

#include <stddef.h>
#include <stdint.h>

/* Writes up to four bytes, and returns how many. */
static inline size_t pu_put_utf8(char *text, uint32_t character) {
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned tail = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    text[0] = (char)(leads[tail] | character >> 6 * tail);
    for (unsigned i = 1; i <= tail; i++)
        text[i] = (char)(0x80 | (character >> 6 * (tail - i) & 63));
    return tail + 1;
}

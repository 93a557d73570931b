#include "native/spans.h"

enum { DIGIT_BITS = 9, DIGITS = 1 << DIGIT_BITS };

void pu_spans_sort(pu_spans *spans) {
    uint64_t varying = 0;
    for (size_t i = 1; i < spans->count; i++)
        varying |= spans->items[i].start ^ spans->items[0].start;
    if (!varying)
        return;
    pu_span *from = spans->items, *to = pu_reallocate(NULL, spans->count * sizeof *to);
    for (unsigned shift = 0; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
        size_t places[DIGITS + 1] = {0};
        for (size_t i = 0; i < spans->count; i++)
            places[(from[i].start >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < spans->count; i++)
            to[places[(from[i].start >> shift) % DIGITS]++] = from[i];
        pu_span *sorted = to;
        to = from;
        from = sorted;
    }
    free(to);
    spans->items = from;
    spans->capacity = spans->count;
}

size_t pu_spans_up_to(const pu_spans *spans, uint64_t address) {
    size_t low = 0, high = spans->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (spans->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

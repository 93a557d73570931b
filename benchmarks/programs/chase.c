/* The least that any unwinder could do: follow a chain of frame pointers, and note each return address. */
#include <stddef.h>
#include <stdint.h>

/* Each record is the address of the next, or 0, and a return address. Returns the number of frames. */
size_t chase(const uint64_t *const *firsts, size_t count, uint64_t *volatile addresses) {
    size_t frames = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t *next = addresses;
        for (const uint64_t *record = firsts[i]; record; record = (const uint64_t *)record[0])
            *next++ = record[1];
        frames += (size_t)(next - addresses);
    }
    return frames;
}

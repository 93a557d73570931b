#include "walk/sample.h"

#include "memory/memory.h"

typedef struct {
    uint64_t address, size;
} piece;

static size_t piece_bytes(uint64_t size) {
    return sizeof(piece) + ((size + 7) & ~(uint64_t)7);
}

static bool copy_from(const uint8_t *bytes, piece have, uint64_t address, void *into, size_t size) {
    uint64_t offset = address - have.address;
    if (offset >= have.size || have.size - offset < size)
        return false;
    memcpy(into, bytes + offset, size);
    return true;
}

static bool search(pu_copies *copies, size_t at, size_t end, uint64_t address, void *into, size_t size) {
    for (piece have; at < end && copies->size - at >= sizeof have; at += piece_bytes(have.size)) {
        memcpy(&have, copies->bytes + at, sizeof have);
        if (have.size > copies->size - at - sizeof have)
            return false;
        if (copy_from(copies->bytes + at + sizeof have, have, address, into, size)) {
            copies->last_found = at;
            return true;
        }
    }
    return false;
}

static void keep(pu_copies *copies, uint64_t address, const void *bytes, size_t size) {
    if (copies->capacity < copies->size + piece_bytes(size))
        return;
    uint8_t *at = memset(copies->bytes + copies->size, 0, piece_bytes(size));
    memcpy(at, &(piece){address, size}, sizeof(piece));
    memcpy(at + sizeof(piece), bytes, size);
    copies->size += piece_bytes(size);
}

static inline pu_reason read_from(const pu_sample *sample, pu_memory *held, uint64_t address, void *into, size_t size) {
    if (copy_from(sample->stack, (piece){sample->stack_address, sample->stack_size}, address, into, size))
        return PU_OK;
    pu_copies *copies = sample->copies;
    if (held) {
        if (!pu_memory_read(held, address, into, size))
            return PU_UNREADABLE;
        if (copies)
            keep(copies, address, into, size);
        return PU_OK;
    }
    if (copies && (search(copies, copies->last_found, copies->size, address, into, size) ||
                   search(copies, 0, copies->last_found, address, into, size)))
        return PU_OK;
    return PU_TRUNCATED;
}

pu_reason pu_sample_read(const pu_sample *sample, uint64_t address, void *into, size_t size) {
    return read_from(sample, sample->held, address, into, size);
}

pu_reason pu_sample_peek(const pu_sample *sample, uint64_t address, void *into, size_t size) {
    return read_from(sample, sample->held ? pu_memory_ahead(sample->held) : NULL, address, into, size);
}

void pu_sample_want(const pu_sample *sample, uint64_t address, size_t size) {
    if (sample->held)
        pu_memory_want(sample->held, address, size);
}

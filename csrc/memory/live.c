/* The memory of a live process, through process_vm_readv. */
#include <errno.h>
#include <sys/uio.h>

#include "base/vector.h"
#include "memory/memory.h"

enum { READS_PER_CALL = 256 };

typedef struct {
    pu_memory base;
    int pid;
} live_memory;

static size_t transfer(pu_memory *memory, const struct iovec *local, const struct iovec *remote, size_t count) {
    ssize_t done = process_vm_readv(((live_memory *)memory)->pid, local, count, remote, count, 0);
    return done < 0 ? 0 : (size_t)done;
}

static size_t read_some(pu_memory *memory, uint64_t address, void *into, size_t size) {
    return transfer(memory, &(struct iovec){into, size}, &(struct iovec){(void *)address, size}, 1);
}

static void gather(pu_memory *memory, pu_read *reads, size_t count) {
    struct iovec local[READS_PER_CALL], remote[READS_PER_CALL];
    while (count) {
        size_t asked = PU_MIN(count, READS_PER_CALL), settled = 0;
        for (size_t i = 0; i < asked; i++) {
            local[i] = (struct iovec){reads[i].into, reads[i].size};
            remote[i] = (struct iovec){(void *)reads[i].address, reads[i].size};
        }
        size_t bytes = transfer(memory, local, remote, asked);
        for (; settled < asked && reads[settled].size <= bytes; settled++) {
            reads[settled].ok = true;
            bytes -= reads[settled].size;
        }
        /* The kernel gives up at the first read that fails, or before all of them if one is malformed. */
        if (settled < asked) {
            pu_read *next = &reads[settled++];
            next->ok = pu_memory_read(memory, next->address, next->into, next->size);
        }
        reads += settled;
        count -= settled;
    }
}

static int probe(pu_memory *memory) {
    uint8_t byte;
    errno = 0;
    return read_some(memory, 0, &byte, 1) ? 0 : errno;
}

static bool is_gone(pu_memory *memory) {
    return probe(memory) == ESRCH;
}

bool pu_memory_is_forbidden(pu_memory *live) {
    int error = probe(live);
    return error == EPERM || error == EACCES || error == ENOSYS;
}

void pu_memory_cut_off(pu_memory *live) {
    ((live_memory *)live)->pid = 0;
}

pu_memory *pu_memory_create_live(int pid) {
    live_memory memory = {{.read_some = read_some, .gather = gather, .is_gone = is_gone}, pid};
    return pu_duplicate(&memory, sizeof memory);
}

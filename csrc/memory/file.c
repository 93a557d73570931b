/* Files and buffers as memories. A file is never mapped: its owner could truncate it under us. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/vector.h"
#include "memory/memory.h"

typedef struct {
    pu_memory base;
    int descriptor;
} file_memory;

static size_t read_file(pu_memory *memory, uint64_t offset, void *into, size_t size) {
    size_t done = 0;
    while (done < size) {
        ssize_t got =
            pread(((file_memory *)memory)->descriptor, (char *)into + done, size - done, (off_t)(offset + done));
        if (got > 0)
            done += (size_t)got;
        else if (!got || errno != EINTR)
            break;
    }
    return done;
}

void pu_memory_close_file(pu_memory *memory) {
    file_memory *file = (file_memory *)memory;
    if (file->descriptor >= 0)
        close(file->descriptor);
    file->descriptor = -1;
}

pu_memory *pu_memory_create_file(int descriptor) {
    file_memory memory = {{.read_some = read_file, .release = pu_memory_close_file}, descriptor};
    return pu_duplicate(&memory, sizeof memory);
}

typedef struct {
    pu_memory base;
    const uint8_t *bytes;
    size_t size;
} buffer_memory;

static size_t read_buffer(pu_memory *memory, uint64_t offset, void *into, size_t size) {
    const buffer_memory *buffer = (buffer_memory *)memory;
    if (offset >= buffer->size)
        return 0;
    size = PU_MIN(size, buffer->size - offset);
    memcpy(into, buffer->bytes + offset, size);
    return size;
}

pu_memory *pu_memory_create_bytes(const void *bytes, size_t size) {
    buffer_memory memory = {{.read_some = read_buffer}, bytes, size};
    return pu_duplicate(&memory, sizeof memory);
}

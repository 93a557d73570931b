/* The contents of str and bytes objects. */
#include "base/utf8.h"
#include "cpython/cpython.h"

enum { MAX_BYTES_OBJECT = 64 << 20, PIECE_BYTES = 4096 };

pu_reason pu_py_find_string(const pu_cpython_layout *layout, const pu_sample *sample, uint64_t address,
                            pu_py_buffer *buffer) {
    enum { WIDTH = 7, COMPACT = 8, ASCII = 16, STATE_BITS = 5 };
    uint8_t fields[PU_PY_STRUCT_BYTES];
    /* The rest of the state's word is stale. If that is text from the environment, a snapshot zeroes the whole word. */
    const uint32_t state_bytes = (layout->string_kind_shift + STATE_BITS + 7) / 8;
    pu_reason reason =
        pu_sample_read(sample, address, fields, PU_MAX(layout->string_length + 8, layout->string_state + state_bytes));
    if (reason != PU_OK)
        return reason;
    uint32_t state = (uint32_t)pu_load(fields + layout->string_state, state_bytes) >> layout->string_kind_shift;
    uint8_t width = state & WIDTH;
    if (width != 1 && width != 2 && width != 4)
        return PU_BAD_FRAME;
    uint64_t length = PU_MIN(pu_py_word(fields, layout->string_length), PU_MAX_NAME_BYTES);
    *buffer = (pu_py_buffer){address + layout->string_compact_data, length * width, width};
    if (!(state & COMPACT))
        return pu_sample_word(sample, buffer->data, &buffer->data);
    if (state & ASCII)
        buffer->data = address + layout->string_ascii_data;
    return PU_OK;
}

pu_reason pu_py_find_bytes(const pu_cpython_layout *layout, const pu_sample *sample, uint64_t address,
                           pu_py_buffer *buffer) {
    *buffer = (pu_py_buffer){.data = address + layout->bytes_data, .width = 1};
    pu_reason reason = pu_sample_word(sample, address + layout->bytes_size, &buffer->size);
    return reason == PU_OK && buffer->size > MAX_BYTES_OBJECT ? PU_BAD_FRAME : reason;
}

pu_reason pu_py_read_buffer(const pu_sample *sample, const pu_py_buffer *buffer, uint8_t *into) {
    uint8_t unused[PIECE_BYTES];
    if (!into && buffer->size > sample->copies->capacity - sample->copies->size)
        return PU_TRUNCATED;
    for (uint64_t done = 0; done < buffer->size; done += PIECE_BYTES) {
        size_t size = PU_MIN(buffer->size - done, PIECE_BYTES);
        pu_reason reason = pu_sample_read(sample, buffer->data + done, into ? into + done : unused, size);
        if (reason != PU_OK)
            return reason;
    }
    return PU_OK;
}

uint32_t pu_py_intern_text(pu_names *names, const uint8_t *characters, const pu_py_buffer *buffer) {
    char text[PU_MAX_NAME_BYTES + 4];
    size_t size = 0;
    for (size_t at = 0; at < buffer->size && size < PU_MAX_NAME_BYTES; at += buffer->width)
        size += pu_put_utf8(text + size, (uint32_t)pu_load(characters + at, buffer->width));
    return pu_names_string(names, text, size);
}

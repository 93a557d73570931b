/* Source position tables, which map offsets in bytecode or machine code to places in a script. */
#include "v8/functions.h"

static int64_t unzigzag(uint64_t value) {
    return (int64_t)(value >> 1) ^ -(int64_t)(value & 1);
}

pu_v8_position pu_v8_unpack_position(uint64_t packed) {
    enum { IS_EXTERNAL = 1, POSITION_BITS = 30 };
    int32_t position = packed & IS_EXTERNAL ? 0 : (int32_t)(packed >> 1 & ((1 << POSITION_BITS) - 1));
    return (pu_v8_position){.position = position - 1, .inlining = (uint16_t)(packed >> (POSITION_BITS + 1)) - 1};
}

bool pu_v8_read_positions(pu_v8_functions *functions, uint64_t table, pu_v8_positions *into) {
    into->count = 0;
    if (!pu_v8_read_array(functions->heap, table, 1, &functions->scratch))
        return false;
    pu_cursor cursor = pu_cursor_over(functions->scratch.items, functions->scratch.count);
    unsigned flag_bits = functions->heap->layout->position_flag_bits;
    /* Both count from "before the function's first instruction". */
    uint64_t offset = UINT64_MAX, packed = 0;
    while (pu_cursor_left(&cursor)) {
        offset += pu_cursor_leb128(&cursor, false) >> flag_bits;
        packed += (uint64_t)unzigzag(pu_cursor_leb128(&cursor, false));
        pu_v8_position row = pu_v8_unpack_position(packed);
        row.offset = (int32_t)offset;
        PU_PUSH(*into, row);
    }
    return !cursor.failed;
}

pu_v8_position pu_v8_position_at(const pu_v8_position *rows, size_t count, int32_t offset) {
    if (!count)
        return (pu_v8_position){.position = -1, .inlining = -1};
    for (size_t half; count > 1; count -= half) {
        half = count / 2;
        rows += rows[half].offset <= offset ? half : 0;
    }
    return *rows;
}

const pu_v8_position *pu_v8_bytecode_positions(const pu_v8_functions *functions, const pu_v8_function *function,
                                               size_t *count) {
    const pu_v8_position *rows = pu_interned(&functions->tables, function->positions, count);
    *count /= sizeof *rows;
    return rows;
}

int32_t pu_v8_bytecode_position(const pu_v8_functions *functions, const pu_v8_function *function, int32_t offset) {
    size_t count;
    const pu_v8_position *rows = pu_v8_bytecode_positions(functions, function, &count);
    return pu_v8_position_at(rows, count, offset).position;
}

/* Baseline code is its function's bytecode, compiled one for one. Its table gives the length of each piece. */
#include "v8/v8.h"

enum { WIDE, EXTRA_WIDE, MAX_BYTECODE_BYTES = 64 << 20 };

/* 0 if it is not known. */
static size_t bytecode_size(const pu_v8_layout *layout, const uint8_t *at, size_t left) {
    if (at[0] > EXTRA_WIDE)
        return layout->bytecode_sizes[0][at[0]];
    size_t size = left > 1 ? layout->bytecode_sizes[at[0] == WIDE ? 1 : 2][at[1]] : 0;
    return size ? size + 1 : 0;
}

/* Leaves no positions unless the pieces and the bytecodes end together. */
static void match_pieces(pu_v8 *v8, pu_cursor pieces, const uint8_t *bytecodes, size_t size, pu_v8_unit *unit) {
    size_t at = 0, step = 1, count;
    const pu_v8_position *row = pu_v8_bytecode_positions(&v8->functions, &unit->function, &count), *end = row + count;
    if (!count)
        return;
    PU_RESERVE(unit->positions, count + 1);
    PU_PUSH(unit->positions, {0, pu_v8_position_at(row, count, -1).position, -1});
    uint64_t offset = pu_cursor_leb128(&pieces, false);
    for (; at < size && step && pu_cursor_left(&pieces); at += step) {
        while (row + 1 < end && row[1].offset <= (int32_t)at)
            row++;
        if (row->position != unit->positions.items[unit->positions.count - 1].position)
            PU_PUSH(unit->positions, {(int32_t)offset, row->position, -1});
        offset += pu_cursor_leb128(&pieces, false);
        step = bytecode_size(&v8->layout, bytecodes + at, size - at);
    }
    if (at != size || pu_cursor_left(&pieces))
        unit->positions.count = 0;
}

bool pu_v8_load_baseline(pu_v8 *v8, const pu_walk *walk, const pu_v8_object *code, pu_v8_unit *unit) {
    const pu_v8_offsets *at = &v8->layout.offsets;
    pu_v8_object data, bytecode;
    if (!pu_v8_read(&v8->heap, pu_v8_word(code, at->code_data), &data))
        return false;
    uint64_t pointer = data.type == v8->layout.types.interpreter_data ? pu_v8_word(&data, PU_V8_WORD) : data.pointer;
    if (!pu_v8_function_of_bytecode(v8, walk, pointer, &unit->function, &bytecode))
        return false;
    size_t size = (uint32_t)pu_v8_smi(pu_v8_word(&bytecode, PU_V8_WORD));
    if (size > MAX_BYTECODE_BYTES || !pu_v8_read_array(&v8->heap, pu_v8_word(code, at->code_table), 1, &v8->scratch))
        return false;
    PU_RESERVE(v8->scratch, size);
    uint8_t *bytecodes = v8->scratch.items + v8->scratch.count;
    if (!pu_v8_copy(&v8->heap, pointer - PU_V8_TAG + at->bytecode_start, bytecodes, size))
        return false;
    match_pieces(v8, pu_cursor_over(v8->scratch.items, v8->scratch.count), bytecodes, size, unit);
    return true;
}

/* Copies what the frames of a Maglev or TurboFan function need, at once, before the collector can move it. */
#include "v8/v8.h"

enum { MAX_CALLS = 1 << 20, MAX_INLININGS = 1 << 16, WEAK_BIT = 2 };

/* A table of safepoints follows the instructions. Its second word gives the width of each column. */
static bool read_calls(pu_v8 *v8, pu_v8_unit *unit) {
    enum { MAGLEV_HEADER_BYTES = 16 };
    uint64_t table = unit->text.start + unit->text.size, header = table + v8->layout.deopt.safepoint_length_offset;
    /* The header came with the instructions. */
    const uint8_t *words = unit->text.bytes + (header - unit->text.start);
    size_t count = pu_load(words, 4), widths = pu_load(words + 4, 4), is_maglev = unit->tier == PU_V8_MAGLEV;
    size_t register_bytes = widths >> 1 & 7, pc_bytes = widths >> 4 & 7, point_bytes = widths >> 7 & 7;
    size_t row_bytes = 2 * pc_bytes + point_bytes + is_maglev + register_bytes;
    bool has_points = widths & 1;
    if (!has_points)
        return true;
    if (count > MAX_CALLS || !pc_bytes || pc_bytes > 4 || point_bytes > 4)
        return false;
    v8->scratch.count = 0;
    PU_RESERVE(v8->scratch, count * row_bytes);
    if (!pu_v8_copy(&v8->heap, is_maglev ? table + MAGLEV_HEADER_BYTES : header + 8, v8->scratch.items,
                    count * row_bytes))
        return false;
    for (const uint8_t *row = v8->scratch.items; count--; row += row_bytes)
        PU_PUSH(unit->calls, {.offset = (int32_t)pu_load(row, pc_bytes),
                              .point = (int32_t)(pu_load(row + pc_bytes, point_bytes) - 1),
                              .deoptimized_offset = (int32_t)(pu_load(row + pc_bytes + point_bytes, pc_bytes) - 1)});
    return true;
}

const pu_v8_call *pu_v8_call_at(const pu_v8_unit *unit, uint32_t offset) {
    for (size_t i = 0; i < unit->calls.count; i++) {
        const pu_v8_call *call = &unit->calls.items[i];
        if (call->offset == (int32_t)offset || call->deoptimized_offset == (int32_t)offset)
            return call;
    }
    return NULL;
}

static bool read_inlinings(pu_v8 *v8, uint64_t array, pu_v8_unit *unit) {
    enum { ROW_BYTES = 16 };
    if (!pu_v8_read_array(&v8->heap, array, 1, &v8->scratch) || v8->scratch.count / ROW_BYTES > MAX_INLININGS)
        return false;
    for (size_t at = 0; at + ROW_BYTES <= v8->scratch.count; at += ROW_BYTES) {
        const uint8_t *row = v8->scratch.items + at;
        PU_PUSH(unit->inlinings,
                {pu_v8_unpack_position(pu_load(row, PU_V8_WORD)), (int32_t)pu_load(row + PU_V8_WORD, 4)});
    }
    return true;
}

/* Maglev's places are bytecode offsets, so its functions need their bytecode's positions. */
static bool load_function(pu_v8 *v8, const pu_v8_unit *unit, uint64_t shared, pu_v8_function *function) {
    return unit->tier == PU_V8_MAGLEV ? pu_v8_load_bytecode(&v8->functions, shared, function, NULL)
                                      : pu_v8_load_function(&v8->functions, shared, function);
}

/* The inlined functions are the first literals. */
static bool read_inlined(pu_v8 *v8, pu_v8_unit *unit) {
    const pu_v8_deopt_layout *index = &v8->layout.deopt;
    size_t count = (uint32_t)pu_v8_smi(pu_v8_element(&unit->deopt, index->inlined_count));
    if (!count)
        return true;
    if (count > MAX_INLININGS ||
        !pu_v8_read_array(&v8->heap, pu_v8_element(&unit->deopt, index->literals), PU_V8_WORD, &v8->scratch))
        return false;
    PU_RESERVE(unit->inlined, count);
    for (size_t i = 0; i < count; i++)
        if (!load_function(v8, unit, pu_v8_element(&v8->scratch, i) & ~(uint64_t)WEAK_BIT, &unit->inlined.items[i]))
            return false;
    unit->inlined.count = count;
    return read_inlinings(v8, pu_v8_element(&unit->deopt, index->inlinings), unit);
}

const pu_v8_function *pu_v8_inlined(const pu_v8_unit *unit, int64_t literal) {
    return (uint64_t)literal < unit->inlined.count ? &unit->inlined.items[literal] : &unit->function;
}

static bool read_own_function(pu_v8 *v8, pu_v8_unit *unit) {
    uint64_t shared = pu_v8_element(&unit->deopt, v8->layout.deopt.shared);
    bool is_wrapped = v8->layout.types.wrapper != UINT16_MAX;
    return (!is_wrapped || pu_v8_read_field(&v8->heap, shared, PU_V8_WORD, &shared)) &&
           load_function(v8, unit, shared, &unit->function);
}

bool pu_v8_load_optimized(pu_v8 *v8, const pu_v8_object *code, pu_v8_unit *unit) {
    enum { TRANSLATIONS = 0 };
    const pu_v8_offsets *at = &v8->layout.offsets;
    if (!pu_v8_read_array(&v8->heap, pu_v8_word(code, at->code_data), PU_V8_WORD, &unit->deopt) ||
        !read_own_function(v8, unit) || !read_inlined(v8, unit) || !read_calls(v8, unit))
        return false;
    uint64_t table = pu_v8_word(code, at->code_table);
    if (pu_v8_is_pointer(table) && !pu_v8_read_positions(&v8->functions, table, &unit->positions))
        return false;
    if (unit->tier == PU_V8_MAGLEV)
        return pu_v8_read_array(&v8->heap, pu_v8_element(&unit->deopt, TRANSLATIONS), 1, &unit->translations);
    free(unit->deopt.items);
    unit->deopt = (pu_v8_bytes){0};
    return true;
}

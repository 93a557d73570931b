/* The functions and lines that one instruction of optimized code stands for.
 *
 * They are exact at a call that can run JS, where V8 itself must know them. Anywhere else they come from the nearest
 * record, and are marked as approximate. */
#include "v8/v8.h"

/* The columns of a deoptimization point. In Maglev's, the pc is that of the point's exit. */
enum { POINT_TRANSLATION = 1, POINT_PC, POINT_WORDS };
enum { SEARCH_BUDGET = 512 };

static int32_t point_column(const pu_v8 *v8, const pu_v8_unit *unit, size_t point, size_t column) {
    return pu_v8_smi(pu_v8_element(&unit->deopt, v8->layout.deopt.first_point + point * POINT_WORDS + column));
}

static int32_t point_with_exit(const pu_v8 *v8, const pu_v8_unit *unit, uint64_t offset) {
    size_t words = unit->deopt.count / PU_V8_WORD, first = v8->layout.deopt.first_point;
    if (offset < (uint32_t)point_column(v8, unit, 0, POINT_PC))
        return -1;
    for (size_t point = 0; first + (point + 1) * POINT_WORDS <= words; point++)
        if ((uint32_t)point_column(v8, unit, point, POINT_PC) == offset)
            return (int32_t)point;
    return -1;
}

static uint32_t run_at_point(pu_v8 *v8, const pu_v8_unit *unit, int32_t point, bool approximate) {
    pu_v8_translated translated[PU_V8_MAX_INLINED];
    uint32_t frames[PU_V8_MAX_INLINED];
    size_t start = (uint32_t)point_column(v8, unit, (uint32_t)point, POINT_TRANSLATION);
    size_t count = pu_v8_translate(&v8->layout.deopt, &unit->translations, start, translated);
    for (size_t i = 0; i < count; i++) {
        const pu_v8_function *function = i ? pu_v8_inlined(unit, translated[i].literal) : &unit->function;
        int32_t position = pu_v8_bytecode_position(&v8->functions, function, translated[i].bytecode_offset);
        frames[count - 1 - i] =
            pu_v8_frame(&v8->functions, function, position, i ? PU_KIND_INLINED : PU_KIND_COMPILED, approximate);
    }
    return pu_names_run(v8->functions.names, frames, count);
}

static uint32_t run_at_position(pu_v8 *v8, const pu_v8_unit *unit, pu_v8_position at, bool approximate) {
    uint32_t frames[PU_V8_MAX_INLINED];
    size_t count = 0;
    while (at.inlining >= 0) {
        if ((size_t)at.inlining >= unit->inlinings.count || count == PU_V8_MAX_INLINED - 1)
            return 0;
        const pu_v8_inlining *inlining = &unit->inlinings.items[at.inlining];
        frames[count++] = pu_v8_frame(&v8->functions, pu_v8_inlined(unit, inlining->function), at.position,
                                      PU_KIND_INLINED, approximate);
        at = inlining->call;
    }
    frames[count++] = pu_v8_frame(&v8->functions, &unit->function, at.position, PU_KIND_COMPILED, approximate);
    return pu_names_run(v8->functions.names, frames, count);
}

typedef struct {
    const pu_v8 *v8;
    const pu_v8_unit *unit;
    int32_t point;
} search;

static const uint8_t *fetch(void *context, uint64_t address, size_t *size) {
    return pu_v8_text_at(&((search *)context)->unit->text, address, size);
}

/* Slow paths lie after all code that has a position, and jump back into it. */
static pu_verdict judge_in_body(void *context, uint64_t address, const pu_instruction *instruction) {
    const pu_v8_unit *unit = ((search *)context)->unit;
    (void)instruction;
    return (int64_t)(address - unit->text.start) <= unit->positions.items[unit->positions.count - 1].offset ? PU_GOAL
                                                                                                            : PU_PASS;
}

static pu_verdict judge_has_point(void *context, uint64_t address, const pu_instruction *instruction) {
    search *search = context;
    const pu_v8_unit *unit = search->unit;
    if (instruction->flow == PU_FLOW_CALL) {
        const pu_v8_call *call = pu_v8_call_at(unit, (uint32_t)(address + instruction->length - unit->text.start));
        search->point = call ? call->point : -1;
    } else if (instruction->flow == PU_FLOW_BRANCH || instruction->flow == PU_FLOW_JUMP) {
        search->point = point_with_exit(search->v8, unit, instruction->destination - unit->text.start);
    }
    return search->point >= 0 ? PU_GOAL : PU_PASS;
}

static uint32_t nearest_run(pu_v8 *v8, const pu_v8_unit *unit, uint32_t offset, bool interrupted) {
    search search = {v8, unit, -1};
    bool has_positions = unit->positions.count;
    pu_path_query query = {v8->shapes.arch, &search, fetch, has_positions ? judge_in_body : judge_has_point,
                           SEARCH_BUDGET};
    bool found = pu_path_find(&v8->shapes.path, &query, unit->text.start + offset);
    uint32_t run = found && !has_positions ? run_at_point(v8, unit, search.point, true) : 0;
    if (run)
        return run;
    /* After a call or a slow path, the code that belongs to it is just behind. */
    uint32_t end = found ? (uint32_t)(v8->shapes.path.end - unit->text.start) : offset;
    int32_t inside = (int32_t)end - (end != offset || !interrupted);
    return run_at_position(v8, unit, pu_v8_position_at(unit->positions.items, unit->positions.count, inside), true);
}

uint32_t pu_v8_name_optimized(pu_v8 *v8, const pu_v8_unit *unit, uint32_t offset, bool interrupted) {
    const pu_v8_call *call = interrupted ? NULL : pu_v8_call_at(unit, offset);
    if (!call || call->point < 0)
        return nearest_run(v8, unit, offset, interrupted);
    if (unit->tier == PU_V8_MAGLEV)
        return run_at_point(v8, unit, call->point, false);
    return run_at_position(v8, unit, pu_v8_position_at(unit->positions.items, unit->positions.count, call->offset - 1),
                           false);
}

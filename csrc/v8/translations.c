/* Frame translations: the recipes by which the deoptimizer rebuilds interpreted frames from an optimized one.
 * Maglev leaves no other exact record of what it has inlined at a call.
 *
 * A translation is a list of instructions, each an opcode and its operands. To save space it may stand in for a run of
 * them by "the same as in my basis", an earlier translation that is written out in full. */
#include "v8/v8.h"

/* The first two opcodes start an interpreted frame, and the last one repeats the basis. */
enum { LAST_INTERPRETED_FRAME = 1, MAX_INSTRUCTIONS = 1 << 20 };

typedef struct {
    uint8_t opcode;
    uint64_t operands[3];
} instruction;

static instruction take(const pu_v8_deopt_layout *layout, pu_cursor *cursor) {
    instruction taken = {.opcode = pu_cursor_byte(cursor)};
    /* A short repetition is one byte, above all opcodes. */
    if (taken.opcode >= layout->opcode_count)
        return (instruction){layout->opcode_count - 1, {taken.opcode - layout->opcode_count}};
    for (size_t i = 0; i < layout->operand_counts[taken.opcode]; i++) {
        uint64_t operand = pu_cursor_leb128(cursor, false);
        if (i < PU_COUNT(taken.operands))
            taken.operands[i] = operand;
    }
    return taken;
}

static int32_t with_sign(uint64_t operand) {
    int32_t magnitude = (int32_t)(operand >> 1 & INT32_MAX);
    return operand & 1 ? -magnitude : magnitude;
}

size_t pu_v8_translate(const pu_v8_deopt_layout *layout, const pu_v8_bytes *translations, size_t start,
                       pu_v8_translated frames[PU_V8_MAX_INLINED]) {
    /* JS frames, which the header counts, also include the continuations of inlined builtins. */
    enum { LAST_JS_FRAME = 3 };
    if (!layout->opcode_count || start >= translations->count)
        return 0;
    pu_cursor own = pu_cursor_over(translations->items + start, translations->count - start);
    instruction header = take(layout, &own);
    uint64_t distance = header.operands[0], repeats = 0;
    int32_t js_frames = with_sign(header.operands[2]);
    if (distance > start)
        return 0;
    pu_cursor basis = pu_cursor_over(translations->items + start - distance, distance);
    take(layout, &basis);
    size_t count = 0;
    for (size_t spent = 0; js_frames > 0; spent++) {
        instruction next = take(layout, &basis);
        if (!repeats) {
            instruction written = take(layout, &own);
            if (written.opcode == layout->opcode_count - 1)
                repeats = written.operands[0];
            else
                next = written;
        }
        if (own.failed || (repeats && basis.failed) || spent == MAX_INSTRUCTIONS || count == PU_V8_MAX_INLINED)
            return 0;
        repeats -= repeats > 0;
        js_frames -= next.opcode <= LAST_JS_FRAME;
        if (next.opcode <= LAST_INTERPRETED_FRAME)
            frames[count++] = (pu_v8_translated){with_sign(next.operands[1]), with_sign(next.operands[0])};
    }
    return count;
}

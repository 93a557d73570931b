/* From a pc to the code that holds it, by searching backwards for the header of its InstructionStream.
 *
 * That needs neither the isolate, which only a register knows, nor the frame's closure, whose code may be another by
 * now. A header counts only if the Code that it points to points back. */
#include "memory/memory.h"
#include "v8/v8.h"

enum { ALIGNMENT = 32, PAGE = 4096, CHUNK = PU_V8_CHUNK, MAX_CODE_BYTES = 16 << 20, MAX_CHUNKS = 1 << 16 };
/* The header, and in Node 20, where that says little, the first instructions. Later releases patch those. */
enum { WITNESSED_BYTES = 32, SAFEPOINT_HEADER_BYTES = 16 };
enum { HOLDS_V8_CODE = 1, HOLDS_OTHER_CODE };

static bool is_header(pu_v8 *v8, uint64_t address, const uint8_t *bytes, pu_v8_object *code) {
    const pu_v8_layout *layout = &v8->layout;
    uint64_t map = pu_load(bytes, PU_V8_WORD), owner = pu_load(bytes + PU_V8_WORD, PU_V8_WORD);
    uint16_t type;
    return pu_v8_is_pointer(map) && pu_v8_is_pointer(owner) && pu_v8_map_type(&v8->heap, map, &type) &&
           type == layout->types.instructions && pu_v8_read_as(&v8->heap, owner, layout->types.code, code) &&
           pu_v8_word(code, layout->offsets.code_instructions) == address + PU_V8_TAG;
}

/* Finds the last live code that starts at or before the pc, and no lower than `floor`. */
static bool search_back(pu_v8 *v8, uint64_t pc, uint64_t floor, pu_v8_object *code) {
    uint8_t page[PAGE];
    pu_v8_begin_reading(v8);
    uint64_t header = (pc & -(uint64_t)ALIGNMENT) - v8->layout.offsets.instructions_start;
    while (header >= floor && header < pc) {
        uint64_t start = header & -(uint64_t)PAGE;
        if (!pu_v8_peek(&v8->heap, start, page, header - start + 2 * PU_V8_WORD))
            return false;
        for (; header - start < PAGE; header -= ALIGNMENT)
            if (is_header(v8, header, page + (header - start), code))
                return true;
    }
    return false;
}

static pu_v8_tier tier_of(const pu_v8_layout *layout, const pu_v8_object *code) {
    const pu_v8_code_kinds *kinds = &layout->kinds;
    uint32_t kind = pu_v8_half(code, layout->offsets.code_flags) & kinds->mask;
    /* With --interpreted-frames-native-stack, each function has its own copy of the interpreter's entry. */
    return kind == kinds->baseline   ? PU_V8_BASELINE
           : kind == kinds->maglev   ? PU_V8_MAGLEV
           : kind == kinds->turbofan ? PU_V8_TURBOFAN
           : kind == kinds->regexp   ? PU_V8_REGEXP
           : kind == kinds->builtin  ? PU_V8_TRAMPOLINE
                                     : PU_V8_WRAPPER;
}

static bool copy_text(pu_v8 *v8, const pu_v8_object *code, pu_v8_text *text, pu_v8_witnesses *witnesses) {
    const pu_v8_offsets *at = &v8->layout.offsets;
    size_t header = at->instructions_start, size = header + text->size + SAFEPOINT_HEADER_BYTES;
    text->bytes = pu_allocate(size);
    if (pu_v8_copy_some(&v8->heap, text->start - header, text->bytes, size) < header + text->size ||
        pu_load(text->bytes + PU_V8_WORD, PU_V8_WORD) != code->pointer)
        return false;
    pu_v8_witness_words(witnesses, text->start - header, text->bytes, PU_MIN(header + text->size, WITNESSED_BYTES));
    memmove(text->bytes, text->bytes + header, size - header);
    uint64_t fields = code->pointer - PU_V8_TAG;
    pu_v8_witness_words(witnesses, fields + at->code_table, pu_v8_field(code, at->code_table, PU_V8_WORD), PU_V8_WORD);
    witnesses->items[witnesses->count++] = (pu_witness){fields + at->code_size, text->size, sizeof text->size};
    return true;
}

static pu_v8_unit *load(pu_v8 *v8, const pu_walk *walk, const pu_v8_object *code) {
    const pu_v8_offsets *at = &v8->layout.offsets;
    pu_v8_witnesses witnesses = {.count = 0};
    pu_v8_unit unit = {.tier = tier_of(&v8->layout, code),
                       .text.start = pu_v8_word(code, at->code_instructions) - PU_V8_TAG + at->instructions_start,
                       .text.size = pu_v8_half(code, at->code_size)};
    pu_v8_begin_unit(v8, unit.text.start, &unit);
    bool is_optimized = unit.tier == PU_V8_MAGLEV || unit.tier == PU_V8_TURBOFAN;
    if (unit.text.size <= MAX_CODE_BYTES && walk->pc - unit.text.start < unit.text.size &&
        copy_text(v8, code, &unit.text, &witnesses) &&
        (unit.tier != PU_V8_BASELINE || pu_v8_load_baseline(v8, walk, code, &unit)) &&
        (!is_optimized || pu_v8_load_optimized(v8, code, &unit)))
        return pu_v8_adopt(v8, &unit, &witnesses);
    pu_v8_clear_unit(&unit);
    return NULL;
}

static void note_chunk(pu_v8 *v8, uint64_t chunk, uint64_t holds) {
    if (v8->chunks.count == MAX_CHUNKS)
        pu_map_clear(&v8->chunks);
    pu_map_put(&v8->chunks, chunk, holds);
}

bool pu_v8_is_in_code_space(const pu_v8 *v8, uint64_t address) {
    return pu_map_get(&v8->chunks, address & -(uint64_t)CHUNK) == HOLDS_V8_CODE;
}

/* A chunk may be emptied before any code in it was seen. Its frames must not pass as another compiler's, which never
 * start with a context and a closure. */
static bool is_js_frame(const pu_walk *walk) {
    uint64_t context, closure;
    return pu_walk_knows(walk, walk->arch->fp) &&
           pu_sample_word(walk->sample, walk->fp + (uint64_t)PU_V8_CONTEXT, &context) == PU_OK &&
           pu_sample_word(walk->sample, walk->fp + (uint64_t)PU_V8_CLOSURE, &closure) == PU_OK &&
           pu_v8_is_pointer(context) && pu_v8_is_pointer(closure);
}

pu_reason pu_v8_find_code(pu_v8 *v8, const pu_walk *walk, pu_v8_unit **unit) {
    if ((*unit = pu_v8_known_code(v8, walk->pc)))
        return PU_OK;
    uint64_t chunk = walk->pc & -(uint64_t)CHUNK, holds = pu_map_get(&v8->chunks, chunk);
    /* Only a large function reaches beyond its chunk, and another compiler's code is not worth a second long search. */
    uint64_t floor =
        holds == HOLDS_OTHER_CODE ? PU_MAX(chunk, walk->pc - 4 * PAGE) : chunk - PU_MIN(chunk, MAX_CODE_BYTES);
    pu_v8_object code;
    if (search_back(v8, walk->pc, floor, &code)) {
        const pu_v8_offsets *at = &v8->layout.offsets;
        uint64_t start = pu_v8_word(&code, at->code_instructions) + at->instructions_start;
        if (start >= chunk || walk->pc - start < pu_v8_half(&code, at->code_size)) {
            note_chunk(v8, chunk, HOLDS_V8_CODE);
            return (*unit = load(v8, walk, &code)) ? PU_OK : PU_CODE_CHANGED;
        }
    }
    if (holds)
        return holds == HOLDS_V8_CODE || is_js_frame(walk) ? PU_CODE_CHANGED : PU_UNKNOWN_CODE;
    note_chunk(v8, chunk, HOLDS_OTHER_CODE);
    return pu_ask(v8->heap_half, PU_V8_WANTS_BUILTIN_COPIES, 0);
}

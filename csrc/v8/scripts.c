/* Scripts and their lines. V8 builds its own table of lines only on demand, so they are counted in the source. */
#include "base/clock.h"
#include "v8/functions.h"

enum { MAX_SOURCE_CHARACTERS = 1 << 29, MAX_LINES = 1 << 24, NEARBY_LINES = 16 };

typedef struct {
    pu_memory *memory;
    PU_VECTOR(int32_t) starts;
    int32_t position;
    bool after_return;
} line_counter;

static void start_line(line_counter *counter, size_t index) {
    if (counter->starts.count < MAX_LINES)
        PU_PUSH(counter->starts, counter->position + (int32_t)index);
}

static bool ends_line(uint64_t unit) {
    enum { LINE_SEPARATOR = 0x2028, PARAGRAPH_SEPARATOR = 0x2029 };
    return unit == '\n' || unit == '\r' || unit == LINE_SEPARATOR || unit == PARAGRAPH_SEPARATOR;
}

/* The rest of a source, which may quote a secret, is of no use to a snapshot. */
static void want_line_ends(pu_memory *memory, uint64_t address, const uint8_t *units, size_t count, size_t width) {
    for (size_t at = 0; at < count * width; at += width)
        if (ends_line(pu_load(units + at, width)))
            pu_memory_want(memory, address + at, width);
}

static void count_any_line_ends(line_counter *counter, const uint8_t *units, size_t count, size_t width) {
    for (size_t i = 0; i < count; i++) {
        uint64_t unit = width == 1 ? units[i] : pu_load(units + 2 * i, 2);
        if (unit == '\n' && counter->after_return)
            counter->starts.items[counter->starts.count - 1]++;
        else if (ends_line(unit))
            start_line(counter, i + 1);
        counter->after_return = unit == '\r';
    }
}

static void count_lines(void *context, uint64_t address, const uint8_t *units, size_t count, size_t width) {
    line_counter *counter = context;
    if (counter->memory->want)
        want_line_ends(counter->memory, address, units, count, width);
    if (!counter->starts.count)
        start_line(counter, 0);
    if (width == 2 || counter->after_return || memchr(units, '\r', count))
        count_any_line_ends(counter, units, count, width);
    else
        for (const uint8_t *at = units; (at = memchr(at, '\n', (size_t)(units + count - at)));)
            start_line(counter, (size_t)(++at - units));
    counter->position += (int32_t)count;
}

static bool read_lines(pu_v8_functions *functions, uint64_t source, uint32_t *id) {
    line_counter counter = {.memory = functions->heap->memory};
    PU_RESERVE(counter.starts, 1);
    bool ok = pu_v8_visit_string(functions->heap, source, MAX_SOURCE_CHARACTERS, count_lines, &counter);
    *id = pu_intern(&functions->tables, counter.starts.items, ok ? counter.starts.count * sizeof(int32_t) : 0);
    free(counter.starts.items);
    return ok;
}

static bool is_a_file(const pu_names *names, uint32_t name) {
    return pu_names_starts_with(names, name, "/") || pu_names_starts_with(names, name, "file:") ||
           pu_names_starts_with(names, name, "node:");
}

static bool read_script(pu_v8_heap *heap, uint64_t pointer, pu_v8_object *script) {
    /* In Node 20, the debugger and code coverage put a DebugInfo between a function and its script. */
    enum { SCRIPT_IN_DEBUG_INFO = 24 };
    uint16_t type = heap->layout->types.script;
    return pu_v8_read(heap, pointer, script) &&
           (script->type == type || pu_v8_read_as(heap, pu_v8_word(script, SCRIPT_IN_DEBUG_INFO), type, script));
}

static pu_v8_known_script *known_script(const pu_v8_functions *functions, uint64_t pointer) {
    uint64_t index = pu_map_get(&functions->script_at, pointer);
    return index ? &functions->scripts.items[index - 1] : NULL;
}

/* A new script's strings are young. If they have not moved after they were read, they were read whole. The name comes
 * last, because it may well move while a long source is read. */
static bool read_texts(pu_v8_functions *functions, uint64_t pointer, bool has_lines, pu_v8_known_script *now) {
    pu_v8_heap *heap = functions->heap;
    const pu_v8_offsets *at = &heap->layout->offsets;
    pu_v8_object script;
    pu_v8_look_afresh(heap);
    if (!has_lines && !read_lines(functions, now->source, &now->script.lines))
        return false;
    pu_v8_look_afresh(heap);
    if (!read_script(heap, pointer, &script) || pu_v8_word(&script, at->script_source) != now->source)
        return false;
    now->name = pu_v8_word(&script, at->script_name);
    if (!pu_v8_read_name(heap, now->name, functions->names, &now->script.file))
        return false;
    pu_v8_look_afresh(heap);
    return read_script(heap, pointer, &script) && pu_v8_word(&script, at->script_name) == now->name &&
           pu_v8_word(&script, at->script_source) == now->source &&
           pu_v8_smi(pu_v8_word(&script, at->script_id)) == now->script.id;
}

bool pu_v8_load_script(pu_v8_functions *functions, uint64_t pointer, pu_v8_script *script) {
    const pu_v8_offsets *at = &functions->heap->layout->offsets;
    pu_v8_known_script *known = known_script(functions, pointer);
    if (known && pu_v8_is_current(functions, known->calm)) {
        *script = known->script;
        return true;
    }
    pu_v8_object object;
    if (!read_script(functions->heap, pointer, &object))
        return false;
    pu_v8_known_script now = {pu_v8_word(&object, at->script_source),
                              pu_v8_word(&object, at->script_name),
                              functions->calm,
                              {.line_offset = pu_v8_smi(pu_v8_word(&object, at->script_line_offset)),
                               .id = pu_v8_smi(pu_v8_word(&object, at->script_id)),
                               .pointer = object.pointer}};
    known = known_script(functions, object.pointer);
    if (known && known->source == now.source && known->name == now.name && known->script.id == now.script.id) {
        known->calm = now.calm;
        *script = known->script;
        return true;
    }
    const bool has_lines = known && known->source == now.source && known->script.id == now.script.id;
    now.script.lines = has_lines ? known->script.lines : 0;
    if (!read_texts(functions, pointer, has_lines, &now))
        return false;
    now.script.is_transient = !is_a_file(functions->names, now.script.file);
    now.script.loaded_ns = known && known->script.id == now.script.id ? known->script.loaded_ns : pu_now_ns();
    if (known) {
        *known = now;
    } else {
        PU_PUSH(functions->scripts, now);
        pu_map_put(&functions->script_at, object.pointer, functions->scripts.count);
    }
    *script = now.script;
    return true;
}

uint32_t pu_v8_line(const pu_v8_functions *functions, const pu_v8_script *script, int32_t position, uint32_t earliest,
                    uint32_t *column) {
    size_t size, line = 0;
    const int32_t *starts = pu_interned(&functions->tables, script->lines, &size);
    *column = 0;
    if (position < 0 || !size)
        return 0;
    size_t count = size / sizeof *starts, near = (size_t)((int64_t)earliest - 1 - script->line_offset);
    if (earliest && near < count && starts[near] <= position) {
        size_t span = NEARBY_LINES;
        while (near + span < count && starts[near + span] <= position)
            span *= 4;
        line = near;
        count = PU_MIN(span, count - near);
    }
    for (size_t half; count > 1; count -= half) {
        half = count / 2;
        line += starts[line + half] <= position ? half : 0;
    }
    *column = (uint32_t)(position - starts[line]) + 1;
    int64_t shifted = (int64_t)line + 1 + script->line_offset;
    return shifted > 0 && line + 1 < MAX_LINES ? (uint32_t)shifted : 0;
}

#include "v8/functions.h"

#include <stdio.h>

/* A ScopeInfo's flags, which say which of its optional parts it has. */
enum { HAS_SAVED_CLASS_VARIABLE = 1 << 10, HAS_FUNCTION_VARIABLE = 3 << 12, HAS_INFERRED_NAME = 1 << 14 };
enum { MAX_INLINE_LOCAL_NAMES = 74 };
enum { FUNCTION_KIND_MASK = 31, FIRST_INITIALIZER_KIND = 24 };

typedef struct {
    uint32_t name;
    int32_t position;
} heading;

void pu_v8_functions_clear(pu_v8_functions *functions) {
    pu_interner_clear(&functions->tables);
    pu_map_clear(&functions->script_at);
    pu_map_clear(&functions->function_at);
    free(functions->scripts.items);
    free(functions->functions.items);
    free(functions->scratch.items);
    free(functions->scratch_positions.items);
}

static bool scope_word(pu_v8_heap *heap, const pu_v8_object *scope, size_t offset, uint64_t *value) {
    if (offset + PU_V8_WORD > sizeof scope->bytes)
        return pu_v8_read_field(heap, scope->pointer, offset, value);
    *value = pu_v8_word(scope, offset);
    return true;
}

static bool scope_name(pu_v8_functions *functions, const pu_v8_object *scope, size_t offset, uint32_t *name) {
    uint64_t string;
    return scope_word(functions->heap, scope, offset, &string) &&
           pu_v8_read_name(functions->heap, string, functions->names, name);
}

/* The function's own name, or else the one that the parser inferred from an assignment. */
static bool read_heading(pu_v8_functions *functions, uint64_t pointer, heading *found) {
    const pu_v8_layout *layout = functions->heap->layout;
    pu_v8_object scope;
    if (!pu_v8_read_as(functions->heap, pointer, layout->types.scope_info, &scope))
        return false;
    /* The flags are a small integer in some releases and a padded half word in others. */
    uint32_t flags = pu_v8_half(&scope, PU_V8_WORD) | (uint32_t)pu_v8_smi(pu_v8_word(&scope, PU_V8_WORD));
    size_t locals = (uint32_t)pu_v8_smi(pu_v8_word(&scope, layout->offsets.scope_local_count));
    size_t skipped = locals + (locals > MAX_INLINE_LOCAL_NAMES ? 1 : locals) + !!(flags & HAS_SAVED_CLASS_VARIABLE);
    size_t own = layout->offsets.scope_locals + skipped * PU_V8_WORD;
    size_t inferred = own + (flags & HAS_FUNCTION_VARIABLE ? 2 * PU_V8_WORD : 0);
    size_t after = inferred + (flags & HAS_INFERRED_NAME ? PU_V8_WORD : 0);
    uint64_t position;
    if ((flags & HAS_FUNCTION_VARIABLE && !scope_name(functions, &scope, own, &found->name)) ||
        (!found->name && flags & HAS_INFERRED_NAME && !scope_name(functions, &scope, inferred, &found->name)) ||
        !scope_word(functions->heap, &scope, layout->offsets.scope_position ?: after, &position))
        return false;
    found->position = pu_v8_smi(position);
    return true;
}

static bool name_function(pu_v8_functions *functions, pu_v8_known_function *known) {
    heading heading = {0};
    /* Literal 0 is the script or module itself. */
    if (known->literal_id && !read_heading(functions, known->scope, &heading))
        return false;
    /* These share their scope, and so its name, with the class. */
    uint32_t initializer = known->kind - FIRST_INITIALIZER_KIND, kinds = functions->heap->layout->initializer_kinds;
    if (initializer < 2 * kinds)
        heading.name = pu_names_text(functions->names,
                                     initializer < kinds ? "<instance_members_initializer>" : "<static_initializer>");
    uint32_t column, line = pu_v8_line(functions, &known->function.script, heading.position, 0, &column);
    /* Minified code has all its functions on one line. */
    char place[32];
    snprintf(place, sizeof place, "%u:%u", line, known->literal_id ? column : 0);
    pu_function function = {.name = heading.name ?: pu_names_text(functions->names, "(anonymous)"),
                            .signature = pu_names_text(functions->names, place),
                            .file = known->function.script.file,
                            .category = PU_CATEGORY_JS,
                            .first_line = line,
                            .language = PU_LANGUAGE_JS};
    known->function.line = line;
    known->function.start = heading.position;
    known->function.name = pu_names_function(functions->names, &function);
    return true;
}

static bool is_same(const pu_v8_known_function *a, const pu_v8_known_function *b) {
    const pu_v8_script *x = &a->function.script, *y = &b->function.script;
    return a->scope == b->scope && a->literal_id == b->literal_id && x->id == y->id && x->pointer == y->pointer &&
           x->file == y->file && x->lines == y->lines;
}

static pu_v8_known_function *find_function(pu_v8_functions *functions, uint64_t pointer, pu_v8_object *shared) {
    const pu_v8_layout *layout = functions->heap->layout;
    if (!pu_v8_read_as(functions->heap, pointer, layout->types.shared, shared))
        return NULL;
    pu_v8_known_function now = {.scope = pu_v8_word(shared, layout->offsets.shared_name),
                                .calm = functions->calm,
                                .literal_id = pu_v8_half(shared, layout->offsets.shared_literal_id),
                                .kind = pu_v8_half(shared, layout->offsets.shared_flags) & FUNCTION_KIND_MASK,
                                .function.shared = pointer};
    uint64_t script = pu_v8_word(shared, layout->offsets.shared_script);
    /* A second try, because the scavenger may have moved the script's strings during the first. */
    if (!pu_v8_load_script(functions, script, &now.function.script) &&
        !pu_v8_load_script(functions, script, &now.function.script))
        return NULL;
    uint64_t index = pu_map_get(&functions->function_at, pointer);
    if (index && is_same(&functions->functions.items[index - 1], &now)) {
        functions->functions.items[index - 1].calm = now.calm;
        return &functions->functions.items[index - 1];
    }
    if (!name_function(functions, &now))
        return NULL;
    if (!index) {
        PU_PUSH(functions->functions, now);
        pu_map_put(&functions->function_at, pointer, index = functions->functions.count);
    }
    functions->functions.items[index - 1] = now;
    return &functions->functions.items[index - 1];
}

static const pu_v8_known_function *current_function(const pu_v8_functions *functions, uint64_t pointer) {
    uint64_t index = pu_map_get(&functions->function_at, pointer);
    const pu_v8_known_function *known = index ? &functions->functions.items[index - 1] : NULL;
    return known && pu_v8_is_current(functions, known->calm) ? known : NULL;
}

bool pu_v8_load_function(pu_v8_functions *functions, uint64_t shared, pu_v8_function *function) {
    pu_v8_object object;
    const pu_v8_known_function *known =
        current_function(functions, shared) ?: find_function(functions, shared, &object);
    if (known)
        *function = known->function;
    return known;
}

/* A function's data is its bytecode, or baseline code that points to it, with an InterpreterData between at times. */
static bool find_bytecode(pu_v8_heap *heap, uint64_t data, pu_v8_object *object) {
    const pu_v8_layout *layout = heap->layout;
    if (!pu_v8_read(heap, data, object) ||
        (object->type == layout->types.code &&
         !pu_v8_read(heap, pu_v8_word(object, layout->offsets.code_data), object)) ||
        (object->type == layout->types.interpreter_data && !pu_v8_read(heap, pu_v8_word(object, PU_V8_WORD), object)))
        return false;
    return object->type == layout->types.bytecode;
}

static bool read_bytecode_positions(pu_v8_functions *functions, uint64_t table, pu_v8_known_function *known) {
    pu_v8_positions *rows = &functions->scratch_positions;
    pu_v8_object placeholder;
    PU_RESERVE(*rows, 1);
    known->has_positions = pu_v8_read_positions(functions, table, rows);
    known->function.positions =
        pu_intern(&functions->tables, rows->items, known->has_positions ? rows->count * sizeof *rows->items : 0);
    /* An embedder other than Node may leave the table out until a stack trace needs it. */
    return known->has_positions || !pu_v8_is_pointer(table) || pu_v8_read(functions->heap, table, &placeholder);
}

bool pu_v8_load_bytecode(pu_v8_functions *functions, uint64_t shared, pu_v8_function *function,
                         pu_v8_object *bytecode) {
    const pu_v8_offsets *at = &functions->heap->layout->offsets;
    const pu_v8_known_function *current = bytecode ? NULL : current_function(functions, shared);
    if (current && current->has_positions) {
        *function = current->function;
        return true;
    }
    pu_v8_object object, unwanted;
    pu_v8_known_function *known = find_function(functions, shared, &object);
    if (!known)
        return false;
    if (!bytecode && !known->has_positions)
        bytecode = &unwanted;
    if (bytecode && !find_bytecode(functions->heap, pu_v8_word(&object, at->shared_data), bytecode))
        return false;
    if (!known->has_positions &&
        !read_bytecode_positions(functions, pu_v8_word(bytecode, at->bytecode_positions), known))
        return false;
    *function = known->function;
    return true;
}

uint32_t pu_v8_frame(pu_v8_functions *functions, const pu_v8_function *function, int32_t position, pu_kind kind,
                     bool approximate) {
    /* Code that the compiler adds, such as a generator's dispatch, may be given position 0. */
    uint32_t column,
        line = pu_v8_line(functions, &function->script, position < 0 ? position : PU_MAX(position, function->start),
                          function->line, &column);
    return pu_names_frame(
        functions->names,
        &(pu_frame){.function = function->name, .line = line, .kind = kind, .approximate = approximate});
}

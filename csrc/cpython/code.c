/* Code objects: their names and lines, and whether what we know of one still holds.
 *
 * A code object may be freed, and its address reused, between a stop and the walk. So a stop copies all that naming
 * needs, unless the code object is trusted: known from an earlier sample, and checked again after this one. */
#include "cpython/cpython.h"
#include "memory/memory.h"
#include "walk/walker.h"

enum { TRUSTED = 1, DIED_BEFORE };
enum { NAME, FILE_NAME, LINE_TABLE, PARTS };
/* When trusted code dies, its last few samples are lost. Code that is run once and dropped must first earn that. */
enum { SIGHTINGS_BEFORE_TRUST = 256, MAX_WITNESSES = 8 };

typedef struct {
    uint64_t address, visit;
    pu_function function;
    uint8_t *line_table;
    size_t line_table_size;
    /* By instruction offset. */
    pu_map sites;
    uint32_t identity, sightings;
} code;

typedef struct {
    uint8_t fields[PU_PY_STRUCT_BYTES];
    pu_py_buffer parts[PARTS];
} code_head;

static pu_reason read_head(const pu_cpython *python, const pu_sample *sample, uint64_t address, code_head *head) {
    const pu_cpython_layout *layout = &python->layout;
    pu_reason reason = pu_sample_read(sample, address, head->fields, python->code_bytes);
    if (reason == PU_OK)
        reason = pu_py_find_string(layout, sample, pu_py_word(head->fields, layout->code_name), &head->parts[NAME]);
    if (reason == PU_OK)
        reason =
            pu_py_find_string(layout, sample, pu_py_word(head->fields, layout->code_file), &head->parts[FILE_NAME]);
    if (reason == PU_OK)
        reason = pu_py_find_bytes(layout, sample, pu_py_word(head->fields, layout->code_line_table),
                                  &head->parts[LINE_TABLE]);
    return reason;
}

pu_reason pu_py_copy_code(const pu_cpython *python, const pu_sample *sample, uint64_t address) {
    if (!python->base.walker->copies_for_cold_walk && pu_fixed_map_get(&python->code_trust, address) == TRUSTED)
        return PU_OK;
    code_head head;
    pu_reason reason = read_head(python, sample, address, &head);
    for (int part = 0; part < PARTS && reason == PU_OK; part++)
        reason = pu_py_read_buffer(sample, &head.parts[part], NULL);
    return reason;
}

/* A program that embeds libpython may hold the type in a copy of its own, so its name counts too. */
static bool is_code_type(pu_cpython *python, uint64_t type) {
    pu_memory *memory = python->base.walker->memory;
    uint64_t name;
    char text[sizeof "code"];
    if (type != python->code_type && pu_memory_word(memory, type + python->layout.type_name, &name) &&
        pu_memory_read(memory, name, text, sizeof text) && !memcmp(text, "code", sizeof text))
        python->code_type = type;
    return type == python->code_type;
}

static pu_witness field_witness(const code *code, const code_head *head, uint32_t offset, uint8_t size) {
    return (pu_witness){code->address + offset, pu_load(head->fields + offset, size), size};
}

static pu_witness ending_witness(const pu_py_buffer *buffer, const uint8_t *bytes) {
    uint8_t size = (uint8_t)PU_MIN(buffer->size, 8);
    return (pu_witness){buffer->data + buffer->size - size, pu_load(bytes + buffer->size - size, size), size};
}

/* The object's header is no witness: freeing overwrites it, and the rest holds until the memory is used again. */
static void trust(pu_cpython *python, code *code, const code_head *head, uint8_t *const parts[]) {
    const pu_cpython_layout *layout = &python->layout;
    pu_witness witnesses[MAX_WITNESSES];
    size_t count = 0;
    witnesses[count++] = field_witness(code, head, layout->code_first_line, 4);
    witnesses[count++] = field_witness(code, head, layout->code_file, 8);
    witnesses[count++] = field_witness(code, head, layout->code_name, 8);
    witnesses[count++] = field_witness(code, head, layout->code_line_table, 8);
    if (layout->code_version)
        witnesses[count++] = field_witness(code, head, layout->code_version, 4);
    /* With no version number, a successor may well have the same pointers, to other text. */
    for (int part = NAME; part <= FILE_NAME && !layout->code_version; part++)
        if (head->parts[part].size)
            witnesses[count++] = ending_witness(&head->parts[part], parts[part]);
    code->identity = pu_identity_create(&python->base, PU_CHECK_EVERY_BATCH, witnesses, count, code);
    pu_fixed_map_put(&python->code_trust, code->address, TRUSTED);
}

void pu_py_forget_code(pu_resolver *self, void *subject) {
    code *code = subject;
    code->identity = 0;
    pu_fixed_map_put(&((pu_cpython *)self)->code_trust, code->address, DIED_BEFORE);
    self->wants_haste = true;
}

static bool deserves_trust(const pu_cpython *python, const code *code) {
    const pu_names *names = python->base.walker->names;
    uint32_t file = code->function.file;
    bool is_fleeting = pu_names_starts_with(names, code->function.name, "<module>") ||
                       (pu_names_starts_with(names, file, "<") && !pu_names_starts_with(names, file, "<frozen "));
    return (!is_fleeting || code->sightings >= SIGHTINGS_BEFORE_TRUST) &&
           pu_fixed_map_get(&python->code_trust, code->address) != DIED_BEFORE;
}

static void update(code *code, const pu_function *function, const uint8_t *line_table, size_t size) {
    if (!code->line_table || memcmp(function, &code->function, sizeof *function) || size != code->line_table_size ||
        memcmp(line_table, code->line_table, size)) {
        code->function = *function;
        code->line_table = memcpy(pu_reallocate(code->line_table, size + 1), line_table, size);
        code->line_table_size = size;
        code->sightings = 0;
        pu_map_clear(&code->sites);
    }
    code->sightings++;
}

static pu_reason read_code(pu_cpython *python, const pu_sample *sample, code *code) {
    code_head head;
    pu_reason reason = read_head(python, sample, code->address, &head);
    if (reason != PU_OK)
        return reason;
    if (!is_code_type(python, pu_py_word(head.fields, python->layout.object_type)))
        return PU_BAD_FRAME;
    PU_RESERVE(python->scratch, head.parts[NAME].size + head.parts[FILE_NAME].size + head.parts[LINE_TABLE].size);
    uint8_t *parts[PARTS], *into = python->scratch.items;
    for (int part = 0; part < PARTS; into += head.parts[part++].size)
        if ((reason = pu_py_read_buffer(sample, &head.parts[part], parts[part] = into)) != PU_OK)
            return reason;
    pu_names *names = python->base.walker->names;
    pu_function function = {.name = pu_py_intern_text(names, parts[NAME], &head.parts[NAME]),
                            .file = pu_py_intern_text(names, parts[FILE_NAME], &head.parts[FILE_NAME]),
                            .first_line = (uint32_t)PU_MAX(pu_py_int(head.fields, python->layout.code_first_line), 0),
                            .category = PU_CATEGORY_PYTHON,
                            .language = PU_LANGUAGE_PYTHON};
    update(code, &function, parts[LINE_TABLE], head.parts[LINE_TABLE].size);
    if (!code->identity && deserves_trust(python, code))
        trust(python, code, &head, parts);
    return PU_OK;
}

static pu_reason find_code(pu_cpython *python, const pu_sample *sample, uint64_t address, code **found) {
    code *code = (void *)pu_map_get(&python->codes, address);
    if (!code) {
        code = pu_allocate(sizeof *code);
        code->address = address;
        pu_map_put(&python->codes, address, (uint64_t)code);
    }
    *found = code;
    if (code->visit == python->visit || (code->identity && pu_identity_use(python->base.walker, code->identity)))
        return PU_OK;
    pu_reason reason = read_code(python, sample, code);
    if (reason == PU_OK)
        code->visit = python->visit;
    return reason == PU_TRUNCATED && code->line_table ? PU_CODE_CHANGED : reason;
}

pu_reason pu_py_frame_site(pu_cpython *python, const pu_sample *sample, const pu_py_frame *frame, uint32_t *site) {
    code *code;
    pu_reason reason = find_code(python, sample, frame->code, &code);
    if (reason != PU_OK || (*site = (uint32_t)pu_map_get(&code->sites, (uint64_t)frame->instruction_offset)))
        return reason;
    /* From 3.13, a call of a class leaves a frame under __init__ that no traceback shows. */
    if (!code->function.first_line && code->function.name == code->function.file)
        return PU_OK;
    uint32_t line = code->function.first_line;
    bool by_ranges = python->layout.grouping == PU_CPYTHON_CALL_PER_FRAME;
    pu_cursor table = pu_cursor_over(code->line_table, code->line_table_size);
    /* Tools that rewrite code may leave the table short or empty. */
    if (frame->instruction_offset >= 0 && !(by_ranges ? pu_py_line_from_ranges : pu_py_line_from_locations)(
                                              table, line, frame->instruction_offset, &line))
        line = 0;
    *site = pu_pseudo_site(&python->base, "CPython frame", &code->function, PU_KIND_INTERPRETED, line);
    pu_map_put(&code->sites, (uint64_t)frame->instruction_offset, *site);
    return PU_OK;
}

void pu_py_release_codes(pu_cpython *python) {
    for (size_t i = 0; i < python->codes.capacity; i++) {
        code *code = (void *)python->codes.slots[i].value;
        if (!code)
            continue;
        free(code->line_table);
        pu_map_clear(&code->sites);
        free(code);
    }
    pu_map_clear(&python->codes);
}

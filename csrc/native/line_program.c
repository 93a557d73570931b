#include "native/line_program.h"

static pu_cursor take(pu_cursor *from, uint64_t size) {
    const uint8_t *bytes = pu_cursor_take(from, size);
    return bytes ? pu_cursor_over(bytes, size) : (pu_cursor){.failed = true};
}

bool pu_line_unit_read(pu_cursor *section, pu_line_unit *unit) {
    uint64_t size = pu_cursor_unsigned(section, 4);
    unit->offset_size = size == UINT32_MAX ? 8 : 4;
    unit->program = take(section, size == UINT32_MAX ? pu_cursor_unsigned(section, 8) : size);
    unit->version = (uint8_t)pu_cursor_unsigned(&unit->program, 2);
    /* The sizes of an address and of a segment selector. */
    if (unit->version >= 5)
        pu_cursor_take(&unit->program, 2);
    pu_cursor header = take(&unit->program, pu_cursor_unsigned(&unit->program, unit->offset_size));
    unit->instruction_size = pu_cursor_byte(&header);
    /* Operations per instruction, and whether rows start as statements. */
    pu_cursor_take(&header, unit->version >= 4 ? 2 : 1);
    unit->line_base = (int8_t)pu_cursor_signed(&header, 1);
    unit->line_range = pu_cursor_byte(&header);
    unit->opcode_base = pu_cursor_byte(&header);
    unit->operand_counts = pu_cursor_take(&header, unit->opcode_base - 1u);
    unit->file_tables = header;
    return !header.failed && unit->version >= 2 && unit->version <= 5 && unit->line_range;
}

/* DW_LNS and DW_LNE. */
enum { EXTENDED, COPY, ADVANCE_PC, ADVANCE_LINE, SET_FILE, CONST_ADD_PC = 8, FIXED_ADVANCE_PC };
enum { END_SEQUENCE = 1, SET_ADDRESS };

static bool execute_extended(pu_line_row *row) {
    pu_cursor operands = take(&row->program, pu_cursor_leb128(&row->program, false));
    uint8_t opcode = pu_cursor_byte(&operands);
    if (opcode == SET_ADDRESS)
        row->address = pu_cursor_unsigned(&operands, 8);
    return row->ends_sequence = opcode == END_SEQUENCE;
}

/* Whether the instruction finishes a row. */
static bool execute(const pu_line_unit *unit, pu_line_row *row, uint8_t opcode) {
    if (opcode >= unit->opcode_base) {
        unsigned both = opcode - unit->opcode_base;
        row->address += both / unit->line_range * unit->instruction_size;
        row->line += (uint32_t)(unit->line_base + (int)(both % unit->line_range));
        return true;
    }
    switch (opcode) {
    case EXTENDED: return execute_extended(row);
    case COPY: return true;
    case ADVANCE_PC: row->address += pu_cursor_leb128(&row->program, false) * unit->instruction_size; break;
    case ADVANCE_LINE: row->line += (uint32_t)pu_cursor_leb128(&row->program, true); break;
    case SET_FILE: row->file = (uint32_t)pu_cursor_leb128(&row->program, false); break;
    case CONST_ADD_PC: row->address += (255u - unit->opcode_base) / unit->line_range * unit->instruction_size; break;
    case FIXED_ADVANCE_PC: row->address += pu_cursor_unsigned(&row->program, 2); break;
    default:
        for (size_t i = 0; i < unit->operand_counts[opcode - 1]; i++)
            pu_cursor_leb128(&row->program, false);
    }
    return false;
}

bool pu_line_row_next(const pu_line_unit *unit, pu_line_row *row) {
    if (row->ends_sequence)
        *row = (pu_line_row){.program = row->program, .file = 1, .line = 1};
    while (pu_cursor_left(&row->program))
        if (execute(unit, row, pu_cursor_byte(&row->program)))
            return true;
    return false;
}

/* A file or a directory. Its name is in the header, or else at an offset in a string section. */
typedef struct {
    pu_cursor name;
    pu_string_section *section;
    uint64_t offset, directory;
} entry;

static pu_cursor take_text(pu_cursor *from) {
    pu_cursor text = {from->at, from->at, false};
    while (pu_cursor_byte(from))
        text.end++;
    return text;
}

/* Before DWARF 5, lists count from 1 and end with an empty name. Leaves `list` after its end. */
static entry pick_from_list(pu_cursor *list, uint64_t index, bool has_fields) {
    entry picked = {0};
    for (uint64_t i = 1;; i++) {
        entry next = {.name = take_text(list)};
        if (!pu_cursor_left(&next.name))
            return picked;
        /* The directory, a time and a size. */
        for (int field = 0; has_fields && field < 3; field++) {
            uint64_t value = pu_cursor_leb128(list, false);
            next.directory = field ? next.directory : value;
        }
        picked = i == index ? next : picked;
    }
}

static entry read_field(pu_cursor *from, uint64_t form, const pu_line_unit *unit, pu_string_section strings[2]) {
    enum { DATA2 = 5, DATA4, DATA8, STRING, BLOCK, DATA1 = 11, STRP = 14, UDATA, DATA16 = 30, LINE_STRP };
    entry field = {0};
    switch (form) {
    case STRING: field.name = take_text(from); break;
    case STRP:
    case LINE_STRP:
        field.section = &strings[form == STRP];
        field.offset = pu_cursor_unsigned(from, unit->offset_size);
        break;
    case DATA1: field.directory = pu_cursor_byte(from); break;
    case DATA2:
    case DATA4:
    case DATA8: field.directory = pu_cursor_unsigned(from, 2u << (form - DATA2)); break;
    case UDATA: field.directory = pu_cursor_leb128(from, false); break;
    case DATA16: pu_cursor_take(from, 16); break;
    case BLOCK: pu_cursor_take(from, pu_cursor_leb128(from, false)); break;
    default: from->failed = true;
    }
    return field;
}

/* From DWARF 5 on, a table says what its fields are. Leaves `table` after its end. */
static entry pick_from_table(pu_cursor *table, uint64_t index, const pu_line_unit *unit, pu_string_section strings[2]) {
    enum { PATH = 1, DIRECTORY_INDEX };
    size_t field_count = pu_cursor_byte(table);
    const pu_cursor first_format = *table;
    for (size_t i = 0; i < 2 * field_count; i++)
        pu_cursor_leb128(table, false);
    entry picked = {0};
    for (uint64_t i = 0, count = pu_cursor_leb128(table, false); i < count && field_count && !table->failed; i++) {
        pu_cursor format = first_format;
        for (size_t at = 0; at < field_count; at++) {
            uint64_t meaning = pu_cursor_leb128(&format, false);
            entry field = read_field(table, pu_cursor_leb128(&format, false), unit, strings);
            if (i == index && meaning == PATH)
                picked = (entry){field.name, field.section, field.offset, picked.directory};
            else if (i == index && meaning == DIRECTORY_INDEX)
                picked.directory = field.directory;
        }
    }
    return picked;
}

static entry pick(pu_cursor *tables, uint64_t index, bool is_file, const pu_line_unit *unit,
                  pu_string_section strings[2]) {
    return unit->version >= 5 ? pick_from_table(tables, index, unit, strings) : pick_from_list(tables, index, is_file);
}

/* Puts the entry's name before a relative path. */
static void prepend(entry part, char path[PU_MAX_PATH_BYTES]) {
    pu_cursor name = part.section
                         ? pu_view_text(&part.section->view, part.section->bytes, part.offset, PU_MAX_PATH_BYTES)
                         : part.name;
    size_t size = pu_cursor_left(&name), old_size = strlen(path);
    if (*path == '/' || !size || size + old_size + 2 > PU_MAX_PATH_BYTES)
        return;
    memmove(path + size + 1, path, old_size + 1);
    memcpy(path, name.at, size);
    path[size] = old_size ? '/' : 0;
}

bool pu_line_unit_path(const pu_line_unit *unit, pu_string_section strings[2], uint32_t file,
                       char path[PU_MAX_PATH_BYTES]) {
    pu_cursor tables = unit->file_tables;
    entry compiled_in = pick(&tables, 0, false, unit, strings), named = pick(&tables, file, true, unit, strings);
    *path = 0;
    prepend(named, path);
    if (!*path)
        return false;
    tables = unit->file_tables;
    if (named.directory)
        prepend(pick(&tables, named.directory, false, unit, strings), path);
    prepend(compiled_in, path);
    return true;
}

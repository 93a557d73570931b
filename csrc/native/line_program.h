/* One unit of .debug_line: its header, its files, and the program that gives its rows. */
#pragma once

#include "native/view.h"

typedef struct {
    pu_cursor file_tables, program;
    const uint8_t *operand_counts;
    uint8_t version, offset_size, instruction_size, line_range, opcode_base;
    int8_t line_base;
} pu_line_unit;

typedef struct {
    /* The rest of the program. */
    pu_cursor program;
    uint64_t address;
    uint32_t file, line;
    bool ends_sequence;
} pu_line_row;

typedef struct {
    pu_view view;
    pu_extent bytes;
} pu_string_section;

enum { PU_MAX_PATH_BYTES = 1024 };

/* Takes a unit off the section. False for one that is not understood. */
bool pu_line_unit_read(pu_cursor *section, pu_line_unit *unit);

/* What comes before the first row. */
static inline pu_line_row pu_line_row_start(const pu_line_unit *unit) {
    return (pu_line_row){.program = unit->program, .ends_sequence = true};
}

bool pu_line_row_next(const pu_line_unit *unit, pu_line_row *row);

/* `strings` are .debug_line_str and .debug_str. Before DWARF 5 the path may be relative to where it was compiled. */
bool pu_line_unit_path(const pu_line_unit *unit, pu_string_section strings[2], uint32_t file,
                       char path[PU_MAX_PATH_BYTES]);

/* From an address to a source line. The programs are run once, to leave bookmarks from which a search is short. */
#include "native/line_program.h"
#include "native/spans.h"

enum { ROWS_PER_BOOKMARK = 64 };

typedef struct {
    pu_line_row row;
    uint32_t unit;
} bookmark;

struct pu_lines {
    uint8_t *programs;
    pu_string_section strings[2];
    PU_VECTOR(pu_line_unit) units;
    PU_VECTOR(bookmark) bookmarks;
    pu_spans index;
    char path[PU_MAX_PATH_BYTES];
};

/* A bookmark is the first row at its address, so that a search sees all the rows there. */
static void index_unit(pu_lines *lines, const pu_line_unit *unit) {
    size_t rows = 0;
    bool is_discarded = false;
    for (pu_line_row row = pu_line_row_start(unit);;) {
        bool starts_sequence = row.ends_sequence;
        uint64_t previous = row.address;
        if (!pu_line_row_next(unit, &row))
            return;
        /* The linker leaves the rows of discarded functions at address 0. */
        is_discarded = starts_sequence ? !row.address : is_discarded;
        bool is_due = starts_sequence || (++rows >= ROWS_PER_BOOKMARK && row.address != previous);
        if (is_due && !is_discarded && !row.ends_sequence) {
            PU_PUSH(lines->index, {.start = row.address, .entry = (uint32_t)lines->bookmarks.count});
            PU_PUSH(lines->bookmarks, {row, (uint32_t)lines->units.count});
            rows = 0;
        }
    }
}

pu_lines *pu_lines_create(pu_extent programs, pu_extent line_strings, pu_extent strings) {
    if (!programs.size || programs.size > PU_MAX_LINE_BYTES)
        return NULL;
    pu_lines *lines = pu_allocate(sizeof *lines);
    lines->programs = pu_reallocate(NULL, programs.size);
    lines->strings[0] = (pu_string_section){{.memory = line_strings.memory}, line_strings};
    lines->strings[1] = (pu_string_section){{.memory = strings.memory}, strings};
    size_t size = pu_memory_read_some(programs.memory, programs.offset, lines->programs, programs.size);
    for (pu_cursor section = pu_cursor_over(lines->programs, size); pu_cursor_left(&section);) {
        pu_line_unit unit;
        if (pu_line_unit_read(&section, &unit)) {
            index_unit(lines, &unit);
            PU_PUSH(lines->units, unit);
        }
    }
    pu_spans_sort(&lines->index);
    return lines;
}

void pu_lines_destroy(pu_lines *lines) {
    pu_view_clear(&lines->strings[0].view);
    pu_view_clear(&lines->strings[1].view);
    free(lines->programs);
    free(lines->units.items);
    free(lines->bookmarks.items);
    free(lines->index.items);
    free(lines);
}

static const bookmark *bookmark_before(const pu_lines *lines, uint64_t address) {
    size_t count = pu_spans_up_to(&lines->index, address);
    return count ? &lines->bookmarks.items[lines->index.items[count - 1].entry] : NULL;
}

/* Runs from a bookmark past an address, and gives the last line of the file on the way. */
static bool last_line_in(const pu_lines *lines, const bookmark *from, uint32_t file, uint64_t address, pu_line *found) {
    pu_line_row row = from->row;
    found->line = 0;
    do {
        found->approximate = row.file != file || !row.line;
        found->line = found->approximate ? found->line : row.line;
        if (!pu_line_row_next(&lines->units.items[from->unit], &row))
            return false;
    } while (row.address <= address && !row.ends_sequence);
    return address < row.address && found->line;
}

bool pu_lines_find(pu_lines *lines, uint64_t start, uint64_t address, pu_line *found) {
    const bookmark *first = bookmark_before(lines, start), *nearest = bookmark_before(lines, address);
    if (!first || !nearest || first->unit != nearest->unit)
        return false;
    const pu_line_unit *unit = &lines->units.items[first->unit];
    bookmark opening = *first;
    while (opening.row.address < start && !opening.row.ends_sequence && pu_line_row_next(unit, &opening.row))
        continue;
    if (opening.row.ends_sequence || opening.row.address > address ||
        !pu_line_unit_path(unit, lines->strings, opening.row.file, lines->path))
        return false;
    found->file = lines->path;
    return last_line_in(lines, nearest, opening.row.file, address, found) ||
           last_line_in(lines, &opening, opening.row.file, address, found);
}

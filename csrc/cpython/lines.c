/* The two formats of co_linetable. */
#include "cpython/cpython.h"

static uint32_t line_or_none(int64_t line, bool has_line) {
    return has_line && line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}

/* 3.10: pairs of bytes, the length of a range and the change of line. */
bool pu_py_line_from_ranges(pu_cursor table, int64_t first_line, int64_t offset, uint32_t *line) {
    enum { NO_LINE = -128 };
    for (int64_t end = 0, current = first_line; pu_cursor_left(&table) >= 2;) {
        end += pu_cursor_byte(&table);
        int64_t change = pu_cursor_signed(&table, 1);
        current += change == NO_LINE ? 0 : change;
        if (offset < end) {
            *line = line_or_none(current, change != NO_LINE);
            return true;
        }
    }
    return false;
}

/* Six bits a byte, lowest first, with the sign in the lowest bit of all. */
static int64_t signed_varint(pu_cursor *table) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 36; shift += 6) {
        uint8_t byte = pu_cursor_byte(table);
        value |= (uint64_t)(byte & 63) << shift;
        if (!(byte & 64))
            break;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* 3.11 on: an entry starts with 1ffffnnn, its form and its length in code units less one. No other byte has the top
 * bit, so the columns need not be parsed. */
bool pu_py_line_from_locations(pu_cursor table, int64_t first_line, int64_t offset, uint32_t *line) {
    enum { SAME_LINE = 10, TWO_LINES_ON = 12, NO_LINE = 15 };
    for (int64_t end = 0, current = first_line; pu_cursor_left(&table);) {
        uint8_t head = pu_cursor_byte(&table), form = head >> 3 & 15;
        if (!(head & 128))
            continue;
        end += 2 * ((head & 7) + 1);
        if (form > SAME_LINE && form != NO_LINE)
            current += form <= TWO_LINES_ON ? form - SAME_LINE : signed_varint(&table);
        if (offset < end) {
            *line = line_or_none(current, form != NO_LINE);
            return !table.failed;
        }
    }
    return false;
}

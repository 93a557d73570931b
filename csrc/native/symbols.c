/* A symbol table, by address and by name. */
#include <elf.h>

#include "include/names.h"
#include "native/spans.h"
#include "native/view.h"

enum {
    SYMBOLS_AT_ONCE = 2048,
    STRING_BYTES_AT_ONCE = 65536,
    MAX_STRING_BYTES = 1 << 30,
    /* How far back to look for a function that encloses smaller ones, and how many names one function may have. */
    MAX_NEIGHBOURS = 64,
};

struct pu_symbols {
    pu_extent table, strings;
    pu_view table_view, strings_view;
    pu_spans functions;
    bool is_indexed;
    /* Of the last search. */
    pu_spans places;
    PU_VECTOR(size_t) matches;
};

pu_symbols *pu_symbols_create(pu_extent table, pu_extent strings) {
    if (!table.size || !strings.size || table.size / sizeof(Elf64_Sym) > PU_MAX_SYMBOLS)
        return NULL;
    pu_symbols symbols = {
        .table = table, .strings = strings, .table_view.memory = table.memory, .strings_view.memory = strings.memory};
    return pu_duplicate(&symbols, sizeof symbols);
}

void pu_symbols_destroy(pu_symbols *symbols) {
    pu_view_clear(&symbols->table_view);
    pu_view_clear(&symbols->strings_view);
    free(symbols->functions.items);
    free(symbols->places.items);
    free(symbols->matches.items);
    free(symbols);
}

static bool read_symbol(pu_symbols *symbols, size_t index, Elf64_Sym *symbol) {
    return pu_view_copy(&symbols->table_view, symbols->table, index * sizeof *symbol, symbol, sizeof *symbol);
}

static void read_name(pu_symbols *symbols, const Elf64_Sym *symbol, pu_symbol *into) {
    pu_cursor text = pu_view_text(&symbols->strings_view, symbols->strings, symbol->st_name, PU_MAX_NAME_BYTES);
    into->name = (const char *)text.at;
    into->name_size = pu_cursor_left(&text);
}

static bool is_defined(const Elf64_Sym *symbol) {
    return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS && symbol->st_name;
}

/* Assembly often leaves out the type. Local symbols without one are mere labels. */
static bool is_function(const Elf64_Sym *symbol) {
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    return is_defined(symbol) &&
           (type == STT_FUNC || type == STT_GNU_IFUNC ||
            (type == STT_NOTYPE && (symbol->st_size || ELF64_ST_BIND(symbol->st_info) != STB_LOCAL)));
}

/* The table streams through one buffer: keeping it would cost more in page faults than reading it does. */
static void visit_all(pu_symbols *symbols, void (*visit)(pu_symbols *, const Elf64_Sym *, size_t index)) {
    Elf64_Sym *chunk = pu_reallocate(NULL, SYMBOLS_AT_ONCE * sizeof *chunk);
    size_t count = symbols->table.size / sizeof *chunk;
    for (size_t first = 0; first < count; first += SYMBOLS_AT_ONCE) {
        size_t size = PU_MIN(count - first, SYMBOLS_AT_ONCE);
        if (!pu_memory_read(symbols->table.memory, symbols->table.offset + first * sizeof *chunk, chunk,
                            size * sizeof *chunk))
            break;
        for (size_t i = 0; i < size; i++)
            visit(symbols, &chunk[i], first + i);
    }
    free(chunk);
}

static void note_function(pu_symbols *symbols, const Elf64_Sym *symbol, size_t index) {
    if (is_function(symbol))
        PU_PUSH(symbols->functions, {symbol->st_value, (uint32_t)symbol->st_size, (uint32_t)index});
}

static void index_functions(pu_symbols *symbols) {
    visit_all(symbols, note_function);
    pu_spans_sort(&symbols->functions);
    symbols->is_indexed = true;
}

/* Lower is better: `read` before `__read`, and that before the local `__GI___libc_read`. */
static size_t obscurity(const Elf64_Sym *symbol, const pu_symbol *named) {
    size_t underscores = 0;
    while (underscores < PU_MIN(named->name_size, 3) && named->name[underscores] == '_')
        underscores++;
    size_t rank = 8 * !symbol->st_size + 4 * (ELF64_ST_BIND(symbol->st_info) == STB_LOCAL) + underscores;
    return rank * (PU_MAX_NAME_BYTES + 1) + named->name_size;
}

static bool describe(pu_symbols *symbols, uint64_t start, pu_symbol *found) {
    const pu_spans *functions = &symbols->functions;
    size_t after = pu_spans_up_to(functions, start), least = SIZE_MAX;
    Elf64_Sym symbol, best = {0};
    uint64_t size = 0;
    for (size_t i = after; i-- && after - i <= MAX_NEIGHBOURS && functions->items[i].start == start;) {
        if (!read_symbol(symbols, functions->items[i].entry, &symbol))
            return false;
        read_name(symbols, &symbol, found);
        size = PU_MAX(size, functions->items[i].size);
        if (obscurity(&symbol, found) <= least) {
            least = obscurity(&symbol, found);
            best = symbol;
        }
    }
    read_name(symbols, &best, found);
    found->start = start;
    found->is_unsized = !size;
    found->end = size ? start + size : after < functions->count ? functions->items[after].start : start + 1;
    return true;
}

bool pu_symbols_from(pu_symbols *symbols, uint64_t address, pu_symbol *found) {
    if (!symbols->is_indexed)
        index_functions(symbols);
    const pu_span *functions = symbols->functions.items;
    size_t after = pu_spans_up_to(&symbols->functions, address);
    for (size_t i = after; i-- && after - i <= MAX_NEIGHBOURS;)
        if (address - functions[i].start < functions[i].size)
            return describe(symbols, functions[i].start, found);
    if (after && !functions[after - 1].size && describe(symbols, functions[after - 1].start, found) &&
        address < found->end)
        return true;
    return after < symbols->functions.count && describe(symbols, functions[after].start, found);
}

/* Notes where each of `names` starts that ends at `end` in the chunk, which is at `first` in the string table. */
static void match_ending(pu_symbols *symbols, const char *names, const char *chunk, uint64_t first, size_t end) {
    for (size_t size; (size = strlen(names)); names += size + 1)
        if (size <= end && symbols->places.count < PU_MAX_SYMBOLS && !memcmp(chunk + end - size, names, size))
            PU_PUSH(symbols->places, {.start = first + end - size});
}

/* Every place in the string table where one of the names stands, in order. Names may share their endings, so they are
 * compared from there. */
static void find_places(pu_symbols *symbols, const char *names) {
    bool is_last_letter[256] = {0};
    size_t overlap = 0;
    for (size_t at = 0, size; (size = strlen(names + at)); at += size + 1) {
        is_last_letter[(uint8_t)names[at + size - 1]] = true;
        overlap = PU_MAX(overlap, size);
    }
    char *chunk = pu_reallocate(NULL, STRING_BYTES_AT_ONCE + overlap);
    uint64_t total = PU_MIN(symbols->strings.size, MAX_STRING_BYTES);
    for (uint64_t first = 0, got = 1; got && first < total; first += STRING_BYTES_AT_ONCE) {
        got = pu_memory_read_some(symbols->strings.memory, symbols->strings.offset + first, chunk,
                                  PU_MIN(total - first, STRING_BYTES_AT_ONCE + overlap));
        for (const char *end = chunk; (end = memchr(end, 0, (size_t)(chunk + got - end))); end++)
            if (end > chunk && is_last_letter[(uint8_t)end[-1]])
                match_ending(symbols, names, chunk, first, (size_t)(end - chunk));
    }
    free(chunk);
    pu_spans_sort(&symbols->places);
}

static void note_match(pu_symbols *symbols, const Elf64_Sym *symbol, size_t index) {
    size_t before = pu_spans_up_to(&symbols->places, symbol->st_name);
    if (before && symbols->places.items[before - 1].start == symbol->st_name && is_defined(symbol))
        PU_PUSH(symbols->matches, index);
}

size_t pu_symbols_search(pu_symbols *symbols, const char *names) {
    symbols->places.count = symbols->matches.count = 0;
    if (*names)
        find_places(symbols, names);
    if (symbols->places.count)
        visit_all(symbols, note_match);
    return symbols->matches.count;
}

bool pu_symbols_match(pu_symbols *symbols, size_t number, pu_symbol *found) {
    Elf64_Sym symbol;
    if (number >= symbols->matches.count || !read_symbol(symbols, symbols->matches.items[number], &symbol))
        return false;
    *found = (pu_symbol){.start = symbol.st_value, .end = symbol.st_value + symbol.st_size};
    read_name(symbols, &symbol, found);
    return true;
}

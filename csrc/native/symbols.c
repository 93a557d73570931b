/* A symbol table, by address and by name. */
#include <elf.h>

#include "include/names.h"
#include "native/spans.h"
#include "native/view.h"

enum {
    SYMBOLS_AT_ONCE = 2048,
    /* How far back to look for a function that encloses smaller ones, and how many names one function may have. */
    MAX_NEIGHBOURS = 64,
};

struct pu_symbols {
    pu_extent table, strings;
    pu_view table_view, strings_view;
    pu_spans functions;
    bool is_indexed;
};

pu_symbols *pu_symbols_create(pu_extent table, pu_extent strings) {
    if (!table.size || !strings.size || table.size / sizeof(Elf64_Sym) > PU_MAX_SYMBOLS)
        return NULL;
    pu_symbols symbols = {table, strings, {.memory = table.memory}, {.memory = strings.memory}, {0}, false};
    return pu_duplicate(&symbols, sizeof symbols);
}

void pu_symbols_destroy(pu_symbols *symbols) {
    pu_view_clear(&symbols->table_view);
    pu_view_clear(&symbols->strings_view);
    free(symbols->functions.items);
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
static void index_functions(pu_symbols *symbols) {
    Elf64_Sym *chunk = pu_reallocate(NULL, SYMBOLS_AT_ONCE * sizeof *chunk);
    size_t count = symbols->table.size / sizeof *chunk;
    for (size_t first = 0; first < count; first += SYMBOLS_AT_ONCE) {
        size_t size = PU_MIN(count - first, SYMBOLS_AT_ONCE);
        if (!pu_memory_read(symbols->table.memory, symbols->table.offset + first * sizeof *chunk, chunk,
                            size * sizeof *chunk))
            break;
        for (size_t i = 0; i < size; i++)
            if (is_function(&chunk[i]))
                PU_PUSH(symbols->functions, {chunk[i].st_value, (uint32_t)chunk[i].st_size, (uint32_t)(first + i)});
    }
    free(chunk);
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

bool pu_symbols_search(pu_symbols *symbols, const char *prefix, bool whole, size_t *position, pu_symbol *found) {
    size_t size = strlen(prefix) + whole;
    for (Elf64_Sym symbol; read_symbol(symbols, (*position)++, &symbol);) {
        if (!is_defined(&symbol))
            continue;
        pu_cursor text = pu_view_within(&symbols->strings_view, symbols->strings, symbol.st_name, size);
        if (!size || (pu_cursor_left(&text) == size && !memcmp(text.at, prefix, size))) {
            *found = (pu_symbol){.start = symbol.st_value, .end = symbol.st_value + symbol.st_size};
            read_name(symbols, &symbol, found);
            return true;
        }
    }
    return false;
}

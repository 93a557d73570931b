/* ELF files, their symbols and their line tables. All is read lazily, and addresses are the file's own. */
#pragma once

#include "include/arch.h"
#include "include/memory.h"

typedef struct pu_elf pu_elf;
typedef struct pu_symbols pu_symbols;

/* A part of a memory. It is empty if it does not exist. */
typedef struct {
    pu_memory *memory;
    uint64_t offset, size;
} pu_extent;

typedef struct {
    /* The span of all loaded segments, and of the executable ones. */
    uint64_t start, end, code_start, code_end;
    uint64_t entry;
    uint64_t build_id_address;
    uint8_t build_id[64];
    uint8_t build_id_size;
    /* It has the note that pyunwind_labels.h leaves. */
    bool has_labels;
} pu_elf_summary;

typedef struct {
    pu_extent bytes;
    uint64_t address;
    bool compressed;
} pu_section;

/* Reads a file, or with `loaded_at` the image whose header lies there in a process. NULL unless it is a 64-bit
 * little-endian ELF file. `memory` is not owned. */
pu_elf *pu_elf_open(pu_memory *memory, uint64_t loaded_at);
void pu_elf_close(pu_elf *elf);
const pu_elf_summary *pu_elf_summarize(const pu_elf *elf);

/* How far the file is moved if `size` bytes of code from `offset` on are mapped at `address`. */
bool pu_elf_bias(const pu_elf *elf, uint64_t address, uint64_t offset, uint64_t size, uint64_t *bias);

/* A loaded image has no sections. */
pu_section pu_elf_section(pu_elf *elf, const char *name);

/* The address of a dynamic symbol that the file defines, by its hash table, or 0. */
uint64_t pu_elf_export(pu_elf *elf, const char *name);
void pu_elf_dynamic_symbols(pu_elf *elf, pu_extent *symbols, pu_extent *strings);

/* Whether direct calls are the only way into a function: it is not exported, and nothing points or jumps to it.
 * Reads all loaded segments. False for more than 64 MB of them, and for a loaded image. */
bool pu_elf_is_only_called(const pu_elf *elf, uint64_t function);

typedef struct {
    uint64_t start, end;
    /* Not terminated. It holds until the table's next call. */
    const char *name;
    size_t name_size;
    bool is_unsized;
} pu_symbol;

/* NULL if the table is empty, unreadable or larger than PU_MAX_SYMBOLS. */
enum { PU_MAX_SYMBOLS = 16777216 };
pu_symbols *pu_symbols_create(pu_extent symbols, pu_extent strings);
void pu_symbols_destroy(pu_symbols *symbols);

/* The function that holds an address, or else the next one. Of several names for it, the most public. One without a
 * size ends where the next begins. */
bool pu_symbols_from(pu_symbols *symbols, uint64_t address, pu_symbol *found);

/* Counts the defined symbols of any kind that have one of `names`, in one pass. Each name is terminated, and an empty
 * one ends the list. pu_symbols_match then gives each symbol. */
size_t pu_symbols_search(pu_symbols *symbols, const char *names);
bool pu_symbols_match(pu_symbols *symbols, size_t number, pu_symbol *found);

typedef struct pu_lines pu_lines;

typedef struct {
    /* Terminated. It holds until the table's next call. */
    const char *file;
    uint32_t line;
    /* The address is in code inlined from another file, and this is the nearest line before it in the function's. */
    bool approximate;
} pu_line;

/* From .debug_line, .debug_line_str and .debug_str, of DWARF 2 to 5. Reads all of the first. NULL if it is empty
 * or larger than PU_MAX_LINE_BYTES. */
enum { PU_MAX_LINE_BYTES = 8388608 };
pu_lines *pu_lines_create(pu_extent programs, pu_extent line_strings, pu_extent strings);
void pu_lines_destroy(pu_lines *lines);

/* The file of the function that begins at `start`, and the line of an address in it. */
bool pu_lines_find(pu_lines *lines, uint64_t start, uint64_t address, pu_line *found);

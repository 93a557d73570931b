/* Dynamic symbols, found the way the loader finds them. This needs no sections, so it works on a loaded image. */
#include "native/elf_image.h"

enum { MAX_DYNAMIC_BYTES = 65536, MAX_CHAIN = 65536, MAX_BUCKETS = 1 << 22 };

typedef struct {
    pu_elf *elf;
    pu_extent symbols, strings, gnu_hash, hash;
    uint64_t strings_size;
} tables;

/* glibc relocates these pointers in memory; musl and the vDSO do not. */
static pu_extent table_at(const pu_elf *elf, uint64_t pointer) {
    pu_extent relocated = pu_elf_extent(elf, pointer - elf->bias);
    return relocated.size ? relocated : pu_elf_extent(elf, pointer);
}

static tables find_tables(pu_elf *elf) {
    tables found = {.elf = elf};
    const Elf64_Phdr *segment = pu_elf_segment(elf, PT_DYNAMIC);
    if (!segment)
        return found;
    pu_cursor entries = pu_elf_bytes(elf, segment->p_vaddr, PU_MIN(segment->p_filesz, MAX_DYNAMIC_BYTES));
    for (uint64_t tag; (tag = pu_cursor_unsigned(&entries, 8)) != DT_NULL;) {
        uint64_t value = pu_cursor_unsigned(&entries, 8);
        switch (tag) {
        case DT_SYMTAB: found.symbols = table_at(elf, value); break;
        case DT_STRTAB: found.strings = table_at(elf, value); break;
        case DT_STRSZ: found.strings_size = value; break;
        case DT_GNU_HASH: found.gnu_hash = table_at(elf, value); break;
        case DT_HASH: found.hash = table_at(elf, value); break;
        }
    }
    return found;
}

static bool word_at(const tables *in, pu_extent table, uint64_t index, uint32_t *word) {
    return pu_view_copy(&in->elf->view, table, 4 * index, word, sizeof *word);
}

static uint64_t address_if_named(const tables *in, uint64_t index, const char *name) {
    Elf64_Sym symbol;
    if (!pu_view_copy(&in->elf->view, in->symbols, index * sizeof symbol, &symbol, sizeof symbol) ||
        symbol.st_shndx == SHN_UNDEF)
        return 0;
    size_t size = strlen(name) + 1;
    pu_cursor text = pu_view_within(&in->elf->view, in->strings, symbol.st_name, size);
    return pu_cursor_left(&text) == size && !memcmp(text.at, name, size) ? symbol.st_value : 0;
}

/* Positions are in words. */
typedef struct {
    uint32_t bucket_count, first_symbol;
    uint64_t buckets, chains;
} gnu_layout;

static bool read_gnu_layout(const tables *in, gnu_layout *layout) {
    uint32_t head[4];
    if (!pu_view_copy(&in->elf->view, in->gnu_hash, 0, head, sizeof head) || !head[0] || head[0] > MAX_BUCKETS)
        return false;
    uint64_t buckets = 4 + 2 * (uint64_t)head[2];
    *layout = (gnu_layout){head[0], head[1], buckets, buckets + head[0] - head[1]};
    return true;
}

static uint64_t find_by_gnu_hash(const tables *in, const gnu_layout *layout, const char *name) {
    uint32_t hash = 5381, first, link = 0;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    if (!word_at(in, in->gnu_hash, layout->buckets + hash % layout->bucket_count, &first) || !first)
        return 0;
    uint64_t address = 0;
    for (uint64_t i = first; !address && !(link & 1) && i - first < MAX_CHAIN; i++) {
        if (!word_at(in, in->gnu_hash, layout->chains + i, &link))
            break;
        if ((link | 1) == (hash | 1))
            address = address_if_named(in, i, name);
    }
    return address;
}

static uint64_t find_by_hash(const tables *in, const char *name) {
    uint32_t hash = 0, bucket_count, index;
    for (const char *at = name; *at; at++) {
        hash = (hash << 4) + (uint8_t)*at;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    if (!word_at(in, in->hash, 0, &bucket_count) || !bucket_count)
        return 0;
    uint64_t link = 2 + (uint64_t)(hash % bucket_count), address = 0;
    for (size_t i = 0; !address && i < MAX_CHAIN && word_at(in, in->hash, link, &index) && index; i++) {
        address = address_if_named(in, index, name);
        link = 2 + (uint64_t)bucket_count + index;
    }
    return address;
}

uint64_t pu_elf_export(pu_elf *elf, const char *name) {
    tables in = find_tables(elf);
    gnu_layout layout;
    return read_gnu_layout(&in, &layout) ? find_by_gnu_hash(&in, &layout, name) : find_by_hash(&in, name);
}

/* Nothing states the count where there is only a GNU hash table: its last chain ends at the last symbol. */
static uint64_t count_symbols(const tables *in) {
    uint32_t word, last = 0;
    gnu_layout layout;
    if (!read_gnu_layout(in, &layout))
        return word_at(in, in->hash, 1, &word) ? word : 0;
    for (uint32_t i = layout.bucket_count; !last && i--;)
        if (!word_at(in, in->gnu_hash, layout.buckets + i, &last))
            return 0;
    for (uint64_t i = last; last && i - last < MAX_CHAIN && word_at(in, in->gnu_hash, layout.chains + i, &word); i++)
        if (word & 1)
            return i + 1;
    return 0;
}

void pu_elf_dynamic_symbols(pu_elf *elf, pu_extent *symbols, pu_extent *strings) {
    tables in = find_tables(elf);
    uint64_t size = count_symbols(&in) * sizeof(Elf64_Sym);
    *symbols = in.symbols;
    symbols->size = PU_MIN(symbols->size, size);
    *strings = in.strings;
    strings->size = PU_MIN(strings->size, in.strings_size);
}

/* Finds and parses the entries of a table. */
#include "native/cfi.h"

/* DW_EH_PE: a format in the low four bits, and what the value is relative to in the next three. */
enum { ABSOLUTE, ULEB128, UDATA2, UDATA4, UDATA8, SLEB128 = 9, SDATA2, SDATA4, SDATA8 };
enum { PC_RELATIVE = 0x10, DATA_RELATIVE = 0x30 };

enum {
    MAX_HEAD_BYTES = 128,
    MAX_INDEXED_BYTES = 1 << 28,
    PAIR_BYTES = 8,
    BLOCK_PAIRS = 16,
    MAX_SKIPPED_BLOCKS = 1 << 14
};

uint64_t pu_cfi_pointer(pu_cursor *cursor, uint8_t encoding, uint64_t address) {
    uint64_t base = (encoding & 0x70) == PC_RELATIVE ? address : 0;
    cursor->failed |= (encoding & 0x70) > PC_RELATIVE;
    switch (encoding & 0xf) {
    case ULEB128:
    case SLEB128: return base + pu_cursor_leb128(cursor, encoding & 8);
    case UDATA2: return base + pu_cursor_unsigned(cursor, 2);
    case UDATA4: return base + pu_cursor_unsigned(cursor, 4);
    case SDATA2: return base + (uint64_t)pu_cursor_signed(cursor, 2);
    case SDATA4: return base + (uint64_t)pu_cursor_signed(cursor, 4);
    case ABSOLUTE:
    case UDATA8:
    case SDATA8: return base + pu_cursor_unsigned(cursor, 8);
    default: cursor->failed = true; return 0;
    }
}

/* The start of an entry of either kind. `fields` holds until the table's next read. */
typedef struct {
    pu_cursor fields;
    const uint8_t *first_byte;
    uint64_t position, end, cie_position;
    bool is_cie;
} entry;

static uint64_t position_in(const entry *at) {
    return at->position + (uint64_t)(at->fields.at - at->first_byte);
}

static bool read_entry(pu_cfi_table *table, uint64_t position, entry *out) {
    *out =
        (entry){.fields = pu_view_within(&table->view, table->bytes, position, MAX_HEAD_BYTES), .position = position};
    out->first_byte = out->fields.at;
    uint64_t length = pu_cursor_unsigned(&out->fields, 4);
    bool is_wide = length == UINT32_MAX;
    if (is_wide)
        length = pu_cursor_unsigned(&out->fields, 8);
    uint64_t id_position = position_in(out);
    if (out->fields.failed || !length || length > table->bytes.size - id_position)
        return false;
    out->end = id_position + length;
    out->fields.end = out->fields.at + PU_MIN(length, pu_cursor_left(&out->fields));
    int64_t id = pu_cursor_signed(&out->fields, is_wide && table->is_debug_frame ? 8 : 4);
    out->is_cie = id == (table->is_debug_frame ? -1 : 0);
    out->cie_position = table->is_debug_frame ? (uint64_t)id : id_position - (uint64_t)id;
    return !out->fields.failed;
}

static bool read_augmentation(const char *letters, pu_cursor *fields, pu_cie *cie) {
    cie->has_augmentation = true;
    uint64_t size = pu_cursor_leb128(fields, false);
    const uint8_t *bytes = pu_cursor_take(fields, size);
    pu_cursor data = pu_cursor_over(bytes, bytes ? size : 0);
    for (; *letters; letters++) {
        switch (*letters) {
        case 'R': cie->pointer_encoding = pu_cursor_byte(&data); break;
        case 'S': cie->is_signal_frame = true; break;
        case 'L': pu_cursor_byte(&data); break;
        case 'P': pu_cfi_pointer(&data, pu_cursor_byte(&data) & 0xf, 0); break;
        /* AArch64: signed with the B key; a tagged stack. */
        case 'B':
        case 'G': break;
        default: return false;
        }
    }
    return !data.failed;
}

static bool read_cie(pu_cfi_table *table, uint64_t position, pu_cie *cie) {
    entry at;
    if (!read_entry(table, position, &at) || !at.is_cie)
        return false;
    *cie = (pu_cie){.position = position};
    uint8_t version = pu_cursor_byte(&at.fields);
    const char *letters = (const char *)at.fields.at;
    while (pu_cursor_byte(&at.fields))
        continue;
    /* The sizes of an address and of a segment selector. */
    if (version >= 4 && pu_cursor_unsigned(&at.fields, 2) != 8)
        return false;
    cie->code_factor = pu_cursor_leb128(&at.fields, false);
    cie->data_factor = pu_cursor_leb128(&at.fields, true);
    uint64_t return_register = version == 1 ? pu_cursor_byte(&at.fields) : pu_cursor_leb128(&at.fields, false);
    cie->return_register = (uint8_t)return_register;
    if (at.fields.failed || return_register >= PU_REGISTER_COUNT ||
        (*letters && (*letters != 'z' || !read_augmentation(letters + 1, &at.fields, cie))))
        return false;
    cie->program = (pu_range){position_in(&at), at.end};
    return !at.fields.failed;
}

static bool read_fde(pu_cfi_table *table, uint64_t position, pu_fde *fde) {
    entry at;
    if (!read_entry(table, position, &at) || at.is_cie)
        return false;
    if (!table->last_cie.program.end || table->last_cie.position != at.cie_position) {
        if (!read_cie(table, at.cie_position, &fde->cie) || !read_entry(table, position, &at))
            return false;
        table->last_cie = fde->cie;
    }
    fde->table = table;
    fde->cie = table->last_cie;
    fde->function.start = pu_cfi_pointer(&at.fields, fde->cie.pointer_encoding, table->address + position_in(&at));
    fde->function.end =
        pu_cfi_pointer(&at.fields, (fde->cie.pointer_encoding & 0xf) | PC_RELATIVE, fde->function.start);
    if (fde->cie.has_augmentation)
        pu_cursor_take(&at.fields, pu_cursor_leb128(&at.fields, false));
    fde->program = (pu_range){position_in(&at), at.end};
    return !at.fields.failed;
}

static void build_index(pu_cfi_table *table) {
    entry at;
    pu_fde fde;
    for (uint64_t position = 0; position < MAX_INDEXED_BYTES && read_entry(table, position, &at); position = at.end)
        /* The linker leaves the entries of discarded functions at address 0. */
        if (read_fde(table, position, &fde) && fde.function.start && fde.function.start < fde.function.end)
            PU_PUSH(table->index, {.start = fde.function.start, .entry = (uint32_t)position});
    pu_spans_sort(&table->index);
}

void pu_cfi_open_section(pu_cfi_table *table, pu_section section, bool is_debug_frame) {
    *table = (pu_cfi_table){.view.memory = section.bytes.memory,
                            .bytes = section.bytes,
                            .address = section.address,
                            .is_debug_frame = is_debug_frame};
    build_index(table);
}

bool pu_cfi_open_loaded(pu_cfi_table *table, pu_elf *elf) {
    const Elf64_Phdr *segment = pu_elf_segment(elf, PT_GNU_EH_FRAME);
    if (!segment)
        return false;
    *table = (pu_cfi_table){.view.memory = elf->view.memory, .pairs_base = segment->p_vaddr};
    pu_cursor head = pu_view_within(&table->view, pu_elf_extent(elf, segment->p_vaddr), 0, 32);
    const uint8_t *first_byte = head.at;
    uint8_t version = pu_cursor_byte(&head), table_encoding = pu_cursor_byte(&head);
    uint8_t count_encoding = pu_cursor_byte(&head), pair_encoding = pu_cursor_byte(&head);
    table->address = pu_cfi_pointer(&head, table_encoding, segment->p_vaddr + 4);
    if (head.failed || version != 1) {
        pu_cfi_close(table);
        return false;
    }
    table->bytes = pu_elf_extent(elf, table->address);
    uint64_t count = pu_cfi_pointer(&head, count_encoding, 0);
    if (head.failed || pair_encoding != (DATA_RELATIVE | SDATA4)) {
        build_index(table);
        return true;
    }
    table->pairs = pu_elf_extent(elf, segment->p_vaddr + (uint64_t)(head.at - first_byte));
    table->pairs.size = PU_MIN(table->pairs.size / 8, count) * 8;
    return true;
}

void pu_cfi_close(pu_cfi_table *table) {
    pu_view_clear(&table->view);
    free(table->index.items);
    free(table->block_starts);
    *table = (pu_cfi_table){0};
}

typedef struct {
    uint64_t start, position;
} table_pair;

static pu_cursor block_of_pairs(pu_cfi_table *table, size_t block, size_t count) {
    return pu_view_within(&table->view, table->pairs, block * BLOCK_PAIRS * PAIR_BYTES, count * PAIR_BYTES);
}

static bool starts_by(const pu_cfi_table *table, int32_t start, uint64_t address) {
    return table->pairs_base + (uint64_t)start <= address;
}

static bool read_block_start(pu_cfi_table *table, size_t block) {
    if (!table->block_starts[block]) {
        pu_cursor pair = block_of_pairs(table, block, 1);
        table->block_starts[block] = (int32_t)pu_cursor_signed(&pair, 4);
    }
    return table->block_starts[block];
}

/* How many blocks of pairs start at or before the address. Their first keys are kept side by side, so that a search
 * stays in the processor's cache until its last few steps. */
static size_t blocks_up_to(pu_cfi_table *table, uint64_t address) {
    size_t low = 0, high = (PU_MIN(table->pairs.size, MAX_INDEXED_BYTES) / PAIR_BYTES + BLOCK_PAIRS - 1) / BLOCK_PAIRS;
    if (!table->block_starts)
        table->block_starts = pu_allocate(high * sizeof *table->block_starts);
    while (low < high) {
        size_t middle = (low + high) / 2, probe = middle;
        /* A snapshot holds only the pages that its own search touched, among them the one with the answer. */
        while (probe < PU_MIN(high, middle + MAX_SKIPPED_BLOCKS) && !read_block_start(table, probe))
            probe++;
        if (probe < high && table->block_starts[probe] && starts_by(table, table->block_starts[probe], address))
            low = probe + 1;
        else
            high = middle;
    }
    return low;
}

static pu_cursor block_for(pu_cfi_table *table, uint64_t address) {
    const size_t blocks = blocks_up_to(table, address);
    return blocks ? block_of_pairs(table, blocks - 1, BLOCK_PAIRS) : (pu_cursor){0};
}

/* The last of the pairs that starts by the address. */
static bool search_block(const pu_cfi_table *table, pu_cursor pairs, uint64_t address, table_pair *pair) {
    size_t before = 0;
    for (size_t i = 0; i < pu_cursor_left(&pairs) / PAIR_BYTES; i++)
        before += starts_by(table, (int32_t)pu_load(pairs.at + i * PAIR_BYTES, 4), address);
    if (!before)
        return false;
    pu_cursor_take(&pairs, (before - 1) * PAIR_BYTES);
    pair->start = table->pairs_base + (uint64_t)pu_cursor_signed(&pairs, 4);
    pair->position = table->pairs_base + (uint64_t)pu_cursor_signed(&pairs, 4) - table->address;
    return true;
}

void pu_cfi_prefetch_pairs(pu_cfi_table *table, uint64_t address) {
    pu_cursor_prefetch(block_for(table, address));
}

uint64_t pu_cfi_prefetch_entry(pu_cfi_table *table, uint64_t address) {
    table_pair pair = {0};
    if (search_block(table, block_for(table, address), address, &pair))
        pu_cursor_prefetch(pu_view_within(&table->view, table->bytes, pair.position, MAX_HEAD_BYTES));
    return pair.start;
}

bool pu_cfi_nearest(pu_cfi_table *table, uint64_t address, pu_fde *fde) {
    table_pair pair = {0};
    size_t before = pu_spans_up_to(&table->index, address);
    if (before)
        pair.position = table->index.items[before - 1].entry;
    return (before || search_block(table, block_for(table, address), address, &pair)) &&
           read_fde(table, pair.position, fde) && fde->function.start <= address;
}

/* Call frame information: .eh_frame and .debug_frame, from an address to the row that describes its frame. */
#pragma once

#include "include/native.h"
#include "native/elf_image.h"
#include "native/spans.h"

/* A common information entry (CIE): what many functions share. */
typedef struct {
    uint64_t position;
    uint64_t code_factor, data_factor;
    /* Where its instructions lie in the table. */
    pu_range program;
    uint8_t return_register, pointer_encoding;
    bool has_augmentation, is_signal_frame;
} pu_cie;

/* A zeroed table is empty. Positions count from the start of `bytes`, which is loaded at `address`. */
typedef struct {
    pu_view view;
    pu_extent bytes;
    uint64_t address;
    bool is_debug_frame;
    /* The sorted pairs of .eh_frame_hdr. Without them `index` is built. */
    pu_extent pairs;
    uint64_t pairs_base;
    /* The first key of each block of pairs, or 0 if it has not been read. */
    int32_t *block_starts;
    pu_spans index;
    /* Neighbours nearly always share one. */
    pu_cie last_cie;
} pu_cfi_table;

/* A frame description entry (FDE): one function. */
typedef struct {
    pu_cfi_table *table;
    pu_cie cie;
    pu_range function, program;
} pu_fde;

typedef enum {
    PU_UNCHANGED,
    PU_UNDEFINED,
    PU_AT_OFFSET,     /* saved at CFA + amount */
    PU_IS_OFFSET,     /* equals CFA + amount */
    PU_IS_REGISTER,   /* equals the register + amount */
    PU_AT_EXPRESSION, /* saved at the result of the expression whose position is amount */
    PU_IS_EXPRESSION,
} pu_place_kind;

typedef struct {
    int32_t amount;
    uint16_t kind, reg;
} pu_place;

/* Where the caller's registers are. The canonical frame address (CFA) is the caller's sp. */
typedef struct {
    pu_place cfa, registers[PU_REGISTER_COUNT];
    uint16_t return_register, is_signal_frame;
} pu_row;

/* The .eh_frame that a file's PT_GNU_EH_FRAME segment points to. False if it has none. */
bool pu_cfi_open_loaded(pu_cfi_table *table, pu_elf *elf);
void pu_cfi_open_section(pu_cfi_table *table, pu_section section, bool is_debug_frame);
void pu_cfi_close(pu_cfi_table *table);

/* The last function that starts at or before the address. It may end before it too. */
bool pu_cfi_nearest(pu_cfi_table *table, uint64_t address, pu_fde *fde);

/* Ask the processor for what that will read, in two steps. The second returns where the function probably starts. */
void pu_cfi_prefetch_pairs(pu_cfi_table *table, uint64_t address);
uint64_t pu_cfi_prefetch_entry(pu_cfi_table *table, uint64_t address);

/* Registers that an epilogue has already popped count as unchanged, although compilers leave their rules standing. */
bool pu_cfi_row(const pu_fde *fde, const pu_arch *arch, uint64_t address, pu_row *row);

/* At how many places after the function's start the CFA changes. */
size_t pu_cfi_count_changes(const pu_fde *fde, const pu_arch *arch);

/* A pointer in one of the DW_EH_PE encodings, whose first byte is loaded at `address`. */
uint64_t pu_cfi_pointer(pu_cursor *cursor, uint8_t encoding, uint64_t address);

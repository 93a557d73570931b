/* The inside of the native resolver. */
#pragma once

#include "arch/path.h"
#include "base/intern.h"
#include "native/cfi.h"
#include "walk/walker.h"

enum { PU_MAX_TABLES = 3, PU_MAX_FINGERPRINT_BYTES = 2048 };

typedef struct pu_module pu_module;

/* All that the tables say about a frame. */
typedef struct {
    pu_module *module;
    pu_cfi_table *table;
    /* Where it is loaded. */
    pu_range function;
    pu_row row;
} pu_described_frame;

struct pu_module {
    uint32_t id, identity;
    pu_elf *elf;
    uint64_t bias;

    pu_cfi_table tables[PU_MAX_TABLES];
    size_t table_count;
    /* Its tables are opened, and its fingerprint is checked in every batch, once a walk has come through it. */
    bool is_used, has_asked_for_tables;

    /* Bytes in the target that tell this file from another at the same address. */
    uint64_t fingerprint_address;
    size_t fingerprint_size;
    uint8_t *fingerprint;

    /* By function start: a site that serves the whole function, in the low 32 bits. */
    pu_map sites;
    /* By function start: the run, without a place, of a function whose addresses differ only by these lines. */
    pu_map unplaced_runs;
    pu_lines *lines;
    /* For the few frames that need more than a plain rule. Numbers go by address, and count from 1. */
    PU_VECTOR(pu_described_frame) descriptions;
    pu_map description_numbers, fp_distances;
    /* By function start, where it is loaded: whether more than direct calls lead there. */
    pu_map ways_in;
};

typedef struct {
    pu_range range;
    pu_module *module;
} pu_code_region;

typedef struct {
    pu_resolver base;
    pu_namer namer;
    void *namer_context;

    /* By id. Removed ones are NULL. */
    PU_VECTOR(pu_module *) modules;
    /* Those that are loaded. */
    PU_VECTOR(pu_code_region) regions;
    PU_VECTOR(pu_range) generated;
    bool following, has_generated_rules;
    /* By page: when the mappings were last asked for on its account. */
    pu_map asked_ns;

    /* Those that have passed pu_check_return_address. */
    pu_map return_addresses;
    /* The plain rules inside custom ones. */
    pu_interner inner_rules;

    /* Scratch space. */
    pu_path path;
    pu_view generated_view;
    PU_VECTOR(pu_read) reads;
    PU_VECTOR(uint8_t) read_bytes;
} pu_native;

static inline bool pu_range_holds(pu_range range, uint64_t address) {
    return address >= range.start && address < range.end;
}

/* modules.c */
pu_module *pu_native_module_at(const pu_native *native, uint64_t address);
bool pu_native_has_module_in(const pu_resolver *self, uint64_t start, uint64_t end);
bool pu_native_generated_at(const pu_native *native, uint64_t address, pu_range *range);
/* False if the module turns out to be gone. */
bool pu_native_use_module(pu_native *native, pu_module *module);
void pu_native_check_modules(pu_resolver *self, const pu_sample *samples, size_t count);
/* PU_ASKED, or PU_UNKNOWN_CODE if the mappings are fresh enough for this address. */
pu_reason pu_native_ask_for_mappings(pu_native *native, uint64_t address);
void pu_native_free_modules(pu_native *native);
/* The function that holds one of the file's addresses. */
bool pu_module_fde(pu_module *module, uint64_t address, pu_fde *fde);

/* resolver.c */
bool pu_native_describe(pu_native *native, const pu_walk *walk, pu_described_frame *frame);

/* naming.c */
uint32_t pu_native_site(pu_native *native, pu_module *module, uint64_t address, const pu_fde *fde, const char *how);
uint32_t pu_native_name(pu_resolver *self, const pu_site *site);

/* The inside of the Gecko resolver. Functions that take a const resolver also run inside a stop. */
#pragma once

#include "base/fixed_map.h"
#include "base/intern.h"
#include "include/gecko.h"
#include "walk/resolver.h"

enum {
    PU_GECKO_SP_MARKER = 1 << 1,
    PU_GECKO_JS = 1 << 2,
    PU_GECKO_OSR = 1 << 3,
    PU_GECKO_METHOD = 1 << 4,
    PU_GECKO_GETTER = 1 << 5,
    PU_GECKO_SETTER = 1 << 6,
    PU_GECKO_NAMED_BY_CATEGORY = 1 << 8,
};

enum { PU_GECKO_TEXT_BYTES = 1024 };

typedef struct {
    uint64_t label, detail, sp;
    uint16_t flags, category_pair;
} pu_gecko_entry;

typedef struct {
    uint32_t category, subcategory;
} pu_gecko_category;

typedef struct {
    pu_resolver base;
    pu_gecko_layout layout;
    pu_code_range libxul;
    PU_VECTOR(pu_gecko_category) categories;
    /* Of entries whose text is all in libxul, and so never changes. */
    pu_interner constant_entries;
    PU_VECTOR(uint32_t) constant_sites;
    PU_VECTOR(pu_gecko_entry) entries;
    pu_fixed_map slots;
} pu_gecko;

/* Reads the text that may be gone by the time of the walk. */
pu_reason pu_gecko_copy_text(const pu_gecko *gecko, const pu_sample *sample, const pu_gecko_entry *entry);

pu_reason pu_gecko_site(pu_gecko *gecko, const pu_sample *sample, const pu_gecko_entry *entry, uint32_t *site);

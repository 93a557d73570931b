#include "hotspot/objects.h"

#include "walk/sample.h"

enum { WORD = 8, FORWARDED = 3, COMPACT_CLASS_SHIFT = 42, FIRST_COLOUR_BIT = 12 };

/* Generational ZGC keeps one of four bits set below the address. On x86-64 the address starts right above it. */
static pu_reason remove_colour(const pu_hotspot_object_layout *layout, const pu_sample *sample, bool current,
                               uint64_t *reference) {
    uint64_t bad, shift;
    pu_reason reason = pu_sample_word(sample, layout->bad_colours_pointer, &bad);
    if (reason != PU_OK || (current && *reference & bad && *reference >> 16))
        return reason != PU_OK ? reason : PU_HEAP_FRAMES;
    if (!layout->colour_shift_pointer || !*reference)
        return PU_OK;
    if ((reason = pu_sample_word(sample, layout->colour_shift_pointer, &shift)) != PU_OK)
        return reason;
    if (layout->address_follows_colour && *reference >> FIRST_COLOUR_BIT)
        shift = FIRST_COLOUR_BIT + 1 + (uint64_t)__builtin_ctzll(*reference >> FIRST_COLOUR_BIT);
    *reference >>= shift & 63;
    return PU_OK;
}

pu_reason hs_read_reference(const pu_hotspot_object_layout *layout, const pu_sample *sample, uint64_t at,
                            hs_reference_kind kind, bool current, uint64_t *object) {
    bool narrow = kind == HS_IN_FIELD && layout->narrow_references;
    *object = 0;
    pu_reason reason = pu_sample_read(sample, at, object, narrow ? 4 : WORD);
    if (reason == PU_OK && layout->bad_colours_pointer && kind != HS_IN_STACK)
        reason = remove_colour(layout, sample, current, object);
    if (reason != PU_OK || !*object)
        return reason;
    if (narrow)
        *object = layout->reference_base + (*object << (layout->reference_shift & 63));
    uint64_t header;
    if (layout->forwards_in_header && (reason = pu_sample_word(sample, *object, &header)) == PU_OK &&
        (header & FORWARDED) == FORWARDED && header > FORWARDED)
        *object = header - FORWARDED;
    return reason;
}

pu_reason hs_read_class(const pu_hotspot_object_layout *layout, const pu_sample *sample, uint64_t object,
                        uint64_t *class) {
    pu_reason reason = pu_sample_word(sample, layout->compact_headers ? object : object + WORD, class);
    if (reason == PU_OK && layout->narrow_classes) {
        uint64_t narrow = layout->compact_headers ? *class >> COMPACT_CLASS_SHIFT : (uint32_t)*class;
        *class = layout->class_base + (narrow << (layout->class_shift & 63));
    }
    return reason;
}

uint64_t pu_hotspot_reference(const pu_hotspot_object_layout *layout, pu_memory *memory, uint64_t at, bool in_root) {
    uint64_t object;
    hs_reference_kind kind = in_root ? HS_IN_ROOT : HS_IN_FIELD;
    return hs_read_reference(layout, &(pu_sample){.held = memory}, at, kind, false, &object) == PU_OK ? object : 0;
}

uint64_t pu_hotspot_class_of(const pu_hotspot_object_layout *layout, pu_memory *memory, uint64_t object) {
    uint64_t class;
    return object && hs_read_class(layout, &(pu_sample){.held = memory}, object, &class) == PU_OK ? class : 0;
}

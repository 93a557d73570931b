/* Reads a thread's ProfilingStack, and places its entries among the native frames. */
#include "base/cursor.h"
#include "gecko/gecko.h"
#include "walk/walker.h"

enum { ENTRIES_AT_ONCE = 64 };

typedef struct {
    uint32_t capacity;
    uint64_t frames;
    uint32_t depth;
} profiling_stack;

typedef pu_reason (*entry_taker)(const pu_gecko *gecko, const pu_sample *sample, const pu_gecko_entry *entry);

static pu_gecko_entry parse_entry(const pu_gecko_layout *layout, const uint8_t *fields) {
    return (pu_gecko_entry){.label = pu_load(fields, 8),
                            .detail = pu_load(fields + 8, 8),
                            .sp = pu_load(fields + 16, 8),
                            .flags = (uint16_t)pu_load(fields + layout->frame_flags, 2),
                            .category_pair = (uint16_t)pu_load(fields + layout->frame_flags + 2, 2)};
}

/* Oldest first. */
static pu_reason read_entries(const pu_gecko *gecko, const pu_sample *sample, uint64_t slot, entry_taker take) {
    const pu_gecko_layout *layout = &gecko->layout;
    uint64_t registration;
    profiling_stack stack;
    pu_reason reason = pu_sample_word(sample, slot, &registration);
    if (reason != PU_OK || !registration ||
        (reason = pu_sample_read(sample, registration + layout->stack_offset, &stack, sizeof stack)) != PU_OK)
        return reason;
    if (stack.depth > stack.capacity || stack.depth > PU_MAX_DEPTH)
        return PU_BAD_FRAME;
    uint8_t fields[ENTRIES_AT_ONCE * PU_GECKO_MAX_FRAME_BYTES];
    for (size_t first = 0; first < stack.depth && reason == PU_OK; first += ENTRIES_AT_ONCE) {
        size_t count = PU_MIN(stack.depth - first, ENTRIES_AT_ONCE);
        reason =
            pu_sample_read(sample, stack.frames + first * layout->frame_bytes, fields, count * layout->frame_bytes);
        for (size_t i = 0; i < count && reason == PU_OK; i++) {
            pu_gecko_entry entry = parse_entry(layout, fields + i * layout->frame_bytes);
            reason = take(gecko, sample, &entry);
        }
    }
    return reason;
}

static void copy_heap_frames(const pu_resolver *self, const pu_sample *sample) {
    const pu_gecko *gecko = (const pu_gecko *)self;
    uint64_t slot = pu_fixed_map_get(&gecko->slots, (uint64_t)sample->tid);
    if (slot > PU_GECKO_NO_SLOT)
        read_entries(gecko, sample, slot, pu_gecko_copy_text);
}

static pu_reason keep_entry(const pu_gecko *gecko, const pu_sample *sample, const pu_gecko_entry *entry) {
    (void)sample;
    PU_PUSH(((pu_gecko *)gecko)->entries, *entry);
    return PU_OK;
}

/* A JS entry has no address. Nor need the labels of one function lie in the order that they were pushed. */
static void settle_addresses(pu_gecko *gecko) {
    uint64_t last = UINT64_MAX;
    for (size_t i = 0; i < gecko->entries.count; i++) {
        pu_gecko_entry *entry = &gecko->entries.items[i];
        last = entry->sp = entry->flags & PU_GECKO_JS ? last : PU_MIN(last, entry->sp);
    }
}

static pu_reason place_entries(pu_gecko *gecko, pu_pseudo_stack *stack) {
    settle_addresses(gecko);
    for (size_t i = gecko->entries.count; i--;) {
        const pu_gecko_entry *entry = &gecko->entries.items[i];
        if (entry->flags & (PU_GECKO_SP_MARKER | PU_GECKO_OSR))
            continue;
        pu_pseudo_frame frame = {.sp = entry->sp, .holder = pu_pseudo_holder(stack, entry->sp)};
        pu_reason reason = pu_gecko_site(gecko, stack->sample, entry, &frame.site);
        if (reason != PU_OK)
            return reason;
        bool is_tie = frame.holder < stack->physical_count && stack->physical[frame.holder].sp == entry->sp;
        frame.place = is_tie ? PU_INSTEAD_OF_HOLDER : PU_CALLER_OF_HOLDER;
        if (frame.site)
            pu_pseudo_add(stack, frame);
    }
    return PU_OK;
}

static pu_reason add_entries(pu_resolver *self, pu_pseudo_stack *stack) {
    pu_gecko *gecko = (pu_gecko *)self;
    if (stack->complete && !pu_pseudo_passes_through(stack, gecko->libxul))
        return PU_OK;
    uint64_t slot = pu_fixed_map_get(&gecko->slots, (uint64_t)stack->sample->tid);
    if (!slot)
        pu_ask(self, PU_GECKO_WANTS_SLOT, (uint64_t)stack->sample->tid);
    if (slot <= PU_GECKO_NO_SLOT)
        return slot ? PU_OK : PU_HEAP_FRAMES;
    gecko->entries.count = 0;
    pu_reason reason = read_entries(gecko, stack->sample, slot, keep_entry);
    if (reason == PU_OK)
        reason = place_entries(gecko, stack);
    return reason == PU_TRUNCATED ? PU_HEAP_FRAMES : reason;
}

static void release(pu_resolver *self) {
    pu_gecko *gecko = (pu_gecko *)self;
    free(gecko->categories.items);
    free(gecko->constant_sites.items);
    free(gecko->entries.items);
    pu_interner_clear(&gecko->constant_entries);
}

pu_resolver *pu_gecko_create(uint64_t start, uint64_t end) {
    pu_gecko *gecko = pu_allocate(sizeof *gecko);
    gecko->base = (pu_resolver){.pseudo_frames = add_entries,
                                .copy_heap_frames = copy_heap_frames,
                                .expects_heap_frames = true,
                                .release = release};
    gecko->libxul = (pu_code_range){start, end};
    return &gecko->base;
}

void pu_gecko_set_layout(pu_resolver *gecko, const pu_gecko_layout *layout) {
    ((pu_gecko *)gecko)->layout = *layout;
}

void pu_gecko_add_category(pu_resolver *gecko, const char *category, const char *subcategory) {
    pu_names *names = gecko->walker->names;
    PU_PUSH(((pu_gecko *)gecko)->categories, {pu_names_text(names, category), pu_names_text(names, subcategory)});
}

void pu_gecko_set_slot(pu_resolver *gecko, int32_t tid, uint64_t slot) {
    pu_fixed_map_put(&((pu_gecko *)gecko)->slots, (uint64_t)tid, slot);
}

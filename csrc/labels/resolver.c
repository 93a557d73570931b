/* Nothing points to a label, since a sample holds only the stack. Each is found by its seal, which fits no other
 * address and no other call: a copy of it, or one left behind by longjmp, does not pass for a label. */
#include "include/labels.h"

/* Only the layout is wanted: the core has no labels of its own. */
#define PYUNWIND_NO_LABELS
#include "../../pyunwind/include/pyunwind_labels.h"
#include "walk/walker.h"

enum { MAX_FRAME_BYTES = 1 << 30, CHUNK_WORDS = 512 };

typedef struct {
    uint64_t sequence;
    uint32_t site;
} found_label;

typedef struct {
    pu_resolver base;
    PU_VECTOR(pu_code_range) modules;
    /* String ids plus one, by the address of a literal. */
    pu_map literals;
    PU_VECTOR(found_label) found;
} labels;

static pu_reason read_literal(labels *self, uint64_t address, uint32_t *string) {
    uint64_t known = pu_map_get(&self->literals, address);
    if (!known) {
        char text[PU_MAX_NAME_BYTES + 1];
        if (!pu_memory_text(self->base.walker->memory, address, text, sizeof text))
            return PU_UNREADABLE;
        known = (uint64_t)pu_names_text(self->base.walker->names, text) + 1;
        pu_map_put(&self->literals, address, known);
    }
    *string = (uint32_t)(known - 1);
    return PU_OK;
}

static pu_reason read_label(labels *self, const pu_sample *sample, uint64_t address) {
    struct pyunwind_dynamic_label dynamic;
    const struct pyunwind_label *label = &dynamic.label;
    pu_function function = {0};
    pu_reason reason = pu_sample_read(sample, address, &dynamic.label, sizeof dynamic.label);
    if (reason != PU_OK || (reason = read_literal(self, (uint64_t)label->category, &function.category)) != PU_OK)
        return reason;
    if (label->text) {
        reason = read_literal(self, (uint64_t)label->text, &function.name);
    } else if ((reason = pu_sample_peek(sample, address + sizeof *label, dynamic.text, sizeof dynamic.text)) == PU_OK) {
        const size_t size = strnlen(dynamic.text, sizeof dynamic.text);
        pu_sample_want(sample, address + sizeof *label, size);
        function.name = pu_names_string(self->base.walker->names, dynamic.text, size);
    }
    if (reason == PU_OK)
        PU_PUSH(self->found, {label->sequence, pu_pseudo_site(&self->base, "label", &function, PU_KIND_LABEL, 0)});
    return reason;
}

static pu_reason scan_frame(labels *self, const pu_sample *sample, const pu_entry *frame, const pu_entry *caller) {
    const uint64_t code_mask = self->base.walker->code_mask, key = PYUNWIND_LABEL_MAGIC ^ caller->pc;
    uint64_t words[CHUNK_WORDS];
    for (uint64_t start = frame->sp, count; start + 8 <= caller->sp; start += 8 * count) {
        count = PU_MIN((caller->sp - start) / 8, CHUNK_WORDS);
        pu_reason reason = pu_sample_peek(sample, start, words, 8 * count);
        for (size_t i = 0; reason == PU_OK && i < count; i++)
            if (PU_UNLIKELY(!((words[i] ^ key ^ (start + 8 * i)) & code_mask)))
                reason = read_label(self, sample, start + 8 * i);
        if (reason != PU_OK)
            return reason;
    }
    return PU_OK;
}

static bool uses_labels(const labels *self, uint64_t pc) {
    for (size_t i = 0; i < self->modules.count; i++)
        if (pu_code_range_holds(self->modules.items[i], pc))
            return true;
    return false;
}

static int youngest_first(const void *left, const void *right) {
    const found_label *a = left, *b = right;
    return (a->sequence < b->sequence) - (a->sequence > b->sequence);
}

static pu_reason add_labels(pu_resolver *resolver, pu_pseudo_stack *stack) {
    labels *self = (labels *)resolver;
    for (uint32_t holder = 0; holder + 1 < stack->physical_count; holder++) {
        const pu_entry *frame = &stack->physical[holder];
        if (!uses_labels(self, frame->pc) || frame[1].sp - frame->sp > MAX_FRAME_BYTES)
            continue;
        self->found.count = 0;
        pu_reason reason = scan_frame(self, stack->sample, frame, frame + 1);
        if (reason != PU_OK)
            return reason;
        if (self->found.count > 1)
            qsort(self->found.items, self->found.count, sizeof *self->found.items, youngest_first);
        for (size_t i = 0; i < self->found.count; i++)
            pu_pseudo_add(stack,
                          (pu_pseudo_frame){frame->sp, holder, PU_CALLED_BY_HOLDER, self->found.items[i].site, 0});
    }
    return PU_OK;
}

static void release(pu_resolver *resolver) {
    labels *self = (labels *)resolver;
    free(self->modules.items);
    free(self->found.items);
    pu_map_clear(&self->literals);
}

pu_resolver *pu_labels_create(void) {
    labels *self = pu_allocate(sizeof *self);
    self->base = (pu_resolver){.pseudo_frames = add_labels, .release = release};
    return &self->base;
}

void pu_labels_set_modules(pu_resolver *resolver, const uint64_t *bounds, size_t count) {
    labels *self = (labels *)resolver;
    self->modules.count = 0;
    for (size_t i = 0; i < count; i++)
        PU_PUSH(self->modules, {bounds[2 * i], bounds[2 * i + 1]});
    /* Another library may lie where a literal did. */
    pu_map_clear(&self->literals);
}

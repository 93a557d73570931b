/* The cache of Java methods. Unloading a class frees its methods, and others may come to lie at the same address. */
#include "hotspot/hotspot.h"

enum { MAX_LINE_TABLE_BYTES = 1 << 18 };

/* The JVM allocates a method right after its constant part, so one read mostly gets both. */
static bool read_headers(hs_resolver *hs, hs_method *method, uint8_t *header) {
    enum { BYTES_BEFORE = 448, PAGE_BYTES = 4096 };
    const pu_hotspot_method_layout *layout = &hs->layout.methods;
    uint8_t near[BYTES_BEFORE + HS_MAX_HEADER_BYTES];
    size_t before = PU_MIN(BYTES_BEFORE, method->address % PAGE_BYTES);
    const size_t size = before + layout->const_method.offset + HS_WORD;
    if (pu_memory_peek(hs->memory, method->address - before, near, size) != size)
        return false;
    method->const_method = hs_field(near + before, layout->const_method);
    uint64_t distance = method->address - method->const_method;
    if (distance > before || distance < layout->const_method_size)
        return pu_memory_read(hs->memory, method->const_method, header, layout->const_method_size);
    pu_memory_want(hs->memory, method->const_method, layout->const_method_size);
    memcpy(header, near + before - distance, layout->const_method_size);
    return true;
}

static bool read_method(hs_resolver *hs, hs_method *method) {
    const pu_hotspot_method_layout *layout = &hs->layout.methods;
    uint8_t header[HS_MAX_HEADER_BYTES] = {0};
    if (method->address % HS_WORD || !read_headers(hs, method, header))
        return false;
    method->constants = hs_field(header, layout->constants);
    method->name_index = (uint32_t)hs_field(header, layout->name_index);
    method->signature_index = (uint32_t)hs_field(header, layout->signature_index);
    method->code_start = method->const_method + layout->const_method_size;
    method->code_size = (uint32_t)hs_field(header, layout->code_size);
    uint64_t size = hs_field(header, layout->words) * HS_WORD, used = layout->const_method_size + method->code_size;
    if (size < used || !method->name_index || !method->signature_index)
        return false;
    if (hs_field(header, layout->flags) & layout->has_line_table)
        method->line_table = (hs_span){method->const_method + used, PU_MIN(size - used, MAX_LINE_TABLE_BYTES)};

    const pu_witness witnesses[] = {
        hs_witness(method->const_method, header, layout->constants),
        hs_witness(method->const_method, header, layout->name_index),
        hs_witness(method->const_method, header, layout->signature_index),
        {method->address + layout->const_method.offset, method->const_method, HS_WORD},
    };
    method->subject.identity = pu_identity_create(&hs->base, hs->class_epoch, witnesses, PU_COUNT(witnesses), method);
    return true;
}

hs_method *hs_find_method(hs_resolver *hs, uint64_t address) {
    hs_method *method = (hs_method *)pu_map_get(&hs->methods, address);
    if (method && pu_identity_use(hs->base.walker, method->subject.identity))
        return method;
    hs_method fresh = {.subject.is_method = true, .address = address};
    method = pu_duplicate(&fresh, sizeof fresh);
    if (!read_method(hs, method)) {
        free(method);
        return NULL;
    }
    pu_map_put(&hs->methods, address, (uint64_t)method);
    return method;
}

void hs_forget_method(hs_resolver *hs, hs_method *method) {
    hs->base.walker->has_seen_a_method_die = true;
    if (pu_map_get(&hs->methods, method->address) == (uint64_t)method)
        pu_map_remove(&hs->methods, method->address);
    free(method->lines);
    free(method);
}

/* Which code lies where, and whether it still does. */
#include "base/clock.h"
#include "memory/memory.h"
#include "native/resolver.h"

enum { ASK_AGAIN_NS = 1000000000, MAX_ASKED_PAGES = 65536 };

/* The build id, or else the headers and the first symbols. */
static void take_fingerprint(pu_native *native, pu_module *module) {
    const pu_elf_summary *summary = &module->elf->summary;
    uint64_t address = summary->build_id_size ? summary->build_id_address : summary->start;
    size_t size = summary->build_id_size ?: PU_MIN(pu_elf_extent(module->elf, address).size, PU_MAX_FINGERPRINT_BYTES);
    module->fingerprint_address = address + module->bias;
    module->fingerprint = pu_allocate(size + 1);
    module->fingerprint_size =
        pu_memory_read_some(native->base.walker->memory, module->fingerprint_address, module->fingerprint, size);
    /* If the two differ, the module went while it was being opened. */
    if (summary->build_id_size)
        memcpy(module->fingerprint, summary->build_id, size);
}

uint32_t pu_native_add_module(pu_resolver *resolver, pu_elf *elf, uint64_t bias) {
    pu_native *native = (pu_native *)resolver;
    pu_module *module = pu_allocate(sizeof *module);
    module->id = (uint32_t)native->modules.count;
    module->identity = pu_identity_create(resolver, PU_CHECK_NEVER, NULL, 0, NULL);
    module->elf = elf;
    module->bias = bias;
    take_fingerprint(native, module);
    PU_PUSH(native->modules, module);
    PU_PUSH(native->regions, {{elf->summary.code_start + bias, elf->summary.code_end + bias}, module});
    /* Its code may have been taken for the generated code that was there before. */
    if (native->has_generated_rules)
        pu_walker_drop_rules(resolver->walker);
    native->has_generated_rules = false;
    return module->id;
}

static void unload(pu_native *native, const pu_module *module) {
    pu_identity_retire(native->base.walker, module->identity);
    /* One that never matched its file would be added and dropped again for as long as we ask. */
    if (module->is_used)
        pu_map_clear(&native->asked_ns);
    pu_map_clear(&native->return_addresses);
    for (size_t i = 0; i < native->regions.count; i++)
        if (native->regions.items[i].module == module)
            native->regions.items[i] = native->regions.items[--native->regions.count];
}

static void free_module(pu_module *module) {
    for (size_t i = 0; i < module->table_count; i++)
        pu_cfi_close(&module->tables[i]);
    pu_map_clear(&module->sites);
    pu_map_clear(&module->unplaced_runs);
    free(module->descriptions.items);
    pu_map_clear(&module->description_numbers);
    pu_map_clear(&module->fp_distances);
    pu_map_clear(&module->ways_in);
    free(module->fingerprint);
    free(module);
}

void pu_native_remove_module(pu_resolver *resolver, uint32_t id) {
    pu_native *native = (pu_native *)resolver;
    unload(native, native->modules.items[id]);
    free_module(native->modules.items[id]);
    native->modules.items[id] = NULL;
}

void pu_native_free_modules(pu_native *native) {
    for (size_t i = 0; i < native->modules.count; i++)
        if (native->modules.items[i])
            free_module(native->modules.items[i]);
    free(native->modules.items);
    free(native->regions.items);
    free(native->generated.items);
    free(native->reads.items);
    free(native->read_bytes.items);
    pu_map_clear(&native->return_addresses);
    pu_map_clear(&native->asked_ns);
}

/* The code of a process that has just exited was still there when its last samples were taken. */
static bool fingerprint_holds(const pu_native *native, const pu_module *module, const pu_read *read) {
    return read->ok ? !memcmp(read->into, module->fingerprint, read->size)
                    : pu_memory_is_gone(native->base.walker->memory);
}

bool pu_native_check_module(pu_resolver *resolver, uint32_t id) {
    pu_native *native = (pu_native *)resolver;
    const pu_module *module = native->modules.items[id];
    uint8_t bytes[PU_MAX_FINGERPRINT_BYTES];
    pu_read read = {module->fingerprint_address, bytes, module->fingerprint_size, false};
    read.ok = pu_memory_read(resolver->walker->memory, read.address, bytes, read.size);
    return fingerprint_holds(native, module, &read) && pu_identity_use(resolver->walker, module->identity);
}

/* Witnesses would do this too, but checking those in every batch sends every cached rule down the slow path. */
void pu_native_check_modules(pu_resolver *self, const pu_sample *samples, size_t count) {
    pu_native *native = (pu_native *)self;
    (void)samples, (void)count;
    if (native->following)
        return;
    native->reads.count = 0;
    PU_RESERVE(native->read_bytes, native->regions.count * PU_MAX_FINGERPRINT_BYTES);
    uint8_t *into = native->read_bytes.items;
    for (size_t i = 0; i < native->regions.count; i++) {
        const pu_module *module = native->regions.items[i].module;
        if (module->is_used && module->fingerprint_size) {
            PU_PUSH(native->reads, {module->fingerprint_address, into, module->fingerprint_size, false});
            into += module->fingerprint_size;
        }
    }
    pu_memory_gather(self->walker->memory, native->reads.items, native->reads.count);
    /* Backwards, because unloading moves the last region into the gap. */
    for (size_t i = native->regions.count, read = native->reads.count; i--;) {
        const pu_module *module = native->regions.items[i].module;
        if (module->is_used && module->fingerprint_size &&
            !fingerprint_holds(native, module, &native->reads.items[--read]))
            unload(native, module);
    }
}

bool pu_native_use_module(pu_native *native, pu_module *module) {
    if (module->is_used)
        return true;
    if (!native->following && !pu_native_check_module(&native->base, module->id)) {
        unload(native, module);
        return false;
    }
    if (module->table_count < PU_MAX_TABLES)
        module->table_count += pu_cfi_open_loaded(&module->tables[module->table_count], module->elf);
    return module->is_used = true;
}

void pu_native_add_table(pu_resolver *resolver, uint32_t id, pu_section section, bool is_debug_frame) {
    pu_module *module = ((pu_native *)resolver)->modules.items[id];
    bool is_open_already = !is_debug_frame && module->table_count;
    if (!is_open_already && module->table_count < PU_MAX_TABLES)
        pu_cfi_open_section(&module->tables[module->table_count++], section, is_debug_frame);
}

bool pu_module_fde(pu_module *module, uint64_t address, pu_fde *fde) {
    for (size_t i = 0; i < module->table_count; i++)
        if (pu_cfi_nearest(&module->tables[i], address, fde) && address < fde->function.end)
            return true;
    return false;
}

pu_module *pu_native_module_at(const pu_native *native, uint64_t address) {
    for (size_t i = 0; i < native->regions.count; i++)
        if (pu_range_holds(native->regions.items[i].range, address))
            return native->regions.items[i].module;
    return NULL;
}

bool pu_native_has_module_in(const pu_resolver *self, uint64_t start, uint64_t end) {
    const pu_native *native = (const pu_native *)self;
    for (size_t i = 0; i < native->regions.count; i++)
        if (start < native->regions.items[i].range.end && native->regions.items[i].range.start < end)
            return true;
    return false;
}

void pu_native_set_generated(pu_resolver *resolver, const pu_range *ranges, size_t count) {
    pu_native *native = (pu_native *)resolver;
    native->generated.count = 0;
    for (size_t i = 0; i < count; i++)
        PU_PUSH(native->generated, ranges[i]);
}

bool pu_native_generated_at(const pu_native *native, uint64_t address, pu_range *range) {
    for (size_t i = 0; i < native->generated.count; i++)
        if (pu_range_holds(*range = native->generated.items[i], address))
            return true;
    return false;
}

void pu_native_follow(pu_resolver *resolver, bool following) {
    ((pu_native *)resolver)->following = following;
}

pu_reason pu_native_ask_for_mappings(pu_native *native, uint64_t address) {
    uint64_t now = pu_clock_ns(CLOCK_MONOTONIC_COARSE), page = address / PU_VIEW_PAGE;
    uint64_t asked = pu_map_get(&native->asked_ns, page);
    if (native->following || (asked && now - asked < ASK_AGAIN_NS))
        return PU_UNKNOWN_CODE;
    if (native->asked_ns.count == MAX_ASKED_PAGES)
        pu_map_clear(&native->asked_ns);
    pu_map_put(&native->asked_ns, page, now);
    return pu_ask(&native->base, PU_NATIVE_WANTS_MAPPINGS, 0);
}

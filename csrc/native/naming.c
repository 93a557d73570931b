/* Sites. The names themselves come from the namer, which knows where symbols are kept and how to demangle them. */
#include "native/analysis.h"

/* The namer fails if a signal's exception, such as Ctrl-C's, is raised inside it. */
enum { NAMER_ATTEMPTS = 3 };

/* The texts for `how` are constants of one library, so their low bits tell them apart. */
static uint64_t shared_site(uint32_t site, const char *how) {
    return (uint64_t)(uintptr_t)how << 32 | site;
}

uint32_t pu_native_site(pu_native *native, pu_module *module, uint64_t address, const pu_fde *fde, const char *how) {
    const uint64_t known = fde ? pu_map_get(&module->sites, fde->function.start) : 0;
    if (known && known == shared_site((uint32_t)known, how))
        return (uint32_t)known;
    return pu_site_create(&native->base, how, address, module ? module->id : 0);
}

static bool ask_namer(pu_native *native, pu_name_query *query) {
    for (int attempt = 0; attempt < NAMER_ATTEMPTS; attempt++) {
        if (native->namer(native->namer_context, query))
            return true;
        pu_ask(&native->base, PU_NATIVE_NAMER_FAILED, 0);
    }
    return false;
}

/* The run of one frame, with the file and line of an address in the function that begins at `start`. */
static uint32_t placed(pu_names *names, pu_lines *lines, uint32_t run, uint64_t start, uint64_t address) {
    pu_line found;
    if (!pu_lines_find(lines, start, address, &found))
        return run;
    size_t count;
    const uint32_t unplaced = *pu_names_run_at(names, run, &count);
    pu_frame frame = pu_names_frames(names, &count)[unplaced];
    pu_function function = pu_names_functions(names, &count)[frame.function];
    function.file = pu_names_text(names, found.file);
    frame.function = pu_names_function(names, &function);
    frame.line = found.line;
    frame.approximate = found.approximate;
    const uint32_t frame_id = pu_names_frame(names, &frame);
    return pu_names_run(names, &frame_id, 1);
}

uint32_t pu_native_name(pu_resolver *self, const pu_site *site) {
    pu_native *native = (pu_native *)self;
    pu_module *module = native->modules.items[site->key[1]];
    uint64_t address = site->key[0];
    pu_name_query query = {.module = (uint32_t)site->key[1], .address = address, .function = {address, address + 1}};
    pu_fde fde;
    bool has_fde = module && pu_module_fde(module, address, &fde);
    if (has_fde) {
        uint64_t named = pu_map_get(&module->sites, fde.function.start);
        if (named)
            return pu_walker_site_run(self->walker, (uint32_t)named);
        const uint32_t unplaced = (uint32_t)pu_map_get(&module->unplaced_runs, fde.function.start);
        if (unplaced)
            return placed(self->walker->names, module->lines, unplaced, fde.function.start, address);
        query.function = fde.function;
        query.is_bounded = true;
    }
    if (!ask_namer(native, &query))
        return PU_NO_RUN;
    if (has_fde && query.is_uniform)
        pu_map_put(&module->sites, fde.function.start, shared_site((uint32_t)self->walker->named_sites, site->how));
    if (!has_fde || !query.lines)
        return query.run;
    module->lines = query.lines;
    pu_map_put(&module->unplaced_runs, fde.function.start, query.run);
    return placed(self->walker->names, module->lines, query.run, fde.function.start, address);
}

bool pu_native_leads_to(pu_resolver *resolver, uint32_t module, uint64_t start, uint64_t address) {
    pu_native *native = (pu_native *)resolver;
    uint64_t bias = native->modules.items[module]->bias;
    pu_code code;
    pu_shape shape;
    return pu_code_at(native, address + bias, &code) &&
           pu_shape_at(native, &code, start + bias, address + bias, &shape);
}

uint64_t pu_native_prologue_before(pu_resolver *resolver, uint32_t module, uint64_t address) {
    pu_native *native = (pu_native *)resolver;
    uint64_t bias = native->modules.items[module]->bias;
    pu_code code;
    uint64_t start = pu_code_at(native, address + bias, &code) ? pu_find_prologue(native, &code, address + bias) : 0;
    return start ? start - bias : address;
}

uint32_t pu_native_run(pu_resolver *native, const char *name, const char *signature, const char *module,
                       const char *file, const char *category, pu_frame frame) {
    pu_names *names = native->walker->names;
    pu_function function = {.language = PU_LANGUAGE_NATIVE};
    function.name = pu_names_text(names, name);
    function.signature = pu_names_text(names, signature);
    function.module = pu_names_text(names, module);
    function.file = pu_names_text(names, file);
    function.category = pu_names_text(names, category);
    frame.function = pu_names_function(names, &function);
    uint32_t frame_id = pu_names_frame(names, &frame);
    return pu_names_run(names, &frame_id, 1);
}

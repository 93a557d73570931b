/* What generated code that is not a Java method is called, and what its name says about it. */
#include "hotspot/hotspot.h"

enum { MAX_ROUTINES = 8192 };

hs_blob_kind hs_blob_kind_of(const char *name) {
    static const struct {
        const char *part;
        hs_blob_kind kind;
    } kinds[] = {
        {"Interpreter", HS_INTERPRETER},
        {"I2C/C2I adapters", HS_ADAPTERS},
        {"MethodHandles adapters", HS_ADAPTERS},
        {"StubRoutines (continuation", HS_CONTINUATION_ROUTINES},
        {"StubRoutines", HS_ROUTINES},
        {"DeoptimizationBlob", HS_DEOPTIMIZER},
        {"UncommonTrapBlob", HS_DEOPTIMIZER},
        {"SafepointBlob", HS_SAFEPOINT_HANDLER},
        {"ExceptionBlob", HS_THROWER},
        {"unwind_exception", HS_THROWER},
        {"rethrow", HS_THROWER},
        {"handle_exception", HS_CATCHER},
    };
    for (size_t i = 0; i < PU_COUNT(kinds); i++)
        if (strcasestr(name, kinds[i].part) && (kinds[i].kind != HS_INTERPRETER || !strcmp(name, kinds[i].part)))
            return kinds[i].kind;
    return HS_OTHER_STUB;
}

/* The innermost, since routines may nest. */
hs_routine *hs_routine_at(const hs_routines *routines, uint64_t pc) {
    hs_routine *best = NULL;
    for (size_t i = 0; i < routines->count; i++) {
        hs_routine *routine = &routines->items[i];
        if (pc >= routine->start && pc < routine->end && (!best || routine->start > best->start))
            best = routine;
    }
    return best;
}

/* The JVM adds to the front of its list, also long after it has started. */
static void read_new_routines(hs_resolver *hs) {
    const pu_hotspot_layout *layout = &hs->layout;
    uint64_t head;
    if (!hs->routine_list_pointer || !pu_memory_word(hs->memory, hs->routine_list_pointer, &head))
        return;
    size_t known = hs->routines.count;
    for (uint64_t at = head, seen = 0; at && at != hs->routine_list && seen < MAX_ROUTINES; seen++) {
        uint8_t bytes[HS_MAX_HEADER_BYTES];
        if (!pu_memory_read(hs->memory, at, bytes, layout->stub_bounds + 2 * HS_WORD))
            break;
        hs_routine routine = {pu_load(bytes + layout->stub_bounds, HS_WORD),
                              pu_load(bytes + layout->stub_bounds + HS_WORD, HS_WORD),
                              pu_load(bytes + layout->stub_name, HS_WORD), 0};
        at = pu_load(bytes, HS_WORD);
        /* One that is still being generated has no end yet, and is read again next time. */
        if (!routine.end && hs->routines.count == known)
            head = at;
        else if (hs->routines.count < MAX_ROUTINES)
            PU_PUSH(hs->routines, routine);
    }
    hs->routine_list = head;
}

void pu_hotspot_set_stub_list(pu_resolver *hotspot, uint64_t pointer) {
    hs_resolver *hs = (hs_resolver *)hotspot;
    hs->routine_list_pointer = pointer;
    hs->routine_list_sought = true;
}

pu_reason hs_stub_name(hs_resolver *hs, const hs_blob *blob, uint64_t pc, uint32_t *name) {
    /* Every Java thread has the call stub's frame, and most dumps need no other routine. */
    *name = pc == hs->call_stub_return ? pu_names_text(hs->names, "call_stub") : blob->name;
    if (pc == hs->call_stub_return || (blob->kind != HS_ROUTINES && blob->kind != HS_CONTINUATION_ROUTINES))
        return PU_OK;
    if (!hs->routine_list_sought)
        return pu_ask(&hs->base, PU_HOTSPOT_FIND_STUB_LIST, 0);
    if (!hs_routine_at(&hs->routines, pc))
        read_new_routines(hs);
    hs_routine *routine = hs_routine_at(&hs->routines, pc);
    char text[128];
    if (routine && !routine->name && pu_memory_text(hs->memory, routine->name_address, text, sizeof text))
        routine->name = pu_names_text(hs->names, text);
    if (routine && routine->name)
        *name = routine->name;
    return PU_OK;
}

uint32_t hs_stub_site(hs_resolver *hs, uint32_t name, const char *how) {
    /* The texts for `how` are constants of one library, so their low bits tell them apart. */
    uint64_t key = (uint64_t)name << 32 | (uint32_t)(uintptr_t)how;
    uint32_t site = (uint32_t)pu_map_get(&hs->stub_sites, key);
    if (!site) {
        pu_function function = {.name = name, .category = PU_CATEGORY_JVM, .language = PU_LANGUAGE_NATIVE};
        site = pu_site_create_named(&hs->base, how, pu_names_single(hs->names, &function, PU_KIND_STUB));
        pu_map_put(&hs->stub_sites, key, site);
    }
    return site;
}

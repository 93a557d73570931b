/* Names an entry as Firefox's own profiles do. */
#include <stdio.h>

#include "gecko/gecko.h"
#include "walk/walker.h"

typedef char text[PU_GECKO_TEXT_BYTES];

static bool is_constant(const pu_gecko *gecko, uint64_t address) {
    return !address || pu_code_range_holds(gecko->libxul, address);
}

/* Its end is not known, so it is read in pieces that cross no page. */
static pu_reason read_text(const pu_sample *sample, uint64_t address, char *into) {
    enum { PIECE_BYTES = 256 };
    size_t size = 0;
    while (address && size < sizeof(text) - 1 && !memchr(into, 0, size)) {
        size_t piece = PU_MIN(PIECE_BYTES - (address + size) % PIECE_BYTES, sizeof(text) - 1 - size);
        pu_reason reason = pu_sample_peek(sample, address + size, into + size, piece);
        if (reason != PU_OK)
            return reason;
        size += piece;
    }
    into[size] = 0;
    pu_sample_want(sample, address, strlen(into));
    return PU_OK;
}

pu_reason pu_gecko_copy_text(const pu_gecko *gecko, const pu_sample *sample, const pu_gecko_entry *entry) {
    text unused;
    pu_reason reason = is_constant(gecko, entry->label) ? PU_OK : read_text(sample, entry->label, unused);
    return reason != PU_OK || is_constant(gecko, entry->detail) ? reason : read_text(sample, entry->detail, unused);
}

static pu_reason read_any_text(const pu_gecko *gecko, const pu_sample *sample, uint64_t address, char *into) {
    const pu_sample any_time = {.held = gecko->base.walker->memory};
    return read_text(is_constant(gecko, address) ? &any_time : sample, address, into);
}

/* Cuts ":123" off the end and returns the number, or 0. */
static uint32_t cut_number(char *location) {
    char *colon = strrchr(location, ':');
    if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
        return 0;
    *colon = 0;
    return (uint32_t)strtoul(colon + 1, NULL, 10);
}

/* "name (file:line:column)", or only the location for a script or a function without a name. */
static pu_function js_function(pu_names *names, char *description) {
    char *location = strstr(description, " (");
    size_t size = strlen(description);
    pu_function function = {.category = PU_CATEGORY_JS, .language = PU_LANGUAGE_JS};
    if (location && description[size - 1] == ')') {
        description[size - 1] = *location = 0;
        function.name = pu_names_text(names, description);
        location += 2;
    } else {
        function.name = pu_names_text(names, "(anonymous)");
        location = description;
    }
    function.signature = pu_names_text(names, location);
    uint32_t last = cut_number(location), line = cut_number(location);
    function.first_line = line ? line : last;
    function.file = pu_names_text(names, location);
    return function;
}

static pu_function label_function(pu_gecko *gecko, const pu_gecko_entry *entry, const char *label, const char *detail) {
    pu_function function = {.category = PU_CATEGORY_NATIVE};
    if (entry->category_pair < gecko->categories.count) {
        pu_gecko_category pair = gecko->categories.items[entry->category_pair];
        function.category = pair.category;
        if (entry->flags & PU_GECKO_NAMED_BY_CATEGORY) {
            function.name = pair.subcategory;
            return function;
        }
    }
    const char *prefix = entry->flags & PU_GECKO_GETTER ? "get " : entry->flags & PU_GECKO_SETTER ? "set " : "";
    const char *joint = !*label || !*detail ? "" : *prefix || entry->flags & PU_GECKO_METHOD ? "." : " ";
    char name[2 * sizeof(text) + 8];
    snprintf(name, sizeof name, "%s%s%s%s", prefix, label, joint, detail);
    function.name = pu_names_text(gecko->base.walker->names, name);
    return function;
}

static pu_reason make_site(pu_gecko *gecko, const pu_sample *sample, const pu_gecko_entry *entry, uint32_t *site) {
    text label, detail;
    pu_reason reason = read_any_text(gecko, sample, entry->label, label);
    if (reason != PU_OK || (reason = read_any_text(gecko, sample, entry->detail, detail)) != PU_OK)
        return reason;
    /* js::RunScript is pushed as a JS entry too, but it describes no function. */
    bool is_js = entry->flags & PU_GECKO_JS && *detail;
    if (!*label && !*detail && !(entry->flags & PU_GECKO_NAMED_BY_CATEGORY))
        return PU_OK;
    pu_function function =
        is_js ? js_function(gecko->base.walker->names, detail) : label_function(gecko, entry, label, detail);
    *site =
        pu_pseudo_site(&gecko->base, "Gecko's label stack", &function, is_js ? PU_KIND_INTERPRETED : PU_KIND_LABEL, 0);
    return PU_OK;
}

pu_reason pu_gecko_site(pu_gecko *gecko, const pu_sample *sample, const pu_gecko_entry *entry, uint32_t *site) {
    *site = 0;
    if (!is_constant(gecko, entry->label) || !is_constant(gecko, entry->detail))
        return make_site(gecko, sample, entry, site);
    uint64_t key[] = {entry->label, entry->detail, (uint64_t)entry->category_pair << 16 | entry->flags};
    uint32_t id = pu_intern(&gecko->constant_entries, key, sizeof key);
    if (id == gecko->constant_sites.count)
        PU_PUSH(gecko->constant_sites, 0);
    uint32_t *known = &gecko->constant_sites.items[id];
    pu_reason reason = *known ? PU_OK : make_site(gecko, sample, entry, known);
    *site = *known;
    return reason;
}

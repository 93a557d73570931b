/* Gives Java frames their names, files and lines. */
#include "base/utf8.h"
#include "hotspot/hotspot.h"

enum { FIRST_READ_BYTES = 160, MAX_SYMBOL_BYTES = PU_MAX_NAME_BYTES / 2 - 1 };

typedef struct {
    uint64_t address;
    size_t length;
    uint8_t bytes[HS_MAX_HEADER_BYTES + MAX_SYMBOL_BYTES];
} symbol;

/* The pointers between a method and its symbols. */
typedef struct {
    uint64_t holder;
    symbol class_name, name, signature, source;
} method_symbols;

static pu_read field_read(uint64_t base, pu_field field, uint64_t *into) {
    *into = 0;
    return (pu_read){base + field.offset, into, field.size, false};
}

static pu_field pool_entry_field(const hs_resolver *hs) {
    return (pu_field){hs->layout.methods.pool_size, HS_WORD};
}

static uint64_t pool_entry(const hs_method *method, uint64_t index) {
    return method->constants + index * HS_WORD;
}

static bool find_symbols(hs_resolver *hs, const hs_method *method, method_symbols *found) {
    const pu_hotspot_method_layout *layout = &hs->layout.methods;
    uint64_t source_index;
    pu_read in_pool[] = {
        field_read(method->constants, layout->pool_holder, &found->holder),
        field_read(pool_entry(method, method->name_index), pool_entry_field(hs), &found->name.address),
        field_read(pool_entry(method, method->signature_index), pool_entry_field(hs), &found->signature.address),
        field_read(method->constants, layout->source_in_pool, &source_index),
    };
    if (!hs_gather_all(hs, in_pool, PU_COUNT(in_pool)) ||
        (layout->source_in_class.size && !hs_read_field(hs, found->holder, layout->source_in_class, &source_index)))
        return false;
    pu_read in_class[] = {
        field_read(found->holder, layout->class_name, &found->class_name.address),
        field_read(pool_entry(method, source_index), pool_entry_field(hs), &found->source.address),
    };
    return hs_gather_all(hs, in_class, source_index ? 2 : 1);
}

/* A symbol's length is not known before it is read, so the first read is a guess that nearly always covers it. */
static bool read_symbols(hs_resolver *hs, symbol **symbols, size_t count) {
    const pu_hotspot_method_layout *layout = &hs->layout.methods;
    pu_read reads[4];
    for (size_t i = 0; i < count; i++)
        reads[i] = (pu_read){symbols[i]->address, symbols[i]->bytes, layout->symbol_text + FIRST_READ_BYTES, false};
    pu_memory_gather(pu_memory_ahead(hs->memory), reads, count);
    for (size_t i = 0; i < count; i++) {
        symbol *at = symbols[i];
        if (!reads[i].ok && !pu_memory_read(hs->memory, at->address, at->bytes, layout->symbol_text))
            return false;
        at->length = PU_MIN(hs_field(at->bytes, layout->symbol_length), MAX_SYMBOL_BYTES);
        if ((!reads[i].ok || at->length > FIRST_READ_BYTES) &&
            !pu_memory_read(hs->memory, at->address, at->bytes, layout->symbol_text + at->length))
            return false;
        pu_memory_want(hs->memory, at->address, layout->symbol_text + at->length);
    }
    return true;
}

/* Class files write a character beyond U+FFFF as two surrogates of three bytes each. Returns the end of the text. */
static char *append_utf8(const hs_resolver *hs, char *to, const symbol *from) {
    const uint8_t *at = from->bytes + hs->layout.methods.symbol_text, *end = at + from->length;
    while (at < end) {
        if (end - at < 6 || at[0] != 0xed || at[1] >> 4 != 0xa || at[3] != 0xed || at[4] >> 4 != 0xb) {
            *to++ = (char)*at++;
            continue;
        }
        uint32_t code = 0x10000 + ((at[1] & 15u) << 16 | (at[2] & 63u) << 10 | (at[4] & 15u) << 6 | (at[5] & 63u));
        to += pu_put_utf8(to, code);
        at += 6;
    }
    return to;
}

static uint32_t symbol_string(hs_resolver *hs, const symbol *from) {
    char text[MAX_SYMBOL_BYTES];
    return pu_names_string(hs->names, text, (size_t)(append_utf8(hs, text, from) - text));
}

/* As Java prints it: packages joined by dots, and a slash before a hidden class's address. */
static uint32_t qualified_name(hs_resolver *hs, const method_symbols *symbols) {
    char text[PU_MAX_NAME_BYTES], *end = append_utf8(hs, text, &symbols->class_name);
    for (char *at = text; at < end; at++)
        *at = *at == '/' ? '.' : *at == '+' && end - at > 2 && at[1] == '0' && at[2] == 'x' ? '/' : *at;
    *end++ = '.';
    return pu_names_string(hs->names, text, (size_t)(append_utf8(hs, end, &symbols->name) - text));
}

static int32_t read_signed(const hs_resolver *hs, pu_cursor *cursor) {
    uint32_t folded = hs_read_number(hs, cursor);
    return (int32_t)(folded >> 1 ^ -(folded & 1));
}

/* The table holds the steps from one (bci, line) to the next: 5 and 3 bits of a byte, or 0xff and two numbers. */
static uint32_t line_of(const hs_resolver *hs, const hs_method *method, int32_t wanted) {
    pu_cursor cursor = pu_cursor_over(method->lines, method->line_table.size);
    uint32_t bci = 0, line = 0, best_bci = 0, best_line = 0;
    for (uint8_t step; wanted != HS_NO_BCI && (step = pu_cursor_byte(&cursor));) {
        bci += step == 0xff ? (uint32_t)read_signed(hs, &cursor) : step >> 3;
        line += step == 0xff ? (uint32_t)read_signed(hs, &cursor) : step & 7;
        if (cursor.failed)
            break;
        /* A method's entry has bci -1. */
        if (bci == (uint32_t)PU_MAX(wanted, 0))
            return line;
        if ((int32_t)bci < wanted && bci >= best_bci) {
            best_bci = bci;
            best_line = line;
        }
    }
    return best_line;
}

/* Another class of the same shape gets the same addresses. What differs is its symbols, whose hash is random. */
static void witness_symbols(hs_resolver *hs, const hs_method *method, const method_symbols *symbols) {
    const pu_hotspot_method_layout *layout = &hs->layout.methods;
    const symbol *class_name = &symbols->class_name;
    size_t tail = PU_MIN(class_name->length, HS_WORD);
    pu_field last_letters = {(uint16_t)(layout->symbol_text + class_name->length - tail), (uint8_t)tail};
    const pu_witness witnesses[] = {
        {method->constants + layout->pool_holder.offset, symbols->holder, HS_WORD},
        {pool_entry(method, method->name_index) + layout->pool_size, symbols->name.address, HS_WORD},
        {symbols->holder + layout->class_name.offset, class_name->address, HS_WORD},
        hs_witness(class_name->address, class_name->bytes, layout->symbol_hash),
        hs_witness(class_name->address, class_name->bytes, last_letters),
        hs_witness(symbols->name.address, symbols->name.bytes, layout->symbol_hash),
    };
    pu_identity_add_witnesses(hs->base.walker, method->subject.identity, witnesses, PU_COUNT(witnesses));
}

static bool name_method(hs_resolver *hs, hs_method *method) {
    method_symbols found;
    symbol *symbols[] = {&found.class_name, &found.name, &found.signature, &found.source};
    if (!find_symbols(hs, method, &found) || !read_symbols(hs, symbols, found.source.address ? 4 : 3))
        return false;
    method->lines = pu_reallocate(method->lines, method->line_table.size);
    if (!pu_memory_read(hs->memory, method->line_table.address, method->lines, method->line_table.size))
        return false;
    pu_function function = {.name = qualified_name(hs, &found),
                            .signature = symbol_string(hs, &found.signature),
                            .file = found.source.address ? symbol_string(hs, &found.source) : 0,
                            .category = PU_CATEGORY_JAVA,
                            .first_line = line_of(hs, method, 0),
                            .language = PU_LANGUAGE_JAVA};
    method->function = pu_names_function(hs->names, &function);
    witness_symbols(hs, method, &found);
    return method->named = true;
}

/* What is kept about compiled code outlives this batch, so it must not come from a method that has died. */
static const hs_method *named_method(hs_resolver *hs, uint64_t address, uint32_t owner) {
    hs_method *method = hs_find_method(hs, address);
    pu_identity_borrow(hs->base.walker, owner, method ? method->subject.identity : owner);
    return method && (method->named || name_method(hs, method)) ? method : NULL;
}

uint32_t hs_java_site(hs_resolver *hs, const char *how, hs_unnamed unnamed) {
    PU_PUSH(hs->unnamed, unnamed);
    return pu_site_create(&hs->base, how, hs->unnamed.count - 1, unnamed.identity);
}

uint32_t hs_name_site(pu_resolver *self, const pu_site *site) {
    hs_resolver *hs = (hs_resolver *)self;
    const hs_unnamed unnamed = hs->unnamed.items[site->key[0]];
    uint32_t frames[unnamed.count];
    for (uint32_t i = 0; i < unnamed.count; i++) {
        hs_scope scope = hs->scopes.items[unnamed.first + i];
        const hs_method *method = named_method(hs, scope.method, unnamed.identity);
        if (!method)
            return PU_NO_RUN;
        frames[i] =
            pu_names_frame(hs->names, &(pu_frame){.function = method->function,
                                                  .line = line_of(hs, method, scope.bci),
                                                  .kind = i + 1 < unnamed.count ? PU_KIND_INLINED : unnamed.kind,
                                                  .approximate = unnamed.approximate});
    }
    return pu_names_run(hs->names, frames, unnamed.count);
}

/* Java sites are the only ones that this resolver leaves to be named. */
bool hs_callee_is_java(const hs_resolver *hs, const pu_walk *walk) {
    if (walk->interrupted || !walk->entries->count)
        return false;
    return walk->walker->sites.items[walk->entries->items[walk->entries->count - 1].site].resolver == hs->base.id;
}

bool hs_method_is(hs_resolver *hs, const hs_blob *blob, const char *name) {
    const hs_method *method = named_method(hs, blob->method, blob->subject.identity);
    size_t count;
    return method && pu_names_functions(hs->names, &count)[method->function].name == pu_names_text(hs->names, name);
}

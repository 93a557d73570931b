/* A compiled method's debug records: which methods are inlined at a pc, and at which bytecode each stands. */
#include "hotspot/hotspot.h"

enum { MAX_INLINE_DEPTH = 1024 };

/* UNSIGNED5: up to five bytes, each worth 64 times the one before; a byte below 192 is the last. */
static uint32_t read_number(pu_cursor *cursor, bool avoids_zero) {
    uint32_t sum = 0;
    for (unsigned shift = 0; shift < 30; shift += 6) {
        uint8_t byte = pu_cursor_byte(cursor);
        sum += (uint32_t)(byte - avoids_zero) << shift;
        if (byte < 192)
            break;
    }
    return sum;
}

uint32_t hs_read_number(const hs_resolver *hs, pu_cursor *cursor) {
    return read_number(cursor, hs->layout.numbers_avoid_zero);
}

size_t pu_hotspot_numbers(const uint8_t *bytes, size_t size, uint32_t *numbers) {
    size_t count = 0;
    for (pu_cursor cursor = pu_cursor_over(bytes, size); pu_cursor_left(&cursor);)
        numbers[count++] = read_number(&cursor, true);
    return count;
}

static size_t record_count(const hs_resolver *hs, const hs_blob *blob) {
    return blob->records.size / hs->layout.code.record_size;
}

static const uint8_t *record_at(const hs_resolver *hs, const hs_blob *blob, size_t index) {
    return blob->debug + blob->metadata.size + blob->scopes.size + index * hs->layout.code.record_size;
}

static int64_t record_field(const hs_resolver *hs, const hs_blob *blob, size_t index, pu_field field) {
    return hs_signed_field(record_at(hs, blob, index), field);
}

static uint64_t record_pc(const hs_resolver *hs, const hs_blob *blob, size_t index) {
    return blob->code_start + (uint64_t)record_field(hs, blob, index, hs->layout.code.record_pc_offset);
}

static uint32_t record_scope(const hs_resolver *hs, const hs_blob *blob, size_t index) {
    return index < record_count(hs, blob) ? (uint32_t)record_field(hs, blob, index, hs->layout.code.record_scope) : 0;
}

/* Records are spread about evenly over the code. */
static size_t likely_record(const hs_resolver *hs, const hs_blob *blob, uint64_t pc) {
    const uint64_t size = blob->stubs - blob->code_start, offset = pc - blob->code_start;
    return offset < size && size <= HS_MAX_BLOB_BYTES ? record_count(hs, blob) * offset / size : 0;
}

void hs_prefetch_records(const hs_resolver *hs, const hs_blob *blob, uint64_t pc) {
    pu_prefetch(blob->debug);
    const size_t likely = likely_record(hs, blob, pc), per_line = PU_LINE_BYTES / hs->layout.code.record_size;
    pu_prefetch(record_at(hs, blob, likely));
    pu_prefetch(record_at(hs, blob, likely - PU_MIN(likely, per_line)));
    pu_prefetch(record_at(hs, blob, PU_MIN(likely + per_line, record_count(hs, blob))));
}

/* Strides out from the likely record until it has passed the pc, and then halves the gap. */
static size_t first_record_from(const hs_resolver *hs, const hs_blob *blob, uint64_t pc) {
    size_t low = 0, high = record_count(hs, blob), probe = likely_record(hs, blob, pc);
    for (size_t stride = 2; low < high; stride *= 2) {
        const bool is_before = record_pc(hs, blob, probe) < pc;
        if (is_before)
            low = probe + 1;
        else
            high = probe;
        probe = high - low <= 2 * stride ? (low + high) / 2 : is_before ? probe + stride : probe - stride;
    }
    return low;
}

/* A scope's callers were written before it, the nearest often just before. */
void hs_prefetch_scope(const hs_resolver *hs, const hs_blob *blob, uint64_t pc) {
    const uint32_t scope = record_scope(hs, blob, first_record_from(hs, blob, pc));
    if (scope < blob->scopes.size) {
        pu_prefetch(blob->debug + blob->metadata.size + scope);
        pu_prefetch(blob->debug + blob->metadata.size + scope - PU_MIN(scope, PU_LINE_BYTES));
    }
}

uint32_t hs_scope_at(const hs_resolver *hs, const hs_blob *blob, uint64_t pc) {
    size_t index = first_record_from(hs, blob, pc);
    return index < record_count(hs, blob) && record_pc(hs, blob, index) == pc ? record_scope(hs, blob, index) : 0;
}

/* A scope starts with the offset of its caller's scope, the method's index in the metadata, and its bci plus one. */
static bool decode_scopes(hs_resolver *hs, const hs_blob *blob, uint32_t scope) {
    uint64_t method = 0;
    for (size_t depth = 0; scope; depth++) {
        pu_cursor cursor = pu_cursor_over(blob->debug + blob->metadata.size, blob->scopes.size);
        pu_cursor_take(&cursor, scope);
        scope = hs_read_number(hs, &cursor);
        size_t index = (size_t)hs_read_number(hs, &cursor) - 1;
        int32_t bci = (int32_t)(hs_read_number(hs, &cursor) - 1);
        if (cursor.failed || index >= blob->metadata.size / HS_WORD || depth == MAX_INLINE_DEPTH)
            return false;
        method = pu_load(blob->debug + index * HS_WORD, HS_WORD);
        PU_PUSH(hs->scopes, {method, bci});
    }
    return method == blob->method;
}

/* With no scope, or a malformed one, the site stands for the method `otherwise` alone. */
static uint32_t scope_site(hs_resolver *hs, const hs_blob *blob, uint32_t scope, uint64_t otherwise, bool approximate,
                           const char *how) {
    size_t first = hs->scopes.count;
    if (!decode_scopes(hs, blob, scope)) {
        hs->scopes.count = first;
        PU_PUSH(hs->scopes, {otherwise, HS_NO_BCI});
        approximate = false;
    }
    return hs_java_site(hs, how,
                        (hs_unnamed){.first = (uint32_t)first,
                                     .count = (uint32_t)(hs->scopes.count - first),
                                     .identity = blob->subject.identity,
                                     .kind = PU_KIND_COMPILED,
                                     .approximate = approximate});
}

uint32_t hs_method_site(hs_resolver *hs, const hs_blob *blob, const char *how) {
    return scope_site(hs, blob, 0, blob->method, false, how);
}

/* The method alone would hide the calls that were inlined into it. Method 0 has no name, so stacks end before it. */
uint32_t hs_call_site(hs_resolver *hs, const hs_blob *blob, uint32_t scope, const char *how) {
    return scope_site(hs, blob, scope, 0, false, how);
}

/* A record stands at the end of the code that it describes. Slow paths and handlers come after the last one. */
uint32_t hs_interrupted_site(hs_resolver *hs, const hs_blob *blob, uint64_t pc, const char *how) {
    if (pc < blob->frame_complete || pc >= blob->stubs)
        return hs_method_site(hs, blob, how);
    bool everywhere = hs->layout.records_everywhere;
    size_t index = first_record_from(hs, blob, pc + everywhere);
    uint32_t scope = record_scope(hs, blob, index);
    return scope_site(hs, blob, scope, blob->method, scope && !everywhere && record_pc(hs, blob, index) != pc, how);
}

/* Gets ready for a group of pcs that have no rule: reads what they need from the target in a few gathers, and asks the
 * processor for what is cached. Each loop waits for memory only once, for what the one before has asked for. */
#include "hotspot/hotspot.h"

static void prefetch_blob(const hs_blob *blob) {
    for (size_t offset = 0; blob && offset < sizeof *blob + PU_LINE_BYTES; offset += PU_LINE_BYTES)
        pu_prefetch((const char *)blob + PU_MIN(offset, sizeof *blob - 1));
}

static bool has_records(const hs_blob *blob, uint64_t pc) {
    return blob && blob->kind == HS_METHOD && hs_in_code(blob, pc);
}

static void prefetch_parts(const hs_resolver *hs, const hs_blob *blob, uint64_t pc) {
    pu_prefetch(&hs->base.walker->identities.all.items[blob->subject.identity]);
    if (!has_records(blob, pc))
        return;
    if (blob->whole)
        pu_prefetch(blob->whole + (pc - blob->code_start) / 8);
    hs_prefetch_records(hs, blob, pc);
}

/* New code often lies where a cached blob has died. */
static void find_blobs(hs_resolver *hs, const uint64_t *pcs, size_t count) {
    uint32_t identities[count];
    for (size_t i = 0; i < count; i++)
        prefetch_blob(hs_cached_blob(hs, pcs[i]));
    for (size_t i = 0; i < count; i++) {
        const hs_blob *blob = hs_cached_blob(hs, pcs[i]);
        identities[i] = blob ? blob->subject.identity : 0;
        if (blob)
            prefetch_parts(hs, blob, pcs[i]);
    }
    pu_identities_check_early(hs->base.walker, identities, count);
    hs_gather_blobs(hs, pcs, count);
    for (size_t i = 0; i < count; i++)
        if (has_records(hs_cached_blob(hs, pcs[i]), pcs[i]))
            hs_prefetch_scope(hs, hs_cached_blob(hs, pcs[i]), pcs[i]);
}

static bool needs_code(const hs_resolver *hs, uint64_t pc) {
    const hs_blob *blob = hs_cached_blob(hs, pc);
    return blob && blob->kind != HS_INTERPRETER && !hs_is_known_whole(blob, pc);
}

void hs_foresee(pu_resolver *self, const uint64_t *keys, size_t key_count) {
    hs_resolver *hs = (hs_resolver *)self;
    uint64_t pcs[key_count];
    size_t count = 0;
    for (size_t i = 0; i < key_count; i++) {
        const uint64_t pc = pu_key_address(keys[i]);
        if (hs_heap_of(hs, pc - 1) >= 0) {
            pcs[count++] = pc;
            pu_prefetch(hs_blob_slot(hs, pc));
        }
    }
    if (!count)
        return;
    find_blobs(hs, pcs, count);
    count = 0;
    for (size_t i = 0; i < key_count; i++)
        if (keys[i] & PU_KEY_INTERRUPTED && needs_code(hs, pu_key_address(keys[i])))
            pcs[count++] = pu_key_address(keys[i]);
    hs_gather_code(hs, pcs, count);
}

/* Gets ready for a group of pcs that have no rule: reads what they need from the target in a few gathers, and asks the
 * processor for what is cached. Each loop waits for memory only once, for what the one before has asked for. */
#include "hotspot/hotspot.h"

enum { LINE_BYTES = 64 };

static const hs_blob *cached_blob(const hs_resolver *hs, uint64_t key) {
    hs_blob *const *slot = hs_blob_slot(hs, pu_key_address(key) - 1);
    return slot ? *slot : NULL;
}

static void prefetch_parts(const hs_resolver *hs, const hs_blob *blob, uint64_t key) {
    const uint64_t pc = pu_key_address(key);
    if (blob->kind != HS_METHOD || !hs_in_code(blob, pc))
        return;
    if (blob->whole && key & PU_KEY_INTERRUPTED)
        __builtin_prefetch(blob->whole + (pc - blob->code_start) / 8);
    hs_prefetch_records(hs, blob, pc);
}

/* New code often lies where a cached blob has died. */
static void find_blobs(hs_resolver *hs, const uint64_t *keys, size_t count) {
    pu_walker *walker = hs->base.walker;
    uint32_t identities[count];
    for (size_t i = 0; i < count; i++) {
        const hs_blob *blob = cached_blob(hs, keys[i]);
        for (size_t offset = 0; blob && offset < sizeof *blob + LINE_BYTES; offset += LINE_BYTES)
            __builtin_prefetch((const char *)blob + PU_MIN(offset, sizeof *blob - 1));
    }
    for (size_t i = 0; i < count; i++) {
        const hs_blob *blob = cached_blob(hs, keys[i]);
        identities[i] = blob ? blob->subject.identity : 0;
        __builtin_prefetch(&walker->identities.all.items[identities[i]]);
        if (blob)
            prefetch_parts(hs, blob, keys[i]);
    }
    pu_identities_check_early(walker, identities, count);
    hs->passed.count = 0;
    for (size_t i = 0; i < count; i++) {
        const hs_blob *blob = cached_blob(hs, keys[i]);
        if (!blob || pu_identity_is_retired(walker, blob->subject.identity))
            PU_PUSH(hs->passed, pu_key_address(keys[i]));
    }
    hs_gather_blobs(hs, hs->passed.items, hs->passed.count);
}

static bool needs_code(const hs_blob *blob, uint64_t key) {
    return blob && key & PU_KEY_INTERRUPTED && blob->kind != HS_INTERPRETER &&
           !hs_is_known_whole(blob, pu_key_address(key));
}

void hs_foresee(pu_resolver *self, const uint64_t *all_keys, size_t all_count) {
    hs_resolver *hs = (hs_resolver *)self;
    uint64_t keys[all_count];
    size_t count = 0;
    for (size_t i = 0; i < all_count; i++) {
        if (hs_heap_of(hs, pu_key_address(all_keys[i]) - 1) >= 0) {
            keys[count++] = all_keys[i];
            __builtin_prefetch(hs_blob_slot(hs, pu_key_address(all_keys[i]) - 1));
        }
    }
    if (!count)
        return;
    find_blobs(hs, keys, count);
    hs->passed.count = 0;
    for (size_t i = 0; i < count; i++)
        if (needs_code(cached_blob(hs, keys[i]), keys[i]))
            PU_PUSH(hs->passed, pu_key_address(keys[i]));
    hs_gather_code(hs, hs->passed.items, hs->passed.count);
}

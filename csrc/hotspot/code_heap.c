/* Finds the blob that holds a pc, and copies what its frames need, once. */
#include "hotspot/hotspot.h"

enum { FREE_SEGMENT = 0xff, FIRST_SEGMENTS = 96, SEGMENTS_AT_ONCE = 1024, SEARCHES_AT_ONCE = 32 };

/* The way from a pc to its blob takes three reads, each of which needs the one before. */
typedef struct {
    uint64_t pc;
    const pu_hotspot_heap *heap;
    pu_reason reason;
    hs_blob *blob;
    /* First a piece of the segment map, then the block's headers. */
    pu_read *read;
    uint8_t bytes[2 * HS_MAX_HEADER_BYTES];
} search;

int hs_heap_of(const hs_resolver *hs, uint64_t address) {
    const pu_hotspot_code_layout *code = &hs->layout.code;
    for (size_t i = 0; i < code->heap_count; i++)
        if (address >= code->heaps[i].start && address < code->heaps[i].end)
            return (int)i;
    return -1;
}

static size_t segment_of(const pu_hotspot_heap *heap, uint64_t address) {
    return (address - heap->start) >> heap->log2_segment_size;
}

static pu_read hops_up_to(search *at, size_t segment, size_t most) {
    size_t first = segment - PU_MIN(segment, most - 1);
    return (pu_read){at->heap->segment_map + first, at->bytes, segment - first + 1, false};
}

/* Each byte of the segment map says how far to hop back; the block starts where it is zero. */
static pu_reason find_block(hs_resolver *hs, search *at, pu_read hops, uint64_t *block) {
    const pu_hotspot_heap *heap = at->heap;
    const size_t last = segment_of(heap, at->pc - 1);
    for (size_t segment = last; (last - segment) << heap->log2_segment_size <= HS_MAX_BLOB_BYTES;) {
        if (segment < hops.address - heap->segment_map) {
            hops = hops_up_to(at, segment, SEGMENTS_AT_ONCE);
            pu_memory_gather(hs->memory, &hops, 1);
        }
        if (!hops.ok)
            return PU_UNREADABLE;
        uint8_t hop = at->bytes[heap->segment_map + segment - hops.address];
        if (hop == FREE_SEGMENT || hop > segment)
            break;
        if (!hop) {
            *block = heap->start + (segment << heap->log2_segment_size);
            return PU_OK;
        }
        segment -= hop;
    }
    return PU_CODE_CHANGED;
}

/* Leaves `read` set in the first search that leads to each block. */
static void read_headers(hs_resolver *hs, search *searches, size_t count, pu_read *reads) {
    const size_t size = hs->layout.code.block_header_size + hs->layout.code.nmethod_size;
    size_t blocks = 0;
    for (size_t i = 0; i < count; i++)
        reads[i] = hops_up_to(&searches[i], segment_of(searches[i].heap, searches[i].pc - 1), FIRST_SEGMENTS);
    pu_memory_gather(hs->memory, reads, count);
    for (size_t i = 0; i < count; i++) {
        search *at = &searches[i];
        uint64_t block = 0;
        bool is_new = (at->reason = find_block(hs, at, reads[i], &block)) == PU_OK;
        for (size_t other = 0; other < blocks; other++)
            is_new &= reads[other].address != block;
        at->read = is_new ? &reads[blocks++] : NULL;
        if (is_new)
            *at->read = (pu_read){block, memset(at->bytes, 0, sizeof at->bytes), size, false};
    }
    pu_memory_gather(hs->memory, reads, blocks);
    /* A stub's header is shorter than a method's, and the heap's readable part may end after it. */
    for (pu_read *read = reads; read < reads + blocks; read++)
        if (!read->ok)
            read->size = pu_memory_read_some(hs->memory, read->address, read->into, size);
}

/* The entries of the blob's segments, from `*first` up to the one returned. */
static hs_blob **segments_of(hs_resolver *hs, const hs_blob *blob, hs_blob ***first) {
    int index = hs_heap_of(hs, blob->start - 1);
    const pu_hotspot_heap *heap = &hs->layout.code.heaps[index];
    *first = hs->segments[index] + segment_of(heap, blob->start - 1);
    return hs->segments[index] + segment_of(heap, PU_MIN(blob->end, heap->end) - 1) + 1;
}

static void remember(hs_resolver *hs, hs_blob *blob) {
    hs_blob **segment;
    for (hs_blob **end = segments_of(hs, blob, &segment); segment < end; segment++) {
        if (*segment)
            pu_identity_retire(hs->base.walker, (*segment)->subject.identity);
        *segment = blob;
    }
}

static void free_blob(hs_blob *blob) {
    free(blob->whole);
    free(blob->debug);
    free(blob);
}

static void read_blobs(hs_resolver *hs, search *searches, size_t count) {
    pu_read headers[SEARCHES_AT_ONCE], parts[SEARCHES_AT_ONCE * HS_DEBUG_PARTS];
    size_t ends[SEARCHES_AT_ONCE], part = 0;
    read_headers(hs, searches, count, headers);
    for (size_t i = 0; i < count; ends[i++] = part) {
        search *at = &searches[i];
        at->blob = at->read ? pu_allocate(sizeof *at->blob) : NULL;
        if (at->blob && (at->reason = hs_describe_blob(hs, at->read, at->pc, at->blob)) == PU_OK)
            part += hs_plan_debug_reads(at->blob, parts + part);
    }
    pu_memory_gather(hs->memory, parts, part);
    for (size_t i = part = 0; i < count; i++) {
        search *at = &searches[i];
        for (; part < ends[i]; part++)
            at->reason = parts[part].ok ? at->reason : PU_UNREADABLE;
        if (at->blob && at->reason == PU_OK) {
            hs_identify_blob(hs, at->read, at->blob);
            remember(hs, at->blob);
        } else if (at->blob) {
            free_blob(at->blob);
        }
    }
}

static void begin_search(hs_resolver *hs, uint64_t pc, search *at) {
    const int index = hs_heap_of(hs, pc - 1);
    at->pc = pc;
    at->heap = &hs->layout.code.heaps[index];
    if (!hs->segments[index])
        hs->segments[index] = pu_allocate((segment_of(at->heap, at->heap->end) + 1) * sizeof(hs_blob *));
}

void hs_gather_blobs(hs_resolver *hs, const uint64_t *pcs, size_t count) {
    search searches[SEARCHES_AT_ONCE];
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        const hs_blob *blob = hs_cached_blob(hs, pcs[i]);
        if (!blob || pu_identity_is_retired(hs->base.walker, blob->subject.identity))
            begin_search(hs, pcs[i], &searches[size++]);
        if (size == SEARCHES_AT_ONCE || (size && i + 1 == count)) {
            read_blobs(hs, searches, size);
            size = 0;
        }
    }
}

void hs_forget_blob(hs_resolver *hs, hs_blob *blob) {
    hs_blob **segment;
    for (hs_blob **end = segments_of(hs, blob, &segment); segment < end; segment++)
        if (*segment == blob)
            *segment = NULL;
    free_blob(blob);
}

/* A call may be a blob's last instruction, and no code starts at a block's first byte. So the byte before a pc counts.
 */
hs_blob *const *hs_blob_slot(const hs_resolver *hs, uint64_t pc) {
    int index = hs_heap_of(hs, pc - 1);
    return index < 0 || !hs->segments[index] ? NULL
                                             : &hs->segments[index][segment_of(&hs->layout.code.heaps[index], pc - 1)];
}

hs_blob *hs_cached_blob(const hs_resolver *hs, uint64_t pc) {
    hs_blob *const *slot = hs_blob_slot(hs, pc);
    return slot ? *slot : NULL;
}

pu_reason hs_find_blob(hs_resolver *hs, uint64_t pc, hs_blob **found) {
    if (hs_heap_of(hs, pc - 1) < 0)
        return PU_UNKNOWN_CODE;
    hs_blob *blob = hs_cached_blob(hs, pc);
    if (blob && pu_identity_use(hs->base.walker, blob->subject.identity)) {
        *found = blob;
        return pc >= blob->code_start && pc <= blob->code_end ? PU_OK : PU_CODE_CHANGED;
    }
    search alone;
    begin_search(hs, pc, &alone);
    read_blobs(hs, &alone, 1);
    *found = alone.blob;
    return alone.reason;
}

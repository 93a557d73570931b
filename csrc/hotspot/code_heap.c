/* Finds the blob that holds a pc, and copies what its frames need, once. */
#include "hotspot/hotspot.h"

enum { FREE_SEGMENT = 0xff, SEGMENTS_AT_ONCE = 1024, MAX_FRAME_WORDS = 1 << 20 };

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

/* Each byte of the segment map says how far to hop back; the block starts where it is zero. */
static pu_reason find_block(hs_resolver *hs, const pu_hotspot_heap *heap, uint64_t pc, uint64_t *block) {
    uint8_t hops[SEGMENTS_AT_ONCE];
    size_t segment = segment_of(heap, pc), first = SIZE_MAX;
    while ((segment_of(heap, pc) - segment) << heap->log2_segment_size <= HS_MAX_BLOB_BYTES) {
        if (segment < first) {
            first = segment - PU_MIN(segment, sizeof hops - 1);
            if (!pu_memory_read(hs->memory, heap->segment_map + first, hops, segment - first + 1))
                return PU_UNREADABLE;
        }
        uint8_t hop = hops[segment - first];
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

static uint64_t place(const hs_blob *blob, const uint8_t *header, pu_hotspot_place where) {
    uint64_t base = where.pointer.size ? hs_field(header, where.pointer) : blob->start;
    return base + (uint64_t)hs_signed_field(header, where.offset) + hs_field(header, where.more);
}

static hs_span span(const hs_blob *blob, const uint8_t *header, pu_hotspot_place from, pu_hotspot_place to) {
    uint64_t start = place(blob, header, from), size = place(blob, header, to) - start;
    return (hs_span){start, size <= HS_MAX_BLOB_BYTES ? size : 0};
}

static bool copy_debug_information(hs_resolver *hs, hs_blob *blob) {
    const hs_span *parts[] = {&blob->metadata, &blob->scopes, &blob->records};
    pu_read reads[PU_COUNT(parts)];
    size_t count = 0;
    uint8_t *into = blob->debug = pu_reallocate(NULL, blob->metadata.size + blob->scopes.size + blob->records.size);
    for (size_t i = 0; i < PU_COUNT(parts); into += parts[i++]->size) {
        if (count && reads[count - 1].address + reads[count - 1].size == parts[i]->address)
            reads[count - 1].size += parts[i]->size;
        else if (parts[i]->size)
            reads[count++] = (pu_read){parts[i]->address, into, parts[i]->size, false};
    }
    return hs_gather_all(hs, reads, count);
}

static bool describe_compiled(hs_resolver *hs, hs_blob *blob, const uint8_t *header) {
    const pu_hotspot_code_layout *code = &hs->layout.code;
    blob->method = hs_field(header, code->method);
    blob->frame_complete = blob->code_start + (uint64_t)hs_signed_field(header, code->frame_complete);
    blob->records = span(blob, header, code->records, code->records_end);
    /* A method that the compilers made has at least the two records that mark the ends of the table. */
    blob->kind = blob->records.size ? HS_METHOD : HS_NATIVE_WRAPPER;
    if (blob->kind == HS_NATIVE_WRAPPER)
        return true;
    blob->stubs = place(blob, header, code->stubs);
    blob->exception_handler = place(blob, header, code->exception_handler);
    blob->deopt_handlers[0] = place(blob, header, code->deopt_handler);
    blob->deopt_handlers[1] = place(blob, header, code->deopt_method_handle_handler);
    blob->orig_pc_offset = (int32_t)hs_signed_field(header, code->orig_pc_offset);
    blob->metadata = span(blob, header, code->metadata, code->metadata_end);
    blob->scopes = span(blob, header, code->scopes, code->scopes_end);
    return copy_debug_information(hs, blob);
}

static bool describe_stub(hs_resolver *hs, hs_blob *blob, const uint8_t *header) {
    char name[128];
    if (!hs_read_text(hs, hs_field(header, hs->layout.code.name), name, sizeof name))
        return false;
    blob->name = pu_names_text(hs->names, name);
    blob->kind = hs_blob_kind_of(name);
    return true;
}

static pu_reason read_blob(hs_resolver *hs, uint64_t block, uint64_t pc, hs_blob *blob) {
    const pu_hotspot_code_layout *code = &hs->layout.code;
    uint8_t bytes[2 * HS_MAX_HEADER_BYTES] = {0};
    const uint8_t *header = bytes + code->block_header_size;
    /* A stub's header is shorter than a method's, and the heap's readable part may end after it. */
    size_t got = pu_memory_read_some(hs->memory, block, bytes, code->block_header_size + code->nmethod_size);
    size_t header_size = PU_MAX(hs_field(header, code->header_size), (size_t)code->header_size.offset + HS_WORD);
    if (got < code->block_header_size + PU_MIN(header_size, code->nmethod_size))
        return PU_UNREADABLE;
    uint64_t size = hs_field(header, code->size);
    int64_t frame_words = hs_signed_field(header, code->frame_size);
    blob->start = block + code->block_header_size;
    blob->end = blob->start + size;
    blob->code_start = place(blob, header, code->code_start);
    blob->code_end = place(blob, header, code->code_end);
    blob->frame_size = frame_words > 0 && frame_words < MAX_FRAME_WORDS ? (int32_t)frame_words * HS_WORD : 0;
    if (!hs_field(bytes, code->block_used) || size > HS_MAX_BLOB_BYTES || blob->code_start < blob->start ||
        blob->code_end > blob->end || pc < blob->code_start || pc > blob->code_end)
        return PU_CODE_CHANGED;

    bool compiled = hs_field(header, code->header_size) == code->nmethod_size;
    if (!(compiled ? describe_compiled(hs, blob, header) : describe_stub(hs, blob, header)))
        return PU_UNREADABLE;
    if (compiled && !blob->method)
        return PU_CODE_CHANGED;
    const pu_witness witnesses[] = {
        hs_witness(block, bytes, code->block_used),
        hs_witness(blob->start, header, compiled ? code->compile_id : code->size),
        hs_witness(blob->start, header, compiled ? code->method : code->name),
    };
    blob->subject.identity = pu_identity_create(&hs->base, hs->code_epoch, witnesses, PU_COUNT(witnesses), blob);
    return PU_OK;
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

void hs_forget_blob(hs_resolver *hs, hs_blob *blob) {
    hs_blob **segment;
    for (hs_blob **end = segments_of(hs, blob, &segment); segment < end; segment++)
        if (*segment == blob)
            *segment = NULL;
    free(blob->whole);
    free(blob->debug);
    free(blob);
}

hs_blob *const *hs_blob_slot(const hs_resolver *hs, uint64_t pc) {
    int index = hs_heap_of(hs, pc);
    return index < 0 || !hs->segments[index] ? NULL
                                             : &hs->segments[index][segment_of(&hs->layout.code.heaps[index], pc)];
}

pu_reason hs_find_blob(hs_resolver *hs, uint64_t pc, hs_blob **found) {
    /* A call may be a blob's last instruction, and no code starts at a block's first byte. */
    int index = hs_heap_of(hs, pc - 1);
    if (index < 0)
        return PU_UNKNOWN_CODE;
    const pu_hotspot_heap *heap = &hs->layout.code.heaps[index];
    if (!hs->segments[index])
        hs->segments[index] = pu_allocate((segment_of(heap, heap->end) + 1) * sizeof(hs_blob *));
    hs_blob *blob = hs->segments[index][segment_of(heap, pc - 1)];
    if (blob && pu_identity_use(hs->base.walker, blob->subject.identity)) {
        *found = blob;
        return pc >= blob->code_start && pc <= blob->code_end ? PU_OK : PU_CODE_CHANGED;
    }
    uint64_t block;
    pu_reason reason = find_block(hs, heap, pc - 1, &block);
    if (reason != PU_OK)
        return reason;
    *found = blob = pu_allocate(sizeof *blob);
    if ((reason = read_blob(hs, block, pc, blob)) == PU_OK) {
        remember(hs, blob);
    } else {
        free(blob->debug);
        free(blob);
    }
    return reason;
}

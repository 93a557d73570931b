/* What a blob's header says, and which of its parts are copied. */
#include "hotspot/hotspot.h"

enum { MAX_FRAME_WORDS = 1 << 20 };

static uint64_t place(const hs_blob *blob, const uint8_t *header, pu_hotspot_place where) {
    uint64_t base = where.pointer.size ? hs_field(header, where.pointer) : blob->start;
    return base + (uint64_t)hs_signed_field(header, where.offset) + hs_field(header, where.more);
}

static hs_span span(const hs_blob *blob, const uint8_t *header, pu_hotspot_place from, pu_hotspot_place to) {
    uint64_t start = place(blob, header, from), size = place(blob, header, to) - start;
    return (hs_span){start, size <= HS_MAX_BLOB_BYTES ? size : 0};
}

static void describe_compiled(hs_resolver *hs, hs_blob *blob, const uint8_t *header) {
    const pu_hotspot_code_layout *code = &hs->layout.code;
    blob->method = hs_field(header, code->method);
    blob->compile_id = (uint32_t)hs_field(header, code->compile_id);
    hs->history.highest_compile_id = PU_MAX(hs->history.highest_compile_id, blob->compile_id);
    blob->frame_complete = blob->code_start + (uint64_t)hs_signed_field(header, code->frame_complete);
    blob->records = span(blob, header, code->records, code->records_end);
    /* A method that the compilers made has at least the two records that mark the ends of the table. */
    blob->kind = blob->records.size ? HS_METHOD : HS_NATIVE_WRAPPER;
    if (blob->kind == HS_NATIVE_WRAPPER)
        return;
    blob->stubs = place(blob, header, code->stubs);
    blob->exception_handler = place(blob, header, code->exception_handler);
    blob->deopt_handlers[0] = place(blob, header, code->deopt_handler);
    blob->deopt_handlers[1] = place(blob, header, code->deopt_method_handle_handler);
    blob->orig_pc_offset = (int32_t)hs_signed_field(header, code->orig_pc_offset);
    blob->metadata = span(blob, header, code->metadata, code->metadata_end);
    blob->scopes = span(blob, header, code->scopes, code->scopes_end);
}

static bool describe_stub(hs_resolver *hs, hs_blob *blob, const uint8_t *header) {
    char name[128];
    if (!pu_memory_text(hs->memory, hs_field(header, hs->layout.code.name), name, sizeof name))
        return false;
    blob->name = pu_names_text(hs->names, name);
    blob->kind = hs_blob_kind_of(name);
    return true;
}

static bool is_compiled(const hs_resolver *hs, const uint8_t *header) {
    return hs_field(header, hs->layout.code.header_size) == hs->layout.code.nmethod_size;
}

pu_reason hs_describe_blob(hs_resolver *hs, const pu_read *block, uint64_t pc, hs_blob *blob) {
    const pu_hotspot_code_layout *code = &hs->layout.code;
    const uint8_t *bytes = block->into, *header = bytes + code->block_header_size;
    size_t header_size = PU_MAX(hs_field(header, code->header_size), (size_t)code->header_size.offset + HS_WORD);
    if (block->size < code->block_header_size + PU_MIN(header_size, code->nmethod_size))
        return PU_UNREADABLE;
    uint64_t size = hs_field(header, code->size);
    int64_t frame_words = hs_signed_field(header, code->frame_size);
    blob->start = block->address + code->block_header_size;
    blob->end = blob->start + size;
    blob->code_start = place(blob, header, code->code_start);
    blob->code_end = place(blob, header, code->code_end);
    blob->frame_size = frame_words > 0 && frame_words < MAX_FRAME_WORDS ? (int32_t)frame_words * HS_WORD : 0;
    if (!hs_field(bytes, code->block_used) || size > HS_MAX_BLOB_BYTES || blob->code_start < blob->start ||
        blob->code_end > blob->end || pc < blob->code_start || pc > blob->code_end)
        return PU_CODE_CHANGED;

    if (!is_compiled(hs, header))
        return describe_stub(hs, blob, header) ? PU_OK : PU_UNREADABLE;
    describe_compiled(hs, blob, header);
    return blob->method ? PU_OK : PU_CODE_CHANGED;
}

size_t hs_plan_debug_reads(hs_blob *blob, pu_read *reads) {
    const hs_span *parts[HS_DEBUG_PARTS] = {&blob->metadata, &blob->scopes, &blob->records};
    size_t count = 0;
    if (blob->kind != HS_METHOD)
        return 0;
    uint8_t *into = blob->debug = pu_reallocate(NULL, blob->metadata.size + blob->scopes.size + blob->records.size);
    for (size_t i = 0; i < HS_DEBUG_PARTS; into += parts[i++]->size) {
        if (count && reads[count - 1].address + reads[count - 1].size == parts[i]->address)
            reads[count - 1].size += parts[i]->size;
        else if (parts[i]->size)
            reads[count++] = (pu_read){parts[i]->address, into, parts[i]->size, false};
    }
    return count;
}

void hs_identify_blob(hs_resolver *hs, const pu_read *block, hs_blob *blob) {
    const pu_hotspot_code_layout *code = &hs->layout.code;
    const uint8_t *bytes = block->into, *header = bytes + code->block_header_size;
    const bool compiled = is_compiled(hs, header);
    const pu_witness witnesses[] = {
        hs_witness(block->address, bytes, code->block_used),
        hs_witness(blob->start, header, compiled ? code->compile_id : code->size),
        hs_witness(blob->start, header, compiled ? code->method : code->name),
    };
    blob->subject.identity = pu_identity_create(&hs->base, hs->code_epoch, witnesses, PU_COUNT(witnesses), blob);
}

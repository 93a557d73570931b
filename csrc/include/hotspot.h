/* The resolver for HotSpot's frames. Python fills the layouts from the target's own VMStructs tables. */
#pragma once

#include "include/walk.h"

/* No offset or struct size in a layout may be above this. */
enum { PU_HOTSPOT_MAX_OFFSET = 632 };

/* A little-endian field of a struct. Size 0 means that this JVM does not have it. */
typedef struct {
    uint16_t offset;
    uint8_t size;
} pu_field;

/* An address that a code blob's header describes: `pointer`, or else the blob itself, plus both offsets. */
typedef struct {
    pu_field pointer, offset, more;
} pu_hotspot_place;

typedef struct {
    uint64_t address;
    uint8_t size;
} pu_hotspot_counter;

typedef struct {
    uint64_t start, end, segment_map;
    uint8_t log2_segment_size;
} pu_hotspot_heap;

typedef struct {
    pu_hotspot_heap heaps[8];
    size_t heap_count;
    uint16_t block_header_size, nmethod_size;
    pu_field block_used;

    pu_field name, size, header_size, frame_size, frame_complete;
    pu_hotspot_place code_start, code_end;

    pu_field method, compile_id, orig_pc_offset;
    pu_hotspot_place stubs, exception_handler, deopt_handler, deopt_method_handle_handler;
    pu_hotspot_place metadata, metadata_end, scopes, scopes_end, records, records_end;
    uint16_t record_size;
    pu_field record_pc_offset, record_scope;
} pu_hotspot_code_layout;

typedef struct {
    pu_field const_method;
    uint16_t const_method_size;
    pu_field constants, words, flags, code_size, name_index, signature_index;
    uint32_t has_line_table;
    uint16_t pool_size;
    pu_field pool_holder, class_name;
    /* The index of the source file's name is kept in one of these. */
    pu_field source_in_pool, source_in_class;
    pu_field symbol_length, symbol_hash;
    uint16_t symbol_text;
} pu_hotspot_method_layout;

typedef struct {
    /* Where the pointer to the queue of codelets is kept. */
    uint64_t queue_pointer;
    pu_field buffer, queue_end, codelet_size, codelet_description;
    uint16_t codelet_header_size;
    /* In words from fp. */
    int8_t sender_sp_slot, method_slot, bcp_slot;
    uint8_t sender_sp_register;
} pu_hotspot_interpreter_layout;

typedef struct {
    pu_hotspot_code_layout code;
    pu_hotspot_method_layout methods;
    pu_hotspot_interpreter_layout interpreter;

    uint64_t call_stub_return_pointer;
    /* Where a StubCodeDesc keeps its name and its two bounds. */
    uint16_t stub_name, stub_bounds;

    /* Counters that move before compiled code, or a class, can be freed. Once a class has been redefined, any
     * collection may free its old methods. */
    pu_hotspot_counter code_counter, class_counter, collections, redefinitions;
    /* What else may free code while `code_counter` stands still. */
    bool unloading_frees_code, collections_free_code;
    /* Otherwise `class_counter` is only the number of collections. */
    bool counts_classes;
    /* `code_counter` starts at 2 and steps at both ends of a collector's marking. */
    bool counts_markings;
    /* Code outlives its last run by this many sweeps or markings, unless its class is unloaded. 0 if not known. */
    uint8_t code_grace;
    /* Compressed numbers are written with every byte one higher, so that none is zero. */
    bool numbers_avoid_zero;
    /* DebugNonSafepoints: records cover all of the code, not only its calls and safepoints. */
    bool records_everywhere;
} pu_hotspot_layout;

/* How references and object headers are encoded, which depends on the collector and on flags. */
typedef struct {
    bool narrow_references, narrow_classes, compact_headers, forwards_in_header;
    uint64_t reference_base, class_base;
    uint8_t reference_shift, class_shift;
    /* ZGC: where the mask of bad colours is kept and, if colours are in the low bits, the shift that removes them. */
    uint64_t bad_colours_pointer, colour_shift_pointer;
    /* The shift depends on the colour. */
    bool address_follows_colour;
} pu_hotspot_object_layout;

typedef struct {
    /* An address in the code of Continuation.enterSpecial, or 0 if continuations are not understood. */
    uint64_t entry_code;
    uint64_t continuation_class, chunk_class;
    uint16_t entry_continuation, base_class, tail, parent, stack;
    /* In words. A chunk's frames end at `bottom` or, without that field, at `size` - `argument_size`. */
    pu_field sp, size, bottom, argument_size;
    /* A byte that is set while a collector that stops the world moves objects. */
    uint64_t collecting_flag;
    pu_hotspot_object_layout objects;
} pu_hotspot_continuation_layout;

pu_resolver *pu_hotspot_create(const pu_hotspot_layout *layout);

/* Requests, and the calls that answer them. */
enum { PU_HOTSPOT_DESCRIBE_CONTINUATIONS, PU_HOTSPOT_FIND_STUB_LIST };
void pu_hotspot_set_stub_list(pu_resolver *hotspot, uint64_t pointer);
void pu_hotspot_set_continuations(pu_resolver *hotspot, const pu_hotspot_continuation_layout *layout);

/* Decodes a stream of compressed numbers that avoid zero into `numbers`, which has room for `size`. Returns how many.
 */
size_t pu_hotspot_numbers(const uint8_t *bytes, size_t size, uint32_t *numbers);

/* The object that a reference field, or an OopHandle's slot (`in_root`), points to, and an object's class.
 * 0 for null, and for whatever cannot be read. The object may have moved, so check its class. */
uint64_t pu_hotspot_reference(const pu_hotspot_object_layout *layout, pu_memory *memory, uint64_t at, bool in_root);
uint64_t pu_hotspot_class_of(const pu_hotspot_object_layout *layout, pu_memory *memory, uint64_t object);

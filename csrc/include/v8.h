/* The resolver for V8's frames. Python fills the layout from the `v8dbg_` constants and the release's own facts. */
#pragma once

#include "include/walk.h"

/* Objects are read this far, so every offset in a layout must leave room for a word below it. */
enum { PU_V8_OBJECT_BYTES = 128 };

/* Instance types. One that a release lacks is 0xffff. */
typedef struct {
    uint16_t first_nonstring, shared, scope_info, script, bytecode, interpreter_data, code, instructions, wrapper;
} pu_v8_types;

/* Offsets from the start of an object. */
typedef struct {
    uint8_t map_type;
    uint8_t closure_shared;
    uint8_t shared_data, shared_name, shared_script, shared_flags, shared_literal_id;
    uint8_t scope_local_count, scope_locals;
    /* 0 where the position follows the names instead. */
    uint8_t scope_position;
    uint8_t script_source, script_name, script_line_offset, script_id;
    uint8_t bytecode_positions, bytecode_start;
    uint8_t code_data, code_table, code_instructions, code_flags, code_size;
    uint8_t instructions_start;
} pu_v8_offsets;

typedef struct {
    uint8_t mask, builtin, regexp, baseline, maglev, turbofan;
} pu_v8_code_kinds;

typedef struct {
    /* Indexes into a Code's deoptimization data. */
    uint8_t inlined_count, literals, shared, inlinings, first_point;
    /* Where a safepoint table keeps its length. */
    uint8_t safepoint_length_offset;
    /* How many operands each opcode of a frame translation has. No opcodes if the release has no Maglev. */
    uint8_t operand_counts[64], opcode_count;
} pu_v8_deopt_layout;

typedef struct {
    pu_v8_types types;
    pu_v8_offsets offsets;
    pu_v8_code_kinds kinds;
    pu_v8_deopt_layout deopt;
    /* How many flags lie below the offset in a row of a position table. */
    uint8_t position_flag_bits;
    /* How many function kinds stand for a class's instance initializer, and as many again for its static one. */
    uint8_t initializer_kinds;
    /* By operand scale and bytecode. All 0 if they are not known, and then baseline frames have no line. */
    uint8_t bytecode_sizes[3][256];
    /* Where an unoptimized frame keeps its feedback vector, from fp. */
    int8_t feedback_slot;
    /* DWARF numbers. */
    uint8_t closure_register, bytecode_register, bytecode_offset_register;
} pu_v8_layout;

/* The builtins: machine code that is linked into V8's module and has no call frame information. */
typedef struct {
    uint64_t code;
    /* Where each starts, from `code` and ascending, and where the last one ends. */
    const uint32_t *starts;
    uint32_t count;
    /* A record for each, which starts with the address of its name. */
    uint64_t records;
    uint32_t record_size;
    /* From this one on they are the interpreter's bytecode handlers. */
    uint32_t first_handler;
    const char *module_name;
} pu_v8_builtins;

/* The resolver for builtins, which owns all state, and its other half, for code on V8's heap. Add both to a walker. */
pu_resolver *pu_v8_create(const pu_v8_layout *layout, const pu_v8_builtins *builtins);
pu_resolver *pu_v8_create_heap_half(pu_resolver *v8);

/* How to tell whether a full collection has run. */
typedef struct {
    /* The address of the number of isolates that were ever made. */
    uint64_t isolate_count;
    /* From a chunk to its Heap, through its metadata unless that offset is 0. */
    uint8_t chunk_metadata, chunk_heap;
    uint8_t chunk_flags;
    /* Offsets in a Heap, ascending. */
    uint16_t heap_isolate, heap_state, heap_collections;
} pu_v8_collector_layout;

/* The first resolver's request: enough batches have come to make that worth finding. The answer may be NULL. */
enum { PU_V8_WANTS_COLLECTOR };
void pu_v8_set_collector(pu_resolver *v8, const pu_v8_collector_layout *layout);

/* The other half's request: it has met code that is not V8's, unless it is a new copy of the builtins. */
enum { PU_V8_WANTS_BUILTIN_COPIES };

/* Replaces the addresses at which the builtins are mapped. An isolate may keep a copy beside its own code. */
void pu_v8_set_builtin_copies(pu_resolver *v8, const uint64_t *addresses, size_t count);

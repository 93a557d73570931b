/* From a SharedFunctionInfo to a name, a script and lines. All of it is copied, so none of it depends on the heap. */
#pragma once

#include "base/intern.h"
#include "v8/heap.h"

/* What a position table says about the code from `offset` on. */
typedef struct {
    int32_t offset;
    /* Into the script, or -1. */
    int32_t position;
    /* Which inlined call the position is in, or -1 for the code's own function. */
    int32_t inlining;
} pu_v8_position;

typedef PU_VECTOR(pu_v8_position) pu_v8_positions;

typedef struct {
    uint32_t file;
    /* The id of the table of line starts. */
    uint32_t lines;
    int32_t line_offset, id;
    uint64_t pointer;
    /* When it was first read. */
    uint64_t loaded_ns;
    /* It came from no file, but from `eval` or its like, so it may soon be gone and another take its place. */
    bool is_transient;
} pu_v8_script;

typedef struct {
    /* Its id among the names. */
    uint32_t name;
    pu_v8_script script;
    /* Its position in the script, and its line. */
    int32_t start;
    uint32_t line;
    /* The id of its bytecode's positions, once pu_v8_load_bytecode has read them. */
    uint32_t positions;
    /* Where it was found. That goes stale, and so serves only for comparison. */
    uint64_t shared;
} pu_v8_function;

typedef struct {
    uint64_t source, name, calm;
    pu_v8_script script;
} pu_v8_known_script;

typedef struct {
    uint64_t scope, calm;
    uint32_t literal_id, kind;
    bool has_positions;
    pu_v8_function function;
} pu_v8_known_function;

typedef struct {
    pu_v8_heap *heap;
    pu_names *names;
    /* Line starts and bytecode positions. Equal tables are kept once, so evaluating a text again costs no memory. */
    pu_interner tables;
    /* By address, to an index plus one. An entry is compared with the object before each use, unless it has been in
     * the present calm (collector.h). */
    pu_map script_at, function_at;
    uint64_t calm;
    PU_VECTOR(pu_v8_known_script) scripts;
    PU_VECTOR(pu_v8_known_function) functions;
    pu_v8_bytes scratch;
    pu_v8_positions scratch_positions;
} pu_v8_functions;

static inline bool pu_v8_is_current(const pu_v8_functions *functions, uint64_t calm) {
    return calm && calm == functions->calm;
}

void pu_v8_functions_clear(pu_v8_functions *functions);

bool pu_v8_load_script(pu_v8_functions *functions, uint64_t pointer, pu_v8_script *script);
/* Line and column count from 1, and are 0 if they are not known. The search starts at the line `earliest`. */
uint32_t pu_v8_line(const pu_v8_functions *functions, const pu_v8_script *script, int32_t position, uint32_t earliest,
                    uint32_t *column);

bool pu_v8_load_function(pu_v8_functions *functions, uint64_t shared, pu_v8_function *function);
/* The same, with the positions in its bytecode. `bytecode` gets the BytecodeArray, unless it is NULL. */
bool pu_v8_load_bytecode(pu_v8_functions *functions, uint64_t shared, pu_v8_function *function, pu_v8_object *bytecode);

/* The id of a frame of the function: at a position in its script, or at an offset into its bytecode. */
uint32_t pu_v8_frame(pu_v8_functions *functions, const pu_v8_function *function, int32_t position, pu_kind kind,
                     bool approximate);
int32_t pu_v8_bytecode_position(const pu_v8_functions *functions, const pu_v8_function *function, int32_t offset);
const pu_v8_position *pu_v8_bytecode_positions(const pu_v8_functions *functions, const pu_v8_function *function,
                                               size_t *count);

/* Replaces `into` with the rows of a position table. */
bool pu_v8_read_positions(pu_v8_functions *functions, uint64_t table, pu_v8_positions *into);
pu_v8_position pu_v8_unpack_position(uint64_t packed);
/* The last row at or before `offset`, or else the first. Its position is -1 if there are none. */
pu_v8_position pu_v8_position_at(const pu_v8_position *rows, size_t count, int32_t offset);

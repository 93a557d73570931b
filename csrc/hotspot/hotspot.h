/* The inside of the HotSpot resolver. */
#pragma once

#include "base/cursor.h"
#include "include/hotspot.h"
#include "memory/memory.h"
#include "walk/path_rule.h"
#include "walk/walker.h"

enum {
    HS_WORD = 8,
    HS_MAX_HEADER_BYTES = PU_HOTSPOT_MAX_OFFSET + 2 * HS_WORD,
    HS_MAX_BLOB_BYTES = 64 << 20,
    HS_WINDOW_BYTES = 768,
    HS_MOST_GRACE = 3,
};

/* HotSpot's use of an architecture's registers. */
typedef struct {
    uint8_t thread, bcp, exception_pc;
    /* The register that a yield takes its new sp by. */
    uint8_t yields_through;
    /* Whether compiled methods jump through tables. Without them an indirect jump always leaves the method. */
    bool has_jump_tables;
    /* Whether `mov fp, sp` starts an interpreter frame. Otherwise its fp is set some way above sp. */
    bool interpreter_enters_at_sp;
    /* Whether an interpreted frame keeps sp below its whole expression stack. Its callee then takes over the unused
     * part, so the sp that is restored on return can be below the callee's own. */
    bool reserves_expression_stack;
} hs_machine;

/* What a blob of generated code is, by its name. */
typedef enum {
    HS_METHOD,
    HS_NATIVE_WRAPPER,
    HS_INTERPRETER,
    HS_ADAPTERS,
    HS_ROUTINES,
    HS_CONTINUATION_ROUTINES,
    HS_DEOPTIMIZER,
    HS_SAFEPOINT_HANDLER,
    HS_THROWER,
    HS_CATCHER,
    HS_OTHER_STUB,
} hs_blob_kind;

typedef struct {
    uint64_t address;
    size_t size;
} hs_span;

/* What every cached thing starts with, so that `forget` can tell them apart. */
typedef struct {
    uint32_t identity;
    bool is_method;
} hs_subject;

typedef struct {
    hs_subject subject;
    hs_blob_kind kind;
    uint64_t start, end, code_start, code_end;
    /* In bytes. */
    int32_t frame_size;
    /* Stubs: the string id of the name. */
    uint32_t name;

    /* Compiled methods. */
    uint64_t method, frame_complete, stubs, exception_handler, deopt_handlers[2];
    int32_t orig_pc_offset;
    uint32_t compile_id;
    /* The debug information, and one copy of all three parts, in this order. */
    hs_span metadata, scopes, records;
    uint8_t *debug;
    /* A bit for each byte of code, set for instructions at which the frame was found to be whole. Or NULL. */
    uint8_t *whole;
} hs_blob;

typedef struct {
    hs_subject subject;
    uint64_t address, const_method, constants, code_start;
    uint32_t code_size, name_index, signature_index;
    hs_span line_table;
    /* Filled when the method is first named. */
    bool named;
    uint32_t function;
    uint8_t *lines;
} hs_method;

/* A place in a Java method. */
typedef struct {
    uint64_t method;
    int32_t bci;
} hs_scope;

enum { HS_NO_BCI = -2 };

/* What a site needs to be named: a range of the resolver's `scopes`, youngest first. */
typedef struct {
    uint32_t first, count, identity;
    uint8_t kind;
    bool approximate;
} hs_unnamed;

typedef struct {
    uint64_t start, end, name_address;
    /* 0 until it is needed. */
    uint32_t name;
} hs_routine;

typedef PU_VECTOR(hs_routine) hs_routines;

typedef struct {
    uint64_t start;
    size_t size;
    uint8_t *code;
    /* For each instruction, at its first byte: HS_IN_FRAME and its like. Filled a codelet at a time. */
    uint8_t *states;
    hs_routines codelets;
    bool has_unreadable_codelet;
} hs_interpreter;

typedef struct {
    uint64_t address;
    size_t size;
    uint8_t bytes[HS_WINDOW_BYTES];
} hs_window;

enum { HS_UNLOADS, HS_SWEEPS, HS_REDEFINITIONS, HS_COLLECTIONS, HS_COUNTERS };

/* The JVM's counters, and when each was last seen to have moved. */
typedef struct {
    uint64_t values[HS_COUNTERS], moved_ns[HS_COUNTERS];
    /* The same for the code counter's last few steps, latest first. */
    uint64_t sweeps_ns[HS_MOST_GRACE];
    /* Whether the last reading worked, and how many have failed while the JVM lived. */
    bool is_current;
    uint64_t failures;
    /* Of all compiled code that was read: so far, and up to the last batch that was free of doubt. */
    uint32_t highest_compile_id, reviewed_compile_id;
} hs_history;

typedef struct {
    pu_resolver base;
    pu_hotspot_layout layout;
    pu_hotspot_continuation_layout continuations;
    bool continuations_described;
    uint64_t continuation_code_start, continuation_code_end;
    /* Where Continuation.enterSpecial goes on after its calls, and the size of its frame. */
    uint64_t entry_pc, entry_frame_size;
    /* The entry of the doYield frame, in a walk that has this resolver's mark. */
    size_t yield_entry;

    const hs_machine *machine;
    const pu_arch *arch;
    pu_memory *memory;
    pu_names *names;
    uint8_t code_epoch, class_epoch;
    uint64_t call_stub_return;
    hs_history history;

    /* For each heap, the cached blob of every segment. */
    hs_blob **segments[8];
    pu_map methods;
    hs_interpreter interpreter;
    hs_routines routines;
    /* Where the head of the JVM's list of them is kept, and the first that has been read. */
    uint64_t routine_list_pointer, routine_list;
    bool routine_list_sought;
    /* Stub sites by name and `how`. */
    pu_map stub_sites;
    /* By pc, the id plus one of a path out of a routine that restores every callee-saved register. */
    pu_map routine_paths;

    /* Scratch space for one batch. */
    PU_VECTOR(hs_scope) scopes;
    PU_VECTOR(hs_unnamed) unnamed;
    PU_VECTOR(hs_window) windows;
    PU_VECTOR(pu_read) reads;
    /* The instructions that the last search passed before sp moved. */
    PU_VECTOR(uint64_t) passed;
    size_t next_window;
    hs_window window;
    pu_path path;
} hs_resolver;

/* The kinds of custom rule, in `detail[0]`. */
typedef enum {
    HS_INTERPRETED,       /* fp is the frame's */
    HS_INTERPRETED_AHEAD, /* it is once the path `detail[1]` has run */
    HS_ADAPTER,           /* the path `detail[1]` ends with the caller's sp in the register `detail[2]` */
    HS_DEOPTIMIZED,       /* the real pc is at sp + `detail[1]` */
    HS_AFTER_LEAF_CALL,   /* the path `detail[1]` returns, unless the callee was a Java method */
    HS_YIELDING,          /* the path `detail[1]` returns */
    HS_CONTINUATION_STUB, /* a return barrier, or thawing under way */
} hs_custom;

static inline void hs_make_custom(pu_rule *rule, hs_custom kind, uint32_t detail) {
    rule->kind = PU_RULE_CUSTOM;
    rule->detail[0] = kind;
    rule->detail[1] = detail;
}

static inline uint64_t hs_field(const uint8_t *bytes, pu_field field) {
    return pu_load(bytes + field.offset, field.size);
}

static inline int64_t hs_signed_field(const uint8_t *bytes, pu_field field) {
    return field.size ? pu_sign_extend(hs_field(bytes, field), 8 * field.size) : 0;
}

static inline bool hs_read_field(hs_resolver *hs, uint64_t base, pu_field field, uint64_t *value) {
    return pu_memory_number(hs->memory, base + field.offset, field.size, value);
}

static inline bool hs_gather_all(hs_resolver *hs, pu_read *reads, size_t count) {
    pu_memory_gather(hs->memory, reads, count);
    for (size_t i = 0; i < count; i++)
        if (!reads[i].ok)
            return false;
    return true;
}

static inline pu_witness hs_witness(uint64_t base, const uint8_t *bytes, pu_field field) {
    return (pu_witness){base + field.offset, hs_field(bytes, field), field.size};
}

static inline bool hs_in_code(const hs_blob *blob, uint64_t address) {
    return address >= blob->code_start && address < blob->code_end;
}

static inline bool hs_is_known_whole(const hs_blob *blob, uint64_t pc) {
    uint64_t offset = pc - blob->code_start;
    return blob->whole && hs_in_code(blob, pc) && blob->whole[offset / 8] >> offset % 8 & 1;
}

/* blobs.c */
enum { HS_DEBUG_PARTS = 3 };
/* `block` holds as much of the headers as could be read, and zeros after that. */
pu_reason hs_describe_blob(hs_resolver *hs, const pu_read *block, uint64_t pc, hs_blob *blob);
/* Makes room for the debug information. Returns the number of reads that will fill it. */
size_t hs_plan_debug_reads(hs_blob *blob, pu_read *reads);
void hs_identify_blob(hs_resolver *hs, const pu_read *block, hs_blob *blob);

/* code_heap.c */
/* Where the cached blob of a pc is kept, or NULL. It may be dead. */
hs_blob *const *hs_blob_slot(const hs_resolver *hs, uint64_t pc);
hs_blob *hs_cached_blob(const hs_resolver *hs, uint64_t pc);
int hs_heap_of(const hs_resolver *hs, uint64_t address);
pu_reason hs_find_blob(hs_resolver *hs, uint64_t pc, hs_blob **blob);
/* Reads together the blobs that these pcs, all in a code heap, lack. */
void hs_gather_blobs(hs_resolver *hs, const uint64_t *pcs, size_t count);
void hs_forget_blob(hs_resolver *hs, hs_blob *blob);

/* misses.c */
void hs_foresee(pu_resolver *self, const uint64_t *keys, size_t count);

/* code.c */
/* Reads the code at these addresses together. hs_code_at expects to be asked for them in the same order. */
void hs_gather_code(hs_resolver *hs, const uint64_t *addresses, size_t count);
const uint8_t *hs_code_at(hs_resolver *hs, uint64_t address, size_t *size);
typedef enum { HS_FIRST_CALL, HS_LAST_CALL } hs_which_call;
/* The return address of a small blob's first or last call, or 0. */
uint64_t hs_after_call(hs_resolver *hs, const hs_blob *blob, hs_which_call which);

/* scopes.c */
uint32_t hs_read_number(const hs_resolver *hs, pu_cursor *cursor);
/* Ask the processor for what a pc's site will need, in two steps. */
void hs_prefetch_records(const hs_resolver *hs, const hs_blob *blob, uint64_t pc);
void hs_prefetch_scope(const hs_resolver *hs, const hs_blob *blob, uint64_t pc);
/* The scope of the record at exactly this pc, or 0. */
uint32_t hs_scope_at(const hs_resolver *hs, const hs_blob *blob, uint64_t pc);
/* Sites: for the blob's method alone, for the scope of a call, and for the record nearest to a pc. */
uint32_t hs_method_site(hs_resolver *hs, const hs_blob *blob, const char *how);
uint32_t hs_call_site(hs_resolver *hs, const hs_blob *blob, uint32_t scope, const char *how);
uint32_t hs_interrupted_site(hs_resolver *hs, const hs_blob *blob, uint64_t pc, const char *how);

/* methods.c */
hs_method *hs_find_method(hs_resolver *hs, uint64_t address);
void hs_forget_method(hs_resolver *hs, hs_method *method);

/* naming.c */
uint32_t hs_java_site(hs_resolver *hs, const char *how, hs_unnamed unnamed);
uint32_t hs_name_site(pu_resolver *self, const pu_site *site);
bool hs_callee_is_java(const hs_resolver *hs, const pu_walk *walk);
/* Whether a blob's method has this name. */
bool hs_method_is(hs_resolver *hs, const hs_blob *blob, const char *name);

/* stub_names.c */
hs_blob_kind hs_blob_kind_of(const char *name);
hs_routine *hs_routine_at(const hs_routines *routines, uint64_t pc);
pu_reason hs_stub_name(hs_resolver *hs, const hs_blob *blob, uint64_t pc, uint32_t *name);
uint32_t hs_stub_site(hs_resolver *hs, uint32_t name, const char *how);

/* compiled.c, stubs.c, interpreter.c: the rule for a pc in each kind of code. */
pu_reason hs_resolve_compiled(hs_resolver *hs, const pu_walk *walk, hs_blob *blob, pu_rule *rule);
pu_reason hs_resolve_stub(hs_resolver *hs, const pu_walk *walk, const hs_blob *blob, pu_rule *rule);
pu_reason hs_resolve_interpreter(hs_resolver *hs, const pu_walk *walk, pu_rule *rule);
pu_reason hs_step_deoptimized(pu_walk *walk, const pu_rule *rule);
pu_reason hs_step_keeping_registers(hs_resolver *hs, pu_walk *walk, const pu_rule *rule);
void hs_make_adapter_rule(hs_resolver *hs, uint8_t sp_register, pu_rule *rule);
pu_reason hs_step_adapter(hs_resolver *hs, pu_walk *walk, const pu_rule *rule);
pu_reason hs_step_interpreted(hs_resolver *hs, pu_walk *walk, const pu_rule *rule);
/* Emits an interpreted frame, given the two slots that say where it is. */
pu_reason hs_emit_interpreted(hs_resolver *hs, pu_walk *walk, uint64_t method, uint64_t bcp);
/* Ends a path that has reached the jump to an exception handler. */
void hs_add_throw(hs_resolver *hs, pu_path *path);

/* interpreter_map.c */
enum {
    HS_IN_FRAME = 1,
    HS_NESTED = 2,
    HS_LEAVES_FRAME = 4,
    HS_METHOD_ENTRY = 8,
    HS_THROWS = 16,
    HS_AFTER_INVOKE = 32,
    HS_SEEN = 64
};
bool hs_copy_interpreter(hs_resolver *hs, const hs_blob *blob);
/* 0 where no instruction starts, and with `has_unreadable_codelet` set where that cannot be told. */
uint8_t hs_interpreter_state(hs_resolver *hs, uint64_t address);

/* counters.c */
void hs_create_epochs(hs_resolver *hs);

/* reuse.c */
void hs_review(pu_resolver *self, const pu_sample *samples, pu_stack *stacks, size_t count);

/* continuations.c */
pu_reason hs_step_continuation(hs_resolver *hs, pu_walk *walk, const pu_rule *rule);
void hs_copy_continuations(const pu_resolver *self, const pu_sample *sample);

/* The inside of the V8 resolver. */
#pragma once

#include "v8/collector.h"
#include "v8/functions.h"
#include "v8/shape.h"
#include "walk/walker.h"

/* Slots of a JS function's frame, from fp. The last two are only in interpreted and baseline frames. */
enum { PU_V8_CONTEXT = -8, PU_V8_CLOSURE = -16, PU_V8_BYTECODE = -32, PU_V8_BYTECODE_OFFSET = -40 };

typedef enum {
    PU_V8_INTERPRETED,
    PU_V8_BASELINE,
    PU_V8_MAGLEV,
    PU_V8_TURBOFAN,
    PU_V8_REGEXP,
    PU_V8_TRAMPOLINE,
    PU_V8_WRAPPER
} pu_v8_tier;

/* A call in optimized code. */
typedef struct {
    /* Where it returns to: at first, and once the code is deoptimized. */
    int32_t offset, deoptimized_offset;
    /* Its deoptimization point, or -1. */
    int32_t point;
} pu_v8_call;

typedef struct {
    /* Where the inlined function was called from. */
    pu_v8_position call;
    /* Its index among the literals, or -1 for the code's own function. */
    int32_t function;
} pu_v8_inlining;

/* Something on the heap that runs: a function's bytecode, or machine code. */
typedef struct {
    pu_v8_tier tier;
    uint32_t identity;
    /* Of bytecode, only `start` (its pointer) and `size` are set. */
    pu_v8_text text;
    pu_v8_function function;

    /* The address of its heap if that is watched, and the calm in which it was loaded, if any. */
    uint64_t heap, calm;
    /* The collector's `changes` when it was last known to be its function's, and when that was last asked. */
    uint64_t vouched, round, asked_ns;
    /* The batch that loaded it. */
    uint32_t batch;
    /* The last batch in which the word at `pointer` led to its function. */
    uint32_t confirmed;
    uint64_t pointer;
    uint64_t loaded_ns;
    /* The batch since which every sample of it was taken after it was loaded, or 0. */
    uint32_t proven;

    pu_v8_positions positions;
    PU_VECTOR(pu_v8_call) calls;
    PU_VECTOR(pu_v8_inlining) inlinings;
    PU_VECTOR(pu_v8_function) inlined;
    /* Maglev's only: the deoptimization data, and the frame translations that it refers to. */
    pu_v8_bytes deopt, translations;
} pu_v8_unit;

/* With its start beside it, so that a search touches no unit. */
typedef struct {
    uint64_t start;
    pu_v8_unit *unit;
} pu_v8_filed;

typedef enum {
    PU_V8_UNSEEN,
    PU_V8_PLAIN,
    PU_V8_HANDLER,           /* runs one bytecode */
    PU_V8_INTERPRETER,       /* builds an interpreted frame, and calls the handlers */
    PU_V8_RESUMES,           /* starts inside an interpreted frame */
    PU_V8_BASELINE_PROLOGUE, /* builds its caller's frame */
    PU_V8_BASELINE_EPILOGUE, /* starts inside a baseline frame, and removes it */
    PU_V8_ENTRY,             /* is called from C++ */
    PU_V8_DEOPTIMIZER,
} pu_v8_role;

typedef struct {
    pu_v8_role role;
    uint32_t site;
    pu_v8_text text;
} pu_v8_builtin;

typedef struct {
    pu_resolver base;
    pu_resolver *heap_half;
    pu_v8_layout layout;
    pu_v8_heap heap;
    pu_v8_functions functions;
    pu_v8_shapes shapes;
    pu_v8_collector collector;

    pu_v8_builtins blob;
    pu_v8_builtin *builtins;
    PU_VECTOR(uint64_t) builtin_copies;

    /* Machine code by address, bytecode by pointer, and both by identity. */
    PU_VECTOR(pu_v8_filed) code;
    pu_map bytecode, units;
    /* What is known about each of the heap's 256 KB chunks. */
    pu_map chunks;
    /* The keys of the rules that have become plain, and the collector's `changes` for which they did. */
    PU_VECTOR(uint64_t) trusted;
    uint64_t trusted_changes;
    /* By run and tier. */
    pu_map sites;

    /* Counts batches, but not the rounds in which one is walked again. */
    uint32_t batch;
    uint64_t batch_mark;
    uint64_t rounds;
    uint32_t units_in_round;
    bool has_sought_collector;
    /* Samples before this time were left to wait, and then a collection came unannounced. */
    uint64_t overdue_ns;
    /* Since when a heap has been seen marking, or 0, and until when no such warning is counted on. */
    uint64_t marking_ns, wary_until_ns;
    bool was_calm;
    pu_v8_bytes scratch;
} pu_v8;

/* How a custom rule is stepped: `detail[0]`. */
typedef enum {
    PU_V8_STEP_FRAME,             /* by fp, once the unit is confirmed */
    PU_V8_STEP_REPLAY,            /* `detail[1]` and `[2]` are a pu_v8_replay */
    PU_V8_STEP_BASELINE_PROLOGUE, /* likewise */
    PU_V8_STEP_SHIFTING,          /* `detail[1]` is the register that holds the old sp */
    PU_V8_STEP_INTERPRETER,
    PU_V8_STEP_BASELINE_EPILOGUE,
    PU_V8_STEP_HANDLER, /* `detail[1]` says whether it has a frame */
} pu_v8_step;

static inline void pu_v8_custom_rule(pu_rule *rule, pu_v8_step step, uint32_t first, uint32_t second) {
    rule->kind = PU_RULE_CUSTOM;
    rule->detail[0] = step;
    rule->detail[1] = first;
    rule->detail[2] = second;
}

static inline void pu_v8_last_rule(pu_rule *rule, pu_reason reason) {
    rule->kind = PU_RULE_LAST;
    rule->detail[0] = reason;
}

/* resolver.c */
uint32_t pu_v8_site(pu_v8 *v8, pu_v8_tier tier, uint32_t run);
typedef bool (*pu_v8_planner)(pu_v8_shapes *shapes, const pu_v8_text *text, uint32_t offset, pu_v8_replay *replay);
void pu_v8_replay_rule(pu_v8 *v8, pu_v8_planner plan, const pu_v8_text *text, uint32_t offset, pu_rule *rule);
pu_reason pu_v8_leave_frame(pu_walk *walk);

/* builtins.c */
pu_reason pu_v8_resolve_builtin(pu_v8 *v8, pu_walk *walk, pu_rule *rule);
pu_reason pu_v8_step_shifting(pu_v8 *v8, pu_walk *walk, const pu_rule *rule);

/* interpreter.c */
void pu_v8_interpreter_rule(pu_v8 *v8, pu_v8_text *text, uint32_t offset, pu_v8_role role, pu_rule *rule);
pu_reason pu_v8_step_interpreter(pu_v8 *v8, pu_walk *walk, const pu_rule *rule);

/* units.c */
typedef struct {
    pu_witness items[24];
    size_t count;
} pu_v8_witnesses;

void pu_v8_witness_words(pu_v8_witnesses *witnesses, uint64_t address, const uint8_t *bytes, size_t size);
/* Comes before the search for a unit. */
void pu_v8_begin_reading(pu_v8 *v8);
/* Starts to read the unit that the object belongs to. */
void pu_v8_begin_unit(pu_v8 *v8, uint64_t object, pu_v8_unit *unit);
/* Gives a unit that has been read its identity, and files it. */
pu_v8_unit *pu_v8_adopt(pu_v8 *v8, const pu_v8_unit *unit, pu_v8_witnesses *witnesses);
pu_v8_unit *pu_v8_known_code(pu_v8 *v8, uint64_t pc);
void pu_v8_clear_unit(pu_v8_unit *unit);
void pu_v8_forget(pu_resolver *self, void *subject);
/* Ties the units that were loaded before the collector was known to its epoch, and retires those of dead heaps. */
void pu_v8_watch_units(pu_v8 *v8);
void pu_v8_retire_lost_units(pu_v8 *v8);

/* probation.c */
/* Loads the function of the frame's closure, if this is its bytecode. */
bool pu_v8_function_of_bytecode(pu_v8 *v8, const pu_walk *walk, uint64_t pointer, pu_v8_function *function,
                                pu_v8_object *bytecode);
/* Whether its frames need none of the checks below, until the next collection. */
bool pu_v8_is_trusted(const pu_v8 *v8, const pu_v8_unit *unit, const pu_walk *walk);
/* Whose frame it is: the unit's as far as is known, its successor's, or that of either. */
typedef enum { PU_V8_KEPT, PU_V8_SUCCEEDED, PU_V8_EITHER } pu_v8_succession;
/* Retires the unit if the closure in the walk's frame shows that another function has taken its place. */
pu_v8_succession pu_v8_retire_if_succeeded(pu_v8 *v8, pu_v8_unit *unit, const pu_walk *walk);
/* Whether the walk's frame is this unit's, and not that of something which had its address before. */
bool pu_v8_confirm(pu_v8 *v8, pu_v8_unit *unit, const pu_walk *walk, bool has_frame);

/* code_space.c */
bool pu_v8_is_in_code_space(const pu_v8 *v8, uint64_t address);
pu_reason pu_v8_find_code(pu_v8 *v8, const pu_walk *walk, pu_v8_unit **unit);

/* compiled.c */
pu_reason pu_v8_resolve_code(pu_v8 *v8, pu_walk *walk, pu_rule *rule);
pu_reason pu_v8_step_code(pu_v8 *v8, pu_walk *walk, const pu_rule *rule);
pu_reason pu_v8_step_baseline_prologue(pu_v8 *v8, pu_walk *walk, const pu_rule *rule);
/* After a collection, makes the plain rules of functions custom again. */
void pu_v8_withdraw_trust(pu_v8 *v8);

/* baseline.c */
bool pu_v8_load_baseline(pu_v8 *v8, const pu_walk *walk, const pu_v8_object *code, pu_v8_unit *unit);

/* optimized.c */
enum { PU_V8_MAX_INLINED = 128 };
bool pu_v8_load_optimized(pu_v8 *v8, const pu_v8_object *code, pu_v8_unit *unit);
const pu_v8_call *pu_v8_call_at(const pu_v8_unit *unit, uint32_t offset);
const pu_v8_function *pu_v8_inlined(const pu_v8_unit *unit, int64_t literal);

/* inlining.c: the run of frames at an offset. */
uint32_t pu_v8_name_optimized(pu_v8 *v8, const pu_v8_unit *unit, uint32_t offset, bool interrupted);

/* translations.c: the interpreted frames that a deoptimization point stands for, oldest first. 0 on failure. */
typedef struct {
    int32_t literal, bytecode_offset;
} pu_v8_translated;

size_t pu_v8_translate(const pu_v8_deopt_layout *layout, const pu_v8_bytes *translations, size_t start,
                       pu_v8_translated frames[PU_V8_MAX_INLINED]);

/* CPython's frames, as a pseudo stack that takes the place of the evaluator's native frames. */
#pragma once

#include "include/walk.h"

/* How frames are tied to the evaluator call that runs them. */
typedef enum {
    PU_CPYTHON_CALL_PER_FRAME, /* 3.10: each frame has its own call, whose CFrame is on the C stack */
    PU_CPYTHON_CFRAME_GROUPS,  /* 3.11: a _PyCFrame on the C stack points to its group's youngest frame */
    PU_CPYTHON_ENTRY_FRAMES,   /* 3.12 on: a shim frame on the C stack precedes each group */
} pu_cpython_grouping;

/* Offsets of fields, each named for its struct. Those that a version lacks are 0. */
typedef struct {
    pu_cpython_grouping grouping;
    uint32_t runtime_interpreters, interpreter_next, interpreter_threads;
    uint32_t thread_previous, thread_next, thread_interpreter, thread_cframe, thread_frame;
    /* The kernel's id is in the thread state, or with `pthread_tid` at that offset from the state's pthread_t. */
    uint32_t thread_id, thread_pthread, pthread_tid;
    uint32_t cframe_previous, cframe_frame;
    uint32_t frame_previous, frame_code, frame_instruction, frame_owner, frame_is_entry, frame_stack_depth;
    uint32_t frame_bytecode_copy;
    uint32_t code_name, code_file, code_line_table, code_first_line, code_version, code_bytecode, code_bytecode_copies;
    uint32_t object_type, type_name, bytes_size, bytes_data;
    uint32_t string_length, string_state, string_kind_shift, string_ascii_data, string_compact_data;
} pu_cpython_layout;

/* No offset above may exceed this, apart from the runtime's, the interpreter's and `pthread_tid`. */
enum { PU_CPYTHON_MAX_OFFSET = 256 };

/* Its request. The address is a thread's id as we see it. */
enum { PU_CPYTHON_WANTS_THREAD_ID };

typedef struct {
    uint64_t module_start, module_end;
    /* _PyRuntime, PyCode_Type and _PyEval_EvalFrameDefault. */
    uint64_t runtime, code_type, evaluator;
} pu_cpython_addresses;

pu_resolver *pu_cpython_create(const pu_walker *walker, const pu_cpython_layout *layout,
                               const pu_cpython_addresses *addresses, bool in_other_pid_namespace);

/* A thread's id in the target's PID namespace, or -1 if it has exited. */
void pu_cpython_set_thread_id(pu_resolver *cpython, int32_t tid, int32_t inner_tid);

/* Notes where each thread's state is, so that its first stop need not search for it. */
void pu_cpython_list_threads(pu_resolver *cpython);

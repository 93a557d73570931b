/* The words of pyunwind/frames.py, member for member and in the same order. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    PU_KIND_NATIVE,
    PU_KIND_KERNEL,
    PU_KIND_INTERPRETED,
    PU_KIND_COMPILED,
    PU_KIND_INLINED,
    PU_KIND_STUB,
    PU_KIND_LABEL,
    PU_KIND_GENERATED,
} pu_kind;

typedef enum { PU_LANGUAGE_NATIVE, PU_LANGUAGE_JAVA, PU_LANGUAGE_JS, PU_LANGUAGE_PYTHON } pu_language;

/* Each is also the string id of the category's text, in every pu_names. */
typedef enum {
    PU_CATEGORY_JAVA = 1,
    PU_CATEGORY_JS,
    PU_CATEGORY_PYTHON,
    PU_CATEGORY_NATIVE,
    PU_CATEGORY_JVM,
    PU_CATEGORY_GC,
    PU_CATEGORY_JIT_COMPILER,
    PU_CATEGORY_KERNEL,
    PU_CATEGORY_GENERATED,
} pu_category;

/* How one step of a walk went, and so why the walk ended. */
typedef enum {
    PU_ROOT,             /* reached the thread's first frame */
    PU_TRUNCATED,        /* the stack goes on past the bytes that were copied */
    PU_UNREADABLE,       /* a read from the target failed */
    PU_UNKNOWN_CODE,     /* nobody owns the pc */
    PU_NO_UNWIND_INFO,   /* the frame is known, but not where its caller is */
    PU_UNKNOWN_REGISTER, /* the rule needs a register that was not captured */
    PU_BAD_FRAME,        /* a frame failed a check */
    PU_CODE_CHANGED,     /* the code was freed or replaced before the sample was walked */
    PU_DEOPTIMIZING,     /* the runtime is rewriting the frames */
    PU_HEAP_FRAMES,      /* the callers live on a heap, and the thread was not held still */
    PU_TOO_DEEP,         /* more than PU_MAX_DEPTH frames */
    PU_NOT_CAPTURED,     /* no registers could be had for the thread */
    /* The rest never reach a user. */
    PU_OK,    /* go on */
    PU_ASKED, /* a request for Python is pending: walk the sample again once it is served */
} pu_reason;

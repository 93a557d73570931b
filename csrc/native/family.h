/* Where a call to an AArch64 function can end up by jumps alone, and which calls are made from there. */
#pragma once

#include "native/code.h"

enum { PU_MAX_JOINED = 16 };

typedef struct {
    /* The destination may be a stub, and is 0 if it is not known. */
    uint64_t return_address, destination;
} pu_call;

/* A function and those that it jumps to, any of which may have the frame that a call to it makes. */
typedef struct {
    pu_range functions[PU_MAX_JOINED];
    size_t count;
    PU_VECTOR(pu_call) calls;
    /* There may be more. */
    bool is_open;
    /* One of them may lower sp by more than a single pass over its instructions shows. */
    bool may_grow;
} pu_family;

/* Each instruction that is read is taken from the budget; without any left the family is open. Free `calls.items`. */
pu_family pu_family_of(pu_native *native, size_t *budget, uint64_t start);

typedef enum { PU_NO_WAY, PU_PERHAPS_BY_POINTER, PU_BY_NAME } pu_way;

/* How a call can end up at an address with no frame in between. */
pu_way pu_way_to(pu_native *native, size_t *budget, uint64_t callee, uint64_t address);

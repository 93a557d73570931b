/* Reading machine code: a module's from its file, which has no breakpoints in it, and generated code from memory. */
#pragma once

#include "native/resolver.h"

/* Addresses are the process's. */
typedef struct {
    const pu_arch *arch;
    /* NULL for generated code. */
    pu_module *module;
    pu_view *view;
    pu_range range;
} pu_code;

/* The code around an address. False if there is none. Generated code is read afresh by each call. */
bool pu_code_at(pu_native *native, uint64_t address, pu_code *code);

/* Up to `size` bytes, which hold until the next read. */
pu_cursor pu_code_bytes(const pu_code *code, uint64_t address, size_t size);
bool pu_code_decode(const pu_code *code, uint64_t address, pu_instruction *instruction);

/* As a path's `fetch`, for a context that starts with a pu_code. */
const uint8_t *pu_code_fetch(void *context, uint64_t address, size_t *size);

/* The extent of the function that holds an address, by the unwind tables. */
bool pu_code_function(const pu_code *code, uint64_t address, pu_range *function);

/* PU_OK if the address can be a return address: it follows a call, or returns from a signal handler. */
pu_reason pu_check_return_address(pu_native *native, uint64_t address);

/* The function that the call before a return address names, seen through the linker's stubs, or 0. */
uint64_t pu_callee_before(pu_native *native, uint64_t return_address);
uint64_t pu_through_stub(pu_native *native, uint64_t destination);

/* Names for the kernel's frames. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "include/names.h"

typedef struct {
    uint64_t address;
    uint32_t name_offset;
} pu_kernel_symbol;

/* A zeroed one knows no symbols. */
typedef struct {
    PU_VECTOR(pu_kernel_symbol) symbols;
    PU_VECTOR(char) text;
    pu_map runs;
} pu_kernel_names;

/* Reads /proc/kallsyms, which takes the kernel tens of milliseconds to write. */
void pu_kernel_names_load(pu_kernel_names *kernel);

/* The run of the function that holds the address. Where the kernel hides its symbols, all have one name. */
uint32_t pu_kernel_run(pu_kernel_names *kernel, pu_names *names, uint64_t address);

/* The run of one kernel frame with this name. */
uint32_t pu_kernel_run_named(pu_names *names, const char *name);

void pu_kernel_names_clear(pu_kernel_names *kernel);

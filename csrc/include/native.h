/* The resolver for native code, and for generated code that no runtime owns. */
#pragma once

#include "include/elf_file.h"
#include "include/walk.h"

/* Its requests. */
enum {
    PU_NATIVE_WANTS_MAPPINGS, /* an address lies in no known code */
    PU_NATIVE_WANTS_TABLES,   /* the module whose id is the address needs pu_native_add_table, if it has any */
    PU_NATIVE_WANTS_WAYS_IN,  /* the function at the address needs pu_native_set_only_called, if that is true */
    PU_NATIVE_NAMER_FAILED,
};

typedef struct {
    uint64_t start, end;
} pu_range;

typedef struct {
    /* 0 for generated code. In a module, addresses are the file's own. */
    uint32_t module;
    uint64_t address;
    /* By the unwind tables if `is_bounded`, or else just the address. */
    pu_range function;
    bool is_bounded;
    /* The answer, and whether it holds for the whole function. */
    uint32_t run;
    bool is_uniform;
    /* If set, the answer holds for the whole bounded function but lacks a file and line, which are to be found here.
     * They must live until the module is removed. */
    pu_lines *lines;
} pu_name_query;

/* Called once for each distinct function, or for each address if the answer holds for no more. False if it failed. */
typedef bool (*pu_namer)(void *context, pu_name_query *query);

pu_resolver *pu_native_create(pu_namer namer, void *context);
/* A second resolver, which is asked after every runtime's and shares all that the first one knows. */
pu_resolver *pu_generated_create(pu_resolver *native);

/* Returns the module's id. `elf` must live until the module is removed. */
uint32_t pu_native_add_module(pu_resolver *native, pu_elf *elf, uint64_t bias);
void pu_native_remove_module(pu_resolver *native, uint32_t module);

/* Whether the module is still loaded, going by the target's memory. */
bool pu_native_check_module(pu_resolver *native, uint32_t module);

/* Adds an .eh_frame that no header points to, or a .debug_frame. */
void pu_native_add_table(pu_resolver *native, uint32_t module, pu_section section, bool is_debug_frame);

/* Says that pu_elf_is_only_called holds for the function that is loaded at this address. */
void pu_native_set_only_called(pu_resolver *native, uint32_t module, uint64_t function);

/* Replaces the executable ranges that belong to no module. */
void pu_native_set_generated(pu_resolver *native, const pu_range *ranges, size_t count);

/* While the caller reports every new mapping, in order with the samples, nothing is checked or asked for. */
void pu_native_follow(pu_resolver *native, bool following);

/* For the namer, where neither a symbol nor a table bounds a function. Whether the code at `start` may run on into an
 * address; and the address of the prologue that leads to one, or else that address itself. */
bool pu_native_leads_to(pu_resolver *native, uint32_t module, uint64_t start, uint64_t address);
uint64_t pu_native_prologue_before(pu_resolver *native, uint32_t module, uint64_t address);

/* The run of one frame, whose function is made here. Text is terminated, and empty for none. */
uint32_t pu_native_run(pu_resolver *native, const char *name, const char *signature, const char *module,
                       const char *file, const char *category, pu_frame frame);

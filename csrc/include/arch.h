/* What differs between architectures. The target's is chosen at run time. */
#pragma once

#include "include/vocabulary.h"

typedef enum { PU_X86_64, PU_AARCH64 } pu_arch_id;

enum { PU_REGISTER_COUNT = 32, PU_NO_REGISTER = 255 };

/* A thread's registers, by DWARF number. `known` has a bit for each valid value; pc and sp are always valid. */
typedef struct {
    uint64_t pc;
    uint32_t known;
    uint64_t values[32];
} pu_registers;

typedef struct pu_instruction pu_instruction;

typedef struct {
    pu_arch_id id;
    /* DWARF numbers. `link` is PU_NO_REGISTER where a call pushes its return address. */
    uint8_t sp, fp, link;
    uint8_t register_count;
    /* A bit for each register that a C function preserves for its caller. */
    uint32_t callee_saved;
    /* The kernel's names. */
    const char *pc_name;
    const char *register_names[32];
    /* Decodes the instruction at `address`, of which `size` bytes are at `code`. False if they are too few. */
    bool (*decode)(const uint8_t *code, size_t size, uint64_t address, pu_instruction *out);
    /* Optional: corrects the decoded jump at `address` by the `size` bytes of code before `end`, which lead up to it.
     */
    void (*refine_jump)(const uint8_t *end, size_t size, uint64_t address, pu_instruction *jump);
    /* Whether the `size` bytes before `end` finish with a call instruction. */
    bool (*ends_with_call)(const uint8_t *end, size_t size);
} pu_arch;

const pu_arch *pu_arch_get(pu_arch_id id);

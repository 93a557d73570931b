/* x86-64 instructions, split into their fields. */
#pragma once

#include "arch/instruction.h"

/* DWARF numbers. */
enum { PU_RAX, PU_RDX, PU_RCX, PU_RBX, PU_RSI, PU_RDI, PU_RBP, PU_RSP };
enum { PU_R8 = 8, PU_R9, PU_R10, PU_R11, PU_R12, PU_R13, PU_R14, PU_R15 };

typedef struct {
    uint8_t length;
    /* One-byte opcodes are 0x00 to 0xff, those after 0x0f are 0x100 to 0x1ff, and all others are above. */
    uint16_t opcode;
    bool wide, narrow;
    /* ModRM's middle field as a number, and as a register. For `push r` and its like, the opcode's register. */
    uint8_t extension, reg;
    /* The other operand: the register `base`, or memory at base + displacement. An address of any other form has
     * PU_NO_REGISTER as its base. */
    bool in_memory;
    uint8_t base;
    int32_t displacement;
    int64_t immediate;
} pu_x86_fields;

bool pu_x86_split(const uint8_t *code, size_t size, pu_x86_fields *fields);
bool pu_x86_decode(const uint8_t *code, size_t size, uint64_t address, pu_instruction *out);

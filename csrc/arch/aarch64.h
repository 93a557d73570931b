#pragma once

#include "arch/instruction.h"

/* DWARF numbers. */
enum { PU_X29 = 29, PU_X30, PU_XSP };

bool pu_aarch64_decode(const uint8_t *code, size_t size, uint64_t address, pu_instruction *out);
void pu_aarch64_refine_jump(const uint8_t *end, size_t size, uint64_t address, pu_instruction *jump);

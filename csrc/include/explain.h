/* Tells, after a walk, how it went. */
#pragma once

#include "include/walk.h"

typedef struct {
    /* A few words from the resolver, or NULL if no rule is cached for the pc. */
    const char *how;
    /* For a plain rule, "sp" or "fp", and otherwise NULL. The caller's sp is that register plus `size`. */
    const char *base;
    int32_t size;
    /* Where the return address is, from the caller's sp. */
    int32_t pc_offset;
    bool pc_in_register;
} pu_rule_account;

pu_rule_account pu_explain_rule(const pu_walker *walker, uint64_t pc, bool interrupted);

typedef struct {
    /* 0 if the bytes are no instruction. */
    size_t length;
    /* The pattern that it matches, or NULL. */
    const char *pattern;
    /* Where a walk that follows the code looks next, or 0 if it cannot go on. */
    uint64_t next;
} pu_instruction_account;

pu_instruction_account pu_explain_instruction(const pu_arch *arch, const uint8_t *code, size_t size, uint64_t address);

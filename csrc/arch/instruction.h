/* A machine instruction, reduced to what matters to a frame: where control goes, and how whole words move. */
#pragma once

#include "include/arch.h"

enum { PU_MAX_INSTRUCTION_BYTES = 15, PU_JUMP_CONTEXT_BYTES = 16 };

/* Two registers that no machine has: a temporary inside one instruction, and the target of an indirect jump. */
enum { PU_TEMPORARY = PU_REGISTER_COUNT, PU_DESTINATION, PU_PATH_REGISTER_COUNT };

typedef enum {
    PU_FLOW_NEXT,
    PU_FLOW_JUMP,          /* to `destination` */
    PU_FLOW_BRANCH,        /* to `destination` or the next instruction */
    PU_FLOW_CALL,          /* to `destination` if that is not 0; the effects are those seen after it returns */
    PU_FLOW_RETURN,        /* the effects leave the return address in PU_DESTINATION */
    PU_FLOW_INDIRECT_JUMP, /* likewise, where it is known */
    PU_FLOW_TRAP,
} pu_flow;

typedef enum {
    PU_SET,      /* value = base + amount */
    PU_LOAD,     /* value = [base + amount] */
    PU_STORE,    /* [base + amount] = value */
    PU_ALIGN,    /* value = base & amount */
    PU_CONSTANT, /* value = amount */
    PU_ADD,      /* value = base + the register numbered amount */
    PU_SUBTRACT, /* value = base - the register numbered amount */
    PU_FORGET,   /* value = something unknown */
} pu_operation;

/* `value` and `base` are register numbers. Either may be PU_NO_REGISTER, which holds something unknown. */
typedef struct {
    uint8_t operation, value;
    /* Wider than it needs to be, so that there is no padding and effects compare as bytes. */
    uint16_t base;
    int32_t amount;
} pu_effect;

struct pu_instruction {
    uint8_t length, flow, effect_count;
    pu_effect effects[4];
    uint64_t destination;
    /* The name of the pattern that matched, or NULL for an instruction that does not matter to a frame. */
    const char *pattern;
};

static inline void pu_add_effect(pu_instruction *to, pu_operation operation, uint8_t value, uint8_t base,
                                 int64_t amount) {
    to->effects[to->effect_count++] = (pu_effect){(uint8_t)operation, value, base, (int32_t)amount};
}

extern const pu_arch pu_x86_64, pu_aarch64;

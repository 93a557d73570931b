#include "native/family.h"

#include "native/blocked.h"
#include "native/landmarks.h"

enum { INSTRUCTION = 4, PROBE_BYTES = 4096 };

static bool holds(const pu_family *members, uint64_t address) {
    for (size_t i = 0; i < members->count; i++)
        if (pu_range_holds(members->functions[i], address))
            return true;
    return false;
}

/* A stub that still leads to the head of its PLT, which may start with `bti c`, has never been passed. */
static bool is_unbound(pu_native *native, uint64_t destination) {
    pu_code code;
    return pu_code_at(native, destination, &code) && (pu_landmark_at(&code, destination) == PU_NO_FRAME ||
                                                      pu_landmark_at(&code, destination + INSTRUCTION) == PU_NO_FRAME);
}

static void join(pu_native *native, pu_family *members, uint64_t address) {
    pu_code code;
    if (holds(members, address))
        return;
    if (members->count < PU_MAX_JOINED && pu_function_at(native, address, &code, &members->functions[members->count]))
        members->count++;
    else
        members->is_open |= !is_unbound(native, address);
}

/* A switch counts as no jump at all. */
static bool decode(const pu_code *code, uint64_t address, pu_instruction *instruction) {
    if (!pu_code_decode(code, address, instruction))
        return false;
    if (instruction->flow == PU_FLOW_INDIRECT_JUMP) {
        pu_cursor before = pu_code_bytes(code, address - PU_JUMP_CONTEXT_BYTES, PU_JUMP_CONTEXT_BYTES);
        if (pu_cursor_left(&before) == PU_JUMP_CONTEXT_BYTES)
            code->arch->refine_jump(before.end, PU_JUMP_CONTEXT_BYTES, address, instruction);
    }
    return true;
}

/*   mov sp, x8                     ; alloca, or a realigned frame
 *   sub sp, sp, #4096              ; perhaps in a loop that probes a large frame */
static bool may_grow_frame(const pu_arch *arch, const pu_instruction *instruction) {
    for (const pu_effect *at = instruction->effects; at < instruction->effects + instruction->effect_count; at++)
        if (at->value == arch->sp && at->operation != PU_STORE &&
            (at->operation != PU_SET || (at->base == arch->sp ? at->amount <= -PROBE_BYTES : at->base != arch->fp)))
            return true;
    return false;
}

static void read_function(pu_native *native, size_t *budget, pu_family *members, pu_range function) {
    pu_code code;
    pu_instruction next;
    pu_code_at(native, function.start, &code);
    for (uint64_t at = function.start; at < function.end; at += INSTRUCTION, --*budget) {
        if (!*budget || !decode(&code, at, &next)) {
            members->is_open = true;
            return;
        }
        members->may_grow |= may_grow_frame(code.arch, &next);
        if (next.flow == PU_FLOW_CALL)
            PU_PUSH(members->calls, {at + INSTRUCTION, next.destination});
        else if (next.flow == PU_FLOW_INDIRECT_JUMP)
            members->is_open = true;
        else if (next.destination && !pu_range_holds(function, next.destination))
            join(native, members, pu_through_stub(native, next.destination));
    }
}

pu_family pu_family_of(pu_native *native, size_t *budget, uint64_t start) {
    pu_family members = {0};
    join(native, &members, start);
    for (size_t i = 0; i < members.count; i++)
        read_function(native, budget, &members, members.functions[i]);
    return members;
}

pu_way pu_way_to(pu_native *native, size_t *budget, uint64_t callee, uint64_t address) {
    pu_family members = pu_family_of(native, budget, callee);
    free(members.calls.items);
    return holds(&members, address) ? PU_BY_NAME : members.is_open ? PU_PERHAPS_BY_POINTER : PU_NO_WAY;
}

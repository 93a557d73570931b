/* The caller of an AArch64 leaf whose link register is not known.
 *
 * A frame record just above sp names a function by the call before its return address. That function must call the
 * leaf, from a place where its frame has the record just there. But the record may be a stale one in the true caller's
 * locals, and the leaf may have been reached by a pointer or a jump, so nothing else in that frame may lead to it. */
#include "native/blocked.h"
#include "native/landmarks.h"

enum { WORD = 8, INSTRUCTION = 4, MAX_RECORD_DISTANCE = 2048, MAX_JOINED = 16, MAX_INSTRUCTIONS = 1 << 20 };

typedef struct {
    uint64_t return_address, record, frame_end;
} caller;

typedef struct {
    pu_native *native;
    const pu_walk *walk;
    uint64_t leaf, caller_sp;
    size_t instructions_left;
    caller found;
    bool is_ambiguous, has_asked;
} search;

typedef struct {
    /* The callee is 0 if it is not known. */
    uint64_t return_address, callee;
} call;

/* A function and those that it jumps to, any of which may have the frame that a call to it makes. */
typedef struct {
    pu_range functions[MAX_JOINED];
    size_t count;
    PU_VECTOR(call) calls;
    /* There may be more. */
    bool is_open;
} family;

static bool holds(const family *members, uint64_t address) {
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

static void join(pu_native *native, family *members, uint64_t address) {
    pu_code code;
    if (holds(members, address))
        return;
    if (members->count < MAX_JOINED && pu_function_at(native, address, &code, &members->functions[members->count]))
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

static void read_function(search *s, family *members, pu_range function) {
    pu_code code;
    pu_instruction next;
    pu_code_at(s->native, function.start, &code);
    for (uint64_t at = function.start; at < function.end; at += INSTRUCTION, s->instructions_left--) {
        if (!s->instructions_left || !decode(&code, at, &next)) {
            members->is_open = true;
            return;
        }
        if (next.flow == PU_FLOW_CALL)
            PU_PUSH(members->calls, {at + INSTRUCTION, pu_through_stub(s->native, next.destination)});
        else if (next.flow == PU_FLOW_INDIRECT_JUMP)
            members->is_open = true;
        else if (next.destination && !pu_range_holds(function, next.destination))
            join(s->native, members, pu_through_stub(s->native, next.destination));
    }
}

static family family_of(search *s, uint64_t start) {
    family members = {0};
    join(s->native, &members, start);
    for (size_t i = 0; i < members.count; i++)
        read_function(s, &members, members.functions[i]);
    return members;
}

static void try_call(search *s, uint64_t record, uint64_t return_address) {
    pu_walk trial = *s->walk;
    pu_rule rule;
    pu_described_frame frame;
    pu_reason reason = pu_walk_return(&trial, return_address, s->caller_sp);
    if (reason == PU_OK)
        reason = pu_walk_find_rule(&trial, &rule);
    if (reason == PU_OK && rule.kind == PU_RULE_FRAME_POINTER)
        reason = pu_native_describe(s->native, &trial, &frame) ? pu_recover_fp(s->native, &trial, &frame)
                                                               : PU_NO_UNWIND_INFO;
    s->has_asked |= reason == PU_ASKED;
    if (reason != PU_OK || rule.kind > PU_RULE_FRAME_POINTER)
        return;
    uint64_t frame_end = (rule.kind == PU_RULE_FRAME_POINTER ? trial.fp : trial.sp) + (uint64_t)rule.size;
    if (frame_end + (uint64_t)rule.pc_offset != record + WORD)
        return;
    reason = pu_check_callers(s->native, trial);
    s->has_asked |= reason == PU_ASKED;
    if (reason == PU_OK) {
        s->is_ambiguous |= s->found.return_address != 0;
        s->found = (caller){return_address, record, frame_end};
    }
}

static bool read_return_address(const search *s, uint64_t record, uint64_t *address) {
    if (pu_sample_word(s->walk->sample, record + WORD, address) != PU_OK)
        return false;
    *address &= s->walk->walker->code_mask;
    return true;
}

static void find_caller(search *s) {
    for (uint64_t record = s->caller_sp, address;
         record - s->caller_sp < MAX_RECORD_DISTANCE && read_return_address(s, record, &address); record += WORD) {
        if (!pu_native_module_at(s->native, address))
            continue;
        family members = family_of(s, pu_callee_before(s->native, address));
        PU_EACH (each, members.calls)
            if (each->callee == s->leaf)
                try_call(s, record, each->return_address);
        free(members.calls.items);
    }
}

static bool may_jump_to_leaf(search *s, uint64_t start) {
    family members = family_of(s, start);
    free(members.calls.items);
    return members.is_open || holds(&members, s->leaf);
}

/* Whether the frame that returns to the address may have called the leaf from any place but the one that was found. */
static bool has_another_way(search *s, uint64_t record, uint64_t address) {
    family members = family_of(s, pu_callee_before(s->native, address));
    bool has_way = members.is_open;
    PU_EACH (each, members.calls)
        if (!has_way && (record != s->found.record || each->return_address != s->found.return_address))
            has_way = may_jump_to_leaf(s, each->callee);
    free(members.calls.items);
    return has_way;
}

static bool returns_to_a_call(const search *s, uint64_t record, uint64_t *address) {
    return read_return_address(s, record, address) && pu_check_return_address(s->native, *address) == PU_OK;
}

/* Half of a stale record is often left in a frame's padding. A whole one points up to another. */
static bool is_whole_record(const search *s, uint64_t record) {
    uint64_t older, address;
    return pu_sample_word(s->walk->sample, record, &older) == PU_OK && older > record &&
           returns_to_a_call(s, older, &address);
}

static bool has_rival(search *s) {
    const uint64_t end = PU_MIN(s->found.frame_end - WORD, s->caller_sp + MAX_RECORD_DISTANCE);
    for (uint64_t record = s->caller_sp, address; record < end; record += WORD) {
        if (returns_to_a_call(s, record, &address) && (record == s->found.record || is_whole_record(s, record)) &&
            has_another_way(s, record, address))
            return true;
    }
    return false;
}

pu_reason pu_recover_link(pu_native *native, pu_walk *walk, const pu_rule *leaf) {
    pu_code code;
    pu_range function;
    if (leaf->kind != PU_RULE_FIXED_SIZE || !pu_function_at(native, walk->pc, &code, &function))
        return PU_UNKNOWN_REGISTER;
    search s = {native, walk, function.start, walk->sp + (uint64_t)leaf->size, .instructions_left = MAX_INSTRUCTIONS};
    find_caller(&s);
    if (s.has_asked)
        return PU_ASKED;
    bool is_certain = s.found.return_address && !s.is_ambiguous && !has_rival(&s) && s.instructions_left;
    return is_certain ? pu_walk_return(walk, s.found.return_address, s.caller_sp) : PU_UNKNOWN_REGISTER;
}

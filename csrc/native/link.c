/* The caller of an AArch64 leaf whose link register is not known.
 *
 * A frame record just above sp names a function by the call before its return address. That function must call the
 * leaf, from a place where its frame has the record just there. But the record may be a stale one in the true caller's
 * locals, and the leaf may have been reached by a pointer or a jump, so nothing else in that frame may lead to it.
 * A whole chain of stale frames fits in the locals of one large frame, so neither may any function named further up. */
#include "native/analysis.h"
#include "native/blocked.h"
#include "native/cfi_step.h"
#include "native/family.h"

enum { WORD = 8, MAX_RECORD_DISTANCE = 2048, MAX_INSTRUCTIONS = 1 << 20 };

typedef struct {
    uint64_t return_address, record, frame_end;
    /* At that return address, with fp if the frame needs it. */
    pu_walk walk;
} caller;

typedef struct {
    pu_native *native;
    const pu_walk *walk;
    uint64_t leaf, caller_sp;
    size_t instructions_left;
    caller found;
    bool is_ambiguous, has_asked;
} search;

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
        s->found = (caller){return_address, record, frame_end, trial};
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
        pu_family members = pu_family_of(s->native, &s->instructions_left, pu_callee_before(s->native, address));
        PU_EACH (each, members.calls)
            if (pu_through_stub(s->native, each->destination) == s->leaf)
                try_call(s, record, each->return_address);
        free(members.calls.items);
    }
}

static pu_way way_to_leaf(search *s, const pu_call *from) {
    return pu_way_to(s->native, &s->instructions_left, pu_through_stub(s->native, from->destination), s->leaf);
}

/* Whether the frame that returns to the address may have called the leaf from any place but the one that was found. */
static bool has_another_way(search *s, uint64_t record, uint64_t address) {
    pu_family members = pu_family_of(s->native, &s->instructions_left, pu_callee_before(s->native, address));
    bool has_way = members.is_open;
    PU_EACH (each, members.calls)
        if (!has_way && (record != s->found.record || each->return_address != s->found.return_address))
            has_way = way_to_leaf(s, each) != PU_NO_WAY;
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

/* So near, even a record that names no function counts. */
static bool has_rival_in_frame(search *s) {
    const uint64_t end = PU_MIN(s->found.frame_end - WORD, s->caller_sp + MAX_RECORD_DISTANCE);
    for (uint64_t record = s->caller_sp, address; record < end; record += WORD) {
        if (returns_to_a_call(s, record, &address) && (record == s->found.record || is_whole_record(s, record)) &&
            has_another_way(s, record, address))
            return true;
    }
    return false;
}

/* A frame as it is at one of its calls. */
typedef struct {
    pu_range function;
    /* From sp. Both are 0 if they are not known. */
    uint64_t size, return_slot;
    bool is_by_fp;
} layout;

/* Replaces the layout of the call before. No rule is made, as no stack may ever show this call. */
static void lay_out(search *s, uint64_t return_address, layout *frame) {
    /* Following a prologue is slow, and a body keeps the frame that it made. */
    if (frame->is_by_fp && pu_range_holds(frame->function, return_address - 1))
        return;
    pu_code code;
    pu_fde fde;
    pu_row row;
    pu_rule rule;
    pu_shape shape;
    *frame = (layout){0};
    if (!pu_function_at(s->native, return_address - 1, &code, &frame->function))
        return;
    const uint64_t address = return_address - 1 - code.module->bias;
    if (!pu_module_fde(code.module, address, &fde) || !pu_cfi_row(&fde, code.arch, address, &row) ||
        !pu_row_simplify(&row, code.arch, &rule) || rule.kind == PU_RULE_LAST || rule.pc_offset == PU_IN_REGISTER)
        return;
    if ((frame->is_by_fp = rule.kind == PU_RULE_FRAME_POINTER)) {
        if (!pu_shape_at(s->native, &code, frame->function.start, return_address - 1, &shape) || !shape.knows_sp)
            return;
        rule.size = shape.sp_depth;
    }
    frame->size = (uint64_t)rule.size;
    frame->return_slot = frame->size + (uint64_t)rule.pc_offset;
}

static bool has_callers(search *s, uint64_t return_address, uint64_t frame_end) {
    pu_walk trial = *s->walk;
    trial.known = 0;
    pu_reason reason = pu_walk_return(&trial, return_address, frame_end);
    if (reason == PU_OK)
        reason = pu_check_callers(s->native, trial);
    s->has_asked |= reason == PU_ASKED;
    return reason == PU_OK;
}

/* Whether the callee's frame can reach from the leaf's up to this return address, at a call that may lead to the leaf.
 * Sets `reach` to a distance from which that is so for no slot. */
static bool may_be_caller(search *s, uint64_t callee, uint64_t slot, uint64_t return_address, uint64_t *reach) {
    pu_family members = pu_family_of(s->native, &s->instructions_left, callee);
    layout frame = {0};
    bool may_be = false;
    *reach = WORD;
    PU_EACH (each, members.calls) {
        lay_out(s, each->return_address, &frame);
        *reach = PU_MAX(*reach, frame.return_slot + WORD);
        if (frame.size && s->caller_sp + frame.return_slot == slot)
            may_be = way_to_leaf(s, each) != PU_NO_WAY && has_callers(s, return_address, s->caller_sp + frame.size);
        /* A frame of any size fits everywhere, and too many of them call some pointer for that to count. */
        if (!may_be && (!frame.size || (frame.is_by_fp && members.may_grow)))
            may_be = way_to_leaf(s, each) == PU_BY_NAME;
        if (may_be)
            break;
    }
    free(members.calls.items);
    return may_be;
}

/* The true caller need not keep a frame record, so any word may be its return address. */
static bool has_rival_up_to(search *s, uint64_t end) {
    pu_map reaches = {0};
    bool has_rival = false;
    for (uint64_t slot = s->caller_sp, address;
         !has_rival && slot < end && s->instructions_left && read_return_address(s, slot - WORD, &address);
         slot += WORD) {
        if (slot == s->found.record + WORD || !pu_native_module_at(s->native, address))
            continue;
        const uint64_t callee = pu_callee_before(s->native, address);
        uint64_t reach = callee ? pu_map_get(&reaches, callee) : 0;
        if (!callee || (reach && slot - s->caller_sp >= reach))
            continue;
        has_rival = may_be_caller(s, callee, slot, address, &reach);
        pu_map_put(&reaches, callee, reach);
    }
    pu_map_clear(&reaches);
    return has_rival;
}

static bool may_have_called(search *s, uint64_t return_address, uint64_t pc) {
    pu_code code;
    pu_range function;
    const uint64_t callee = pu_callee_before(s->native, return_address);
    return (pu_function_at(s->native, pc - 1, &code, &function) && pu_range_holds(function, callee)) ||
           pu_way_to(s->native, &s->instructions_left, callee, pc - 1) != PU_NO_WAY;
}

/* Whether each call above the found frame can have made the frame below it, as far as plain native rules go. If they
 * go to the root, `end` is lowered to it. */
static bool is_one_chain(search *s, uint64_t *end) {
    pu_walk trial = s->found.walk;
    for (pu_rule rule; trial.sp < *end;) {
        const uint64_t pc = trial.pc;
        const pu_reason reason = pu_walk_find_rule(&trial, &rule);
        s->has_asked |= reason == PU_ASKED;
        if (reason == PU_OK && rule.kind == PU_RULE_LAST && rule.detail[0] == PU_ROOT)
            *end = trial.sp;
        if (reason != PU_OK || rule.kind > PU_RULE_FRAME_POINTER || pu_walk_apply(&trial, &rule) != PU_OK ||
            !pu_native_module_at(s->native, trial.pc - 1))
            break;
        if (!may_have_called(s, trial.pc, pc))
            return false;
    }
    return true;
}

static bool is_certain(search *s) {
    uint64_t end = s->walk->sample->stack_address + s->walk->sample->stack_size;
    return s->found.return_address && !s->is_ambiguous && !has_rival_in_frame(s) && is_one_chain(s, &end) &&
           !has_rival_up_to(s, end) && s->instructions_left;
}

pu_reason pu_recover_link(pu_native *native, pu_walk *walk, const pu_rule *leaf) {
    pu_code code;
    pu_range function;
    if (leaf->kind != PU_RULE_FIXED_SIZE || !pu_function_at(native, walk->pc, &code, &function))
        return PU_UNKNOWN_REGISTER;
    search s = {native, walk, function.start, walk->sp + (uint64_t)leaf->size, .instructions_left = MAX_INSTRUCTIONS};
    find_caller(&s);
    const bool is_found = !s.has_asked && is_certain(&s);
    if (s.has_asked)
        return PU_ASKED;
    return is_found ? pu_walk_return(walk, s.found.return_address, s.caller_sp) : PU_UNKNOWN_REGISTER;
}

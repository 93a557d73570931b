#include "arch/path.h"

#include <string.h>

static void append(pu_effects *to, const pu_effect *effects, size_t count) {
    PU_RESERVE(*to, count);
    for (size_t i = 0; i < count; i++)
        to->items[to->count++] = effects[i];
}

/* Every loop holds a jump or branch, so noting those is enough to end the search. */
static bool follow_once(pu_path *path, uint64_t address) {
    for (size_t i = 0; i < path->followed.count; i++)
        if (path->followed.items[i] == address)
            return false;
    PU_PUSH(path->followed, address);
    return true;
}

/* Moves `address` to the next instruction on this way, and notes the other arm of a branch. False at a way's end. */
static bool pass(pu_path *path, uint64_t *address, const pu_instruction *instruction) {
    bool jumps = instruction->flow == PU_FLOW_JUMP, branches = instruction->flow == PU_FLOW_BRANCH;
    if (instruction->flow > PU_FLOW_CALL || ((jumps || branches) && !follow_once(path, *address)))
        return false;
    append(&path->effects, instruction->effects, instruction->effect_count);
    if (instruction->flow == PU_FLOW_CALL)
        PU_PUSH(path->effects, PU_CALL_MARK);
    if (branches)
        PU_PUSH(path->forks, {instruction->destination, path->effects.count});
    *address = jumps ? instruction->destination : *address + instruction->length;
    return true;
}

static void refine_jump(const pu_path_query *query, uint64_t address, pu_instruction *jump) {
    for (size_t back = PU_JUMP_CONTEXT_BYTES, size; back; back -= jump->length) {
        const uint8_t *code = query->fetch(query->context, address - back, &size);
        if (code && size >= back)
            return query->arch->refine_jump(code + back, back, address, jump);
    }
}

static pu_verdict judge(const pu_path_query *query, uint64_t address, pu_instruction *instruction) {
    size_t size;
    const uint8_t *code = query->fetch(query->context, address, &size);
    if (!code || !query->arch->decode(code, size, address, instruction))
        return PU_DEAD_END;
    if (query->arch->refine_jump && (instruction->flow == PU_FLOW_JUMP || instruction->flow == PU_FLOW_INDIRECT_JUMP))
        refine_jump(query, address, instruction);
    return query->judge(query->context, address, instruction);
}

bool pu_path_find(pu_path *path, const pu_path_query *query, uint64_t address) {
    bool has_fallback = false;
    path->effects.count = path->fallback.count = path->forks.count = path->followed.count = 0;
    for (size_t spent = 0; spent < query->budget; spent++) {
        pu_instruction instruction;
        pu_verdict verdict = judge(query, address, &instruction);
        if (verdict == PU_PASS && pass(path, &address, &instruction))
            continue;
        if (verdict == PU_SKIP) {
            address += instruction.length;
            continue;
        }
        if (verdict == PU_GOAL || (verdict == PU_FALLBACK && !has_fallback)) {
            path->end = address;
            path->last = instruction;
            if (verdict == PU_GOAL)
                return true;
            has_fallback = true;
            append(&path->fallback, path->effects.items, path->effects.count);
        }
        if (!path->forks.count)
            break;
        pu_fork fork = path->forks.items[--path->forks.count];
        address = fork.address;
        path->effects.count = fork.effect_count;
    }
    path->effects.count = 0;
    append(&path->effects, path->fallback.items, path->fallback.count);
    return has_fallback;
}

bool pu_path_writes(const pu_path *path, uint8_t reg) {
    for (size_t i = 0; i < path->effects.count; i++)
        if (path->effects.items[i].value == reg && path->effects.items[i].operation != PU_STORE)
            return true;
    return false;
}

void pu_path_include_last(pu_path *path) {
    append(&path->effects, path->last.effects, path->last.effect_count);
}

void pu_path_add_return(pu_path *path, const pu_arch *arch, int32_t size) {
    enum { WORD = 8 };
    if (!size && arch->link != PU_NO_REGISTER) {
        PU_PUSH(path->effects, {PU_SET, PU_DESTINATION, arch->link, 0});
        return;
    }
    if (size)
        PU_PUSH(path->effects, {PU_LOAD, arch->fp, arch->sp, size - 2 * WORD});
    size = PU_MAX(size, WORD);
    PU_PUSH(path->effects, {PU_LOAD, PU_DESTINATION, arch->sp, size - WORD});
    PU_PUSH(path->effects, {PU_SET, arch->sp, arch->sp, size});
}

static uint64_t bit(uint8_t reg) {
    return reg < PU_PATH_REGISTER_COUNT ? (uint64_t)1 << reg : 0;
}

/* What the effects after some point depend on: registers, and stack slots by their offset from sp at that point. */
typedef struct {
    uint64_t registers;
    uint8_t sp;
    bool every_slot;
    size_t slot_count;
    int64_t slots[32];
} needs;

static bool needs_store(needs *later, const pu_effect *store) {
    if (later->every_slot || store->base != later->sp)
        return true;
    for (size_t i = 0; i < later->slot_count; i++) {
        if (later->slots[i] == store->amount) {
            later->slots[i] = later->slots[--later->slot_count];
            return true;
        }
    }
    return false;
}

/* Steps back over an effect. False if nothing depends on it. */
static bool step_back(needs *later, const pu_effect *effect) {
    bool stores = effect->operation == PU_STORE, from_sp = effect->base == later->sp;
    if (stores ? !needs_store(later, effect) : !(later->registers & bit(effect->value)))
        return false;
    later->registers = stores ? later->registers | bit(effect->value) : later->registers & ~bit(effect->value);
    later->registers |= bit((uint8_t)effect->base);
    if (effect->operation == PU_ADD || effect->operation == PU_SUBTRACT)
        later->registers |= bit((uint8_t)effect->amount);
    if (!stores && effect->value == later->sp) {
        later->every_slot |= effect->operation != PU_SET || !from_sp;
        for (size_t i = 0; i < later->slot_count; i++)
            later->slots[i] += effect->amount;
    }
    if (effect->operation == PU_LOAD && from_sp && later->slot_count < PU_COUNT(later->slots))
        later->slots[later->slot_count++] = effect->amount;
    else if (effect->operation == PU_LOAD)
        later->every_slot = true;
    return true;
}

static void keep(pu_path *path, needs later) {
    pu_effect *effects = path->effects.items;
    size_t kept = path->effects.count;
    for (size_t i = path->effects.count; i--;)
        if (step_back(&later, &effects[i]))
            effects[--kept] = effects[i];
    path->effects.count -= kept;
    if (kept)
        memmove(effects, effects + kept, path->effects.count * sizeof *effects);
}

void pu_path_keep(pu_path *path, uint64_t registers) {
    keep(path, (needs){.registers = registers, .sp = PU_NO_REGISTER, .every_slot = true});
}

void pu_path_keep_return(pu_path *path, const pu_arch *arch, uint32_t more) {
    keep(path, (needs){.registers = more | bit(arch->sp) | bit(arch->fp) | bit(PU_DESTINATION), .sp = arch->sp});
}

void pu_path_clear(pu_path *path) {
    free(path->effects.items);
    free(path->fallback.items);
    free(path->forks.items);
    free(path->followed.items);
    *path = (pu_path){0};
}

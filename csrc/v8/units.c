/* The life of bytecode and machine code: the collector moves and frees both, and then reuses their addresses.
 *
 * A unit's witnesses show that it is still where it was loaded. They cannot show that it was there already when an
 * older sample was taken. So a unit starts on probation, during which each frame's own closure must name the same
 * function. Code from `eval` and its like stays on probation, since its successor often looks just like it. */
#include "base/clock.h"
#include "memory/memory.h"
#include "v8/v8.h"

/* Samples from different sources may be a batch out of order. */
enum { PROBATION_BATCHES = 2 };

void pu_v8_witness_words(pu_v8_witnesses *witnesses, uint64_t address, const uint8_t *bytes, size_t size) {
    for (size_t at = 0; at + PU_V8_WORD <= size && witnesses->count < PU_COUNT(witnesses->items) - 1; at += PU_V8_WORD)
        witnesses->items[witnesses->count++] = (pu_witness){address + at, pu_load(bytes + at, PU_V8_WORD), PU_V8_WORD};
}

/* How many units of machine code start at or before the address. */
static size_t code_up_to(const pu_v8 *v8, uint64_t address) {
    size_t low = 0, high = v8->code.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (v8->code.items[middle]->text.start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void unfile_code(pu_v8 *v8, size_t index) {
    memmove(&v8->code.items[index], &v8->code.items[index + 1], (--v8->code.count - index) * sizeof *v8->code.items);
}

static void file_code(pu_v8 *v8, pu_v8_unit *unit) {
    size_t index = code_up_to(v8, unit->text.start + unit->text.size - 1);
    while (index) {
        const pu_v8_unit *old = v8->code.items[index - 1];
        if (old->text.start + old->text.size <= unit->text.start)
            break;
        pu_identity_retire(v8->base.walker, old->identity);
        unfile_code(v8, --index);
    }
    PU_RESERVE(v8->code, 1);
    memmove(&v8->code.items[index + 1], &v8->code.items[index], (v8->code.count++ - index) * sizeof *v8->code.items);
    v8->code.items[index] = unit;
}

pu_v8_unit *pu_v8_known_code(pu_v8 *v8, uint64_t pc) {
    size_t index = code_up_to(v8, pc);
    pu_v8_unit *unit = index ? v8->code.items[index - 1] : NULL;
    return unit && pc - unit->text.start < unit->text.size && pu_identity_use(v8->base.walker, unit->identity) ? unit
                                                                                                               : NULL;
}

pu_v8_unit *pu_v8_adopt(pu_v8 *v8, const pu_v8_unit *loaded, pu_v8_witnesses *witnesses) {
    pu_v8_unit *unit = pu_duplicate(loaded, sizeof *loaded);
    const pu_v8_script *script = &unit->function.script;
    if (script->is_transient)
        witnesses->items[witnesses->count++] = (pu_witness){script->pointer - PU_V8_TAG + v8->layout.offsets.script_id,
                                                            (uint64_t)script->id << 32, PU_V8_WORD};
    unit->identity = pu_identity_create(&v8->base, PU_CHECK_EVERY_BATCH, witnesses->items, witnesses->count, unit);
    unit->loaded_ns = pu_now_ns();
    pu_map_put(&v8->units, unit->identity, (uintptr_t)unit);
    if (unit->tier == PU_V8_INTERPRETED)
        pu_map_put(&v8->bytecode, unit->text.start, (uintptr_t)unit);
    else
        file_code(v8, unit);
    return unit;
}

void pu_v8_clear_unit(pu_v8_unit *unit) {
    free(unit->text.bytes);
    free(unit->text.states);
    free(unit->positions.items);
    free(unit->calls.items);
    free(unit->inlinings.items);
    free(unit->inlined.items);
    free(unit->deopt.items);
    free(unit->translations.items);
}

static bool is_recent(const pu_v8 *v8, uint32_t batch) {
    return v8->batch - batch < PROBATION_BATCHES;
}

void pu_v8_forget(pu_resolver *self, void *subject) {
    pu_v8 *v8 = (pu_v8 *)self;
    pu_v8_unit *unit = subject;
    size_t index = code_up_to(v8, unit->text.start);
    if (index && v8->code.items[index - 1] == unit)
        unfile_code(v8, index - 1);
    if (pu_map_get(&v8->bytecode, unit->text.start) == (uintptr_t)unit)
        pu_map_remove(&v8->bytecode, unit->text.start);
    pu_map_remove(&v8->units, unit->identity);
    pu_v8_clear_unit(unit);
    free(unit);
}

typedef struct {
    uint64_t items[3];
    size_t count;
} pointers;

static void add_slot(const pu_walk *walk, int slot, size_t field, pointers *found) {
    uint64_t address = walk->fp + (uint64_t)slot, object;
    if (pu_walk_knows(walk, walk->arch->fp) && address >= walk->sample->registers.values[walk->arch->sp] &&
        pu_sample_word(walk->sample, address, &object) == PU_OK && pu_v8_is_pointer(object))
        found->items[found->count++] = object - PU_V8_TAG + field;
}

/* The addresses at which the frame may point to its function. None proves anything by itself.
 *
 * The closure is in the frame or, until it has been pushed, in a register. If the scavenger has moved it since, only
 * its map is overwritten until the space is used again. Unoptimized frames also hold a feedback vector, which is never
 * young, once the function has run for a while. */
static pointers find_pointers(const pu_v8 *v8, const pu_walk *walk, bool is_optimized, bool has_frame) {
    enum { SHARED_IN_FEEDBACK = 24 };
    const pu_registers *registers = &walk->sample->registers;
    const uint8_t in_closure = v8->layout.offsets.closure_shared, closure = v8->layout.closure_register;
    pointers found = {.count = 0};
    add_slot(walk, PU_V8_CLOSURE, in_closure, &found);
    /* Once there is a frame, the register may hold the closure that is about to be called. */
    if (!has_frame && walk->entries->count <= 1 && registers->known >> closure & 1 &&
        pu_v8_is_pointer(registers->values[closure]))
        found.items[found.count++] = registers->values[closure] - PU_V8_TAG + in_closure;
    if (!is_optimized)
        add_slot(walk, v8->layout.feedback_slot, SHARED_IN_FEEDBACK, &found);
    return found;
}

bool pu_v8_function_of_bytecode(pu_v8 *v8, const pu_walk *walk, uint64_t pointer, pu_v8_function *function,
                                pu_v8_object *bytecode) {
    const pointers found = find_pointers(v8, walk, false, false);
    uint64_t shared;
    for (size_t i = 0; i < found.count; i++)
        if (pu_memory_word(v8->heap.memory, found.items[i], &shared) &&
            pu_v8_load_bytecode(&v8->functions, shared, function, bytecode) && bytecode->pointer == pointer)
            return true;
    return false;
}

bool pu_v8_is_on_probation(const pu_v8 *v8, const pu_v8_unit *unit) {
    return unit->function.shared &&
           (unit->function.script.is_transient || !unit->proven || is_recent(v8, unit->proven));
}

static bool has_function(pu_v8 *v8, pu_v8_unit *unit, uint64_t pointer) {
    uint64_t shared;
    pu_v8_function function;
    if (unit->pointer == pointer && (unit->confirmed == v8->batch || !unit->function.script.is_transient))
        return true;
    if (!pu_memory_word(v8->heap.memory, pointer, &shared))
        return false;
    if (shared != unit->function.shared) {
        /* Either the function has moved, or this is another's frame. */
        pu_v8_look_afresh(&v8->heap);
        if (!pu_v8_load_function(&v8->functions, shared, &function) || function.name != unit->function.name ||
            function.script.lines != unit->function.script.lines)
            return false;
        unit->function.shared = shared;
    }
    unit->confirmed = v8->batch;
    unit->pointer = pointer;
    return true;
}

bool pu_v8_confirm(pu_v8 *v8, pu_v8_unit *unit, const pu_walk *walk, bool has_frame) {
    if (!pu_v8_is_on_probation(v8, unit))
        return true;
    /* The closures of transient code reuse their addresses in step with it, so they cannot vouch for an older sample.
     */
    const pu_v8_script *script = &unit->function.script;
    bool is_doubtful = script->is_transient && walk->sample->time_ns && walk->sample->time_ns < script->loaded_ns;
    const pointers found = find_pointers(v8, walk, unit->tier > PU_V8_BASELINE, has_frame);
    bool confirmed = false;
    for (size_t i = 0; i < found.count && !confirmed; i++)
        confirmed = has_function(v8, unit, found.items[i]);
    /* A backlog takes many batches, so probation lasts until the samples have caught up with the unit. */
    bool is_current = !walk->sample->time_ns || walk->sample->time_ns >= unit->loaded_ns;
    if (!is_current)
        unit->proven = 0;
    else if (confirmed && !unit->proven)
        unit->proven = v8->batch;
    if (is_doubtful && !walk->sample->held)
        return false;
    /* An epilogue has no closure left to compare. */
    return confirmed || (!has_frame && is_current);
}

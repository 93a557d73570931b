/* Whether a frame is the unit's that has its address.
 *
 * A unit's witnesses show that it is still where it was loaded. They cannot show that it was there already when an
 * older sample was taken. So a unit starts on probation, during which each frame's own closure must name the same
 * function. Code from `eval` and its like stays on probation, since its successor often looks just like it.
 * None of that is needed if the collector has not run since the sample (collector.h).
 *
 * Code from a file can have such a successor too, so after each collection a closure is asked once more. */
#include "base/clock.h"
#include "memory/memory.h"
#include "v8/v8.h"

/* Samples from different sources may be a batch out of order. */
enum { PROBATION_BATCHES = 2 };
static const uint64_t ASKING_PAUSE_NS = 20 * PU_MS;

static bool is_recent(const pu_v8 *v8, uint32_t batch) {
    return v8->batch - batch < PROBATION_BATCHES;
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

static bool is_on_probation(const pu_v8 *v8, const pu_v8_unit *unit) {
    return unit->function.shared &&
           (unit->function.script.is_transient || (!unit->calm && (!unit->proven || is_recent(v8, unit->proven))));
}

static bool awaits_closure(const pu_v8 *v8, const pu_v8_unit *unit) {
    return unit->heap && unit->function.shared && unit->vouched != v8->collector.changes;
}

/* Held, or blocked, in which case the kernel tells few registers. Such a thread is seldom walked, so its closures are
 * asked every time where collections cannot be seen. */
static bool is_at_rest(const pu_walk *walk) {
    return !walk->sample->time_ns || !(walk->sample->registers.known >> walk->arch->fp & 1);
}

bool pu_v8_is_trusted(const pu_v8 *v8, const pu_v8_unit *unit, const pu_walk *walk) {
    return !is_on_probation(v8, unit) && (unit->heap ? !awaits_closure(v8, unit) : !is_at_rest(walk));
}

typedef enum { NO_FUNCTION, ITS_FUNCTION, OTHER_FUNCTION } finding;

/* By name, since the unit's function may have moved, and another may have its address. */
static finding identify(pu_v8 *v8, const pu_v8_unit *unit, uint64_t shared) {
    pu_v8_function function;
    pu_v8_begin_reading(v8);
    v8->functions.calm = unit->heap ? pu_v8_calm(&v8->collector) : 0;
    if (!pu_v8_load_function(&v8->functions, shared, &function))
        return NO_FUNCTION;
    return function.name == unit->function.name && function.script.lines == unit->function.script.lines
               ? ITS_FUNCTION
               : OTHER_FUNCTION;
}

pu_v8_succession pu_v8_retire_if_succeeded(pu_v8 *v8, pu_v8_unit *unit, const pu_walk *walk) {
    const uint64_t time_ns = walk->sample->time_ns;
    /* Any other sample may be from either side of the collection, and there are many of those while one lasts. */
    const bool is_later = is_at_rest(walk) || time_ns > v8->collector.changed_ns;
    const bool is_due = unit->heap
                            ? awaits_closure(v8, unit) && (is_later || time_ns > unit->asked_ns + ASKING_PAUSE_NS)
                            : unit->function.shared && is_at_rest(walk) && unit->round != v8->rounds;
    if (!is_due)
        return PU_V8_KEPT;
    unit->round = v8->rounds;
    unit->asked_ns = pu_now_ns();
    const pointers found = find_pointers(v8, walk, true, true);
    uint64_t shared;
    if (!found.count || !pu_memory_word(v8->heap.memory, found.items[0], &shared))
        return PU_V8_KEPT;
    const finding finding = identify(v8, unit, shared);
    if (finding == ITS_FUNCTION && is_later)
        unit->vouched = v8->collector.changes;
    if (finding != OTHER_FUNCTION)
        return PU_V8_KEPT;
    /* Earlier samples of the batch may have passed on trust. A unit that the batch itself loaded has had none, and a
     * frame that never fits the code at its address must not use up the rounds. */
    if (unit->batch == v8->batch)
        pu_identity_retire(walk->walker, unit->identity);
    else
        pu_identity_refute(walk->walker, unit->identity);
    return is_later ? PU_V8_SUCCEEDED : PU_V8_EITHER;
}

static bool has_function(pu_v8 *v8, pu_v8_unit *unit, uint64_t pointer) {
    uint64_t shared;
    if (unit->pointer == pointer && (unit->confirmed == v8->batch || !unit->function.script.is_transient))
        return true;
    if (!pu_memory_word(v8->heap.memory, pointer, &shared))
        return false;
    if (shared != unit->function.shared) {
        /* Either the function has moved, or this is another's frame. */
        if (identify(v8, unit, shared) != ITS_FUNCTION)
            return false;
        unit->function.shared = shared;
    }
    unit->confirmed = v8->batch;
    unit->pointer = pointer;
    return true;
}

bool pu_v8_confirm(pu_v8 *v8, pu_v8_unit *unit, const pu_walk *walk, bool has_frame) {
    if (!is_on_probation(v8, unit) || (unit->calm && unit->calm == pu_v8_calm(&v8->collector)))
        return true;
    /* The closures of transient code reuse their addresses in step with it, so they cannot vouch for an older sample.
     */
    const pu_v8_script *script = &unit->function.script;
    const uint64_t time_ns = walk->sample->time_ns ?: UINT64_MAX;
    bool is_doubtful =
        (script->is_transient && time_ns < script->loaded_ns) || time_ns < PU_MIN(v8->overdue_ns, unit->loaded_ns);
    const pointers found = find_pointers(v8, walk, unit->tier > PU_V8_BASELINE, has_frame);
    bool confirmed = false;
    for (size_t i = 0; i < found.count && !confirmed; i++)
        confirmed = has_function(v8, unit, found.items[i]);
    /* A backlog takes many batches, so probation lasts until the samples have caught up with the unit. */
    bool is_current = time_ns >= unit->loaded_ns;
    if (!is_current)
        unit->proven = 0;
    else if (confirmed && !unit->proven)
        unit->proven = v8->batch;
    if (is_doubtful && !walk->sample->held)
        return false;
    /* An epilogue has no closure left to compare. */
    return confirmed || (!has_frame && is_current);
}

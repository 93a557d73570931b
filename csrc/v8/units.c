/* The life of bytecode and machine code: the collector moves and frees both, and then reuses their addresses. */
#include "base/clock.h"
#include "v8/v8.h"

enum { MOST_KEPT_PAGES = 48 };
/* New code must be read soon: a young closure survives in place for only two scavenges, and deoptimized code is erased.
 * So samples do not wait while much of it comes. */
enum { USUAL_UNITS_IN_ROUND = 3 };
static const uint64_t HASTE_PER_UNIT_NS = 10 * PU_MS;

void pu_v8_witness_words(pu_v8_witnesses *witnesses, uint64_t address, const uint8_t *bytes, size_t size) {
    for (size_t at = 0; at + PU_V8_WORD <= size && witnesses->count < PU_COUNT(witnesses->items) - 1; at += PU_V8_WORD)
        witnesses->items[witnesses->count++] = (pu_witness){address + at, pu_load(bytes + at, PU_V8_WORD), PU_V8_WORD};
}

/* How many units of machine code start at or before the address. */
static size_t code_up_to(const pu_v8 *v8, uint64_t address) {
    size_t low = 0, high = v8->code.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (v8->code.items[middle].start <= address)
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
        const pu_v8_unit *old = v8->code.items[index - 1].unit;
        if (old->text.start + old->text.size <= unit->text.start)
            break;
        pu_identity_retire(v8->base.walker, old->identity);
        unfile_code(v8, --index);
    }
    PU_RESERVE(v8->code, 1);
    memmove(&v8->code.items[index + 1], &v8->code.items[index], (v8->code.count++ - index) * sizeof *v8->code.items);
    v8->code.items[index] = (pu_v8_filed){unit->text.start, unit};
}

pu_v8_unit *pu_v8_known_code(pu_v8 *v8, uint64_t pc) {
    size_t index = code_up_to(v8, pc);
    pu_v8_unit *unit = index ? v8->code.items[index - 1].unit : NULL;
    return unit && pc - unit->text.start < unit->text.size && pu_identity_use(v8->base.walker, unit->identity) ? unit
                                                                                                               : NULL;
}

void pu_v8_begin_reading(pu_v8 *v8) {
    /* All that a batch leads to was there before its first read, and in a calm it stays put. */
    if (!pu_v8_calm(&v8->collector) || v8->heap.pages.pages.count >= MOST_KEPT_PAGES)
        pu_v8_look_afresh(&v8->heap);
}

void pu_v8_begin_unit(pu_v8 *v8, uint64_t object, pu_v8_unit *unit) {
    const pu_v8_watched *heap = pu_v8_watch(&v8->collector, object);
    unit->heap = heap ? heap->address : 0;
    unit->calm = v8->functions.calm = heap ? pu_v8_calm(&v8->collector) : 0;
}

pu_v8_unit *pu_v8_adopt(pu_v8 *v8, const pu_v8_unit *loaded, pu_v8_witnesses *witnesses) {
    pu_v8_unit *unit = pu_duplicate(loaded, sizeof *loaded);
    const pu_v8_script *script = &unit->function.script;
    if (script->is_transient)
        witnesses->items[witnesses->count++] = (pu_witness){script->pointer - PU_V8_TAG + v8->layout.offsets.script_id,
                                                            (uint64_t)script->id << 32, PU_V8_WORD};
    unit->identity = pu_identity_create(&v8->base, unit->heap ? v8->collector.epoch : PU_CHECK_EVERY_BATCH,
                                        witnesses->items, witnesses->count, unit);
    if (unit->calm)
        pu_v8_rely_on_calm(&v8->collector, unit->heap, unit->identity);
    unit->loaded_ns = unit->asked_ns = pu_now_ns();
    unit->vouched = v8->collector.changes;
    unit->round = v8->rounds;
    unit->batch = v8->batch;
    if (++v8->units_in_round > USUAL_UNITS_IN_ROUND)
        pu_walker_hurry(v8->base.walker, HASTE_PER_UNIT_NS);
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

void pu_v8_forget(pu_resolver *self, void *subject) {
    pu_v8 *v8 = (pu_v8 *)self;
    pu_v8_unit *unit = subject;
    if (!unit)
        return;
    size_t index = code_up_to(v8, unit->text.start);
    if (index && v8->code.items[index - 1].unit == unit)
        unfile_code(v8, index - 1);
    if (pu_map_get(&v8->bytecode, unit->text.start) == (uintptr_t)unit)
        pu_map_remove(&v8->bytecode, unit->text.start);
    pu_map_remove(&v8->units, unit->identity);
    pu_v8_clear_unit(unit);
    free(unit);
}

void pu_v8_watch_units(pu_v8 *v8) {
    for (size_t i = 0; i < v8->units.capacity; i++) {
        pu_v8_unit *unit = (pu_v8_unit *)(uintptr_t)v8->units.slots[i].value;
        const pu_v8_watched *heap = unit ? pu_v8_watch(&v8->collector, unit->text.start) : NULL;
        if (heap) {
            unit->heap = heap->address;
            pu_identity_set_epoch(v8->base.walker, unit->identity, v8->collector.epoch);
        }
    }
}

void pu_v8_retire_lost_units(pu_v8 *v8) {
    for (uint64_t heap; (heap = pu_v8_drop_lost_heap(&v8->collector));) {
        for (size_t i = 0; i < v8->units.capacity; i++) {
            const pu_v8_unit *unit = (pu_v8_unit *)(uintptr_t)v8->units.slots[i].value;
            if (unit && unit->heap == heap)
                pu_identity_retire(v8->base.walker, unit->identity);
        }
    }
}

/* Ties V8 to a walker. It takes two resolvers: builtins lie inside a native module, so they are asked about before
 * native code is, while the search for code on the heap is only worth making after. */
#include "base/clock.h"
#include "memory/memory.h"
#include "v8/v8.h"

/* Finding the collector takes a search through the symbols, which a dump would not earn back. */
enum { ROUNDS_BEFORE_WATCHING = 16, MOST_ROUNDS_BEFORE_WATCHING = 128 };
static const uint64_t HASTY_WAIT_NS = 3 * PU_MS, USEFUL_WARNING_NS = 10 * PU_MS, WARY_NS = 3000 * PU_MS;

typedef struct {
    pu_resolver base;
    pu_v8 *v8;
} heap_half;

uint32_t pu_v8_site(pu_v8 *v8, pu_v8_tier tier, uint32_t run) {
    static const char *const how[] = {
        [PU_V8_INTERPRETED] = "V8 interpreter frame",
        [PU_V8_BASELINE] = "V8 baseline code",
        [PU_V8_MAGLEV] = "V8 Maglev code",
        [PU_V8_TURBOFAN] = "V8 TurboFan code",
        [PU_V8_REGEXP] = "V8 regular expression",
        [PU_V8_TRAMPOLINE] = "V8 builtin",
        [PU_V8_WRAPPER] = "V8 wrapper",
    };
    uint64_t key = (uint64_t)run << 8 | tier, site = pu_map_get(&v8->sites, key);
    if (!site)
        pu_map_put(&v8->sites, key, site = pu_site_create_named(&v8->base, how[tier], run));
    return (uint32_t)site;
}

void pu_v8_replay_rule(pu_v8 *v8, pu_v8_planner plan, const pu_v8_text *text, uint32_t offset, pu_rule *rule) {
    pu_v8_replay replay;
    if (plan(&v8->shapes, text, offset, &replay))
        pu_v8_custom_rule(rule, PU_V8_STEP_REPLAY, replay.effects, replay.ending);
    else
        pu_v8_last_rule(rule, PU_NO_UNWIND_INFO);
}

pu_reason pu_v8_leave_frame(pu_walk *walk) {
    pu_rule rule;
    pu_v8_frame_rule(&rule);
    return pu_walk_apply(walk, &rule);
}

static pu_reason step(pu_resolver *self, pu_walk *walk, const pu_rule *rule) {
    pu_v8 *v8 = (pu_v8 *)self;
    if (rule->kind != PU_RULE_CUSTOM) {
        pu_walk_emit(walk, rule->site);
        return PU_UNKNOWN_REGISTER;
    }
    switch ((pu_v8_step)rule->detail[0]) {
    case PU_V8_STEP_FRAME:
    case PU_V8_STEP_REPLAY: return pu_v8_step_code(v8, walk, rule);
    case PU_V8_STEP_BASELINE_PROLOGUE: return pu_v8_step_baseline_prologue(v8, walk, rule);
    case PU_V8_STEP_SHIFTING: return pu_v8_step_shifting(v8, walk, rule);
    default: return pu_v8_step_interpreter(v8, walk, rule);
    }
}

static pu_reason resolve(pu_resolver *self, pu_walk *walk, pu_rule *rule) {
    return pu_v8_resolve_builtin((pu_v8 *)self, walk, rule);
}

/* Only a live process has collections. The search would make a backlog worse, so that is waited out, for a while. */
static bool should_seek_collector(const pu_v8 *v8, const pu_sample *samples, size_t count) {
    if (v8->has_sought_collector || v8->rounds < ROUNDS_BEFORE_WATCHING || !v8->base.walker->memory->is_gone || !count)
        return false;
    return v8->rounds >= MOST_ROUNDS_BEFORE_WATCHING || !samples->time_ns ||
           samples->time_ns + HASTY_WAIT_NS > pu_now_ns();
}

/* Larger batches are much cheaper, but samples may only wait while no collection is in sight. */
static void set_pace(pu_v8 *v8) {
    const pu_walker *walker = v8->base.walker;
    const uint64_t now_ns = pu_now_ns();
    const bool is_calm = pu_v8_calm(&v8->collector);
    if (!is_calm && pu_walker_patience_ns(walker))
        v8->overdue_ns = now_ns - HASTY_WAIT_NS;
    /* Marking gives no useful warning in a small heap, and the next collection will probably be like this one. */
    if (!is_calm && v8->was_calm && (!v8->marking_ns || now_ns - v8->marking_ns < USEFUL_WARNING_NS))
        v8->wary_until_ns = now_ns + WARY_NS;
    v8->was_calm = is_calm;
    v8->marking_ns = v8->collector.is_marking ? v8->marking_ns ?: now_ns : 0;
    v8->base.wants_haste =
        !is_calm || v8->marking_ns || now_ns < v8->wary_until_ns || walker->identities.checked_every_batch;
}

static void prepare(pu_resolver *self, const pu_sample *samples, size_t count) {
    pu_v8 *v8 = (pu_v8 *)self;
    v8->heap.memory = self->walker->memory;
    pu_v8_look_afresh(&v8->heap);
    v8->functions.names = self->walker->names;
    v8->shapes.arch = self->walker->arch;
    uint64_t mark = count;
    for (size_t i = 0; i < count; i++)
        mark = mark * 31 + samples[i].registers.pc + samples[i].registers.values[0];
    v8->batch += mark != v8->batch_mark || !v8->batch;
    v8->batch_mark = mark;
    v8->units_in_round = 0;
    v8->rounds++;
    if (should_seek_collector(v8, samples, count))
        pu_ask(self, PU_V8_WANTS_COLLECTOR, 0);
    pu_v8_retire_lost_units(v8);
    pu_v8_withdraw_trust(v8);
    set_pace(v8);
}

static void release(pu_resolver *self) {
    pu_v8 *v8 = (pu_v8 *)self;
    for (size_t i = 0; i < v8->units.capacity; i++) {
        pu_v8_unit *unit = (pu_v8_unit *)(uintptr_t)v8->units.slots[i].value;
        if (unit)
            pu_v8_clear_unit(unit);
        free(unit);
    }
    for (size_t i = 0; i < v8->blob.count; i++) {
        free(v8->builtins[i].text.bytes);
        free(v8->builtins[i].text.states);
    }
    pu_map *maps[] = {&v8->heap.types, &v8->bytecode, &v8->units, &v8->chunks, &v8->sites};
    for (size_t i = 0; i < PU_COUNT(maps); i++)
        pu_map_clear(maps[i]);
    pu_view_clear(&v8->heap.pages);
    pu_v8_collector_clear(&v8->collector);
    pu_v8_functions_clear(&v8->functions);
    pu_path_clear(&v8->shapes.path);
    pu_interner_clear(&v8->shapes.replays);
    free((void *)v8->blob.starts);
    free((void *)v8->blob.module_name);
    free(v8->builtins);
    free(v8->builtin_copies.items);
    free(v8->code.items);
    free(v8->trusted.items);
    free(v8->scratch.items);
}

pu_resolver *pu_v8_create(const pu_v8_layout *layout, const pu_v8_builtins *builtins) {
    pu_v8 *v8 = pu_allocate(sizeof *v8);
    v8->base = (pu_resolver){.rank = PU_RANK_RUNTIME,
                             .resolve = resolve,
                             .step = step,
                             .prepare = prepare,
                             .forget = pu_v8_forget,
                             .wants_haste = true,
                             .release = release};
    v8->layout = *layout;
    v8->collector.resolver = &v8->base;
    v8->heap.layout = &v8->layout;
    v8->functions.heap = &v8->heap;
    v8->blob = *builtins;
    v8->blob.starts = pu_duplicate(builtins->starts, (builtins->count + 1) * sizeof *builtins->starts);
    v8->blob.module_name = pu_duplicate(builtins->module_name, strlen(builtins->module_name) + 1);
    v8->builtins = pu_allocate(builtins->count * sizeof *v8->builtins);
    return &v8->base;
}

static pu_reason resolve_on_heap(pu_resolver *self, pu_walk *walk, pu_rule *rule) {
    return pu_v8_resolve_code(((heap_half *)self)->v8, walk, rule);
}

static pu_reason step_on_heap(pu_resolver *self, pu_walk *walk, const pu_rule *rule) {
    return step(&((heap_half *)self)->v8->base, walk, rule);
}

pu_resolver *pu_v8_create_heap_half(pu_resolver *resolver) {
    heap_half half = {{.rank = PU_RANK_NATIVE, .resolve = resolve_on_heap, .step = step_on_heap}, (pu_v8 *)resolver};
    return half.v8->heap_half = pu_duplicate(&half, sizeof half);
}

void pu_v8_set_collector(pu_resolver *resolver, const pu_v8_collector_layout *layout) {
    pu_v8 *v8 = (pu_v8 *)resolver;
    v8->has_sought_collector = true;
    if (!layout)
        return;
    pu_v8_collector_start(&v8->collector, layout);
    pu_v8_watch_units(v8);
    v8->wary_until_ns = pu_now_ns() + WARY_NS;
}

void pu_v8_set_builtin_copies(pu_resolver *resolver, const uint64_t *addresses, size_t count) {
    pu_v8 *v8 = (pu_v8 *)resolver;
    v8->builtin_copies.count = 0;
    for (size_t i = 0; i < count; i++)
        PU_PUSH(v8->builtin_copies, addresses[i]);
    /* An isolate has come or gone, and its code with it. */
    pu_map_clear(&v8->chunks);
    pu_walker_drop_rules(resolver->walker);
}

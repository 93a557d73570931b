/* HotSpot as the walker sees it: hands each pc and each custom rule to the file that knows its kind. */
#include "arch/aarch64.h"
#include "arch/x86_64.h"
#include "hotspot/hotspot.h"

static const hs_machine MACHINES[] = {
    [PU_X86_64] = {.thread = PU_R15,
                   .bcp = PU_R13,
                   .exception_pc = PU_RDX,
                   .yields_through = PU_R15,
                   .has_jump_tables = true,
                   .interpreter_enters_at_sp = true},
    [PU_AARCH64] = {.thread = 28, .bcp = 22, .exception_pc = 3, .yields_through = 8, .reserves_expression_stack = true},
};

static void join(pu_resolver *self) {
    hs_resolver *hs = (hs_resolver *)self;
    pu_walker *walker = hs->base.walker;
    hs->arch = walker->arch;
    hs->machine = &MACHINES[walker->arch->id];
    hs->memory = walker->memory;
    hs->names = walker->names;
    hs_create_epochs(hs);
}

static void prepare(pu_resolver *self, const pu_sample *samples, size_t count) {
    hs_resolver *hs = (hs_resolver *)self;
    (void)samples, (void)count;
    if (!hs->call_stub_return)
        pu_memory_word(hs->memory, hs->layout.call_stub_return_pointer, &hs->call_stub_return);
    hs->scopes.count = hs->unnamed.count = hs->windows.count = hs->window.size = 0;
}

static pu_reason resolve(pu_resolver *self, pu_walk *walk, pu_rule *rule) {
    hs_resolver *hs = (hs_resolver *)self;
    hs_blob *blob;
    pu_reason reason = hs_find_blob(hs, walk->pc, &blob);
    if (reason != PU_OK)
        return reason;
    rule->owner = blob->subject.identity;
    if (blob->kind == HS_METHOD || blob->kind == HS_NATIVE_WRAPPER)
        return hs_resolve_compiled(hs, walk, blob, rule);
    if (blob->kind != HS_INTERPRETER)
        return hs_resolve_stub(hs, walk, blob, rule);
    return hs_copy_interpreter(hs, blob) ? hs_resolve_interpreter(hs, walk, rule) : PU_UNREADABLE;
}

static pu_reason step_by_path(pu_walk *walk, const pu_rule *rule) {
    pu_walk_emit(walk, rule->site);
    return pu_path_rule_apply(walk, rule->detail[1]);
}

static pu_reason step(pu_resolver *self, pu_walk *walk, const pu_rule *rule) {
    hs_resolver *hs = (hs_resolver *)self;
    if (rule->kind != PU_RULE_CUSTOM)
        return hs_step_keeping_registers(hs, walk, rule);
    switch ((hs_custom)rule->detail[0]) {
    case HS_INTERPRETED:
    case HS_INTERPRETED_AHEAD: return hs_step_interpreted(hs, walk, rule);
    case HS_ADAPTER: return hs_step_adapter(hs, walk, rule);
    case HS_DEOPTIMIZED: return hs_step_deoptimized(walk, rule);
    case HS_CONTINUATION_STUB: return hs_step_continuation(hs, walk, rule);
    /* A call to Java always has a record, so this is other code than the sample ran. */
    case HS_AFTER_LEAF_CALL: return hs_callee_is_java(hs, walk) ? PU_CODE_CHANGED : step_by_path(walk, rule);
    case HS_YIELDING:
        walk->marks |= 1u << self->id;
        hs->yield_entry = walk->entries->count;
        return step_by_path(walk, rule);
    }
    return PU_BAD_FRAME;
}

static void forget(pu_resolver *self, void *subject) {
    if (((hs_subject *)subject)->is_method)
        hs_forget_method((hs_resolver *)self, subject);
    else
        hs_forget_blob((hs_resolver *)self, subject);
}

static void release(pu_resolver *self) {
    hs_resolver *hs = (hs_resolver *)self;
    pu_identities_forget_all(self);
    for (size_t i = 0; i < PU_COUNT(hs->segments); i++)
        free(hs->segments[i]);
    pu_map_clear(&hs->methods);
    pu_map_clear(&hs->stub_sites);
    pu_map_clear(&hs->routine_paths);
    pu_path_clear(&hs->path);
    free(hs->interpreter.code);
    free(hs->interpreter.states);
    free(hs->interpreter.codelets.items);
    free(hs->routines.items);
    free(hs->scopes.items);
    free(hs->unnamed.items);
    free(hs->windows.items);
    free(hs->reads.items);
    free(hs->passed.items);
}

pu_resolver *pu_hotspot_create(const pu_hotspot_layout *layout) {
    hs_resolver *hs = pu_allocate(sizeof *hs);
    hs->base = (pu_resolver){.rank = PU_RANK_RUNTIME,
                             .resolve = resolve,
                             .step = step,
                             .restores_registers = true,
                             .name = hs_name_site,
                             .join = join,
                             .prepare = prepare,
                             .foresee = hs_foresee,
                             .review = hs_review,
                             .is_patient = true,
                             /* Each sweep and each collection begins with a handshake or a safepoint. */
                             .herald = "VM Thread",
                             .forget = forget,
                             .copy_heap_frames = hs_copy_continuations,
                             .release = release};
    hs->layout = *layout;
    return &hs->base;
}

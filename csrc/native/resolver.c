/* Makes the rule for a native pc, and takes the steps that no plain rule can. */
#include "native/resolver.h"

#include "native/analysis.h"
#include "native/blocked.h"
#include "native/cfi_step.h"
#include "native/landmarks.h"

/* In a custom rule's first detail. The second is the id of a plain rule, for the last three. */
typedef enum { BY_ROW, BY_SIGNAL_FRAME, BY_ANALYSIS, BY_CLONE_RESULT, BY_LINK_OR_SEARCH } step_kind;

static const char by_tables[] = "call frame information";

static void end_with(pu_rule *rule, pu_reason reason) {
    *rule = (pu_rule){.kind = PU_RULE_LAST, .detail = {reason}};
}

static void make_custom(pu_native *native, pu_rule *rule, step_kind kind) {
    *rule = (pu_rule){.kind = PU_RULE_CUSTOM, .detail = {kind, pu_intern(&native->inner_rules, rule, sizeof *rule)}};
}

static void make_frameless(const pu_arch *arch, pu_rule *rule, int32_t pushed) {
    bool has_link = arch->link != PU_NO_REGISTER;
    *rule = (pu_rule){.kind = PU_RULE_FIXED_SIZE,
                      .size = has_link ? pushed : pushed + 8,
                      .pc_offset = has_link ? PU_IN_REGISTER : -8,
                      .fp_offset = PU_IN_REGISTER};
}

/* Each of these returns how the rule was made, or NULL if it has none. */

static const char *by_landmark(pu_native *native, const pu_walk *walk, pu_landmark landmark, pu_rule *rule) {
    switch (landmark) {
    case PU_SIGNAL_RETURN: make_custom(native, rule, BY_SIGNAL_FRAME); return "signal frame";
    case PU_THREAD_START: end_with(rule, PU_ROOT); return "start of a thread";
    case PU_NO_FRAME:
    case PU_LAZY_BINDING: make_frameless(walk->arch, rule, landmark == PU_NO_FRAME ? 0 : 16); return "linker stub";
    case PU_AFTER_CLONE:
        make_frameless(walk->arch, rule, 0);
        make_custom(native, rule, BY_CLONE_RESULT);
        return "result of clone";
    default: return NULL;
    }
}

static const char *by_row(pu_native *native, const pu_code *code, const pu_walk *walk, const pu_fde *fde,
                          pu_rule *rule) {
    pu_row row;
    if (!pu_cfi_row(fde, walk->arch, walk->pc - code->module->bias - !walk->interrupted, &row))
        return NULL;
    bool is_plain = pu_row_simplify(&row, walk->arch, rule);
    if (is_plain && pu_refine_rule(native, code, walk, fde, rule)) {
        make_custom(native, rule, BY_ANALYSIS);
        return "instructions, as the tables leave something out";
    }
    bool is_leaf = is_plain && rule->kind != PU_RULE_LAST && rule->pc_offset == PU_IN_REGISTER;
    /* Reading code costs a page, so it is only done where the tables may mislead. */
    bool is_doubtful = row.is_signal_frame || is_leaf || walk->pc - code->module->bias == fde->function.end;
    pu_landmark landmark = is_doubtful ? pu_landmark_at(code, walk->pc) : PU_NO_LANDMARK;
    /* The tables of start code only give up the link register after its first instruction. */
    if (is_leaf && pu_is_program_start(code, walk->pc, walk->interrupted))
        end_with(rule, PU_ROOT);
    else if (landmark == PU_AT_SYSTEM_CALL && is_leaf)
        make_custom(native, rule, BY_LINK_OR_SEARCH);
    else if (!is_plain)
        *rule = (pu_rule){.kind = PU_RULE_CUSTOM, .detail = {BY_ROW}};
    return by_landmark(native, walk, landmark, rule) ?: by_tables;
}

static const char *by_instructions(pu_native *native, const pu_code *code, const pu_walk *walk, pu_rule *rule) {
    const char *how = by_landmark(native, walk, pu_landmark_at(code, walk->pc), rule);
    if (how)
        return how;
    if (code->module && pu_is_program_start(code, walk->pc, walk->interrupted)) {
        end_with(rule, PU_ROOT);
        return "start of the program";
    }
    if (!pu_analyse_frame(native, code, walk, true, rule)) {
        end_with(rule, PU_NO_UNWIND_INFO);
        return "no unwind tables, and the instructions leave it open";
    }
    make_custom(native, rule, BY_ANALYSIS);
    return "instructions, checked by the call before the return address";
}

static bool is_signal_return(const pu_rule *rule) {
    return rule->kind == PU_RULE_CUSTOM && rule->detail[0] == BY_SIGNAL_FRAME;
}

static pu_reason resolve_in_module(pu_native *native, const pu_code *code, const pu_walk *walk, pu_rule *rule) {
    pu_module *module = code->module;
    /* A call that never returns may be the last instruction of its function. */
    uint64_t address = walk->pc - module->bias - !walk->interrupted;
    pu_fde fde;
    bool has_fde = pu_module_fde(module, address, &fde);
    if (!has_fde && !module->has_asked_for_tables && pu_landmark_at(code, walk->pc) == PU_NO_LANDMARK) {
        module->has_asked_for_tables = true;
        return pu_ask(&native->base, PU_NATIVE_WANTS_TABLES, module->id);
    }
    const char *how =
        (has_fde ? by_row(native, code, walk, &fde, rule) : NULL) ?: by_instructions(native, code, walk, rule);
    rule->owner = module->identity;
    if (is_signal_return(rule))
        rule->site = pu_native_site(native, module, walk->pc - module->bias, NULL, how);
    else
        rule->site = pu_native_site(native, module, address, has_fde ? &fde : NULL, how);
    return PU_OK;
}

/* A signal handler may return to the very start of a mapping. */
static bool find_code(pu_native *native, const pu_walk *walk, pu_code *code) {
    return pu_code_at(native, walk->pc - !walk->interrupted, code) || pu_code_at(native, walk->pc, code);
}

typedef struct {
    pu_resolver base;
    pu_native *native;
    /* For each of its sites, the identity. */
    pu_map owners;
} generated_resolver;

/* Generated code comes and goes unannounced, so its rule rests on the instructions around the pc. */
static pu_reason resolve_generated(pu_resolver *self, pu_walk *walk, pu_rule *rule) {
    pu_native *native = ((generated_resolver *)self)->native;
    pu_code code;
    if (!find_code(native, walk, &code) || code.module)
        return PU_UNKNOWN_CODE;
    /* A library may have taken the place of the whole range. */
    if (pu_native_ask_for_mappings(native, code.range.start) == PU_ASKED)
        return PU_ASKED;
    pu_witness witnesses[2];
    size_t count = 0;
    for (uint64_t address = walk->pc - 8; address != walk->pc + 8; address += 8) {
        pu_cursor bytes = pu_code_bytes(&code, address, 8);
        witnesses[count] = (pu_witness){address, pu_cursor_unsigned(&bytes, 8), 8};
        count += !bytes.failed;
    }
    if (!count)
        return PU_UNREADABLE;
    const char *how = by_instructions(native, &code, walk, rule);
    rule->owner = pu_identity_create(&native->base, PU_CHECK_EVERY_BATCH, witnesses, count, NULL);
    rule->site = pu_native_site(native, NULL, walk->pc - !walk->interrupted, NULL, how);
    pu_map_put(&((generated_resolver *)self)->owners, rule->site, rule->owner);
    native->has_generated_rules = true;
    self->is_patient = false;
    return PU_OK;
}

/* Once code has been found replaced, what was first read after a sample may not be what that sample ran. */
static void review_generated(pu_resolver *self, const pu_sample *samples, pu_stack *stacks, size_t count) {
    const pu_map *owners = &((generated_resolver *)self)->owners;
    const pu_identities *identities = &self->walker->identities;
    for (size_t i = 0; owners->count && i < count; i++) {
        const uint64_t time_ns = samples[i].time_ns;
        for (uint32_t depth = 0; time_ns && time_ns < identities->failed_ns && depth < stacks[i].count; depth++) {
            const uint64_t owner = pu_map_get(owners, stacks[i].entries[depth].site);
            if (owner && identities->all.items[owner].read_ns > time_ns)
                stacks[i] = (pu_stack){stacks[i].entries, depth, PU_CODE_CHANGED};
        }
    }
}

static pu_reason resolve(pu_resolver *self, pu_walk *walk, pu_rule *rule) {
    pu_native *native = (pu_native *)self;
    pu_code code;
    if (!find_code(native, walk, &code))
        return pu_native_ask_for_mappings(native, walk->pc);
    return code.module ? resolve_in_module(native, &code, walk, rule) : PU_UNKNOWN_CODE;
}

/* The way to a pc's entry leads through memory that is not in the processor's cache, so all take each step together. */
static void foresee(pu_resolver *self, const uint64_t *keys, size_t count) {
    pu_module *modules[count];
    uint64_t addresses[count];
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t address = pu_key_address(keys[i]) - !(keys[i] & PU_KEY_INTERRUPTED);
        pu_module *module = pu_native_module_at((pu_native *)self, address);
        if (module && module->table_count) {
            pu_cfi_prefetch_pairs(module->tables, address - module->bias);
            modules[found] = module;
            addresses[found++] = address - module->bias;
        }
    }
    for (size_t i = 0; i < found; i++)
        pu_map_prefetch(&modules[i]->sites, pu_cfi_prefetch_entry(modules[i]->tables, addresses[i]));
}

bool pu_native_describe(pu_native *native, const pu_walk *walk, pu_described_frame *frame) {
    pu_module *module = pu_native_module_at(native, walk->pc - !walk->interrupted);
    if (!module)
        return false;
    uint64_t address = walk->pc - module->bias - !walk->interrupted;
    size_t number = pu_map_get(&module->description_numbers, address);
    if (number) {
        *frame = module->descriptions.items[number - 1];
        return true;
    }
    pu_fde fde;
    if (!pu_module_fde(module, address, &fde) || !pu_cfi_row(&fde, walk->arch, address, &frame->row))
        return false;
    frame->module = module;
    frame->table = fde.table;
    frame->function = (pu_range){fde.function.start + module->bias, fde.function.end + module->bias};
    PU_PUSH(module->descriptions, *frame);
    pu_map_put(&module->description_numbers, address, module->descriptions.count);
    return true;
}

static pu_reason step_by_row(pu_native *native, pu_walk *walk, const pu_rule *rule) {
    pu_described_frame frame;
    if (!pu_native_describe(native, walk, &frame))
        return rule->kind == PU_RULE_CUSTOM ? PU_NO_UNWIND_INFO : pu_walk_apply(walk, rule);
    pu_reason reason = pu_row_step(&frame.row, frame.table, walk);
    bool may_need_fp = frame.row.cfa.kind == PU_IS_EXPRESSION || frame.row.cfa.reg == walk->arch->fp;
    if (reason != PU_UNKNOWN_REGISTER || !may_need_fp || pu_walk_knows(walk, walk->arch->fp))
        return reason;
    reason = pu_recover_fp(native, walk, &frame);
    return reason == PU_OK ? pu_row_step(&frame.row, frame.table, walk) : reason;
}

static pu_reason step_and_check(pu_native *native, pu_walk *walk, pu_rule rule) {
    pu_code code;
    if (rule.kind == PU_RULE_FRAME_POINTER && !pu_walk_knows(walk, walk->arch->fp) &&
        !(find_code(native, walk, &code) && pu_analyse_frame(native, &code, walk, false, &rule)))
        return PU_UNKNOWN_REGISTER;
    pu_reason reason = pu_walk_apply(walk, &rule);
    if (reason != PU_OK)
        return reason;
    /* musl's AArch64 start code jumps on with both registers cleared, so the first frame saves a record of zeros. */
    if (walk->arch->id == PU_AARCH64 && !walk->pc && pu_walk_knows(walk, walk->arch->fp) && !walk->fp)
        return PU_ROOT;
    reason = pu_check_return_address(native, walk->pc);
    if (reason == PU_UNKNOWN_CODE)
        reason = pu_native_ask_for_mappings(native, walk->pc);
    return reason == PU_OK || reason == PU_ASKED ? reason : PU_NO_UNWIND_INFO;
}

static pu_reason step(pu_resolver *self, pu_walk *walk, const pu_rule *rule) {
    pu_native *native = (pu_native *)self;
    pu_walk_emit(walk, rule->site);
    if (rule->kind != PU_RULE_CUSTOM || rule->detail[0] == BY_ROW)
        return step_by_row(native, walk, rule);
    pu_rule inner;
    size_t size;
    memcpy(&inner, pu_interned(&native->inner_rules, rule->detail[1], &size), sizeof inner);
    uint64_t result;
    switch (rule->detail[0]) {
    case BY_SIGNAL_FRAME: return pu_leave_signal_frame(walk);
    case BY_CLONE_RESULT:
        /* Register 0 holds a system call's result on both architectures. */
        return pu_walk_register(walk, 0, &result) && !result ? PU_ROOT : step_and_check(native, walk, inner);
    case BY_LINK_OR_SEARCH:
        return pu_walk_knows(walk, walk->arch->link) || !walk->interrupted ? step_by_row(native, walk, rule)
                                                                           : pu_recover_link(native, walk, &inner);
    default: return step_and_check(native, walk, inner);
    }
}

static pu_reason step_generated(pu_resolver *self, pu_walk *walk, const pu_rule *rule) {
    return step(&((generated_resolver *)self)->native->base, walk, rule);
}

static void release_generated(pu_resolver *self) {
    pu_map_clear(&((generated_resolver *)self)->owners);
}

pu_resolver *pu_generated_create(pu_resolver *native) {
    generated_resolver resolver = {.base = {.rank = PU_RANK_GENERATED,
                                            .resolve = resolve_generated,
                                            .step = step_generated,
                                            .review = review_generated,
                                            .is_patient = true,
                                            .release = release_generated},
                                   .native = (pu_native *)native};
    return pu_duplicate(&resolver, sizeof resolver);
}

static void release(pu_resolver *self) {
    pu_native *native = (pu_native *)self;
    pu_native_free_modules(native);
    pu_interner_clear(&native->inner_rules);
    pu_view_clear(&native->generated_view);
    pu_path_clear(&native->path);
}

pu_resolver *pu_native_create(pu_namer namer, void *context) {
    pu_native *native = pu_allocate(sizeof *native);
    native->base = (pu_resolver){.rank = PU_RANK_NATIVE,
                                 .resolve = resolve,
                                 .step = step,
                                 .foresee = foresee,
                                 .restores_registers = true,
                                 .name = pu_native_name,
                                 .prepare = pu_native_check_modules,
                                 .has_file_code_in = pu_native_has_module_in,
                                 .release = release};
    native->namer = namer;
    native->namer_context = context;
    PU_PUSH(native->modules, NULL);
    return &native->base;
}

/* Makes the rule for a native pc, and takes the steps that no plain rule can. */
#include "native/resolver.h"

#include "native/cfi_step.h"

static uint64_t address_in_function(const pu_module *module, const pu_walk *walk) {
    /* A call that never returns may be the last instruction of its function. */
    return walk->pc - module->bias - !walk->interrupted;
}

static pu_reason resolve(pu_resolver *self, pu_walk *walk, pu_rule *rule) {
    pu_native *native = (pu_native *)self;
    pu_module *module = pu_native_module_at(native, walk->pc - !walk->interrupted);
    if (!module || !pu_native_use_module(native, module))
        return pu_native_ask_for_mappings(native, walk->pc);
    uint64_t address = address_in_function(module, walk);
    pu_fde fde;
    pu_row row;
    bool has_fde = pu_module_fde(module, address, &fde);
    if (!has_fde && !module->has_asked_for_tables) {
        module->has_asked_for_tables = true;
        return pu_ask(self, PU_NATIVE_WANTS_TABLES, module->id);
    }
    rule->owner = module->identity;
    rule->site = pu_native_site(native, module, address, has_fde ? &fde : NULL, "call frame information");
    if (!has_fde || !pu_cfi_row(&fde, walk->arch, address, &row)) {
        rule->kind = PU_RULE_LAST;
        rule->detail[0] = PU_NO_UNWIND_INFO;
    } else if (!pu_row_simplify(&row, walk->arch, rule)) {
        rule->kind = PU_RULE_CUSTOM;
    }
    return PU_OK;
}

static pu_reason step(pu_resolver *self, pu_walk *walk, const pu_rule *rule) {
    pu_module *module = pu_native_module_at((pu_native *)self, walk->pc - !walk->interrupted);
    pu_fde fde;
    pu_row row;
    pu_walk_emit(walk, rule->site);
    uint64_t address = address_in_function(module, walk);
    if (!pu_module_fde(module, address, &fde) || !pu_cfi_row(&fde, walk->arch, address, &row))
        return PU_NO_UNWIND_INFO;
    return pu_row_step(&row, fde.table, walk);
}

static void release(pu_resolver *self) {
    pu_native_free_modules((pu_native *)self);
}

pu_resolver *pu_native_create(pu_namer namer, void *context) {
    pu_native *native = pu_allocate(sizeof *native);
    native->base = (pu_resolver){.rank = PU_RANK_NATIVE,
                                 .resolve = resolve,
                                 .step = step,
                                 .restores_registers = true,
                                 .name = pu_native_name,
                                 .prepare = pu_native_check_modules,
                                 .release = release};
    native->namer = namer;
    native->namer_context = context;
    PU_PUSH(native->modules, NULL);
    return &native->base;
}

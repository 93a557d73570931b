/* The rules for builtins. Each is read and named when it is first seen. */
#include "memory/memory.h"
#include "v8/v8.h"

enum { MAX_BUILTIN_BYTES = 1 << 20 };

/* By the start of the name. */
static const struct {
    const char *prefix;
    pu_v8_role role;
} roles[] = {
    {"InterpreterEntryTrampoline", PU_V8_INTERPRETER},
    {"InterpreterEnterAt", PU_V8_RESUMES},
    {"BaselineOrInterpreterEnterAt", PU_V8_RESUMES},
    {"InterpreterOnStackReplacement_ToBaseline", PU_V8_RESUMES},
    {"BaselineOutOfLinePrologueDeopt", PU_V8_DEOPTIMIZER},
    {"BaselineOutOfLinePrologue", PU_V8_BASELINE_PROLOGUE},
    {"BaselineLeaveFrame", PU_V8_BASELINE_EPILOGUE},
    {"JSEntryTrampoline", PU_V8_PLAIN},
    {"JSConstructEntryTrampoline", PU_V8_PLAIN},
    {"JSEntry", PU_V8_ENTRY},
    {"JSConstructEntry", PU_V8_ENTRY},
    {"JSRunMicrotasksEntry", PU_V8_ENTRY},
    {"DeoptimizationEntry", PU_V8_DEOPTIMIZER},
    {"ContinueTo", PU_V8_DEOPTIMIZER},
    {"", PU_V8_PLAIN},
};

static pu_v8_role role_of(const char *name) {
    size_t i = 0;
    while (strncmp(name, roles[i].prefix, strlen(roles[i].prefix)))
        i++;
    return roles[i].role;
}

static bool load(pu_v8 *v8, uint32_t id, pu_v8_builtin *builtin) {
    /* As V8's symbols call them. */
    char name[160] = "Builtins_", *own = name + strlen(name);
    const pu_v8_builtins *blob = &v8->blob;
    pu_v8_text text = {.start = blob->code + blob->starts[id], .size = blob->starts[id + 1] - blob->starts[id]};
    uint64_t address;
    if (text.size > MAX_BUILTIN_BYTES ||
        !pu_memory_word(v8->heap.memory, blob->records + (uint64_t)id * blob->record_size, &address) ||
        !pu_memory_text(v8->heap.memory, address, own, sizeof name - strlen(name)))
        return false;
    text.bytes = pu_allocate(text.size + 1);
    if (!pu_memory_read(v8->heap.memory, text.start, text.bytes, text.size)) {
        free(text.bytes);
        return false;
    }
    pu_names *names = v8->functions.names;
    pu_function function = {.name = pu_names_text(names, name),
                            .module = pu_names_text(names, blob->module_name),
                            .category = PU_CATEGORY_JS};
    uint32_t site = pu_site_create_named(&v8->base, "V8 builtin", pu_names_single(names, &function, PU_KIND_STUB));
    *builtin = (pu_v8_builtin){id >= blob->first_handler ? PU_V8_HANDLER : role_of(own), site, text};
    return true;
}

static bool locate(const pu_v8 *v8, uint64_t pc, uint32_t *id, uint32_t *offset) {
    const uint32_t *starts = v8->blob.starts;
    for (size_t i = 0; i < v8->builtin_copies.count; i++) {
        uint64_t in_blob = pc - v8->builtin_copies.items[i];
        if (in_blob >= starts[v8->blob.count])
            continue;
        *id = 0;
        for (uint32_t count = v8->blob.count, half; count > 1; count -= half) {
            half = count / 2;
            *id += starts[*id + half] <= in_blob ? half : 0;
        }
        *offset = (uint32_t)in_blob - starts[*id];
        return true;
    }
    return false;
}

/* Where a call leaves its return address in a register, baseline code starts its frame itself. */
static void prologue_rule(pu_v8 *v8, pu_v8_text *text, bool interrupted, uint32_t offset, pu_rule *rule) {
    uint8_t entry_depth = v8->shapes.arch->link != PU_NO_REGISTER;
    pu_v8_replay replay;
    bool returns = pu_v8_plan_return(&v8->shapes, text, offset, &replay);
    uint32_t end = (uint32_t)(v8->shapes.path.end - text->start);
    if (returns && interrupted && pu_v8_builtin_has_frame(&v8->shapes, text, end, entry_depth))
        pu_v8_custom_rule(rule, PU_V8_STEP_BASELINE_PROLOGUE, replay.effects, replay.ending);
    else if (pu_v8_builtin_has_frame(&v8->shapes, text, offset, entry_depth))
        pu_v8_frame_rule(rule);
    else if (returns)
        /* push rcx
         * ret          ; a jump to optimized code, which keeps the processor's stack of returns in step */
        pu_v8_custom_rule(rule, PU_V8_STEP_REPLAY, replay.effects, PU_V8_LEAVES);
    else
        pu_v8_replay_rule(v8, pu_v8_plan_frameless, text, offset, rule);
}

/* A C++ caller needs its exact sp, which only the way back to it gives. */
static void entry_rule(pu_v8 *v8, const pu_v8_text *text, bool interrupted, uint32_t offset, pu_rule *rule) {
    if (interrupted)
        pu_v8_replay_rule(v8, pu_v8_plan_return, text, offset, rule);
    else
        pu_v8_c_frame_rule(&v8->shapes, text, rule);
}

static void plain_rule(pu_v8 *v8, pu_v8_text *text, uint32_t offset, pu_rule *rule) {
    pu_v8_state state = pu_v8_state_at(v8->shapes.arch, text, offset, 0);
    if (pu_v8_builtin_has_frame(&v8->shapes, text, offset, 0))
        pu_v8_frame_rule(rule);
    else if (state.is_shifting && v8->shapes.arch->link == PU_NO_REGISTER)
        pu_v8_custom_rule(rule, PU_V8_STEP_SHIFTING, state.old_sp, 0);
    else
        pu_v8_replay_rule(v8, pu_v8_plan_frameless, text, offset, rule);
}

/* The return address is copied first, and its old slot is overwritten later, with an argument. */
pu_reason pu_v8_step_shifting(pu_v8 *v8, pu_walk *walk, const pu_rule *rule) {
    uint64_t old_sp, pc;
    uint32_t id, offset;
    pu_walk_emit(walk, rule->site);
    if (!pu_walk_register(walk, (uint8_t)rule->detail[1], &old_sp))
        return PU_UNKNOWN_REGISTER;
    pu_reason reason = pu_sample_word(walk->sample, old_sp, &pc);
    if (reason != PU_OK)
        return reason;
    bool is_argument =
        !(uint32_t)pc || (pu_v8_is_pointer(pc) && !locate(v8, pc, &id, &offset) && !pu_v8_is_in_code_space(v8, pc));
    if (is_argument && (reason = pu_sample_word(walk->sample, walk->sp, &pc)) != PU_OK)
        return reason;
    return pu_walk_return(walk, pc, old_sp + PU_V8_WORD);
}

pu_reason pu_v8_resolve_builtin(pu_v8 *v8, pu_walk *walk, pu_rule *rule) {
    uint32_t id, offset;
    if (!locate(v8, walk->pc, &id, &offset))
        return PU_UNKNOWN_CODE;
    pu_v8_builtin *builtin = &v8->builtins[id];
    if (builtin->role == PU_V8_UNSEEN && !load(v8, id, builtin))
        return PU_UNREADABLE;
    pu_v8_text *text = &builtin->text;
    rule->site = builtin->site;
    switch (builtin->role) {
    case PU_V8_UNSEEN:
    case PU_V8_PLAIN: plain_rule(v8, text, offset, rule); break;
    case PU_V8_ENTRY: entry_rule(v8, text, walk->interrupted, offset, rule); break;
    case PU_V8_BASELINE_PROLOGUE: prologue_rule(v8, text, walk->interrupted, offset, rule); break;
    case PU_V8_DEOPTIMIZER:
        /* It makes frames that return to the start of a builtin. */
        if (walk->interrupted || offset)
            pu_v8_last_rule(rule, PU_DEOPTIMIZING);
        else
            pu_v8_frame_rule(rule);
        break;
    default: pu_v8_interpreter_rule(v8, text, offset, builtin->role, rule);
    }
    return PU_OK;
}

/* The two readers of a thread's frames: one copies them in a stop, and one names and places them. */
#include "arch/instruction.h"
#include "cpython/cpython.h"
#include "walk/walker.h"

enum { RECENT_CODES = 256, SAVED_REGISTER_BYTES = 96 };

typedef struct {
    pu_py_reader base;
    uint64_t recent_codes[RECENT_CODES];
} copier;

typedef struct {
    pu_py_reader base;
    pu_cpython *python;
    pu_pseudo_stack *stack;
    /* The youngest physical frame, but for the interrupted one, that an evaluator's address has led to. */
    uint32_t first_caller;
} placer;

/* 0 if it must be asked for, and negative if the thread is gone. */
static int32_t inner_tid_of(const pu_cpython *python, int32_t tid) {
    return python->in_other_pid_namespace ? (int32_t)pu_fixed_map_get(&python->inner_tids, (uint64_t)tid) : tid;
}

static pu_reason copy_frame(pu_py_reader *reader, const pu_py_frame *frame) {
    const pu_copies *copies = reader->sample->copies;
    if (copies->capacity - copies->size < 2 * PU_MAX_NAME_BYTES)
        return PU_TRUNCATED;
    uint64_t *recent = &((copier *)reader)->recent_codes[pu_hash(frame->code) % RECENT_CODES];
    if (*recent == frame->code)
        return PU_OK;
    *recent = frame->code;
    return pu_py_copy_code(reader->python, reader->sample, frame->code);
}

static void copy_heap_frames(const pu_resolver *self, const pu_sample *sample) {
    const pu_cpython *python = (const pu_cpython *)self;
    copier copier = {.base = {.python = python, .sample = sample, .frame = copy_frame}};
    if (sample->copies)
        pu_py_read_thread(&copier.base, inner_tid_of(python, sample->tid));
}

static pu_reason name_frame(pu_py_reader *reader, const pu_py_frame *frame) {
    pu_cpython *python = ((placer *)reader)->python;
    uint32_t site = 0;
    pu_reason reason = pu_py_frame_site(python, reader->sample, frame, &site);
    if (site)
        PU_PUSH(python->frames, {site, frame->is_idle});
    return reason;
}

/* Moves `count` of the named frames, from `first` on, into the native frame that holds the address. */
static void place_frames(placer *placer, size_t first, size_t count, uint64_t address) {
    pu_pseudo_stack *stack = placer->stack;
    uint32_t holder = pu_pseudo_holder(stack, address);
    if (holder)
        placer->first_caller = PU_MIN(placer->first_caller, holder);
    uint64_t sp = holder < stack->physical_count ? stack->physical[holder].sp : address;
    for (size_t i = first; i < first + count; i++)
        pu_pseudo_add(stack,
                      (pu_pseudo_frame){sp, holder, PU_INSTEAD_OF_HOLDER, placer->python->frames.items[i].site, 0});
}

static pu_reason place_group(pu_py_reader *reader, uint64_t evaluator) {
    placer *self = (placer *)reader;
    place_frames(self, 0, self->python->frames.count, evaluator);
    self->python->frames.count = 0;
    return PU_OK;
}

/* greenlet has CFrames of its own, which no evaluator holds. */
static pu_reason note_evaluator(pu_py_reader *reader, uint64_t evaluator) {
    placer *self = (placer *)reader;
    uint32_t holder = pu_pseudo_holder(self->stack, evaluator);
    if (holder == self->stack->physical_count ||
        pu_code_range_holds(self->python->module, self->stack->physical[holder].pc))
        PU_PUSH(self->python->evaluators, evaluator);
    return PU_OK;
}

/* In 3.10 nothing ties a frame to its evaluator but their order. The youngest evaluator may be yet to link its frame
 * in, and a generator that an exception is thrown through has none. */
static pu_reason pair_frames_with_evaluators(pu_py_reader *reader) {
    placer *self = (placer *)reader;
    pu_cpython *python = self->python;
    size_t frames = python->frames.count, evaluators = python->evaluators.count;
    python->frames.count = python->evaluators.count = 0;
    bool is_entering = evaluators == frames + 1 && !pu_pseudo_holder(self->stack, python->evaluators.items[0]);
    if (!evaluators || (evaluators > frames && !is_entering))
        return PU_BAD_FRAME;
    while (frames) {
        size_t count = 1;
        while (frames - count >= evaluators && (evaluators == 1 || python->frames.items[frames - count - 1].is_idle))
            count++;
        frames -= count;
        place_frames(self, frames, count, python->evaluators.items[--evaluators]);
    }
    return PU_OK;
}

static uint64_t size_of_frame(const pu_pseudo_stack *stack, uint32_t index) {
    return index + 1 < stack->physical_count ? stack->physical[index + 1].sp - stack->physical[index].sp : 0;
}

/* As it starts, the evaluator may publish a link before it has written it, and what was left there by an earlier call
 * can look sound. So the link must lead to the next evaluator on the machine stack, known by the size of its frame. */
static bool follows_stale_link(const placer *placer) {
    const pu_pseudo_stack *stack = placer->stack;
    const uint64_t size = size_of_frame(stack, 0);
    if (!pu_py_is_entering_evaluator(placer->python, stack->sample) || size <= SAVED_REGISTER_BYTES)
        return false;
    uint32_t next = 1;
    while (next < stack->physical_count && (size_of_frame(stack, next) != size ||
                                            !pu_code_range_holds(placer->python->module, stack->physical[next].pc)))
        next++;
    return placer->first_caller != next;
}

static pu_reason place_thread(pu_cpython *python, pu_pseudo_stack *stack, int32_t inner_tid) {
    const bool by_pairs = python->layout.grouping == PU_CPYTHON_CALL_PER_FRAME;
    placer placer = {.base = {.python = python,
                              .sample = stack->sample,
                              .frame = name_frame,
                              .evaluator = by_pairs ? note_evaluator : place_group,
                              .end = by_pairs ? pair_frames_with_evaluators : NULL,
                              .found_states = &python->thread_states},
                     .python = python,
                     .stack = stack,
                     .first_caller = stack->physical_count};
    python->visit++;
    python->frames.count = python->evaluators.count = 0;
    pu_reason reason = pu_py_read_thread(&placer.base, inner_tid);
    return reason == PU_OK && follows_stale_link(&placer) ? PU_BAD_FRAME : reason;
}

static pu_reason add_frames(pu_resolver *self, pu_pseudo_stack *stack) {
    pu_cpython *python = (pu_cpython *)self;
    const pu_sample *sample = stack->sample;
    const bool was_still = sample->held || sample->copies;
    if ((stack->complete || !was_still) && !pu_pseudo_passes_through(stack, python->module))
        return PU_OK;
    if (!was_still)
        return PU_HEAP_FRAMES;
    const int32_t inner_tid = inner_tid_of(python, sample->tid);
    if (!inner_tid)
        pu_ask(self, PU_CPYTHON_WANTS_THREAD_ID, (uint64_t)sample->tid);
    const size_t others = stack->frames.count;
    pu_reason reason = place_thread(python, stack, inner_tid);
    if (reason == PU_OK)
        return inner_tid > 0 || stack->frames.count > others ? PU_OK : PU_HEAP_FRAMES;
    /* Groups that were placed before the copies ran out are sound. Those of a torn chain need not be. */
    if (reason == PU_BAD_FRAME || reason == PU_UNREADABLE || pu_py_is_entering_evaluator(python, sample))
        stack->frames.count = others;
    return reason == PU_TRUNCATED ? PU_HEAP_FRAMES : reason;
}

static void release(pu_resolver *self) {
    pu_cpython *python = (pu_cpython *)self;
    pu_py_release_codes(python);
    free(python->frames.items);
    free(python->evaluators.items);
    free(python->scratch.items);
}

static pu_code_range find_prologue(const pu_walker *walker, uint64_t start) {
    uint8_t code[PU_PY_ENTRY_BYTES];
    size_t size = pu_memory_read_some(walker->memory, start, code, sizeof code), end = 0;
    pu_instruction next;
    while (end < size && walker->arch->decode(code + end, size - end, start + end, &next) &&
           (next.flow == PU_FLOW_NEXT || next.flow == PU_FLOW_BRANCH))
        end += next.length;
    return (pu_code_range){start, start + end};
}

static uint32_t bytes_to_hold(const uint32_t *offsets, size_t count) {
    uint32_t last = 0;
    for (size_t i = 0; i < count; i++)
        last = PU_MAX(last, offsets[i]);
    return (last & ~7u) + 8;
}

#define BYTES_TO_HOLD(...) bytes_to_hold((uint32_t[]){__VA_ARGS__}, PU_COUNT(((uint32_t[]){__VA_ARGS__})))

pu_resolver *pu_cpython_create(const pu_walker *walker, const pu_cpython_layout *at,
                               const pu_cpython_addresses *addresses, bool in_other_pid_namespace) {
    pu_cpython *python = pu_allocate(sizeof *python);
    python->base = (pu_resolver){.pseudo_frames = add_frames,
                                 .copy_heap_frames = copy_heap_frames,
                                 .expects_heap_frames = true,
                                 .forget = pu_py_forget_code,
                                 .release = release};
    python->layout = *at;
    python->thread_bytes = BYTES_TO_HOLD(at->thread_previous, at->thread_next, at->thread_interpreter,
                                         at->thread_cframe, at->thread_frame, at->thread_id, at->thread_pthread);
    python->frame_bytes = BYTES_TO_HOLD(at->frame_previous, at->frame_code, at->frame_instruction, at->frame_owner,
                                        at->frame_is_entry, at->frame_stack_depth, at->frame_bytecode_copy);
    python->code_bytes = BYTES_TO_HOLD(at->object_type, at->code_name, at->code_file, at->code_line_table,
                                       at->code_first_line, at->code_version);
    python->runtime = addresses->runtime;
    python->code_type = addresses->code_type;
    python->evaluator = addresses->evaluator;
    python->prologue = find_prologue(walker, addresses->evaluator);
    python->module = (pu_code_range){addresses->module_start, addresses->module_end};
    python->in_other_pid_namespace = in_other_pid_namespace;
    return &python->base;
}

void pu_cpython_set_thread_id(pu_resolver *cpython, int32_t tid, int32_t inner_tid) {
    pu_fixed_map_put(&((pu_cpython *)cpython)->inner_tids, (uint64_t)tid, (uint32_t)inner_tid);
}

void pu_cpython_list_threads(pu_resolver *cpython) {
    pu_cpython *python = (pu_cpython *)cpython;
    /* With no id and no stack, it is no thread. */
    pu_sample now = {.held = cpython->walker->memory};
    pu_py_reader reader = {.python = python, .sample = &now, .found_states = &python->thread_states};
    pu_py_read_thread(&reader, 0);
}

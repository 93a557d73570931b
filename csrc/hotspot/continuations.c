/* Virtual threads. After a yield only the youngest frames are put back on the stack. The oldest of those returns to a
 * barrier, and its saved fp is that of the frame that entered the continuation. The frames in between lie in a list of
 * chunks on the Java heap, laid out as on a stack, but with the interpreter's pointers made relative. */
#include "hotspot/hotspot.h"
#include "hotspot/objects.h"

enum { MAX_EMPTY_CHUNKS = 256, MAX_CHUNKS = 1 << 16, MAX_CHUNK_WORDS = 1 << 24, COPY_BYTES = 4096 };

typedef struct {
    uint64_t sp, end;
} chunk_frames;

typedef pu_reason chunk_visitor(const hs_resolver *hs, void *context, chunk_frames frames);

void pu_hotspot_set_continuations(pu_resolver *hotspot, const pu_hotspot_continuation_layout *layout) {
    hs_resolver *hs = (hs_resolver *)hotspot;
    hs_blob *entry;
    hs->continuations = *layout;
    hs->continuations_described = true;
    /* What is learned here is never checked again, so it must not come from dead code that lay there before. */
    const hs_blob *cached = hs_cached_blob(hs, layout->entry_code);
    if (cached)
        pu_identity_retire(hs->base.walker, cached->subject.identity);
    if (layout->entry_code && hs_find_blob(hs, layout->entry_code, &entry) == PU_OK) {
        hs->entry_pc = hs_after_call(hs, entry, HS_FIRST_CALL);
        hs->entry_frame_size = (uint64_t)entry->frame_size;
    }
}

static pu_reason read_words(const pu_sample *sample, uint64_t chunk, pu_field field, uint64_t *bytes) {
    *bytes = 0;
    pu_reason reason = field.size ? pu_sample_read(sample, chunk + field.offset, bytes, field.size) : PU_OK;
    if (*bytes > MAX_CHUNK_WORDS)
        return PU_BAD_FRAME;
    *bytes *= HS_WORD;
    return reason;
}

static pu_reason find_frames(const pu_hotspot_continuation_layout *layout, const pu_sample *sample, uint64_t chunk,
                             chunk_frames *frames) {
    uint64_t class, sp, end, arguments;
    pu_reason reason;
    if ((reason = hs_read_class(&layout->objects, sample, chunk, &class)) != PU_OK ||
        (reason = read_words(sample, chunk, layout->sp, &sp)) != PU_OK ||
        (reason = read_words(sample, chunk, layout->bottom.size ? layout->bottom : layout->size, &end)) != PU_OK ||
        (reason = read_words(sample, chunk, layout->argument_size, &arguments)) != PU_OK)
        return reason;
    *frames = (chunk_frames){chunk + layout->stack + sp, chunk + layout->stack + end - arguments};
    return class == layout->chunk_class && arguments <= end ? PU_OK : PU_BAD_FRAME;
}

static uint64_t entry_sp(const hs_resolver *hs, uint64_t entry_fp) {
    return entry_fp + 2 * HS_WORD - hs->entry_frame_size;
}

static pu_reason find_continuation(const hs_resolver *hs, const pu_sample *sample, uint64_t entry_fp,
                                   uint64_t *object) {
    const pu_hotspot_continuation_layout *layout = &hs->continuations;
    uint64_t slot = entry_sp(hs, entry_fp) + layout->entry_continuation, class;
    uint8_t collecting;
    pu_reason reason;
    if ((reason = pu_sample_read(sample, layout->collecting_flag, &collecting, 1)) != PU_OK ||
        (reason = hs_read_reference(&layout->objects, sample, slot, HS_IN_STACK, true, object)) != PU_OK ||
        (reason = hs_read_class(&layout->objects, sample, *object, &class)) != PU_OK ||
        (reason = pu_sample_word(sample, class + layout->base_class, &class)) != PU_OK)
        return reason;
    return collecting ? PU_HEAP_FRAMES : class == layout->continuation_class ? PU_OK : PU_BAD_FRAME;
}

/* The JVM unlinks empty chunks. They have a limit of their own because no visitor sees them, and a thread may be
 * waiting. */
static pu_reason visit_chunks(const hs_resolver *hs, const pu_sample *sample, uint64_t entry_fp, chunk_visitor *visit,
                              void *context) {
    const pu_hotspot_continuation_layout *layout = &hs->continuations;
    uint64_t object;
    pu_reason reason = find_continuation(hs, sample, entry_fp, &object);
    if (reason != PU_OK)
        return reason;
    for (size_t seen = 0, empty = 0; seen < MAX_CHUNKS && empty < MAX_EMPTY_CHUNKS; seen++) {
        chunk_frames frames;
        uint64_t link = object + (seen ? layout->parent : layout->tail);
        if ((reason = hs_read_reference(&layout->objects, sample, link, HS_IN_FIELD, true, &object)) != PU_OK ||
            !object)
            return reason;
        if ((reason = find_frames(layout, sample, object, &frames)) != PU_OK ||
            (frames.sp < frames.end && (reason = visit(hs, context, frames)) != PU_OK))
            return reason;
        empty += frames.sp >= frames.end;
    }
    return PU_TOO_DEEP;
}

/* A slot that holds a distance in words from `origin`. */
static pu_reason read_relative(const pu_sample *sample, uint64_t origin, int slot, uint64_t *address) {
    pu_reason reason = pu_sample_word(sample, origin + (uint64_t)(slot * HS_WORD), address);
    *address = origin + *address * HS_WORD;
    return reason;
}

/* Where a frame in a chunk starts, and where it started before its interpreted callee made room for locals. */
typedef struct {
    uint64_t sp, unextended_sp;
} chunk_position;

static pu_reason pass_interpreted(hs_resolver *hs, pu_walk *walk, chunk_position *at, uint64_t end) {
    const pu_hotspot_interpreter_layout *layout = &hs->layout.interpreter;
    uint64_t fp = 0, method, bcp, locals = 0;
    pu_reason reason;
    if ((reason = read_relative(walk->sample, at->sp - 2 * HS_WORD, 0, &fp)) != PU_OK || fp < at->sp || fp >= end)
        return reason != PU_OK ? reason : PU_BAD_FRAME;
    if ((reason = pu_sample_word(walk->sample, fp + (uint64_t)(layout->method_slot * HS_WORD), &method)) != PU_OK ||
        (reason = pu_sample_word(walk->sample, fp + (uint64_t)(layout->bcp_slot * HS_WORD), &bcp)) != PU_OK ||
        (reason = read_relative(walk->sample, fp, layout->bcp_slot + 1, &locals)) != PU_OK ||
        (reason = read_relative(walk->sample, fp, layout->sender_sp_slot, &at->unextended_sp)) != PU_OK)
        return reason;
    at->sp = locals + HS_WORD >= end ? end : fp + 2 * HS_WORD;
    return hs_emit_interpreted(hs, walk, method, bcp);
}

static pu_reason pass_compiled(hs_resolver *hs, pu_walk *walk, pu_rule *rule, chunk_position *at, uint64_t end) {
    pu_reason reason;
    if (rule->kind == PU_RULE_CUSTOM && rule->detail[0] == HS_DEOPTIMIZED) {
        uint64_t shown_sp = walk->sp;
        walk->sp = at->unextended_sp;
        reason = hs_step_deoptimized(walk, rule);
        walk->sp = shown_sp;
        if (reason != PU_OK || (reason = pu_walk_find_rule(walk, rule)) != PU_OK)
            return reason;
    }
    hs_blob *blob;
    if ((reason = hs_find_blob(hs, walk->pc, &blob)) != PU_OK ||
        at->unextended_sp + (uint64_t)blob->frame_size <= at->sp)
        return reason != PU_OK ? reason : PU_BAD_FRAME;
    pu_walk_emit(walk, rule->site);
    at->sp = at->unextended_sp += (uint64_t)blob->frame_size;
    if (at->sp >= end - 2 * HS_WORD)
        at->sp = end;
    return PU_OK;
}

static pu_reason walk_chunk(const hs_resolver *shared, void *context, chunk_frames frames) {
    pu_walk *walk = context;
    hs_resolver *hs = (hs_resolver *)walk->walker->resolvers[shared->base.id];
    for (chunk_position at = {frames.sp, frames.sp}; at.sp < frames.end;) {
        pu_rule rule;
        pu_reason reason = pu_sample_word(walk->sample, at.sp - HS_WORD, &walk->pc);
        walk->pc &= walk->walker->code_mask;
        if (reason != PU_OK || (reason = pu_walk_find_rule(walk, &rule)) != PU_OK)
            return reason;
        if (walk->entries->count >= PU_MAX_DEPTH)
            return PU_TOO_DEEP;
        bool interpreted = walk->pc - hs->interpreter.start < hs->interpreter.size;
        reason =
            interpreted ? pass_interpreted(hs, walk, &at, frames.end) : pass_compiled(hs, walk, &rule, &at, frames.end);
        if (reason != PU_OK)
            return reason;
    }
    return PU_OK;
}

/* Whether a frame on the heap waits for a Java method. If not, the thread was taken off its carrier right there. */
static bool calls_java(hs_resolver *hs, uint64_t pc) {
    hs_blob *blob;
    if (pc - hs->interpreter.start < hs->interpreter.size)
        return hs_interpreter_state(hs, pc) & HS_AFTER_INVOKE;
    return hs_find_blob(hs, pc, &blob) == PU_OK && blob->kind == HS_METHOD;
}

/* A yield copies the stack's frames into a chunk, and then makes them part of it with one store. From then on the
 * chunk starts with the caller of doYield, and those frames are there twice. */
static pu_reason drop_frozen_frames(hs_resolver *hs, pu_walk *walk, size_t first_on_heap) {
    pu_entry *entries = walk->entries->items;
    size_t count = walk->entries->count - first_on_heap, caller = hs->yield_entry + 1;
    if (!calls_java(hs, entries[first_on_heap].pc)) {
        walk->entries->count = first_on_heap;
        return PU_HEAP_FRAMES;
    }
    if (walk->marks >> hs->base.id & 1 && caller < first_on_heap && entries[caller].pc == entries[first_on_heap].pc) {
        size_t doubled = PU_MIN(first_on_heap - caller, count);
        memmove(entries + first_on_heap, entries + first_on_heap + doubled, (count - doubled) * sizeof *entries);
        walk->entries->count -= doubled;
    }
    return PU_OK;
}

pu_reason hs_step_continuation(hs_resolver *hs, pu_walk *walk, const pu_rule *rule) {
    bool is_barrier = hs_callee_is_java(hs, walk);
    if (!is_barrier)
        pu_walk_emit(walk, rule->site);
    if (!hs->entry_pc)
        return hs->continuations_described ? PU_NO_UNWIND_INFO
                                           : pu_ask(&hs->base, PU_HOTSPOT_DESCRIBE_CONTINUATIONS, 0);
    if (!pu_walk_knows(walk, hs->arch->fp))
        return PU_UNKNOWN_REGISTER;
    uint64_t sp = entry_sp(hs, walk->fp);
    if (sp < walk->sp)
        return PU_BAD_FRAME;
    /* Frames on the heap have no place on the stack, so they are given the entry frame's. */
    walk->sp = sp;
    walk->interrupted = false;
    walk->known = (uint32_t)1 << hs->arch->fp;
    size_t first_on_heap = walk->entries->count;
    pu_reason reason = visit_chunks(hs, walk->sample, walk->fp, walk_chunk, walk);
    if (is_barrier && walk->entries->count > first_on_heap && drop_frozen_frames(hs, walk, first_on_heap) != PU_OK)
        return PU_HEAP_FRAMES;
    walk->pc = hs->entry_pc;
    return reason == PU_TRUNCATED ? PU_HEAP_FRAMES : reason;
}

/* The thread waits meanwhile, so this gives up as soon as the sample's copies are full. */
static pu_reason copy_chunk(const hs_resolver *hs, void *context, chunk_frames frames) {
    const pu_sample *sample = context;
    uint8_t bytes[COPY_BYTES];
    (void)hs;
    for (uint64_t at = frames.sp - 2 * HS_WORD; at < frames.end; at += sizeof bytes) {
        size_t before = sample->copies->size;
        pu_sample_read(sample, at, bytes, PU_MIN(sizeof bytes, frames.end - at));
        if (sample->copies->size == before)
            return PU_TRUNCATED;
    }
    return PU_OK;
}

static bool in_continuation_code(const hs_resolver *hs, uint64_t pc) {
    pc &= hs->base.walker->code_mask;
    return pc >= hs->continuation_code_start && pc < hs->continuation_code_end;
}

/* There is no time to walk here. Any word that looks like a barrier is tried; a stale one only wastes a few reads. */
void hs_copy_continuations(const pu_resolver *self, const pu_sample *sample) {
    const hs_resolver *hs = (const hs_resolver *)self;
    if (!hs->entry_pc)
        return;
    uint64_t fp = sample->registers.values[hs->arch->fp], copied = 0;
    bool fp_may_be_entry = in_continuation_code(hs, sample->registers.pc);
    for (size_t at = HS_WORD; at + HS_WORD <= sample->stack_size; at += HS_WORD) {
        if (!in_continuation_code(hs, pu_load(sample->stack + at, HS_WORD)))
            continue;
        fp_may_be_entry = true;
        uint64_t saved_fp = pu_load(sample->stack + at - HS_WORD, HS_WORD);
        if (saved_fp != copied && saved_fp - sample->stack_address < sample->stack_size)
            visit_chunks(hs, sample, copied = saved_fp, copy_chunk, (void *)sample);
    }
    if (fp_may_be_entry && fp != copied && fp - sample->stack_address < sample->stack_size)
        visit_chunks(hs, sample, fp, copy_chunk, (void *)sample);
}

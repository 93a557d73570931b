/* Feeds the merge step from a walk.
 *
 * The merge is given positions in the physical stack rather than bare addresses. They sort alike, but positions also
 * hold where a signal handler runs on a stack of its own, and where two frames share an address. */
#include "include/merge.h"
#include "walk/walker.h"

enum { PLACES = PU_CALLER_OF_HOLDER + 1, RED_ZONE_BYTES = 128 };

static uint64_t position_of(uint32_t holder, pu_pseudo_place place) {
    return PU_MERGE_DROPPED + 1 + (uint64_t)holder * PLACES + place;
}

bool pu_pseudo_passes_through(const pu_pseudo_stack *stack, pu_code_range range) {
    for (size_t i = 0; i < stack->physical_count; i++)
        if (pu_code_range_holds(range, stack->physical[i].pc))
            return true;
    return false;
}

uint32_t pu_pseudo_holder(const pu_pseudo_stack *stack, uint64_t address) {
    uint32_t low = stack->own_stack_start, high = stack->physical_count - 1;
    if (address < stack->physical[low].sp)
        return stack->physical[low].sp - address <= RED_ZONE_BYTES ? low : stack->physical_count;
    /* Nothing says where the last frame ends. */
    if (address >= stack->physical[high].sp)
        return stack->physical_count;
    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        *(stack->physical[middle].sp <= address ? &low : &high) = middle;
    }
    return low;
}

uint32_t pu_pseudo_site(pu_resolver *resolver, const char *how, const pu_function *function, pu_kind kind,
                        uint32_t line) {
    pu_names *names = resolver->walker->names;
    pu_frame frame = {.function = pu_names_function(names, function), .line = line, .kind = kind};
    uint32_t run = pu_names_run(names, &(uint32_t){pu_names_frame(names, &frame)}, 1);
    pu_map *sites = &resolver->walker->pseudo.sites_by_run;
    uint32_t site = (uint32_t)pu_map_get(sites, run);
    if (!site)
        pu_map_put(sites, run, site = pu_site_create_named(resolver, how, run));
    return site;
}

static int by_age(const void *left, const void *right) {
    const pu_pseudo_frame *a = left, *b = right;
    uint64_t at_a = position_of(a->holder, a->place), at_b = position_of(b->holder, b->place);
    return at_a != at_b ? (at_a > at_b) - (at_a < at_b) : (a->sequence > b->sequence) - (a->sequence < b->sequence);
}

/* Only the frames of several sources need it. */
static void sort_youngest_first(pu_pseudo_stack *stack) {
    for (size_t i = 1; i < stack->frames.count; i++) {
        if (by_age(&stack->frames.items[i - 1], &stack->frames.items[i]) > 0) {
            qsort(stack->frames.items, stack->frames.count, sizeof *stack->frames.items, by_age);
            return;
        }
    }
}

/* Pseudo frames that the walk did not reach are certain all the same, but they did not call its last frame. */
static bool mark_gap(pu_pseudo_stack *stack, pu_resolver *resolver) {
    bool any_beyond = false;
    for (size_t i = 0; i < stack->frames.count; i++)
        any_beyond |= stack->frames.items[i].holder == stack->physical_count;
    if (!any_beyond)
        return false;
    pu_function gap = {.name = pu_names_text(resolver->walker->names, "(frames missing)"),
                       .category = PU_CATEGORY_NATIVE};
    uint32_t last = stack->physical_count - 1;
    uint32_t site = pu_pseudo_site(resolver, "not unwound", &gap, PU_KIND_STUB, 0);
    pu_pseudo_add(stack, (pu_pseudo_frame){stack->physical[last].sp, last, PU_CALLER_OF_HOLDER, site, 0});
    return true;
}

static void merge_frames(pu_pseudo_stack *stack) {
    const size_t physical_count = stack->physical_count, total = physical_count + stack->frames.count;
    PU_RESERVE(stack->positions, total);
    PU_RESERVE(stack->order, total);
    PU_RESERVE(stack->merged, total);
    for (uint32_t i = 0; i < physical_count; i++)
        stack->positions.items[i] = position_of(i, PU_INSTEAD_OF_HOLDER);
    for (size_t i = 0; i < stack->frames.count; i++)
        stack->positions.items[total - 1 - i] =
            position_of(stack->frames.items[i].holder, stack->frames.items[i].place);
    pu_merge_input input = {stack->positions.items, physical_count, 0, stack->frames.count};
    stack->merged.count = pu_merge(&input, stack->order.items);
    for (size_t i = 0; i < stack->merged.count; i++) {
        uint32_t index = stack->order.items[i];
        if (index < physical_count) {
            stack->merged.items[i] = stack->physical[index];
            continue;
        }
        const pu_pseudo_frame *frame = &stack->frames.items[total - 1 - index];
        uint64_t pc = frame->holder < physical_count ? stack->physical[frame->holder].pc : 0;
        stack->merged.items[i] = (pu_entry){pc, frame->sp, frame->site};
    }
}

static void begin(pu_pseudo_stack *stack, const pu_sample *sample, const pu_entry *physical, size_t count) {
    stack->sample = sample;
    stack->physical = physical;
    stack->physical_count = (uint32_t)count;
    stack->frames.count = stack->merged.count = 0;
    uint32_t start = stack->physical_count - 1;
    while (start && physical[start - 1].sp <= physical[start].sp)
        start--;
    stack->own_stack_start = start;
}

pu_reason pu_pseudo_merge(pu_walker *walker, const pu_sample *sample, pu_entries *entries, pu_reason reason) {
    pu_pseudo_stack *stack = &walker->pseudo;
    const size_t end = entries->count;
    if (reason == PU_ASKED)
        return reason;
    /* A walk that found nothing still has a place where it began. */
    if (!end)
        PU_PUSH(*entries, {sample->registers.pc, sample->registers.values[walker->arch->sp], 0});
    begin(stack, sample, entries->items, entries->count);
    stack->complete = reason == PU_ROOT;
    for (size_t i = 0; i < walker->resolver_count; i++) {
        pu_resolver *resolver = walker->resolvers[i];
        pu_reason found = resolver->pseudo_frames ? resolver->pseudo_frames(resolver, stack) : PU_OK;
        /* The recorder must hear of heap frames even where the walk has failed for another reason. */
        if (found != PU_OK && (reason == PU_ROOT || found == PU_HEAP_FRAMES))
            reason = found;
    }
    if (!stack->frames.count) {
        entries->count = end;
        return reason;
    }
    if (mark_gap(stack, walker->resolvers[0]) && reason == PU_ROOT)
        reason = PU_NO_UNWIND_INFO;
    sort_youngest_first(stack);
    merge_frames(stack);
    size_t count = PU_MIN(stack->merged.count, PU_MAX_DEPTH);
    entries->count = 0;
    PU_RESERVE(*entries, count);
    memcpy(entries->items, stack->merged.items, count * sizeof(pu_entry));
    entries->count = count;
    return count < stack->merged.count ? PU_TOO_DEEP : reason;
}

void pu_pseudo_clear(pu_pseudo_stack *stack) {
    free(stack->frames.items);
    free(stack->positions.items);
    free(stack->order.items);
    free(stack->merged.items);
    pu_map_clear(&stack->sites_by_run);
}

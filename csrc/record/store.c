/* The tree is kept by runs, one node for each physical frame, and only spelled out by frames when it is taken. */
#include "include/store.h"

#include <math.h>

#include "base/map.h"
#include "walk/walker.h"

typedef struct {
    int32_t parent;
    uint32_t run;
    /* Most nodes get one child, made right after them. Only later children are in the map. 0 if there is none. */
    int32_t first_child;
    /* Both are of the whole path from the root. */
    uint32_t frame_count : 31, has_approximate : 1;
} node;

typedef struct {
    uint32_t run;
    int32_t node;
} step;

struct pu_trail {
    /* Oldest first. Their nodes are those of the tree's `generation`. */
    PU_VECTOR(step) steps;
    uint32_t generation;
    pu_reason reason;
};

struct pu_store {
    pu_names *names;
    PU_VECTOR(node) nodes;
    pu_map children;
    uint32_t generation;
    PU_VECTOR(pu_row) rows;
    PU_VECTOR(pu_store_thread) threads;
    pu_store_totals totals;
};

pu_store *pu_store_create(pu_names *names) {
    return pu_duplicate(&(pu_store){.names = names}, sizeof(pu_store));
}

void pu_store_destroy(pu_store *store) {
    pu_map_clear(&store->children);
    free(store->nodes.items);
    free(store->rows.items);
    free(store->threads.items);
    free(store);
}

pu_trail *pu_trail_create(void) {
    return pu_duplicate(&(pu_trail){.reason = PU_NOT_CAPTURED}, sizeof(pu_trail));
}

void pu_trail_destroy(pu_trail *trail) {
    free(trail->steps.items);
    free(trail);
}

void pu_trail_carry_over(pu_trail *trail, pu_names *to, const pu_names *from) {
    for (size_t i = 0; i < trail->steps.count; i++)
        trail->steps.items[i].run = pu_names_copy_run(to, from, trail->steps.items[i].run);
}

int32_t pu_store_add_thread(pu_store *store, int32_t pid, int32_t tid) {
    PU_PUSH(store->threads, {.pid = pid, .tid = tid});
    return (int32_t)store->threads.count - 1;
}

pu_store_thread *pu_store_threads(pu_store *store, size_t *count) {
    *count = store->threads.count;
    return store->threads.items;
}

void pu_store_forget_threads(pu_store *store) {
    store->threads.count = 0;
}

const pu_store_totals *pu_store_get_totals(const pu_store *store) {
    return &store->totals;
}

static node node_at(const pu_store *store, int32_t index) {
    return index < 0 ? (node){0} : store->nodes.items[index];
}

static int32_t add_node(pu_store *store, int32_t parent, uint32_t run) {
    const node caller = node_at(store, parent);
    const pu_run_summary own = pu_names_run_summary(store->names, run);
    PU_PUSH(store->nodes,
            {parent, run, 0, caller.frame_count + own.frame_count, caller.has_approximate | own.has_approximate});
    return (int32_t)store->nodes.count - 1;
}

static int32_t child(pu_store *store, int32_t parent, uint32_t run) {
    if (parent >= 0) {
        const int32_t first = store->nodes.items[parent].first_child;
        if (!first) {
            store->nodes.items[parent].first_child = (int32_t)store->nodes.count;
            return add_node(store, parent, run);
        }
        if (store->nodes.items[first].run == run)
            return first;
    }
    /* The map's hash is good in the key's low bits, so they must depend on both halves. */
    const uint64_t key = (uint64_t)run << 32 | (((uint32_t)parent + 1) ^ run * 0x9e3779b1u);
    const uint64_t known = pu_map_get(&store->children, key);
    if (known)
        return (int32_t)known - 1;
    pu_map_put(&store->children, key, store->nodes.count + 1);
    return add_node(store, parent, run);
}

static int32_t node_before(const pu_trail *trail, size_t depth) {
    return depth ? trail->steps.items[depth - 1].node : -1;
}

/* Whatever lies beyond a step that changes is no longer known. */
static inline void take_step(pu_store *store, pu_trail *trail, size_t depth, uint32_t run) {
    if (depth < trail->steps.count && trail->steps.items[depth].run == run)
        return;
    trail->steps.count = depth;
    PU_PUSH(trail->steps, {run, child(store, node_before(trail, depth), run)});
}

size_t pu_store_follow(pu_store *store, pu_trail *trail, const pu_walker *walker, pu_stack stack,
                       const uint32_t *younger, size_t younger_count) {
    if (trail->generation != store->generation)
        trail->steps.count = 0;
    for (size_t i = 0; i < stack.count; i++)
        pu_prefetch(&walker->sites.items[stack.entries[i].site].run);
    size_t depth = 0;
    for (size_t i = stack.count; i--;)
        take_step(store, trail, depth++, walker->sites.items[stack.entries[i].site].run);
    for (size_t i = younger_count; i--;)
        take_step(store, trail, depth++, younger[i]);
    trail->steps.count = depth;
    trail->generation = store->generation;
    trail->reason = stack.reason;
    return node_at(store, node_before(trail, depth)).frame_count;
}

void pu_store_add(pu_store *store, pu_trail *trail, pu_row row) {
    for (size_t i = 0; trail->generation != store->generation && i < trail->steps.count; i++)
        trail->steps.items[i].node = child(store, node_before(trail, i), trail->steps.items[i].run);
    trail->generation = store->generation;
    row.stack = node_before(trail, trail->steps.count);
    row.reason = trail->reason;
    PU_PUSH(store->rows, row);
    store->totals.samples += fabs(row.weight);
    store->totals.incomplete += row.reason == PU_ROOT ? 0 : fabs(row.weight);
    store->totals.approximate += node_at(store, row.stack).has_approximate ? fabs(row.weight) : 0;
}

pu_columns pu_store_take(pu_store *store) {
    PU_VECTOR(int32_t) parents = {0};
    PU_VECTOR(uint32_t) frames = {0};
    pu_map_clear(&store->children);
    int32_t *leaves = pu_allocate(store->nodes.count * sizeof *leaves);
    for (size_t i = 0; i < store->nodes.count; i++) {
        size_t count;
        const uint32_t *run = pu_names_run_at(store->names, store->nodes.items[i].run, &count);
        leaves[i] = store->nodes.items[i].parent < 0 ? -1 : leaves[store->nodes.items[i].parent];
        while (count--) {
            PU_PUSH(parents, leaves[i]);
            PU_PUSH(frames, run[count]);
            leaves[i] = (int32_t)frames.count - 1;
        }
    }
    for (pu_row *row = store->rows.items; row && row < store->rows.items + store->rows.count; row++)
        row->stack = row->stack < 0 ? -1 : leaves[row->stack];
    pu_columns columns = {store->rows.items, store->rows.count, parents.items, frames.items, frames.count};
    free(leaves);
    memset(&store->rows, 0, sizeof store->rows);
    free(store->nodes.items);
    memset(&store->nodes, 0, sizeof store->nodes);
    store->generation++;
    return columns;
}

void pu_columns_release(pu_columns *columns) {
    free(columns->rows);
    free(columns->parents);
    free(columns->frames);
    *columns = (pu_columns){0};
}

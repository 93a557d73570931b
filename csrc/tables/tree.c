#include "base/vector.h"
#include "include/tables.h"
#include "tables/numbering.h"

enum { ROWS_AHEAD = 32 };

/* A row that starts a branch loads where its parent went, and then a slot. In a large tree both miss the cache. */
static inline void look_ahead(const tree_builder *tree, const int32_t *parent, const int32_t *label,
                              const int32_t *moved, size_t row) {
    pu_prefetch(&moved[PU_MAX(parent[row + 2 * ROWS_AHEAD], 0)]);
    const size_t soon = row + ROWS_AHEAD, above = (size_t)parent[soon];
    if (above < row && tree->index.slots)
        pu_prefetch(numbering_home(&tree->index, numbering_mix(moved[above], label[soon])));
}

int64_t pu_tree_merge(size_t count, const int32_t *parent, const int32_t *label, int32_t *new_parent,
                      int32_t *new_label, int32_t *moved) {
    tree_builder tree = {.parent = new_parent, .label = new_label};
    size_t row = 0;
    for (; row < count; row++) {
        if (row + 2 * ROWS_AHEAD < count)
            look_ahead(&tree, parent, label, moved, row);
        moved[row] = parent[row] < 0 ? -1 : moved[parent[row]];
        if (label[row] >= 0 && (moved[row] = tree_child(&tree, moved[row], label[row])) < 0)
            break;
    }
    free(tree.index.slots);
    return row < count ? PU_TABLES_NO_MEMORY : (int64_t)tree.index.count;
}

/* The node at which the reversed path of `leaf` ends, or a failure. */
static int32_t add_reversed(tree_builder *tree, size_t capacity, const int32_t *parent, const int32_t *label,
                            int32_t leaf) {
    int32_t end = -1;
    for (int32_t node = leaf; node >= 0; node = parent[node]) {
        if (tree->index.count == capacity)
            return PU_TABLES_FULL;
        if ((end = tree_child(tree, end, label[node])) < 0)
            return PU_TABLES_NO_MEMORY;
    }
    return end;
}

int64_t pu_tree_invert(const int32_t *parent, const int32_t *label, size_t leaf_count, const int32_t *leaves,
                       size_t capacity, int32_t *new_parent, int32_t *new_label, int32_t *moved) {
    tree_builder tree = {.parent = new_parent, .label = new_label};
    int32_t end = 0;
    for (size_t i = 0; i < leaf_count && end >= 0; i++)
        end = moved[i] = add_reversed(&tree, capacity, parent, label, leaves[i]);
    free(tree.index.slots);
    return end < 0 ? end : (int64_t)tree.index.count;
}

size_t pu_tree_prune(size_t count, const int32_t *parent, const int32_t *label, size_t leaf_count,
                     const int32_t *leaves, int32_t *new_parent, int32_t *new_label, int32_t *moved) {
    for (size_t row = 0; row < count; row++)
        moved[row] = -1;
    for (size_t i = 0; i < leaf_count; i++)
        for (int32_t node = leaves[i]; node >= 0 && moved[node] < 0; node = parent[node])
            moved[node] = 0;
    int32_t size = 0;
    for (size_t row = 0; row < count; row++) {
        if (moved[row] < 0)
            continue;
        new_parent[size] = parent[row] < 0 ? -1 : moved[parent[row]];
        new_label[size] = label[row];
        moved[row] = size++;
    }
    return (size_t)size;
}

void pu_tree_inherit(size_t count, const int32_t *parent, int32_t *values) {
    for (size_t row = 0; row < count; row++)
        if (values[row] < 0 && parent[row] >= 0)
            values[row] = values[parent[row]];
}

void pu_tree_depths(size_t count, const int32_t *parent, int32_t *depths) {
    for (size_t row = 0; row < count; row++)
        depths[row] = parent[row] < 0 ? 1 : depths[parent[row]] + 1;
}

void pu_tree_sum_up(size_t count, const int32_t *parent, double *values) {
    for (size_t row = count; row-- > 0;)
        if (parent[row] >= 0)
            values[parent[row]] += values[row];
}

void pu_tree_preorder(size_t count, const int32_t *parent, const int32_t *siblings, const int32_t *size,
                      int32_t *scratch, int32_t *place) {
    int32_t *placed_below = scratch + 1; /* the roots count under -1 */
    for (size_t row = 0; row <= count; row++)
        scratch[row] = 0;
    for (size_t i = 0; i < count; i++) {
        int32_t node = siblings[i];
        place[node] = placed_below[parent[node]];
        placed_below[parent[node]] += size[node];
    }
    for (size_t row = 0; row < count; row++)
        if (parent[row] >= 0)
            place[row] += place[parent[row]] + 1;
}

void pu_tree_mark_first(size_t count, const int32_t *walk, const int32_t *size, const int32_t *label, int32_t *reach,
                        bool *first) {
    for (int32_t place = 0; (size_t)place < count; place++) {
        const int32_t node = walk[place];
        if ((first[node] = place >= reach[label[node]]))
            reach[label[node]] = place + size[node];
    }
}

void pu_tree_paths(const int32_t *parent, size_t leaf_count, const int32_t *leaves, int32_t *nodes) {
    for (size_t i = 0; i < leaf_count; i++)
        for (int32_t node = leaves[i]; node >= 0; node = parent[node])
            *nodes++ = node;
}

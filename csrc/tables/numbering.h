/* A hash index that numbers keys in order of arrival. The keys stay in the caller's columns: a slot holds only a hash
 * and a row. The caller keeps the number of rows below INT32_MAX.
 *
 * The containers in base/ abort without memory. Here a file decides the size, so running out must be an error. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

typedef struct {
    uint32_t hash;
    uint32_t row_plus_one;
} numbering_slot;

typedef struct {
    numbering_slot *slots;
    size_t capacity;
    size_t used;  /* slots */
    size_t count; /* rows, including any that the caller can find without a slot */
} numbering;

/* Whether `row` holds the key that `context` describes. */
typedef bool numbering_matches(const void *context, int32_t row);

static inline uint64_t numbering_fold(uint64_t left, uint64_t right) {
    __uint128_t product = (__uint128_t)(left ^ 0x9e3779b97f4a7c15u) * (right ^ 0xd1b54a32d192ed03u);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint32_t numbering_mix(uint64_t left, uint64_t right) {
    return numbering_fold(left, right) * 0x2545f4914f6cdd1du >> 32;
}

/* Slots are searched at random, so a large index would wait for the page tables too. NumPy asks the same for its
 * arrays. */
static inline void numbering_ask_for_huge_pages(void *memory, size_t size) {
    const uintptr_t huge = 2 << 20, start = ((uintptr_t)memory + huge - 1) & -huge;
    if (size >= 2 * huge)
        madvise((void *)start, ((uintptr_t)memory + size - start) & -huge, MADV_HUGEPAGE);
}

static inline bool numbering_grow(numbering *index) {
    size_t capacity = index->capacity ? index->capacity * 2 : 1024;
    numbering_slot *slots = calloc(capacity, sizeof *slots);
    if (!slots)
        return false;
    numbering_ask_for_huge_pages(slots, capacity * sizeof *slots);
    for (size_t old = 0; old < index->capacity; old++) {
        if (!index->slots[old].row_plus_one)
            continue;
        size_t at = index->slots[old].hash & (capacity - 1);
        while (slots[at].row_plus_one)
            at = (at + 1) & (capacity - 1);
        slots[at] = index->slots[old];
    }
    free(index->slots);
    index->slots = slots;
    index->capacity = capacity;
    return true;
}

/* The slot at which the search for a hash begins. The index must not be empty. */
static inline const numbering_slot *numbering_home(const numbering *index, uint32_t hash) {
    return &index->slots[hash & (index->capacity - 1)];
}

/* The key's row, or -1 without memory. A new key gets the next row, which the caller must then fill. */
static inline int32_t numbering_find(numbering *index, uint32_t hash, numbering_matches *matches, const void *context) {
    if (index->used * 2 >= index->capacity && !numbering_grow(index))
        return -1;
    for (size_t at = hash;; at++) {
        numbering_slot *slot = &index->slots[at & (index->capacity - 1)];
        if (!slot->row_plus_one) {
            index->used++;
            *slot = (numbering_slot){hash, (uint32_t)++index->count};
            return (int32_t)slot->row_plus_one - 1;
        }
        if (slot->hash == hash && matches(context, (int32_t)slot->row_plus_one - 1))
            return (int32_t)slot->row_plus_one - 1;
    }
}

/* A prefix tree under construction, in two columns that the caller has sized. */
typedef struct {
    numbering index;
    int32_t *parent;
    int32_t *label;
} tree_builder;

typedef struct {
    const tree_builder *tree;
    int32_t parent;
    int32_t label;
} tree_edge;

static inline bool tree_edge_matches(const void *context, int32_t row) {
    const tree_edge *edge = context;
    return edge->tree->parent[row] == edge->parent && edge->tree->label[row] == edge->label;
}

/* The child of `parent` with this label, added if new, or -1 without memory.
 *
 * Call trees are mostly chains, so a child in the row after its parent is found there, and stays out of the index. */
static inline int32_t tree_child(tree_builder *tree, int32_t parent, int32_t label) {
    tree_edge edge = {tree, parent, label};
    int32_t node = parent + 1;
    if ((size_t)node == tree->index.count)
        tree->index.count++;
    else if (!tree_edge_matches(&edge, node))
        node = numbering_find(&tree->index, numbering_mix(parent, label), tree_edge_matches, &edge);
    if (node >= 0) {
        tree->parent[node] = parent;
        tree->label[node] = label;
    }
    return node;
}

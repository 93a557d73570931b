/* The loops over a profile's columns that NumPy cannot express. The caller owns every array.
 *
 * A tree is a column of parents: -1 at a root, otherwise an earlier row. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PU_TABLES_NO_MEMORY = -1, PU_TABLES_FULL = -2 };

/* A column of int64_t if it `is_wide`, and otherwise of int32_t. */
typedef struct {
    const void *items;
    bool is_wide;
} pu_integers;

/* Numbers the distinct pairs (left[i], right[i]) in order of first appearance, into `group`. `first` gets the first row
 * of each group. Returns how many there are, or PU_TABLES_NO_MEMORY. */
int64_t pu_group_pairs(size_t count, pu_integers left, pu_integers right, int32_t *group, int32_t *first);

/* Adds each row's weight to the sum of its group. */
void pu_add_by_group(size_t count, const int32_t *group, const double *weight, double *sums);

/* Builds the tree in which siblings with equal labels are one node. A row labelled -1 dissolves into its parent.
 * `moved` gets each row's new node, or -1 if nothing is left of its path. Returns the size or PU_TABLES_NO_MEMORY. */
int64_t pu_tree_merge(size_t count, const int32_t *parent, const int32_t *label, int32_t *new_parent,
                      int32_t *new_label, int32_t *moved);

/* Builds the tree of the paths from each of `leaves` up to its root, in at most `capacity` nodes. `moved` gets the node
 * where each reversed path ends. Returns the size, PU_TABLES_FULL or PU_TABLES_NO_MEMORY. */
int64_t pu_tree_invert(const int32_t *parent, const int32_t *label, size_t leaf_count, const int32_t *leaves,
                       size_t capacity, int32_t *new_parent, int32_t *new_label, int32_t *moved);

/* Builds the tree of `leaves` and their ancestors. `moved` gets each row's new node, or -1. Returns the size. */
size_t pu_tree_prune(size_t count, const int32_t *parent, const int32_t *label, size_t leaf_count,
                     const int32_t *leaves, int32_t *new_parent, int32_t *new_label, int32_t *moved);

/* Replaces each negative value with the parent's, from the roots down. */
void pu_tree_inherit(size_t count, const int32_t *parent, int32_t *values);

/* Gives each node the length of its path: 1 at a root. */
void pu_tree_depths(size_t count, const int32_t *parent, int32_t *depths);

/* Adds to each value those of its descendants. */
void pu_tree_sum_up(size_t count, const int32_t *parent, double *values);

/* Gives each node its place in a depth-first walk. `siblings` lists all nodes, and children are visited in its order.
 * `size` counts the nodes of each subtree, and `scratch` has room for count + 1 values. */
void pu_tree_preorder(size_t count, const int32_t *parent, const int32_t *siblings, const int32_t *size,
                      int32_t *scratch, int32_t *place);

/* Marks each node that has no ancestor with its label. `walk` lists the nodes depth first, `size` counts those of each
 * subtree, and `reach` holds 0 for each label. */
void pu_tree_mark_first(size_t count, const int32_t *walk, const int32_t *size, const int32_t *label, int32_t *reach,
                        bool *first);

/* Writes the nodes from each leaf up to its root, one path after another. */
void pu_tree_paths(const int32_t *parent, size_t leaf_count, const int32_t *leaves, int32_t *nodes);

/* Replays allocations (weight >= 0) and frees in order. `partner` gets the row that freed each allocation and the row
 * that each free undid, or -1. `block` numbers the distinct addresses, and `live` holds -1 for each of them. */
void pu_match_frees(size_t count, const int32_t *block, const double *weight, int32_t *live, int32_t *partner);

/* Collapsed text, parsed piece by piece into a tree whose labels number the distinct names. */
typedef struct pu_collapsed pu_collapsed;

typedef struct {
    size_t line_count;
    size_t node_count;
    const int32_t *parent;
    const int32_t *label;
    const double *weight;
    double stackless_weight; /* of lines that hold only a weight */
    size_t names_size;
    const char *names; /* in the order of their labels, each followed by a line feed */
} pu_collapsed_tree;

enum { PU_COLLAPSED_NO_WEIGHT = -3 };

/* NULL without memory. */
pu_collapsed *pu_collapsed_create(size_t max_nodes);
void pu_collapsed_destroy(pu_collapsed *parser);

/* Parses the lines of `text` that end in a line feed, and returns their size in bytes. On PU_COLLAPSED_NO_WEIGHT,
 * PU_TABLES_FULL or PU_TABLES_NO_MEMORY the line at fault is the last one counted. */
int64_t pu_collapsed_parse(pu_collapsed *parser, const char *text, size_t size);

/* Valid until the next call of pu_collapsed_parse or pu_collapsed_destroy. */
pu_collapsed_tree pu_collapsed_result(const pu_collapsed *parser);

/* Walked samples, stored as rows that point into a prefix tree of stacks. It does not matter where they came from. */
#pragma once

#include "include/walk.h"

typedef struct pu_store pu_store;

/* The last stack of a series, usually one thread's. The next one is only looked up from where the two differ. */
typedef struct pu_trail pu_trail;

typedef struct {
    int32_t pid, tid;
    char name[16];
} pu_store_thread;

typedef struct {
    int64_t time_ns;
    /* Of a block that was allocated or freed, otherwise 0. */
    uint64_t address;
    double weight;
    int32_t thread;
    /* The store fills in these two. */
    int32_t stack;
    uint32_t reason;
} pu_row;

/* Sums of the rows' absolute weights, since the store was made. */
typedef struct {
    double samples, incomplete, approximate;
} pu_store_totals;

/* What pu_store_take hands over. Stacks are a tree of frames: -1 at a root, otherwise an earlier node. */
typedef struct {
    pu_row *rows;
    size_t row_count;
    int32_t *parents;
    uint32_t *frames;
    size_t node_count;
} pu_columns;

/* `names` is that of every walker that feeds the store. It is not owned. */
pu_store *pu_store_create(pu_names *names);
void pu_store_destroy(pu_store *store);

pu_trail *pu_trail_create(void);
void pu_trail_destroy(pu_trail *trail);
/* Keeps a trail valid when its store, just taken, goes on with other names. */
void pu_trail_carry_over(pu_trail *trail, pu_names *to, const pu_names *from);

/* Returns the index that rows know the thread by. The array holds until the next thread is added. */
int32_t pu_store_add_thread(pu_store *store, int32_t pid, int32_t tid);
pu_store_thread *pu_store_threads(pu_store *store, size_t *count);
/* For a store that has just been taken. Indices start again. */
void pu_store_forget_threads(pu_store *store);

/* Makes a stack the trail's, with the runs in `younger` (youngest first) on top of it. Returns its number of frames.
 * An empty stack needs no walker. */
size_t pu_store_follow(pu_store *store, pu_trail *trail, const pu_walker *walker, pu_stack stack,
                       const uint32_t *younger, size_t younger_count);

/* Adds a row with the trail's stack. */
void pu_store_add(pu_store *store, pu_trail *trail, pu_row row);

const pu_store_totals *pu_store_get_totals(const pu_store *store);

/* Hands over the rows and their stacks, and starts afresh. Threads and trails stay valid. */
pu_columns pu_store_take(pu_store *store);
void pu_columns_release(pu_columns *columns);

#include "base/vector.h"
#include "include/tables.h"
#include "tables/numbering.h"

enum { ROWS_AHEAD = 12, MOST_CACHED_GROUPS = 1 << 14 };

typedef struct {
    pu_integers left, right;
    const int32_t *first;
    size_t row;
} pair_key;

static inline int64_t at(pu_integers column, size_t row) {
    return column.is_wide ? ((const int64_t *)column.items)[row] : ((const int32_t *)column.items)[row];
}

static bool pair_matches(const void *context, int32_t group) {
    const pair_key *key = context;
    int32_t other = key->first[group];
    return at(key->left, other) == at(key->left, key->row) && at(key->right, other) == at(key->right, key->row);
}

static inline uint32_t hash_of(const pair_key *key, size_t row) {
    return numbering_mix(at(key->left, row), at(key->right, row));
}

static inline const void *place_in(pu_integers column, size_t row) {
    return (const char *)column.items + row * (column.is_wide ? sizeof(int64_t) : sizeof(int32_t));
}

/* A search loads a slot, then its group's first row, then that row's pair. In a large index each load misses the cache,
 * so each is begun ROWS_AHEAD rows before the next one needs it. */
static inline void look_ahead(const numbering *index, const pair_key *key) {
    pu_prefetch(numbering_home(index, hash_of(key, key->row + 3 * ROWS_AHEAD)));
    const numbering_slot *slot = numbering_home(index, hash_of(key, key->row + 2 * ROWS_AHEAD));
    pu_prefetch(&key->first[slot->row_plus_one - (slot->row_plus_one > 0)]);
    slot = numbering_home(index, hash_of(key, key->row + ROWS_AHEAD));
    const size_t other = (size_t)key->first[slot->row_plus_one - (slot->row_plus_one > 0)];
    pu_prefetch(place_in(key->left, other));
    pu_prefetch(place_in(key->right, other));
}

int64_t pu_group_pairs(size_t count, pu_integers left, pu_integers right, int32_t *group, int32_t *first) {
    numbering index = {0};
    pair_key key = {left, right, first, 0};
    for (; key.row < count; key.row++) {
        size_t known = index.count;
        if (known > MOST_CACHED_GROUPS && key.row + 3 * ROWS_AHEAD < count)
            look_ahead(&index, &key);
        group[key.row] = numbering_find(&index, hash_of(&key, key.row), pair_matches, &key);
        if (group[key.row] < 0)
            break;
        if (index.count > known)
            first[known] = (int32_t)key.row;
    }
    free(index.slots);
    return key.row < count ? PU_TABLES_NO_MEMORY : (int64_t)index.count;
}

void pu_add_by_group(size_t count, const int32_t *group, const double *weight, double *sums) {
    for (size_t row = 0; row < count; row++) {
        pu_prefetch(&sums[group[PU_MIN(row + 4 * ROWS_AHEAD, count - 1)]]);
        sums[group[row]] += weight[row];
    }
}

void pu_match_frees(size_t count, const int32_t *block, const double *weight, int32_t *live, int32_t *partner) {
    for (size_t row = 0; row < count; row++) {
        pu_prefetch(&live[block[PU_MIN(row + 2 * ROWS_AHEAD, count - 1)]]);
        const int32_t likely_partner = live[block[PU_MIN(row + ROWS_AHEAD, count - 1)]];
        pu_prefetch(&partner[PU_MAX(likely_partner, 0)]);
        bool is_free = weight[row] < 0;
        partner[row] = is_free ? live[block[row]] : -1;
        if (partner[row] >= 0)
            partner[partner[row]] = (int32_t)row;
        live[block[row]] = is_free ? -1 : (int32_t)row;
    }
}

#include "include/tables.h"
#include "tables/numbering.h"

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

int64_t pu_group_pairs(size_t count, pu_integers left, pu_integers right, int32_t *group, int32_t *first) {
    numbering index = {0};
    pair_key key = {left, right, first, 0};
    for (; key.row < count; key.row++) {
        size_t known = index.count;
        const uint32_t hash = numbering_mix(at(left, key.row), at(right, key.row));
        group[key.row] = numbering_find(&index, hash, pair_matches, &key);
        if (group[key.row] < 0)
            break;
        if (index.count > known)
            first[known] = (int32_t)key.row;
    }
    free(index.slots);
    return key.row < count ? PU_TABLES_NO_MEMORY : (int64_t)index.count;
}

void pu_match_frees(size_t count, const int32_t *block, const double *weight, int32_t *live, int32_t *partner) {
    for (size_t row = 0; row < count; row++) {
        bool is_free = weight[row] < 0;
        partner[row] = is_free ? live[block[row]] : -1;
        if (partner[row] >= 0)
            partner[partner[row]] = (int32_t)row;
        live[block[row]] = is_free ? -1 : (int32_t)row;
    }
}

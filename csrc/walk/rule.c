#include "walk/walker.h"

/* Each growth files every rule again, so a small table grows in strides. */
enum { FIRST_SLOTS = 4096, LAST_STRIDE_SLOTS = 65536 };

/* The key's slot, or the free one where it would go. */
static uint32_t *slot_for(const pu_rule_cache *cache, uint64_t key) {
    const size_t hash = pu_hash(key);
    for (size_t i = hash;; i++) {
        uint32_t *slot = &cache->slots[i & cache->mask];
        if (!*slot || ((*slot ^ hash) < PU_RULE_NUMBERS && cache->all.items[*slot % PU_RULE_NUMBERS].key == key))
            return slot;
    }
}

static uint32_t slot_value(uint64_t key, size_t number) {
    return (uint32_t)(pu_hash(key) / PU_RULE_NUMBERS * PU_RULE_NUMBERS + number);
}

static void file_all(pu_rule_cache *cache) {
    size_t size = FIRST_SLOTS;
    while (size < 3 * cache->all.count)
        size *= size < LAST_STRIDE_SLOTS ? 4 : 2;
    free(cache->slots);
    cache->slots = pu_allocate_table(size * sizeof *cache->slots);
    cache->mask = size - 1;
    for (size_t i = 1; i < cache->all.count; i++)
        *slot_for(cache, cache->all.items[i].key) = slot_value(cache->all.items[i].key, i);
}

void pu_rule_cache_clear(pu_rule_cache *cache) {
    free(cache->all.items);
    free(cache->slots);
    *cache = (pu_rule_cache){0};
}

void pu_walker_drop_rules(pu_walker *walker) {
    walker->rules.all.count = 0;
    PU_PUSH(walker->rules.all, {0});
    file_all(&walker->rules);
}

void pu_walker_restamp(pu_walker *walker) {
    if (++walker->stamp)
        return;
    for (size_t i = 0; i < walker->rules.all.count; i++)
        walker->rules.all.items[i].stamp = 0;
    walker->stamp = 1;
}

/* Rules of dead code are left behind here, so the table follows the live code and not the length of a recording. */
static void make_room(pu_walker *walker) {
    pu_rule_cache *cache = &walker->rules;
    size_t live = 1;
    for (size_t i = 1; i < cache->all.count; i++)
        if (!walker->identities.all.items[cache->all.items[i].owner].retired)
            cache->all.items[live++] = cache->all.items[i];
    cache->all.count = 3 * live > PU_RULE_NUMBERS ? 1 : live;
    file_all(cache);
}

pu_rule *pu_rule_cached(const pu_rule_cache *cache, uint64_t key) {
    return &cache->all.items[*slot_for(cache, key) % PU_RULE_NUMBERS];
}

const pu_rule *pu_rule_find(pu_walker *walker, uint64_t key) {
    pu_rule *rule = pu_rule_cached(&walker->rules, key);
    if (!rule->key || (rule->stamp != walker->stamp && !pu_identity_use(walker, rule->owner)))
        return NULL;
    rule->stamp = walker->stamp;
    return rule;
}

const pu_rule *pu_rule_add(pu_resolver *resolver, uint64_t key, const pu_rule *rule) {
    pu_walker *walker = resolver->walker;
    pu_rule_cache *cache = &walker->rules;
    if (2 * cache->all.count > cache->mask)
        make_room(walker);
    uint32_t *slot = slot_for(cache, key);
    if (!*slot) {
        PU_RESERVE(cache->all, 1);
        *slot = slot_value(key, cache->all.count++);
    }
    pu_prefetch(cache->all.items + PU_MIN(cache->all.count + 2, cache->all.capacity));
    pu_rule *added = &cache->all.items[*slot % PU_RULE_NUMBERS];
    *added = *rule;
    added->key = key;
    added->resolver = resolver->id;
    added->stamp = pu_identity_use(walker, rule->owner) ? walker->stamp : 0;
    return added;
}

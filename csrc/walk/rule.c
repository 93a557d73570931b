#include "walk/walker.h"

/* Each growth moves every rule, so a small table grows in strides. */
enum { FIRST_CAPACITY = 1024, LAST_STRIDE_CAPACITY = 16384 };

static pu_rule_cache empty_cache(size_t capacity) {
    return (pu_rule_cache){pu_allocate(capacity * sizeof(pu_rule)), capacity - 1, 0};
}

void pu_walker_drop_rules(pu_walker *walker) {
    free(walker->rules.slots);
    walker->rules = empty_cache(FIRST_CAPACITY);
}

void pu_walker_restamp(pu_walker *walker) {
    if (++walker->stamp)
        return;
    for (size_t i = 0; i <= walker->rules.mask; i++)
        walker->rules.slots[i].stamp = 0;
    walker->stamp = 1;
}

static bool is_live(const pu_walker *walker, const pu_rule *rule) {
    return rule->key && !walker->identities.all.items[rule->owner].retired;
}

/* Rules of dead code are left behind here, so the table follows the live code and not the length of a recording. */
static void rehash(pu_walker *walker) {
    pu_rule_cache old = walker->rules;
    size_t live = 0, capacity = FIRST_CAPACITY;
    for (size_t i = 0; i <= old.mask; i++)
        live += is_live(walker, &old.slots[i]);
    while (capacity < 3 * live)
        capacity *= capacity < LAST_STRIDE_CAPACITY ? 4 : 2;
    walker->rules = empty_cache(capacity);
    walker->rules.count = live;
    for (size_t i = 0; i <= old.mask; i++)
        if (is_live(walker, &old.slots[i]))
            *pu_rule_slot(&walker->rules, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

const pu_rule *pu_rule_find(pu_walker *walker, uint64_t key) {
    pu_rule *rule = pu_rule_slot(&walker->rules, key);
    if (!rule->key || (rule->stamp != walker->stamp && !pu_identity_use(walker, rule->owner)))
        return NULL;
    rule->stamp = walker->stamp;
    return rule;
}

const pu_rule *pu_rule_add(pu_resolver *resolver, uint64_t key, const pu_rule *rule) {
    pu_walker *walker = resolver->walker;
    if (2 * walker->rules.count > walker->rules.mask)
        rehash(walker);
    pu_rule *slot = pu_rule_slot(&walker->rules, key);
    walker->rules.count += !slot->key;
    *slot = *rule;
    slot->key = key;
    slot->resolver = resolver->id;
    slot->stamp = pu_identity_use(walker, rule->owner) ? walker->stamp : 0;
    return slot;
}

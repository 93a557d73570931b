/* A rule says how to get from a frame at one pc to its caller. Rules are cached by pc. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "include/vocabulary.h"

/* A rule's `kind`. */
enum {
    PU_RULE_FIXED_SIZE,    /* the caller's sp is sp + size */
    PU_RULE_FRAME_POINTER, /* the caller's sp is fp + size */
    PU_RULE_LAST,          /* the walk ends with this frame, for the reason in `detail` (PU_ROOT, say) */
    PU_RULE_PATH,          /* replaying the effects that `detail` names (walk/path_rule.h) ends in the caller */
    PU_RULE_CUSTOM,        /* the resolver's `step` knows */
};

/* As `pc_offset`: the return address is in the link register. As `fp_offset`: fp is the caller's already. */
enum { PU_IN_REGISTER = INT32_MAX };

typedef struct {
    uint64_t key;
    uint32_t site;
    /* The identity that the rule depends on (walk/identity.h), or 0. */
    uint32_t owner;
    union {
        struct {
            int32_t size;
            /* Where the return address and the caller's fp are saved, from the caller's sp. */
            int32_t pc_offset, fp_offset;
        };
        /* The resolver's own, in a custom rule. */
        uint32_t detail[3];
    };
    uint16_t stamp;
    uint8_t kind, resolver;
} pu_rule;

/* Keys are addresses with one of these in the top bits. */
#define PU_KEY_RETURN ((uint64_t)1 << 62)
#define PU_KEY_INTERRUPTED ((uint64_t)2 << 62)
#define PU_KEY_BYTECODE ((uint64_t)3 << 62)

static inline uint64_t pu_key_address(uint64_t key) {
    return key & (PU_KEY_RETURN - 1);
}

/* Rules lie in the order they were made, so those of one stack are neighbours, and the hash table stays small. */
typedef struct {
    /* The first has key 0, and stands for no rule. */
    PU_VECTOR(pu_rule) all;
    /* A hash table. A slot is 0, or a rule's number under the top bits of its hash. */
    uint32_t *slots;
    size_t mask;
} pu_rule_cache;

enum { PU_RULE_NUMBERS = 1 << 24 };

static inline void pu_rule_prefetch(const pu_rule_cache *cache, uint64_t key) {
    pu_prefetch(&cache->slots[pu_hash(key) & cache->mask]);
}

/* Without a look at any rule: nearly always the key's own, if it has one. */
static inline pu_rule *pu_rule_guess(const pu_rule_cache *cache, uint64_t key) {
    const size_t hash = pu_hash(key);
    for (size_t i = hash;; i++) {
        const uint32_t slot = cache->slots[i & cache->mask];
        if (PU_LIKELY((slot ^ hash) < PU_RULE_NUMBERS) || !slot)
            return &cache->all.items[slot % PU_RULE_NUMBERS];
    }
}

/* The key's rule, or the one with key 0. Its identity may be dead. */
pu_rule *pu_rule_cached(const pu_rule_cache *cache, uint64_t key);

void pu_rule_cache_clear(pu_rule_cache *cache);

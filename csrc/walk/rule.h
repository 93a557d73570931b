/* A rule says how to get from a frame at one pc to its caller. Rules are cached by pc. */
#pragma once

#include "base/map.h"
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

/* Keys are addresses with one of these in the top bits. Key 0 marks a free slot. */
#define PU_KEY_RETURN ((uint64_t)1 << 62)
#define PU_KEY_INTERRUPTED ((uint64_t)2 << 62)
#define PU_KEY_BYTECODE ((uint64_t)3 << 62)

static inline uint64_t pu_key_address(uint64_t key) {
    return key & (PU_KEY_RETURN - 1);
}

typedef struct {
    pu_rule *slots;
    size_t mask, count;
} pu_rule_cache;

static inline void pu_rule_prefetch(const pu_rule_cache *cache, uint64_t key) {
    __builtin_prefetch(&cache->slots[pu_hash(key) & cache->mask]);
}

/* The key's rule, or the free slot where it would go. */
static inline pu_rule *pu_rule_slot(const pu_rule_cache *cache, uint64_t key) {
    for (size_t i = pu_hash(key);; i++) {
        pu_rule *slot = &cache->slots[i & cache->mask];
        if (slot->key == key || !slot->key)
            return slot;
    }
}

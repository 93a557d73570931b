/* What a runtime implements to take part in a walk, and what the walker offers it. */
#pragma once

#include "walk/identity.h"
#include "walk/pseudo.h"
#include "walk/rule.h"
#include "walk/walk.h"

/* A place in the code, made on a miss and named once, after the batch's walks. Site 0 has no frames. */
typedef struct {
    /* The resolver's own: what it needs to name the site. */
    uint64_t key[2];
    /* A constant string for `explain`. */
    const char *how;
    uint32_t run;
    uint8_t resolver;
} pu_site;

#define PU_NO_RUN UINT32_MAX

enum { PU_RANK_RUNTIME, PU_RANK_NATIVE, PU_RANK_GENERATED };

/* A resolver's own struct starts with this one, and is allocated with pu_allocate. Every hook is optional. */
struct pu_resolver {
    uint8_t rank;
    /* Set by pu_walker_add_resolver. */
    uint8_t id;
    pu_walker *walker;

    /* It has been added to its walker. */
    void (*join)(pu_resolver *self);

    /* Makes the rule for the walk's pc: all of it but key, stamp and resolver. It must hold for every frame with this
     * pc and `interrupted`. Returns PU_OK, PU_UNKNOWN_CODE if the pc is not this resolver's, or why the walk ends. */
    pu_reason (*resolve)(pu_resolver *self, pu_walk *walk, pu_rule *rule);

    /* Emits the frame and moves the walk to its caller. Called for a custom rule, and for a plain one that the loop
     * cannot apply: it needs an fp that is not known, or `restores_registers` and the walk wants all of them. */
    pu_reason (*step)(pu_resolver *self, pu_walk *walk, const pu_rule *rule);
    bool restores_registers;

    /* Returns the run of frames for one of its sites. The site's identity is checked afterwards.
     * With PU_NO_RUN the names could not be read, and stacks end before the site. */
    uint32_t (*name)(pu_resolver *self, const pu_site *site);

    /* Sees a batch before it is walked. */
    void (*prepare)(pu_resolver *self, const pu_sample *samples, size_t count);

    /* Hears of keys that have no rule and are about to be resolved, in this order, to gather the reads for them. */
    void (*foresee)(pu_resolver *self, const uint64_t *keys, size_t count);

    /* Sees a batch's stacks once they are named and checked, and may end them earlier. */
    void (*review)(pu_resolver *self, const pu_sample *samples, pu_stack *stacks, size_t count);
    /* It can tell whether its code was replaced while a sample waited, or has met none, so samples may wait longer.
     * Native code always lets them. */
    bool is_patient;
    /* The name of a thread that runs whenever its counters move, so that they need no watching while it sleeps. */
    const char *herald;
    /* Samples must not wait, for as long as this is set. */
    bool wants_haste;

    /* Whether code that it took from a file lies in the range. */
    bool (*has_file_code_in)(const pu_resolver *self, uint64_t start, uint64_t end);

    /* One of its identities has died. No rule or unnamed site refers to it any more. */
    void (*forget)(pu_resolver *self, void *subject);

    /* Reads, through pu_sample_read, all that a walk of this held sample will need from a heap, so that it lands in
     * the sample's copies. Runs while the thread is stopped, in another process that shares our memory: it must be
     * quick, and must not allocate, lock, or change anything but the sample's copies. */
    void (*copy_heap_frames)(const pu_resolver *self, const pu_sample *sample);

    /* Adds the thread's pseudo frames, once its machine stack is walked. Returns PU_OK, or why some are missing. */
    pu_reason (*pseudo_frames)(pu_resolver *self, pu_pseudo_stack *stack);
    /* Most threads that run this runtime's code have frames on a heap. */
    bool expects_heap_frames;

    /* Frees what the struct points to. */
    void (*release)(pu_resolver *self);
};

/* A site that `name` will be asked about, and one whose run is known already. */
uint32_t pu_site_create(pu_resolver *resolver, const char *how, uint64_t key0, uint64_t key1);
uint32_t pu_site_create_named(pu_resolver *resolver, const char *how, uint32_t run);

typedef struct {
    uint32_t frame_count : 31, has_approximate : 1;
} pu_run_summary;

/* One load, where a look at the run's frames would wait for three. */
pu_run_summary pu_names_run_summary(const pu_names *names, uint32_t run);

/* The run of a single frame with no line. */
uint32_t pu_names_single(pu_names *names, const pu_function *function, pu_kind kind);

/* Queues a request for the resolver's Python half, and returns PU_ASKED. Once it is served, whatever the outcome,
 * the resolver must not ask the same again. */
pu_reason pu_ask(pu_resolver *resolver, uint32_t what, uint64_t address);

/* The cache itself, for rules that are not found by pc (PU_KEY_BYTECODE). Finding a rule counts as using its
 * identity. A pointer holds until the next rule is added. */
const pu_rule *pu_rule_find(pu_walker *walker, uint64_t key);
const pu_rule *pu_rule_add(pu_resolver *resolver, uint64_t key, const pu_rule *rule);

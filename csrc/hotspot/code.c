/* Reads machine code. Most samples start at a pc never seen before, so a batch's first reads are made together. */
#include "hotspot/hotspot.h"

enum { CACHE_LINE_BYTES = 64 };

static const hs_blob *cached_blob(const hs_resolver *hs, uint64_t pc) {
    hs_blob *const *slot = hs_blob_slot(hs, pc);
    return slot ? *slot : NULL;
}

/* Leaves in `passed` the pcs in compiled code and stubs that have no rule. Each loop waits for memory only once, for
 * what the one before has asked for. */
static void find_new_pcs(hs_resolver *hs, const pu_sample *samples, size_t count) {
    const pu_walker *walker = hs->base.walker;
    hs->passed.count = 0;
    for (size_t i = 0; i < count; i++)
        pu_rule_prefetch(&walker->rules, samples[i].registers.pc | PU_KEY_INTERRUPTED);
    for (size_t i = 0; i < count; i++) {
        uint64_t pc = samples[i].registers.pc;
        if (hs_heap_of(hs, pc) >= 0 && pc - hs->interpreter.start >= hs->interpreter.size &&
            !pu_rule_slot(&walker->rules, pc | PU_KEY_INTERRUPTED)->key) {
            PU_PUSH(hs->passed, pc);
            __builtin_prefetch(hs_blob_slot(hs, pc));
        }
    }
    for (size_t i = 0; i < hs->passed.count; i++) {
        const hs_blob *blob = cached_blob(hs, hs->passed.items[i]);
        for (size_t offset = 0; blob && offset < sizeof *blob + CACHE_LINE_BYTES; offset += CACHE_LINE_BYTES)
            __builtin_prefetch((const char *)blob + PU_MIN(offset, sizeof *blob - 1));
    }
    for (size_t i = 0; i < hs->passed.count; i++) {
        const hs_blob *blob = cached_blob(hs, hs->passed.items[i]);
        if (blob && blob->whole)
            __builtin_prefetch(blob->whole + (hs->passed.items[i] - blob->code_start) / 8);
        if (blob)
            __builtin_prefetch(&walker->identities.all.items[blob->subject.identity]);
    }
}

void hs_gather_code(hs_resolver *hs, const pu_sample *samples, size_t count) {
    hs->windows.count = hs->reads.count = hs->next_window = hs->window.size = 0;
    find_new_pcs(hs, samples, count);
    PU_RESERVE(hs->windows, hs->passed.count);
    for (size_t i = 0; i < hs->passed.count; i++) {
        uint64_t pc = hs->passed.items[i];
        const hs_blob *blob = cached_blob(hs, pc);
        if (blob && hs_is_known_whole(blob, pc))
            continue;
        hs_window *window = &hs->windows.items[hs->windows.count++];
        window->address = pc;
        PU_PUSH(hs->reads, {.address = pc, .into = window->bytes, .size = sizeof window->bytes});
    }
    pu_memory_gather(hs->memory, hs->reads.items, hs->reads.count);
    for (size_t i = 0; i < hs->reads.count; i++)
        hs->windows.items[i].size = hs->reads.items[i].ok ? hs->reads.items[i].size : 0;
}

static bool holds_instruction(const hs_window *window, uint64_t address) {
    uint64_t offset = address - window->address;
    return offset < window->size && window->size - offset >= PU_MAX_INSTRUCTION_BYTES;
}

/* Samples are walked in the order they were gathered in, so the window wanted is the last one used or soon after. */
static const hs_window *gathered_window(hs_resolver *hs, uint64_t address) {
    enum { LOOK_AHEAD = 8 };
    for (size_t i = hs->next_window; i < PU_MIN(hs->windows.count, hs->next_window + LOOK_AHEAD); i++) {
        const hs_window *window = &hs->windows.items[i];
        if ((i == hs->next_window || window->address == address) && holds_instruction(window, address)) {
            hs->next_window = i;
            return window;
        }
    }
    return NULL;
}

const uint8_t *hs_code_at(hs_resolver *hs, uint64_t address, size_t *size) {
    const hs_window *window = holds_instruction(&hs->window, address) ? &hs->window : gathered_window(hs, address);
    if (!window) {
        window = &hs->window;
        hs->window.address = address;
        hs->window.size = pu_memory_read_some(hs->memory, address, hs->window.bytes, sizeof hs->window.bytes);
    }
    *size = window->size - (address - window->address);
    return *size ? window->bytes + (address - window->address) : NULL;
}

uint64_t hs_after_call(hs_resolver *hs, const hs_blob *blob, hs_which_call which) {
    enum { MAX_SCAN_BYTES = 1 << 16 };
    uint64_t after = 0, end = PU_MIN(blob->code_end, blob->code_start + MAX_SCAN_BYTES);
    pu_instruction instruction;
    for (uint64_t at = blob->code_start; at < end && !(after && which == HS_FIRST_CALL); at += instruction.length) {
        size_t size;
        const uint8_t *code = hs_code_at(hs, at, &size);
        if (!code || !hs->arch->decode(code, size, at, &instruction))
            break;
        if (instruction.flow == PU_FLOW_CALL)
            after = at + instruction.length;
    }
    return after;
}

bool hs_read_text(hs_resolver *hs, uint64_t address, char *text, size_t capacity) {
    size_t size = pu_memory_read_some(hs->memory, address, text, capacity - 1);
    text[size] = '\0';
    return size > 0;
}

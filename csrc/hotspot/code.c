/* Reads machine code, a window at a time. */
#include "hotspot/hotspot.h"

/* A read is paid for by the page, so a window ends with its page unless that leaves too little. */
static size_t window_size(uint64_t address) {
    enum { PAGE_BYTES = 4096, LEAST_BYTES = 192 };
    const size_t left = PAGE_BYTES - address % PAGE_BYTES;
    return left < LEAST_BYTES ? HS_WINDOW_BYTES : PU_MIN(left, HS_WINDOW_BYTES);
}

void hs_gather_code(hs_resolver *hs, const uint64_t *addresses, size_t count) {
    hs->windows.count = hs->reads.count = hs->next_window = 0;
    PU_RESERVE(hs->windows, count);
    for (size_t i = 0; i < count; i++) {
        hs_window *window = &hs->windows.items[hs->windows.count++];
        window->address = addresses[i];
        PU_PUSH(hs->reads, {.address = addresses[i], .into = window->bytes, .size = window_size(addresses[i])});
    }
    pu_memory_gather(pu_memory_ahead(hs->memory), hs->reads.items, hs->reads.count);
    for (size_t i = 0; i < hs->reads.count; i++)
        hs->windows.items[i].size = hs->reads.items[i].ok ? hs->reads.items[i].size : 0;
}

static bool holds_instruction(const hs_window *window, uint64_t address) {
    uint64_t offset = address - window->address;
    return offset < window->size && window->size - offset >= PU_MAX_INSTRUCTION_BYTES;
}

/* The window wanted is the last one used or soon after. */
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
        hs->window.size = pu_memory_peek(hs->memory, address, hs->window.bytes, window_size(address));
    }
    *size = window->size - (address - window->address);
    pu_memory_want(hs->memory, address, PU_MIN(*size, PU_MAX_INSTRUCTION_BYTES));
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

#include "capture/perf_records.h"

#include "capture/host.h"

/* After its origin a sample has: a count and the kernel's addresses; an ABI and, unless that is 0, the registers; a
 * size and the stack. */
static uint64_t *chain_field(const struct perf_event_header *record) {
    return (uint64_t *)(pu_perf_origin_of(record) + 1);
}

static uint64_t *abi_field(const struct perf_event_header *record) {
    return chain_field(record) + 1 + *chain_field(record);
}

static size_t register_count(const uint64_t *abi) {
    return *abi ? pu_host.perf_count : 0;
}

uint64_t *pu_perf_stack_field(const struct perf_event_header *record, uint64_t *sp) {
    uint64_t *abi = abi_field(record);
    *sp = *abi ? abi[1 + pu_host.perf_sp_index] : 0;
    return abi + 1 + register_count(abi);
}

void pu_perf_read_sample(const struct perf_event_header *record, pu_sample *sample, pu_kernel_chain *kernel) {
    const uint64_t *chain = chain_field(record), *abi = abi_field(record);
    *kernel = (pu_kernel_chain){chain + 1, *chain};
    for (; kernel->count && *kernel->addresses >= (uint64_t)PERF_CONTEXT_MAX; kernel->count--)
        kernel->addresses++;
    *sample = (pu_sample){.tid = pu_perf_origin_of(record)->tid};
    for (size_t i = 0; i < register_count(abi); i++)
        pu_set_register(&sample->registers, pu_host.perf_order[i], abi[1 + i]);
    const uint64_t *size = pu_perf_stack_field(record, &sample->stack_address);
    sample->stack = (const uint8_t *)(size + 1);
    sample->stack_size = *size;
}

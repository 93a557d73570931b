#include "record/kernel_names.h"

#include <stdio.h>

#include "walk/resolver.h"

static int by_address(const void *left, const void *right) {
    const pu_kernel_symbol *a = left, *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return a->name_offset < b->name_offset ? -1 : 1;
}

/* A line is "ADDRESS TYPE NAME", and for a module a tab and its name. */
enum { TYPE_COLUMN = 17, NAME_COLUMN = 19 };

/* 0 for any other symbol. Half of all lines are the padding before a function, so the address is parsed last. */
static uint64_t function_address(const char *line) {
    const bool is_code = strlen(line) > NAME_COLUMN && strchr("tTwW", line[TYPE_COLUMN]);
    if (!is_code || !strncmp(line + NAME_COLUMN, "__pfx_", 6))
        return 0;
    /* strtoull would take as long as all the rest of the parsing. */
    uint64_t address = 0;
    for (size_t i = 0; i < TYPE_COLUMN - 1; i++)
        address = address << 4 | (uint64_t)((line[i] & 15) + 9 * (line[i] >> 6));
    return address;
}

void pu_kernel_names_load(pu_kernel_names *kernel) {
    FILE *file = fopen("/proc/kallsyms", "re");
    if (!file)
        return;
    /* stdio would read 1 KB at a time. */
    char buffer[16384];
    setvbuf(file, buffer, _IOFBF, sizeof buffer);
    bool is_sorted = true;
    uint64_t previous = 0;
    for (char line[1024]; fgets_unlocked(line, sizeof line, file);) {
        const uint64_t address = function_address(line);
        if (!address)
            continue;
        const size_t size = strcspn(line + NAME_COLUMN, "\t\n");
        PU_PUSH(kernel->symbols, {address, (uint32_t)kernel->text.count});
        PU_RESERVE(kernel->text, size + 1);
        *(char *)mempcpy(kernel->text.items + kernel->text.count, line + NAME_COLUMN, size) = 0;
        kernel->text.count += size + 1;
        is_sorted &= previous <= address;
        previous = address;
    }
    fclose(file);
    if (!is_sorted)
        qsort(kernel->symbols.items, kernel->symbols.count, sizeof(pu_kernel_symbol), by_address);
}

uint32_t pu_kernel_run_named(pu_names *names, const char *name) {
    pu_function function = {
        .name = pu_names_text(names, name), .module = pu_names_text(names, "kernel"), .category = PU_CATEGORY_KERNEL};
    return pu_names_single(names, &function, PU_KIND_KERNEL);
}

uint32_t pu_kernel_run(pu_kernel_names *kernel, pu_names *names, uint64_t address) {
    uint32_t run = (uint32_t)pu_map_get(&kernel->runs, address);
    if (run)
        return run;
    size_t low = 0, high = kernel->symbols.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (kernel->symbols.items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    run =
        pu_kernel_run_named(names, low ? kernel->text.items + kernel->symbols.items[low - 1].name_offset : "[kernel]");
    pu_map_put(&kernel->runs, address, run);
    return run;
}

void pu_kernel_names_clear(pu_kernel_names *kernel) {
    free(kernel->symbols.items);
    free(kernel->text.items);
    pu_map_clear(&kernel->runs);
}

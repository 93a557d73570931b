/* The inside of an ELF file. */
#pragma once

#include <elf.h>

#include "native/view.h"

struct pu_elf {
    pu_view view;
    Elf64_Ehdr header;
    Elf64_Phdr *segments;
    pu_elf_summary summary;
    /* Only for an image in a process. */
    uint64_t loaded_at, bias;
};

/* The first segment of a type, or NULL. */
const Elf64_Phdr *pu_elf_segment(const pu_elf *elf, uint32_t type);

/* The bytes from an address to the end of its segment. */
pu_extent pu_elf_extent(const pu_elf *elf, uint64_t address);

static inline pu_cursor pu_elf_bytes(pu_elf *elf, uint64_t address, uint64_t size) {
    return pu_view_within(&elf->view, pu_elf_extent(elf, address), 0, size);
}

/* Headers: segments, the build id and sections. */
#include "native/elf_image.h"

enum { MAX_SEGMENTS = 1024, MAX_NOTE_BYTES = 65536, MAX_SECTION_NAME = 64 };

static pu_extent from_header(const pu_elf *elf) {
    return (pu_extent){elf->view.memory, elf->loaded_at, INT64_MAX};
}

const Elf64_Phdr *pu_elf_segment(const pu_elf *elf, uint32_t type) {
    for (size_t i = 0; i < elf->header.e_phnum; i++)
        if (elf->segments[i].p_type == type)
            return &elf->segments[i];
    return NULL;
}

pu_extent pu_elf_extent(const pu_elf *elf, uint64_t address) {
    for (const Elf64_Phdr *at = elf->segments; at < elf->segments + elf->header.e_phnum; at++) {
        uint64_t skip = address - at->p_vaddr;
        if (at->p_type == PT_LOAD && skip < at->p_filesz)
            return (pu_extent){elf->view.memory, elf->loaded_at ? address + elf->bias : at->p_offset + skip,
                               at->p_filesz - skip};
    }
    return (pu_extent){0};
}

static void widen(uint64_t *start, uint64_t *end, const Elf64_Phdr *segment) {
    *start = *end ? PU_MIN(*start, segment->p_vaddr) : segment->p_vaddr;
    *end = PU_MAX(*end, segment->p_vaddr + segment->p_memsz);
}

static void read_notes(pu_elf *elf, const Elf64_Phdr *segment) {
    uint64_t at = elf->loaded_at ? segment->p_vaddr + elf->bias : segment->p_offset;
    pu_cursor notes = pu_view_some(&elf->view, at, PU_MIN(segment->p_filesz, MAX_NOTE_BYTES));
    const uint8_t *first = notes.at;
    while (pu_cursor_left(&notes)) {
        uint64_t name_size = pu_cursor_unsigned(&notes, 4), size = pu_cursor_unsigned(&notes, 4);
        uint64_t type = pu_cursor_unsigned(&notes, 4);
        const uint8_t *name = pu_cursor_take(&notes, (name_size + 3) & ~3ull);
        const uint8_t *bytes = pu_cursor_take(&notes, (size + 3) & ~3ull);
        if (!notes.failed && type == 1 && name_size == sizeof "pyunwind" && !memcmp(name, "pyunwind", name_size))
            elf->summary.has_labels = true;
        if (!notes.failed && type == NT_GNU_BUILD_ID && name_size == 4 && !memcmp(name, "GNU", 4) &&
            size <= sizeof elf->summary.build_id) {
            memcpy(elf->summary.build_id, bytes, size);
            elf->summary.build_id_size = (uint8_t)size;
            elf->summary.build_id_address = segment->p_vaddr + (uint64_t)(bytes - first);
        }
    }
}

static void summarize(pu_elf *elf) {
    pu_elf_summary *summary = &elf->summary;
    const Elf64_Phdr *first = pu_elf_segment(elf, PT_LOAD);
    if (first && elf->loaded_at)
        elf->bias = elf->loaded_at - (first->p_vaddr - first->p_offset);
    summary->entry = elf->header.e_entry;
    for (const Elf64_Phdr *at = elf->segments; at < elf->segments + elf->header.e_phnum; at++) {
        if (at->p_type == PT_LOAD)
            widen(&summary->start, &summary->end, at);
        if (at->p_type == PT_LOAD && at->p_flags & PF_X)
            widen(&summary->code_start, &summary->code_end, at);
        if (at->p_type == PT_NOTE)
            read_notes(elf, at);
    }
}

static bool read_headers(pu_elf *elf) {
    const Elf64_Ehdr *header = &elf->header;
    if (!pu_view_copy(&elf->view, from_header(elf), 0, &elf->header, sizeof *header) ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_ident[EI_DATA] != ELFDATA2LSB || header->e_phnum > MAX_SEGMENTS)
        return false;
    size_t size = header->e_phnum * sizeof *elf->segments;
    elf->segments = pu_allocate(size + 1);
    return !size || pu_view_copy(&elf->view, from_header(elf), header->e_phoff, elf->segments, size);
}

pu_elf *pu_elf_open(pu_memory *memory, uint64_t loaded_at) {
    pu_elf *elf = pu_allocate(sizeof *elf);
    elf->view.memory = memory;
    elf->loaded_at = loaded_at;
    if (!read_headers(elf)) {
        pu_elf_close(elf);
        return NULL;
    }
    summarize(elf);
    return elf;
}

void pu_elf_close(pu_elf *elf) {
    pu_view_clear(&elf->view);
    free(elf->segments);
    free(elf);
}

const pu_elf_summary *pu_elf_summarize(const pu_elf *elf) {
    return &elf->summary;
}

bool pu_elf_bias(const pu_elf *elf, uint64_t address, uint64_t offset, uint64_t size, uint64_t *bias) {
    for (const Elf64_Phdr *at = elf->segments; at < elf->segments + elf->header.e_phnum; at++) {
        if (at->p_type == PT_LOAD && at->p_flags & PF_X && offset < at->p_offset + at->p_filesz &&
            at->p_offset < offset + size) {
            *bias = address - offset - (at->p_vaddr - at->p_offset);
            return true;
        }
    }
    return false;
}

static bool read_section(pu_elf *elf, size_t index, Elf64_Shdr *section) {
    return index < elf->header.e_shnum &&
           pu_view_copy(&elf->view, from_header(elf), elf->header.e_shoff + index * sizeof *section, section,
                        sizeof *section);
}

static pu_extent bytes_of(const pu_elf *elf, const Elf64_Shdr *section) {
    return (pu_extent){elf->view.memory, section->sh_offset, section->sh_type == SHT_NOBITS ? 0 : section->sh_size};
}

pu_section pu_elf_section(pu_elf *elf, const char *name) {
    Elf64_Shdr names, section;
    if (elf->loaded_at || !read_section(elf, elf->header.e_shstrndx, &names))
        return (pu_section){0};
    for (size_t i = 1; read_section(elf, i, &section); i++) {
        pu_cursor text = pu_view_text(&elf->view, bytes_of(elf, &names), section.sh_name, MAX_SECTION_NAME);
        if (text.at && pu_cursor_left(&text) == strlen(name) && !memcmp(text.at, name, strlen(name)))
            return (pu_section){bytes_of(elf, &section), section.sh_addr, section.sh_flags & SHF_COMPRESSED};
    }
    return (pu_section){0};
}

/* Searches a whole file for any way into a function but a direct call. Bytes that only look like one count too. */
#include "arch/aarch64_bits.h"
#include "native/elf_image.h"

enum { CHUNK_BYTES = 1 << 16, OVERLAP_BYTES = 8, MAX_SEARCHED_BYTES = 64 << 20 };

typedef struct {
    uint64_t function;
    /* In a file that is loaded at a fixed place, an instruction can hold the address itself. */
    bool is_fixed;
    /* AArch64 makes an address from these two, which may lie far apart. */
    bool has_page, has_page_offset;
} search;

/*   jmp function                   ; or a conditional jump, short or near
 *   lea rax, [rip + function]
 *   mov eax, function */
static bool x86_64_refers(const search *s, const uint8_t *bytes, size_t size, uint64_t address) {
    for (size_t i = 0; i + 5 <= size; i++) {
        uint64_t distance = s->function - (address + i), operand = pu_load(bytes + i + 1, 4);
        bool is_short_jump = bytes[i] == 0xeb || (bytes[i] & 0xf0) == 0x70;
        bool is_near = bytes[i] == 0xe9 || (bytes[i] & 0xf0) == 0x80 || (bytes[i] & 0xc7) == 0x05;
        if (((uint64_t)pu_sign_extend(operand, 32) + 5 == distance && is_near) ||
            (s->is_fixed && operand == s->function) ||
            ((uint64_t)pu_sign_extend(operand, 8) + 2 == distance && is_short_jump))
            return true;
    }
    return false;
}

/*   b function
 *   adr x0, function
 *   adrp x0, function
 *   add x0, x0, :lo12:function */
static bool aarch64_refers(search *s, const uint8_t *bytes, size_t size, uint64_t address) {
    for (size_t i = -address % 4; i + 4 <= size; i += 4) {
        uint32_t word = (uint32_t)pu_load(bytes + i, 4);
        uint64_t pc = address + i;
        if ((word >> 26 == 0x05 && pc + 4 * (uint64_t)signed_bits(word, 0, 26) == s->function) ||
            ((word & 0x9f000000) == 0x10000000 && pc + adr_offset(word) == s->function))
            return true;
        s->has_page |= (word & 0x9f000000) == 0x90000000 && adrp_page(word, pc) == s->function >> 12 << 12;
        s->has_page_offset |= word >> 22 == 0x244 && bits(word, 10, 12) == (s->function & 0xfff);
    }
    return s->has_page && s->has_page_offset;
}

/* A pointer, a relocation that makes one, or an exported symbol. */
static bool data_refers(const search *s, const uint8_t *bytes, size_t size, uint64_t address) {
    for (size_t i = -address % 8; i + 8 <= size; i += 8)
        if (pu_load(bytes + i, 8) == s->function)
            return true;
    return false;
}

static bool segment_refers(search *s, const pu_elf *elf, const Elf64_Phdr *segment, uint8_t *chunk) {
    for (uint64_t done = 0; done < segment->p_filesz; done += CHUNK_BYTES - OVERLAP_BYTES) {
        uint64_t size = PU_MIN(segment->p_filesz - done, CHUNK_BYTES), address = segment->p_vaddr + done;
        if (!pu_memory_read(elf->view.memory, segment->p_offset + done, chunk, size) ||
            data_refers(s, chunk, size, address))
            return true;
        if (segment->p_flags & PF_X && (elf->header.e_machine == EM_AARCH64 ? aarch64_refers(s, chunk, size, address)
                                                                            : x86_64_refers(s, chunk, size, address)))
            return true;
    }
    return false;
}

bool pu_elf_is_only_called(const pu_elf *elf, uint64_t function) {
    search s = {.function = function, .is_fixed = elf->header.e_type == ET_EXEC};
    uint8_t *chunk = pu_reallocate(NULL, CHUNK_BYTES);
    uint64_t bytes_left = MAX_SEARCHED_BYTES;
    /* The pointers of a loaded image have been relocated. */
    bool may_refer = elf->loaded_at;
    for (const Elf64_Phdr *at = elf->segments; !may_refer && at < elf->segments + elf->header.e_phnum; at++)
        if (at->p_type == PT_LOAD)
            may_refer =
                __builtin_sub_overflow(bytes_left, at->p_filesz, &bytes_left) || segment_refers(&s, elf, at, chunk);
    free(chunk);
    return !may_refer;
}

#include "native/landmarks.h"

#include "arch/aarch64.h"
#include "arch/x86_64.h"

/* The landmark holds for a pc from `first` to `last` bytes after the pattern's start. In a pattern, ? is any byte. */
typedef struct {
    pu_arch_id arch;
    pu_landmark landmark;
    uint8_t first, last, size;
    const char *pattern;
} landmark_row;

#define PATTERN(bytes) sizeof(bytes) - 1, bytes

/*   syscall
 *   test eax, eax
 *   jne parent
 *   xor ebp, ebp */
#define MUSL_X86_64_CLONE PATTERN("\x0f\x05\x85\xc0\x75?\x31\xed")
/*   mov x8, #220
 *   svc #0
 *   cbz x0, child
 *   ret */
#define MUSL_AARCH64_CLONE PATTERN("\x88\x1b\x80\xd2\x01\0\0\xd4\x40\0\0\xb4\xc0\x03\x5f\xd6")
/*   stp x16, x30, [sp, #-16]!      ; the first entry of a PLT
 *   adrp x16, slot
 *   ldr x17, [x16, :lo12:slot]
 *   add x16, x16, :lo12:slot
 *   br x17 */
#define AARCH64_PLT_HEAD PATTERN("\xf0\x7b\xbf\xa9????????????\x20\x02\x1f\xd6")

static const landmark_row rows[] = {
    /*   mov rax, 15      ; rt_sigreturn
     *   syscall */
    {PU_X86_64, PU_SIGNAL_RETURN, 0, 7, PATTERN("\x48\xc7\xc0\x0f\0\0\0\x0f\x05")},
    {PU_X86_64, PU_SIGNAL_RETURN, 0, 5, PATTERN("\xb8\x0f\0\0\0\x0f\x05")},
    /*   syscall          ; glibc's clone and clone3
     *   test rax, rax
     *   jl failed
     *   je child
     *   ret
     *   xor ebp, ebp */
    {PU_X86_64, PU_AFTER_CLONE, 2, 7, PATTERN("\x0f\x05\x48\x85\xc0\x7c?\x74\x01\xc3\x31\xed")},
    {PU_X86_64, PU_AFTER_CLONE, 2, 4, MUSL_X86_64_CLONE},
    {PU_X86_64, PU_THREAD_START, 6, 20, MUSL_X86_64_CLONE},

    /*   mov x8, #139     ; rt_sigreturn
     *   svc #0 */
    {PU_AARCH64, PU_SIGNAL_RETURN, 0, 4, PATTERN("\x68\x11\x80\xd2\x01\0\0\xd4")},
    /*   mov x8, #220     ; glibc's clone, and with 435 clone3
     *   svc #0
     *   cmp x0, #0 */
    {PU_AARCH64, PU_AFTER_CLONE, 8, 12, PATTERN("\x88\x1b\x80\xd2\x01\0\0\xd4\x1f\0\0\xf1")},
    {PU_AARCH64, PU_AFTER_CLONE, 8, 12, PATTERN("\x68\x36\x80\xd2\x01\0\0\xd4\x1f\0\0\xf1")},
    {PU_AARCH64, PU_AFTER_CLONE, 8, 8, MUSL_AARCH64_CLONE},
    {PU_AARCH64, PU_THREAD_START, 16, 32, MUSL_AARCH64_CLONE},
    {PU_AARCH64, PU_NO_FRAME, 0, 0, AARCH64_PLT_HEAD},
    {PU_AARCH64, PU_LAZY_BINDING, 4, 16, AARCH64_PLT_HEAD},
    /*   bti c            ; glibc's resolver, which that entry jumps to
     *   stp x8, x9, [sp, #-208]! */
    {PU_AARCH64, PU_LAZY_BINDING, 0, 0, PATTERN("??\x03\xd5\xe8\x27\xb3\xa9")},
    /*   svc #0           ; a thread that was stopped in it is set back to it */
    {PU_AARCH64, PU_AT_SYSTEM_CALL, 0, 4, PATTERN("\x01\0\0\xd4")},
};

static bool matches(const pu_code *code, uint64_t address, const landmark_row *row) {
    pu_cursor bytes = pu_code_bytes(code, address, row->size);
    for (size_t i = 0; i < row->size; i++)
        if ((char)pu_cursor_byte(&bytes) != row->pattern[i] && row->pattern[i] != '?')
            return false;
    return !bytes.failed;
}

pu_landmark pu_landmark_at(const pu_code *code, uint64_t pc) {
    size_t stride = code->arch->id == PU_AARCH64 ? 4 : 1;
    for (const landmark_row *row = rows; row < rows + PU_COUNT(rows); row++)
        for (size_t back = row->first; row->arch == code->arch->id && back <= row->last; back += stride)
            if (matches(code, pc - back, row))
                return row->landmark;
    return PU_NO_LANDMARK;
}

/* Start code runs straight into a call. A library's entry point is often just its first function, which branches. */
bool pu_is_program_start(const pu_code *code, uint64_t pc, bool interrupted) {
    enum { MAX_INSTRUCTIONS = 48 };
    uint64_t address = code->module->elf->summary.entry + code->module->bias, start = address, callee = 0;
    bool has_called = false, has_frame = false;
    pu_instruction instruction;
    pu_range function;
    if (pc - start > MAX_INSTRUCTIONS * PU_MAX_INSTRUCTION_BYTES ||
        (pu_code_function(code, start, &function) && !pu_range_holds(function, pc - !interrupted)))
        return false;
    /* musl's start code is followed at once by the function that it calls, or jumps to. */
    for (size_t i = 0; i < MAX_INSTRUCTIONS && address != callee && pu_code_decode(code, address, &instruction); i++) {
        address += instruction.length;
        for (const pu_effect *at = instruction.effects; at < instruction.effects + instruction.effect_count; at++)
            has_frame |= !has_called && at->operation == PU_STORE && at->value == code->arch->fp;
        has_called |= instruction.flow == PU_FLOW_CALL;
        if (instruction.flow == PU_FLOW_CALL)
            callee = instruction.destination;
        else if (instruction.flow != PU_FLOW_NEXT)
            break;
    }
    return has_called && !has_frame && pc - !interrupted - start < address - start;
}

pu_reason pu_leave_signal_frame(pu_walk *walk) {
    /* The registers' place in the kernel's rt_sigframe, and on x86-64 their order there. pc comes after them. */
    enum { X86_64_REGISTERS_AT = 40, AARCH64_REGISTERS_AT = 312 };
    static const uint8_t x86_64_order[] = {PU_R8,  PU_R9,  PU_R10, PU_R11, PU_R12, PU_R13, PU_R14, PU_R15,
                                           PU_RDI, PU_RSI, PU_RBP, PU_RBX, PU_RDX, PU_RAX, PU_RCX, PU_RSP};
    bool is_x86_64 = walk->arch->id == PU_X86_64;
    uint64_t saved[PU_REGISTER_COUNT + 1], at = walk->sp + (is_x86_64 ? X86_64_REGISTERS_AT : AARCH64_REGISTERS_AT);
    size_t count = walk->arch->register_count;
    pu_reason reason = pu_sample_read(walk->sample, at, saved, (count + 1) * sizeof *saved);
    if (reason != PU_OK)
        return reason;
    pu_registers registers = {.pc = saved[count], .known = (uint32_t)(((uint64_t)1 << count) - 1)};
    for (size_t i = 0; i < count; i++)
        registers.values[is_x86_64 ? x86_64_order[i] : i] = saved[i];
    /* A frame that leads to itself would only end at the limit of depth. */
    if (registers.values[walk->arch->sp] == walk->sp)
        return PU_BAD_FRAME;
    pu_walk_interrupt(walk, &registers);
    return PU_OK;
}

#include "native/code.h"

#include "arch/aarch64_bits.h"
#include "memory/memory.h"
#include "native/landmarks.h"

enum { LONGEST_CALL = 8 };

bool pu_code_at(pu_native *native, uint64_t address, pu_code *code) {
    pu_module *module = pu_native_module_at(native, address);
    *code = (pu_code){.arch = native->base.walker->arch};
    if (module && pu_native_use_module(native, module)) {
        code->module = module;
        code->view = &module->elf->view;
        code->range.start = module->elf->summary.code_start + module->bias;
        code->range.end = module->elf->summary.code_end + module->bias;
        return true;
    }
    code->view = &native->generated_view;
    code->view->memory = native->base.walker->memory;
    pu_view_clear(code->view);
    return pu_native_generated_at(native, address, &code->range);
}

pu_cursor pu_code_bytes(const pu_code *code, uint64_t address, size_t size) {
    if (!pu_range_holds(code->range, address))
        return (pu_cursor){0};
    size = PU_MIN(size, code->range.end - address);
    return code->module ? pu_elf_bytes(code->module->elf, address - code->module->bias, size)
                        : pu_view_some(code->view, address, size);
}

const uint8_t *pu_code_fetch(void *context, uint64_t address, size_t *size) {
    pu_cursor bytes = pu_code_bytes(context, address, PU_MAX_INSTRUCTION_BYTES);
    *size = pu_cursor_left(&bytes);
    return *size ? bytes.at : NULL;
}

/* The decoder takes a call to the next instruction for a push, as it is in generated code. In musl's start code the
 * function that is called happens to come next. */
static bool is_call_to_next(const pu_code *code, const uint8_t *bytes, size_t size) {
    return code->module && code->arch->id == PU_X86_64 && size >= 5 && pu_load(bytes, 5) == 0xe8;
}

bool pu_code_decode(const pu_code *code, uint64_t address, pu_instruction *instruction) {
    size_t size;
    const uint8_t *bytes = pu_code_fetch((void *)code, address, &size);
    if (!is_call_to_next(code, bytes, size))
        return bytes && code->arch->decode(bytes, size, address, instruction);
    *instruction = (pu_instruction){.length = 5, .flow = PU_FLOW_CALL, .destination = address + 5};
    return true;
}

bool pu_code_function(const pu_code *code, uint64_t address, pu_range *function) {
    pu_fde fde;
    if (!code->module || !pu_module_fde(code->module, address - code->module->bias, &fde))
        return false;
    *function = (pu_range){fde.function.start + code->module->bias, fde.function.end + code->module->bias};
    return true;
}

pu_reason pu_check_return_address(pu_native *native, uint64_t address) {
    pu_code code;
    if (pu_map_get(&native->return_addresses, address))
        return PU_OK;
    if (!pu_code_at(native, address - 1, &code) && !pu_code_at(native, address, &code))
        return PU_UNKNOWN_CODE;
    size_t size = PU_MIN(address - code.range.start, LONGEST_CALL);
    pu_cursor before = pu_code_bytes(&code, address - size, size);
    bool follows_call =
        size && pu_cursor_left(&before) == size &&
        (code.arch->ends_with_call(before.end, size) || (size >= 5 && is_call_to_next(&code, before.end - 5, 5)));
    if (!follows_call && pu_landmark_at(&code, address) != PU_SIGNAL_RETURN)
        return PU_BAD_FRAME;
    if (code.module)
        pu_map_put(&native->return_addresses, address, true);
    return PU_OK;
}

/*   endbr64
 *   bnd jmp [rip + slot] */
static uint64_t x86_64_stub_slot(pu_cursor stub, uint64_t address) {
    const uint8_t *first = stub.at;
    if (pu_cursor_left(&stub) > 4 && pu_load(stub.at, 4) == 0xfa1e0ff3)
        stub.at += 4;
    if (pu_cursor_left(&stub) && *stub.at == 0xf2)
        stub.at++;
    bool jumps = pu_cursor_unsigned(&stub, 2) == 0x25ff;
    uint64_t distance = (uint64_t)pu_cursor_signed(&stub, 4);
    return jumps && !stub.failed ? address + (uint64_t)(stub.at - first) + distance : 0;
}

/*   bti c
 *   adrp x16, slot
 *   ldr x17, [x16, :lo12:slot] */
static uint64_t aarch64_stub_slot(pu_cursor stub, uint64_t address) {
    uint64_t page = pu_cursor_unsigned(&stub, 4);
    if (page == 0xd503245f) {
        page = pu_cursor_unsigned(&stub, 4);
        address += 4;
    }
    uint64_t load = pu_cursor_unsigned(&stub, 4);
    if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return 0;
    return adrp_page((uint32_t)page, address) + bits((uint32_t)load, 10, 12) * 8;
}

uint64_t pu_through_stub(pu_native *native, uint64_t destination) {
    pu_code code;
    if (!pu_code_at(native, destination, &code))
        return destination;
    pu_cursor stub = pu_code_bytes(&code, destination, 12);
    uint64_t slot = (code.arch->id == PU_X86_64 ? x86_64_stub_slot : aarch64_stub_slot)(stub, destination);
    if (slot && !pu_memory_word(native->base.walker->memory, slot, &destination))
        return 0;
    return destination;
}

uint64_t pu_callee_before(pu_native *native, uint64_t return_address) {
    pu_code code;
    pu_instruction call;
    if (!pu_code_at(native, return_address - 1, &code))
        return 0;
    size_t length = code.arch->id == PU_X86_64 ? 5 : 4;
    if (pu_code_decode(&code, return_address - length, &call) && call.flow == PU_FLOW_CALL && call.length == length)
        return call.destination ? pu_through_stub(native, call.destination) : 0;
    /* call [rip + slot]      ; built with -fno-plt */
    pu_cursor bytes = pu_code_bytes(&code, return_address - 6, 6);
    uint64_t callee;
    return code.arch->id == PU_X86_64 && pu_cursor_unsigned(&bytes, 2) == 0x15ff &&
                   pu_memory_word(native->base.walker->memory, return_address + (uint64_t)pu_cursor_signed(&bytes, 4),
                                  &callee)
               ? callee
               : 0;
}

/* Works out for each instruction of the interpreter whether fp points to the frame of the method being run.
 * It does everywhere but at the start of a method's entry, in intrinsics, and after a frame has been left. */
#include "hotspot/hotspot.h"

enum { MAX_INTERPRETER_BYTES = 8 << 20, FRAME_STATE = HS_IN_FRAME | HS_NESTED };

static uint8_t flags_of(const char *description) {
    /* The entry of an abstract method only throws, and does it from its caller's frame. */
    if (strstr(description, "method entry point") && !strstr(description, "abstract"))
        return HS_METHOD_ENTRY;
    /* The entry of a native method calls these like any function. */
    if (strstr(description, "result handlers") || strstr(description, "signature handler"))
        return HS_METHOD_ENTRY;
    if (strstr(description, "return entry") || strstr(description, "deoptimization entry"))
        return HS_AFTER_INVOKE;
    return strstr(description, "exception handling") ? HS_THROWS : 0;
}

static const pu_effect *copy_between(const pu_instruction *instruction, uint8_t to, uint8_t from) {
    const pu_effect *first = &instruction->effects[0];
    return instruction->effect_count && first->operation == PU_SET && first->value == to && first->base == from ? first
                                                                                                                : NULL;
}

/* Barriers may wrap their calls in a small frame of their own. */
static uint8_t state_after(const hs_resolver *hs, const pu_instruction *instruction, uint8_t state) {
    const pu_effect *enter = copy_between(instruction, hs->arch->fp, hs->arch->sp);
    if (enter)
        return state | (!(state & HS_IN_FRAME) && (enter->amount || hs->machine->interpreter_enters_at_sp) ? HS_IN_FRAME
                                                                                                           : HS_NESTED);
    if (copy_between(instruction, hs->arch->sp, hs->arch->fp))
        return state & HS_NESTED ? state & ~HS_NESTED : 0;
    return state;
}

/* One pass in address order. An instruction takes its state from an earlier branch to it, else from the one before
 * it, else (after a jump) it starts afresh. */
static void map_codelet(hs_resolver *hs, size_t start, size_t end, uint8_t flags) {
    hs_interpreter *interpreter = &hs->interpreter;
    uint8_t afresh = flags & HS_METHOD_ENTRY ? 0 : HS_IN_FRAME, state = afresh;
    for (size_t at = start; at < end;) {
        pu_instruction instruction;
        if (!hs->arch->decode(interpreter->code + at, end - at, at, &instruction))
            instruction = (pu_instruction){.length = 1, .flow = PU_FLOW_TRAP};
        if (interpreter->states[at] & HS_SEEN)
            state = interpreter->states[at] & FRAME_STATE;
        uint8_t next = state_after(hs, &instruction, state);
        interpreter->states[at] = HS_SEEN | flags | state | (state == HS_IN_FRAME && !next ? HS_LEAVES_FRAME : 0);
        afresh |= next & HS_IN_FRAME;
        bool jumps = instruction.flow == PU_FLOW_JUMP || instruction.flow == PU_FLOW_BRANCH;
        if (jumps && instruction.destination > at && instruction.destination < end)
            interpreter->states[instruction.destination] = HS_SEEN | next;
        state = instruction.flow == PU_FLOW_JUMP || instruction.flow > PU_FLOW_CALL ? afresh : next;
        at += instruction.length;
    }
}

/* Only its description tells a method's entry from code inside a frame. */
static bool describe_codelet(hs_resolver *hs, hs_routine *codelet) {
    const uint64_t base = hs->interpreter.start;
    char description[128];
    if (!pu_memory_text(hs->memory, codelet->name_address, description, sizeof description) && codelet->name_address)
        return false;
    codelet->name = pu_names_text(hs->names, *description ? description : "Interpreter");
    map_codelet(hs, codelet->start - base + hs->layout.interpreter.codelet_header_size, codelet->end - base,
                flags_of(description));
    return true;
}

uint8_t hs_interpreter_state(hs_resolver *hs, uint64_t address) {
    hs_interpreter *interpreter = &hs->interpreter;
    const uint64_t offset = address - interpreter->start;
    if (offset >= interpreter->size)
        return 0;
    hs_routine *codelet = interpreter->states[offset] ? NULL : hs_routine_at(&interpreter->codelets, address);
    if (codelet && !codelet->name && !describe_codelet(hs, codelet))
        interpreter->has_unreadable_codelet = true;
    return interpreter->states[offset];
}

static void list_codelets(hs_resolver *hs) {
    const pu_hotspot_interpreter_layout *layout = &hs->layout.interpreter;
    hs_interpreter *interpreter = &hs->interpreter;
    for (size_t at = 0, size; interpreter->size - at >= layout->codelet_header_size; at += size) {
        const uint8_t *header = interpreter->code + at;
        size = hs_field(header, layout->codelet_size);
        if (size < layout->codelet_header_size || size > interpreter->size - at)
            break;
        PU_PUSH(interpreter->codelets, {interpreter->start + at, interpreter->start + at + size,
                                        hs_field(header, layout->codelet_description), 0});
    }
}

bool hs_copy_interpreter(hs_resolver *hs, const hs_blob *blob) {
    const pu_hotspot_interpreter_layout *layout = &hs->layout.interpreter;
    hs_interpreter *interpreter = &hs->interpreter;
    if (interpreter->size)
        return true;
    uint64_t queue, start, size;
    if (!pu_memory_word(hs->memory, layout->queue_pointer, &queue) ||
        !hs_read_field(hs, queue, layout->buffer, &start) || !hs_read_field(hs, queue, layout->queue_end, &size) ||
        !hs_in_code(blob, start) || !size || size > MAX_INTERPRETER_BYTES)
        return false;
    interpreter->code = pu_reallocate(interpreter->code, size);
    if (!pu_memory_read(hs->memory, start, interpreter->code, size))
        return false;
    interpreter->start = start;
    interpreter->size = size;
    interpreter->states = pu_allocate(size);
    list_codelets(hs);
    return true;
}

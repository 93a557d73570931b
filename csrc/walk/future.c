#include "walk/future.h"

/* When sp moves by an unknown amount, pushes and pops must still pair up until sp is restored from elsewhere.
 * So it moves to an address that no stack has, and counts as unknown for as long as it is there. */
#define NOWHERE ((uint64_t)1 << 63)

static bool is_known(const pu_future *future, uint8_t reg) {
    return reg < PU_PATH_REGISTER_COUNT && (future->known >> reg & 1);
}

static uint64_t value_of(const pu_future *future, uint8_t reg) {
    return is_known(future, reg) ? future->values[reg] : 0;
}

static void assign(pu_future *future, uint8_t reg, uint64_t value, bool known) {
    if (reg >= PU_PATH_REGISTER_COUNT)
        return;
    if (reg == future->walk->arch->sp && !known) {
        value = NOWHERE + ((uint64_t)future->store_count << 32);
        known = true;
    }
    future->values[reg] = value;
    future->known = (future->known & ~((uint64_t)1 << reg)) | (uint64_t)known << reg;
}

static bool store(pu_future *future, uint64_t address, uint8_t reg) {
    size_t i = 0;
    while (i < future->store_count && future->stores[i].address != address)
        i++;
    if (i == PU_FUTURE_STORES)
        return false;
    future->store_count += i == future->store_count;
    future->stores[i].address = address;
    future->stores[i].value = value_of(future, reg);
    future->stores[i].known = is_known(future, reg);
    return true;
}

pu_reason pu_future_word(const pu_future *future, uint64_t address, uint64_t *value) {
    for (size_t i = 0; i < future->store_count; i++) {
        if (future->stores[i].address == address) {
            *value = future->stores[i].value;
            return future->stores[i].known ? PU_OK : PU_UNKNOWN_REGISTER;
        }
    }
    const pu_walk *walk = future->walk;
    if (address >= NOWHERE / 2)
        return PU_BAD_FRAME;
    if (walk->sample)
        return pu_sample_word(walk->sample, address, value);
    *value = PU_PROBED_WORD(address);
    return address < PU_PROBE_LIMIT ? PU_OK : PU_UNREADABLE;
}

static bool apply(pu_future *future, const pu_effect *effect) {
    bool known = is_known(future, effect->base);
    uint64_t base = value_of(future, effect->base), amount = (uint64_t)effect->amount, loaded = 0;
    switch (effect->operation) {
    case PU_SET: assign(future, effect->value, base + amount, known); break;
    case PU_ALIGN: assign(future, effect->value, base & amount, known); break;
    case PU_CONSTANT: assign(future, effect->value, amount, true); break;
    case PU_ADD:
    case PU_SUBTRACT:
        known = known && is_known(future, (uint8_t)amount);
        amount = value_of(future, (uint8_t)amount);
        assign(future, effect->value, effect->operation == PU_ADD ? base + amount : base - amount, known);
        break;
    case PU_STORE: return !known || store(future, base + amount, effect->value);
    case PU_LOAD:
        known = known && pu_future_word(future, base + amount, &loaded) == PU_OK;
        assign(future, effect->value, loaded, known);
        break;
    default: assign(future, effect->value, 0, false);
    }
    return true;
}

bool pu_future_run(pu_future *future, const pu_walk *walk, const pu_effect *effects, size_t count) {
    const pu_arch *arch = walk->arch;
    future->walk = walk;
    future->store_count = 0;
    memcpy(future->values, walk->registers, PU_REGISTER_COUNT * sizeof *future->values);
    future->values[arch->sp] = walk->sp;
    future->values[arch->fp] = walk->fp;
    future->known = walk->known | (uint64_t)1 << arch->sp;
    if (!walk->interrupted && arch->link != PU_NO_REGISTER)
        future->known &= ~((uint64_t)1 << arch->link);
    for (size_t i = 0; i < count; i++)
        if (!apply(future, &effects[i]))
            return false;
    return true;
}

bool pu_future_register(const pu_future *future, uint8_t reg, uint64_t *value) {
    *value = value_of(future, reg);
    return is_known(future, reg) && (reg != future->walk->arch->sp || *value < NOWHERE / 2);
}

pu_reason pu_future_return(const pu_future *future, pu_walk *walk) {
    uint64_t pc, sp, fp;
    if (!pu_future_register(future, PU_DESTINATION, &pc) || !pu_future_register(future, walk->arch->sp, &sp))
        return PU_UNKNOWN_REGISTER;
    walk->known = 0;
    if (pu_future_register(future, walk->arch->fp, &fp))
        pu_walk_set_fp(walk, fp);
    return pu_walk_return(walk, pc, sp);
}

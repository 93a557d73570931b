/* libunwind's remote API and libdw, walking copied stacks. Both read all other memory from a cache, so that neither
 * pays for a system call more than once a page. Each returns the number of frames, and sums each sample's pcs. */
#include <elfutils/libdwfl.h>
#include <libunwind-ptrace.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "include/walk.h"

enum { PAGE = 4096, CACHED_PAGES = 4096, REGISTERS = 16, RULES_CACHED = 32768 };

static int pid;
static const pu_sample *sample;
static struct {
    uint64_t number;
    char bytes[PAGE + 8];
} cache[CACHED_PAGES];

static bool read_word(uint64_t address, uint64_t *value) {
    if (address - sample->stack_address <= sample->stack_size - 8) {
        memcpy(value, sample->stack + (address - sample->stack_address), 8);
        return true;
    }
    uint64_t number = address / PAGE;
    __typeof__(&cache[0]) page = &cache[number % CACHED_PAGES];
    struct iovec local = {page->bytes, sizeof page->bytes}, remote = {(void *)(number * PAGE), sizeof page->bytes};
    if (page->number != number && process_vm_readv(pid, &local, 1, &remote, 1, 0) <= 0)
        return false;
    page->number = number;
    memcpy(value, page->bytes + address % PAGE, 8);
    return true;
}

static unw_addr_space_t space;
static void *context;
static Dwfl *session;

/* libunwind's own accessor holds one file at a time, and reads the mappings whenever it changes. So each gets its own.
 */
static int find_function(unw_addr_space_t unused, unw_word_t pc, unw_proc_info_t *found, int wants_rules,
                         void *argument) {
    Dwfl_Module *module = dwfl_addrmodule(session, pc);
    void **own = &context;
    if (module)
        dwfl_module_info(module, &own, NULL, NULL, NULL, NULL, NULL, NULL);
    if (!*own)
        *own = _UPT_create(pid);
    return _UPT_find_proc_info(space, pc, found, wants_rules, *own);
}

static int access_memory(unw_addr_space_t unused, unw_word_t address, unw_word_t *value, int writes, void *argument) {
    return read_word(address, value) ? 0 : -UNW_EINVAL;
}

static int access_register(unw_addr_space_t unused, unw_regnum_t reg, unw_word_t *value, int writes, void *argument) {
    *value = reg < REGISTERS ? sample->registers.values[reg] : sample->registers.pc;
    return 0;
}

size_t walk_with_libunwind(const pu_sample *samples, size_t count, uint64_t *sums) {
    size_t frames = 0;
    for (sample = samples; sample < samples + count; sample++) {
        unw_cursor_t cursor;
        unw_init_remote(&cursor, space, context);
        do {
            unw_word_t pc;
            unw_get_reg(&cursor, UNW_REG_IP, &pc);
            sums[sample - samples] += pc;
            frames++;
        } while (unw_step(&cursor) > 0);
    }
    return frames;
}

static size_t libdw_frames;

static pid_t next_thread(Dwfl *unused, void *argument, void **thread) {
    return *thread ? 0 : (*thread = &pid, pid);
}

static bool read_memory(Dwfl *unused, Dwarf_Addr address, Dwarf_Word *value, void *argument) {
    return read_word(address, value);
}

static bool set_registers(Dwfl_Thread *thread, void *argument) {
    dwfl_thread_state_register_pc(thread, sample->registers.pc);
    return dwfl_thread_state_registers(thread, 0, REGISTERS, sample->registers.values);
}

static int note_frame(Dwfl_Frame *frame, void *sum) {
    Dwarf_Addr pc;
    dwfl_frame_pc(frame, &pc, NULL);
    *(uint64_t *)sum += pc;
    libdw_frames++;
    return DWARF_CB_OK;
}

size_t walk_with_libdw(const pu_sample *samples, size_t count, uint64_t *sums) {
    libdw_frames = 0;
    for (sample = samples; sample < samples + count; sample++)
        dwfl_getthread_frames(session, pid, note_frame, &sums[sample - samples]);
    return libdw_frames;
}

static int no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base, const char *file,
                         const char *link, GElf_Word checksum, char **path) {
    return -1;
}

/* Starts both afresh. */
void open_peers(int target) {
    static const Dwfl_Callbacks files = {.find_elf = dwfl_linux_proc_find_elf, .find_debuginfo = no_debug_file};
    static const Dwfl_Thread_Callbacks threads = {
        .next_thread = next_thread, .memory_read = read_memory, .set_initial_registers = set_registers};
    pid = target;
    unw_accessors_t accessors = _UPT_accessors;
    accessors.find_proc_info = find_function;
    accessors.access_mem = access_memory;
    accessors.access_reg = access_register;
    space = unw_create_addr_space(&accessors, 0);
    unw_set_caching_policy(space, UNW_CACHE_GLOBAL);
    unw_set_cache_size(space, RULES_CACHED, 0);
    context = _UPT_create(pid);
    session = dwfl_begin(&files);
    dwfl_linux_proc_report(session, pid);
    dwfl_report_end(session, NULL, NULL);
    dwfl_attach_state(session, NULL, pid, &threads, NULL);
}

/* Runs generated code from `first` and `second` by turns. Once a line has come in, each turn puts new code at the same
 * address, which the perf map names after its caller. */
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __x86_64__
/* sub rsp, 24; mov eax, version; call rdi; add rsp, 24; ret */
#define CODE(version)                                                                                                  \
    (unsigned char[]){0x48, 0x83, 0xec, 0x18, 0xb8, version, version >> 8, 0,                                          \
                      0,    0xff, 0xd7, 0x48, 0x83, 0xc4,    0x18,         0xc3}
#else
/* str x30, [sp, #-32]!; mov w1, version; blr x0; ldr x30, [sp], #32; ret */
#define CODE(version) (unsigned[]){0xf81e0ffe, 0x52800001 | version << 5, 0xd63f0000, 0xf84207fe, 0xd65f03c0}
#endif

static char *code;
static FILE *perf_map;

static void spin(void) {
    for (volatile int i = 0; i < 20000000; i++)
        continue;
}

static void generate(const char *caller) {
    static unsigned short version;
    fprintf(perf_map, "%lx 20 under_%s\n", (unsigned long)code, caller);
    fflush(perf_map);
    version++;
    memcpy(code, CODE(version), sizeof CODE(0));
    __builtin___clear_cache(code, code + 64);
}

__attribute__((noipa)) static void first(void) {
    ((void (*)(void (*)(void)))code)(spin);
    __asm__ volatile("");
}

__attribute__((noipa)) static void second(void) {
    ((void (*)(void (*)(void)))code)(spin);
    __asm__ volatile("");
}

int main(void) {
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    perf_map = fopen(path, "w");
    code = (char *)mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + 64;
    generate("first");
    puts("ready");
    fflush(stdout);
    while (!poll(&(struct pollfd){.events = POLLIN}, 1, 0))
        first();
    for (;;) {
        generate("second");
        second();
        generate("first");
        first();
    }
}

/* For LD_AUDIT: holds a program twice while it loads libjvm, before relocation and before the JVM is created. */
#include <link.h>
#include <string.h>
#include <unistd.h>

static void hold(const char *line) {
    char byte;
    if (write(1, line, strlen(line)) < 0 || read(0, &byte, 1) < 0)
        _exit(2);
}

unsigned la_version(unsigned version) {
    return version;
}

unsigned la_objopen(struct link_map *map, Lmid_t space, uintptr_t *cookie) {
    if (strstr(map->l_name, "libjvm"))
        hold("mapped\n");
    return LA_FLG_BINDTO | LA_FLG_BINDFROM;
}

uintptr_t la_symbind64(Elf64_Sym *symbol, unsigned index, uintptr_t *from, uintptr_t *to, unsigned *flags,
                       const char *name) {
    if (!strcmp(name, "JNI_CreateJavaVM"))
        hold("relocated\n");
    return symbol->st_value;
}

/* Loads two libraries in turn at one address. Each one's function calls back the function that is named after it. */
#include <dlfcn.h>
#include <stdio.h>

static volatile long sink;

__attribute__((noipa)) static void under_first(void) {
    for (int i = 0; i < 500000; i++)
        sink++;
}

__attribute__((noipa)) static void under_other(void) {
    for (int i = 0; i < 500000; i++)
        sink--;
}

int main(int count, char **paths) {
    puts("ready");
    fflush(stdout);
    for (int turn = 0; count == 3; turn = !turn) {
        void *library = dlopen(paths[1 + turn], RTLD_NOW);
        ((void (*)(void (*)(void)))dlsym(library, turn ? "other" : "first"))(turn ? under_other : under_first);
        dlclose(library);
    }
}

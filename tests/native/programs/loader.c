/* For each line "PATH NAME": loads the library, waits inside its function for the next line, and unloads it.
 * With an argument it first makes that folder its root. */
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

static char path[4096], name[256];

static void wait_for_line(void) {
    puts("ready");
    fflush(stdout);
    if (scanf("%4095s %255s", path, name) != 2)
        _exit(0);
}

int main(int count, char **arguments) {
    if (count > 1 && (chroot(arguments[1]) || chdir("/")))
        return 1;
    for (wait_for_line();;) {
        void *library = dlopen(path, RTLD_NOW);
        ((void (*)(void (*)(void)))dlsym(library, name))(wait_for_line);
        dlclose(library);
    }
}

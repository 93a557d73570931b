#include <dlfcn.h>
#include <errno.h>

#include "preload/hook.h"

void *pu_next_definition(const char *name) {
    /* dlsym allocates in older versions of glibc, and copes when that fails. */
    static THREAD_LOCAL volatile bool looking;
    if (looking)
        return NULL;
    int saved = errno;
    looking = true;
    void *definition = dlsym(RTLD_NEXT, name);
    looking = false;
    errno = saved;
    return definition;
}

/* The calls after which pending samples could no longer be walked, because their code or their process has gone. */
#include <dlfcn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/hook.h"

static __typeof__(execve) *real_execve;
static __typeof__(execvpe) *real_execvpe;
static __typeof__(fexecve) *real_fexecve;

/* Ahead of time, since dlsym takes a lock, which the child of a fork or a signal handler must not. */
__attribute__((constructor)) static void look_up(void) {
    real_execve = NEXT(execve);
    real_execvpe = NEXT(execvpe);
    real_fexecve = NEXT(fexecve);
}

static void prepare_to_exec(void) {
    if (!real_execve)
        look_up();
    pu_settle();
}

EXPORTED int dlclose(void *library) {
    pu_settle();
    return NEXT(dlclose)(library);
}

EXPORTED void _exit(int status) {
    pu_settle();
    for (;;)
        syscall(SYS_exit_group, status);
}

EXPORTED void _Exit(int status) {
    _exit(status);
}

EXPORTED int execve(const char *path, char *const words[], char *const environment[]) {
    prepare_to_exec();
    return real_execve(path, words, environment);
}

EXPORTED int execvpe(const char *name, char *const words[], char *const environment[]) {
    prepare_to_exec();
    return real_execvpe(name, words, environment);
}

EXPORTED int fexecve(int file, char *const words[], char *const environment[]) {
    prepare_to_exec();
    return real_fexecve(file, words, environment);
}

/* libc's own variants reach the system call without passing through the wrappers above. */
EXPORTED int execv(const char *path, char *const words[]) {
    return execve(path, words, environ);
}

EXPORTED int execvp(const char *name, char *const words[]) {
    return execvpe(name, words, environ);
}

static int exec_list(__typeof__(execve) *exec, const char *path, const char *first, va_list rest,
                     bool has_environment) {
    va_list counting;
    va_copy(counting, rest);
    size_t count = 1;
    for (const char *word = first; word; word = va_arg(counting, const char *))
        count++;
    va_end(counting);
    char *words[count];
    for (size_t i = 0; i < count; i++)
        words[i] = i ? va_arg(rest, char *) : (char *)first;
    return exec(path, words, has_environment ? va_arg(rest, char **) : environ);
}

#define EXEC_LIST(name, exec, has_environment)                                                                         \
    EXPORTED int name(const char *path, const char *first, ...) {                                                      \
        va_list rest;                                                                                                  \
        va_start(rest, first);                                                                                         \
        int result = exec_list(exec, path, first, rest, has_environment);                                              \
        va_end(rest);                                                                                                  \
        return result;                                                                                                 \
    }

EXEC_LIST(execl, execve, false)
EXEC_LIST(execlp, execvpe, false)
EXEC_LIST(execle, execve, true)

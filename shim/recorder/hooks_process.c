/* The libc functions that end a program without running destructors. */
#include <alloca.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "shim/common/next.h"
#include "shim/recorder/recorder.h"

RKRE_EXPORT void _exit(int status)
{
    recorder_may_end();
    RKRE_NEXT(_exit)(status);
    __builtin_unreachable();
}

RKRE_EXPORT void _Exit(int status)
{
    _exit(status);
}

/* An exec returns only when it has failed. */
static int failed(int result)
{
    recorder_goes_on();
    return result;
}

RKRE_EXPORT int execve(const char *path, char *const argv[], char *const environment[])
{
    recorder_may_end();
    return failed(RKRE_NEXT(execve)(path, argv, environment));
}

RKRE_EXPORT int execvpe(const char *name, char *const argv[], char *const environment[])
{
    recorder_may_end();
    return failed(RKRE_NEXT(execvpe)(name, argv, environment));
}

RKRE_EXPORT int fexecve(int fd, char *const argv[], char *const environment[])
{
    recorder_may_end();
    return failed(RKRE_NEXT(fexecve)(fd, argv, environment));
}

RKRE_EXPORT int execv(const char *path, char *const argv[])
{
    return execve(path, argv, environ);
}

RKRE_EXPORT int execvp(const char *name, char *const argv[])
{
    return execvpe(name, argv, environ);
}

typedef int exec_function(const char *, char *const[], char *const[]);

static int exec_list(exec_function *exec, const char *path, const char *first, va_list rest,
                     bool has_environment)
{
    va_list counting;
    va_copy(counting, rest);
    size_t count = 1;
    for (const char *argument = first; argument; count++)
        argument = va_arg(counting, const char *);
    va_end(counting);
    char **argv = alloca(count * sizeof *argv);
    for (size_t i = 0; i < count; i++)
        argv[i] = i ? va_arg(rest, char *) : (char *)first;
    return exec(path, argv, has_environment ? va_arg(rest, char **) : environ);
}

RKRE_EXPORT int execl(const char *path, const char *first, ...)
{
    va_list rest;
    va_start(rest, first);
    int result = exec_list(execve, path, first, rest, false);
    va_end(rest);
    return result;
}

RKRE_EXPORT int execle(const char *path, const char *first, ...)
{
    va_list rest;
    va_start(rest, first);
    int result = exec_list(execve, path, first, rest, true);
    va_end(rest);
    return result;
}

RKRE_EXPORT int execlp(const char *name, const char *first, ...)
{
    va_list rest;
    va_start(rest, first);
    int result = exec_list(execvpe, name, first, rest, false);
    va_end(rest);
    return result;
}

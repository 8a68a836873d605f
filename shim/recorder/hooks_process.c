/* The libc functions that end a program without running destructors. */
#include <stdlib.h>
#include <unistd.h>

#include "shim/common/exec.h"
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

void rkre_exec_begins(void)
{
    recorder_may_end();
}

void rkre_exec_failed(void)
{
    recorder_goes_on();
}

RKRE_EXPORT int fexecve(int fd, char *const argv[], char *const environment[])
{
    recorder_may_end();
    int result = RKRE_NEXT(fexecve)(fd, argv, environment);
    recorder_goes_on();
    return result;
}

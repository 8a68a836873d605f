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

bool rkre_exec_records(void)
{
    return true;
}

void rkre_exec_begins(void)
{
    recorder_may_end();
}

void rkre_exec_failed(void)
{
    recorder_goes_on();
}

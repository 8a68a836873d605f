#include "shim/common/status.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "shim/common/next.h"

int rkre_fd_status(int fd, struct stat64 *status)
{
#ifdef SYS_fstat64
    return (int)RKRE_NEXT(syscall)(SYS_fstat64, fd, status);
#else
    return (int)RKRE_NEXT(syscall)(SYS_fstat, fd, status);
#endif
}

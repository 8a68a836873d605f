#include "shim/common/status.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/abi.h"
#include "shim/common/next.h"

int rkre_fd_status(int fd, struct stat64 *status)
{
#ifdef SYS_fstat64
    return (int)RKRE_NEXT(syscall)(SYS_fstat64, fd, status);
#else
    return (int)RKRE_NEXT(syscall)(SYS_fstat, fd, status);
#endif
}

/* rt_sigprocmask reads its 8 bytes before it looks at the operation, which here is invalid. Unlike
 * process_vm_readv, it works under qemu-user and in containers. */
bool rkre_readable(const void *bytes, uint64_t size)
{
    const uintptr_t start = (uintptr_t)bytes, mask_size = 8;
    if (size && (start < RKRE_PAGE || size > UINTPTR_MAX - start))
        return false;
    /* Arguments are mostly on the stack, on a page that we are running on. */
    uintptr_t here = (uintptr_t)__builtin_frame_address(0) / RKRE_PAGE;
    for (uintptr_t page = start / RKRE_PAGE; size && page <= (start + size - 1) / RKRE_PAGE; page++)
        if (page != here &&
            RKRE_NEXT(syscall)(SYS_rt_sigprocmask, -1, page * RKRE_PAGE, NULL, mask_size) < 0 &&
            errno == EFAULT)
            return false;
    return true;
}

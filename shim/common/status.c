#include "shim/common/status.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "core/abi.h"
#include "shim/common/environment.h"
#include "shim/common/next.h"

int rkre_fd_status(int fd, struct stat64 *status)
{
#ifdef SYS_fstat64
    return (int)RKRE_NEXT(syscall)(SYS_fstat64, fd, status);
#else
    return (int)RKRE_NEXT(syscall)(SYS_fstat, fd, status);
#endif
}

static bool under_valgrind;

__attribute__((constructor)) static void look_for_valgrind(void)
{
    const char *preloads = rkre_value_in(environ, "LD_PRELOAD=");
    under_valgrind = preloads && strstr(preloads, "/vgpreload_");
}

/* rt_sigprocmask reads its 8 bytes before it looks at the operation, which here is invalid. Unlike
 * process_vm_readv, it works under qemu-user and in containers; but Valgrind reports it. */
static bool page_faults(uintptr_t page)
{
    char byte;
    const long mask_size = 8;
    struct iovec to = {&byte, 1}, from = {(void *)page, 1};
    long result =
        under_valgrind
            ? RKRE_NEXT(syscall)(SYS_process_vm_readv, (long)getpid(), &to, 1L, &from, 1L, 0L)
            : RKRE_NEXT(syscall)(SYS_rt_sigprocmask, -1, page, NULL, mask_size);
    return result < 0 && errno == EFAULT;
}

bool rkre_readable(const void *bytes, uint64_t size)
{
    const uintptr_t start = (uintptr_t)bytes;
    if (size && (start < RKRE_PAGE || size > UINTPTR_MAX - start))
        return false;
    /* Arguments are mostly on the stack, on a page that we are running on. */
    uintptr_t here = (uintptr_t)__builtin_frame_address(0) / RKRE_PAGE;
    for (uintptr_t page = start / RKRE_PAGE; size && page <= (start + size - 1) / RKRE_PAGE; page++)
        if (page != here && page_faults(page * RKRE_PAGE))
            return false;
    return true;
}

/* The libc functions that make requests, and those that copy or close descriptors. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shim/common/next.h"
#include "shim/recorder/hooks.h"
#include "shim/recorder/jobs.h"
#include "shim/recorder/recorder.h"

/* Older headers lack these. */
int close_range(unsigned first, unsigned last, int flags);
void closefrom(int first);
#define CLOSE_ONLY_ON_EXEC 4
#ifndef SYS_close_range
#define SYS_close_range 436
#endif

RKRE_EXPORT int ioctl(int fd, unsigned long number, ...)
{
    return recorder_ioctl(fd, number, RKRE_LAST_ARGUMENT(void *, number), false);
}

/* Before the descriptor is gone, as another thread may get its number at once. Returns false for
 * one of the recorder's own, which the program cannot know of. */
static bool before_close(int fd)
{
    recorder_lock();
    bool own = output_own_fd_in(fd, fd) >= 0;
    jobs_closing(fd);
    files_close(fd);
    recorder_unlock();
    return !own;
}

RKRE_EXPORT int close(int fd)
{
    if (!recorder_enter())
        return RKRE_NEXT(close)(fd);
    int result = -1;
    if (before_close(fd))
        result = RKRE_NEXT(close)(fd);
    else
        errno = EBADF;
    recorder_leave();
    return result;
}

static int own_fd_from(unsigned first)
{
    recorder_lock();
    int fd = first > INT_MAX ? -1 : output_own_fd_in((int)first, INT_MAX);
    recorder_unlock();
    return fd;
}

static void forget_range(unsigned first, unsigned last)
{
    recorder_lock();
    jobs_move_on();
    files_close_range(first, last);
    recorder_unlock();
}

/* Closes up to the last descriptor of ours in the range, and returns where the rest starts. */
static unsigned close_around_ours(unsigned first, unsigned last)
{
    for (int own; (own = own_fd_from(first)) >= 0 && (unsigned)own <= last; first++)
        for (; first < (unsigned)own; first++)
            RKRE_NEXT(close)((int)first);
    return first;
}

static int close_in_kernel(unsigned first, unsigned last, int flags)
{
    return (int)RKRE_NEXT(syscall)(SYS_close_range, first, last, flags);
}

RKRE_EXPORT int close_range(unsigned first, unsigned last, int flags)
{
    if (first > last || flags & CLOSE_ONLY_ON_EXEC || !recorder_enter())
        return close_in_kernel(first, last, flags);
    forget_range(first, last);
    int error = errno;
    first = close_around_ours(first, last);
    errno = error;
    int result = first > last ? 0 : close_in_kernel(first, last, flags);
    recorder_leave();
    return result;
}

RKRE_EXPORT void closefrom(int first)
{
    bool entered = recorder_enter();
    if (entered) {
        first = first < 0 ? 0 : first;
        forget_range((unsigned)first, UINT_MAX);
        first = (int)close_around_ours((unsigned)first, UINT_MAX);
    }
    if (RKRE_NEXT(closefrom))
        RKRE_NEXT(closefrom)(first);
    if (entered)
        recorder_leave();
}

static int after_dup(int from, int to)
{
    if (to < 0 || !recorder_begin())
        return to;
    files_duplicate(from, to);
    recorder_end();
    return to;
}

static void before_dup_onto(int from, int to)
{
    if (from == to || !recorder_begin())
        return;
    jobs_closing(to);
    output_vacate(to);
    recorder_end();
}

RKRE_EXPORT int dup(int fd)
{
    return after_dup(fd, RKRE_NEXT(dup)(fd));
}

RKRE_EXPORT int dup2(int from, int to)
{
    before_dup_onto(from, to);
    return after_dup(from, RKRE_NEXT(dup2)(from, to));
}

RKRE_EXPORT int dup3(int from, int to, int flags)
{
    before_dup_onto(from, to);
    return after_dup(from, RKRE_NEXT(dup3)(from, to, flags));
}

static int after_fcntl(int fd, int command, int result)
{
    return command == F_DUPFD || command == F_DUPFD_CLOEXEC ? after_dup(fd, result) : result;
}

RKRE_EXPORT int fcntl(int fd, int command, ...)
{
    return after_fcntl(fd, command,
                       RKRE_NEXT(fcntl)(fd, command, RKRE_LAST_ARGUMENT(void *, command)));
}

RKRE_EXPORT int fcntl64(int fd, int command, ...)
{
    void *argument = RKRE_LAST_ARGUMENT(void *, command);
    return after_fcntl(fd, command, RKRE_NEXT(fcntl64)(fd, command, argument));
}

/* A fence may have signalled. Its job's outputs must be read before the program reuses them. */
static int after_poll(int result)
{
    if (result <= 0 || !jobs_pending() || !recorder_begin())
        return result;
    jobs_poll();
    recorder_end();
    return result;
}

RKRE_EXPORT int poll(struct pollfd *fds, nfds_t count, int timeout)
{
    return after_poll(RKRE_NEXT(poll)(fds, count, timeout));
}

RKRE_EXPORT int ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
                      const sigset_t *mask)
{
    return after_poll(RKRE_NEXT(ppoll)(fds, count, timeout, mask));
}

#if __SIZEOF_LONG__ == 4
/* What a 32-bit program with a 64-bit time_t calls. Neither differs for our requests. */
RKRE_EXPORT int __ioctl_time64(int fd, unsigned long number, ...);
RKRE_EXPORT int __fcntl_time64(int fd, int command, ...);

int __ioctl_time64(int fd, unsigned long number, ...)
{
    return recorder_ioctl(fd, number, RKRE_LAST_ARGUMENT(void *, number), false);
}

int __fcntl_time64(int fd, int command, ...)
{
    void *argument = RKRE_LAST_ARGUMENT(void *, command);
    return after_fcntl(fd, command, RKRE_NEXT(fcntl64)(fd, command, argument));
}
#endif

RKRE_EXPORT long syscall(long number, ...)
{
    long a[7];
    va_list rest;
    va_start(rest, number);
    for (size_t i = 0; i < 7; i++)
        a[i] = va_arg(rest, long);
    va_end(rest);
    if (number == SYS_ioctl)
        return recorder_ioctl((int)a[0], (unsigned long)a[1], (void *)a[2], true);
    if (number == SYS_close_range)
        return close_range((unsigned)a[0], (unsigned)a[1], (int)a[2]);
    if (number == SYS_munmap)
        hooks_before_unmap((void *)a[0], (size_t)a[1]);
    if (number == SYS_close && recorder_enter()) {
        bool allowed = before_close((int)a[0]);
        recorder_leave();
        a[0] = allowed ? a[0] : -1;
    }
    long result = RKRE_NEXT(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5], a[6]);
    return number == SYS_dup || number == SYS_dup3 ? after_dup((int)a[0], (int)result) : result;
}

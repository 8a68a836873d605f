/* A preload for the tests of fuzz, which makes the virtual NPU act like a board that locks up. The
 * submit whose number is WEDGE_AT creates the file WEDGE_FILE, and every submit times out while
 * that exists. Submits and syncs of files are logged to standard error. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    SUBMIT = 0x6441 /* the request's type and number */
};

int ioctl(int fd, unsigned long request, void *argument);

int ioctl(int fd, unsigned long request, void *argument)
{
    static long submits;
    int (*next)(int, unsigned long, void *) = dlsym(RTLD_NEXT, "ioctl");
    const char *at = getenv("WEDGE_AT"), *file = getenv("WEDGE_FILE");
    if ((request & 0xffff) != SUBMIT || !at || !file)
        return next(fd, request, argument);
    fputs("wedge: submit\n", stderr);
    if (++submits == strtol(at, NULL, 10))
        close(open(file, O_CREAT | O_WRONLY, 0600));
    if (access(file, F_OK) != 0)
        return next(fd, request, argument);
    errno = ETIMEDOUT;
    return -1;
}

int fdatasync(int fd)
{
    fputs("wedge: sync\n", stderr);
    return fsync(fd);
}

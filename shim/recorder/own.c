#include "shim/recorder/own.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "shim/common/status.h"
#include "shim/recorder/system.h"

int own_open(struct own_file *file, const char *path, int flags)
{
    struct stat64 status;
    int fd = sys_open(path, O_WRONLY | flags);
    if (fd < 0 || rkre_fd_status(fd, &status) < 0)
        return errno;
    *file = (struct own_file){path, fd, status.st_dev, status.st_ino, S_ISREG(status.st_mode)};
    return 0;
}

bool own_is(const struct own_file *file, int fd)
{
    struct stat64 status;
    return file->path && fd == file->fd && rkre_fd_status(fd, &status) == 0 &&
           status.st_dev == file->device && status.st_ino == file->inode;
}

int own_fd(struct own_file *file)
{
    if (own_is(file, file->fd))
        return file->fd;
    /* A pipe's reader has seen its end by now. */
    file->fd = file->path && file->regular ? sys_open(file->path, O_WRONLY) : -1;
    if (file->fd >= 0 && (!own_is(file, file->fd) || lseek64(file->fd, 0, SEEK_END) < 0)) {
        sys_close(file->fd);
        file->fd = -1;
    }
    return file->fd;
}

void own_close(struct own_file *file)
{
    if (own_is(file, file->fd))
        sys_close(file->fd);
    file->path = NULL;
}

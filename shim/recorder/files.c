#include "shim/recorder/files.h"

#include "shim/common/status.h"
#include "shim/recorder/buffers.h"
#include "shim/recorder/output.h"
#include "shim/recorder/system.h"

static struct file **by_fd;
static size_t capacity;
static uint32_t last_number, next_domain;

struct file *files_get(int fd)
{
    return fd >= 0 && (size_t)fd < capacity ? by_fd[fd] : NULL;
}

struct file *files_get_checked(int fd, const struct stat64 *status)
{
    const struct file *file = files_get(fd);
    if (file && (file->device != status->st_dev || file->inode != status->st_ino))
        files_close(fd);
    return files_get(fd);
}

static void announce(int fd)
{
    static const char *const kinds[] = {
        [FILE_RKNPU] = "rknpu", [FILE_RKNPU_MISC] = "rknpu", [FILE_ROCKET] = "rocket",
        [FILE_HEAP] = "heap",   [FILE_DMABUF] = "dma-buf",
    };
    if (!file_is_ours(by_fd[fd]))
        return;
    struct text *line = output_begin("open", sys_now());
    text_number(line, "fd", fd);
    text_number(line, "file", by_fd[fd]->number);
    text_string(line, "kind", kinds[by_fd[fd]->identity.kind]);
    output_end();
}

void files_announce(void)
{
    for (size_t fd = 0; fd < capacity; fd++)
        announce((int)fd);
}

static bool attach(int fd, struct file *file)
{
    if (!RESERVE(by_fd, capacity, (size_t)fd + 1)) {
        output_omitted("ioctls", "out of memory");
        return false;
    }
    by_fd[fd] = file;
    file->descriptors++;
    file->users++;
    announce(fd);
    return true;
}

struct file *files_obtain(int fd)
{
    struct stat64 status;
    if (rkre_fd_status(fd, &status) < 0)
        return NULL;
    struct file *file = files_get_checked(fd, &status);
    if (file)
        return file;
    file = sys_allocate(sizeof *file);
    if (!file || !attach(fd, file)) {
        sys_release(file, sizeof *file);
        return NULL;
    }
    file->fd = fd;
    file->device = status.st_dev;
    file->inode = status.st_ino;
    file->stand_in = !S_ISCHR(status.st_mode);
    return file;
}

void files_identify(struct file *file, const struct identity *identity)
{
    if (file_is_ours(file) || identity->kind == FILE_OTHER)
        return;
    file->identity = *identity;
    file->number = ++last_number;
    if (identity->kind == FILE_ROCKET)
        file->domain = next_domain++;
    if (file->descriptors == 1) {
        announce(file->fd);
        return;
    }
    for (size_t fd = 0; fd < capacity; fd++)
        if (by_fd[fd] == file)
            announce((int)fd);
}

struct file *files_dmabuf(int fd, bool fresh)
{
    /* Before Linux 5.3 all dma-bufs had one inode, so that cannot be relied on to show reuse. */
    if (fresh)
        files_close(fd);
    struct file *file = files_obtain(fd);
    if (file)
        files_identify(file, &(struct identity){.kind = FILE_DMABUF});
    return file && file->identity.kind == FILE_DMABUF ? file : NULL;
}

void files_duplicate(int from, int to)
{
    if (from == to)
        return;
    files_close(to);
    /* Even a file that nothing is known of: it may turn out to be the NPU later. */
    struct file *file = files_obtain(from);
    if (file)
        attach(to, file);
}

static int any_descriptor(const struct file *file)
{
    for (size_t fd = 0; file->descriptors && fd < capacity; fd++)
        if (by_fd[fd] == file)
            return (int)fd;
    return -1;
}

void files_close(int fd)
{
    struct file *file = files_get(fd);
    if (!file)
        return;
    by_fd[fd] = NULL;
    file->descriptors--;
    if (file->fd == fd)
        file->fd = any_descriptor(file);
    if (file_is_ours(file)) {
        text_number(output_begin("close", sys_now()), "fd", fd);
        output_end();
    }
    files_release(file);
}

void files_close_range(unsigned first, unsigned last)
{
    for (size_t fd = first; fd <= last && fd < capacity; fd++)
        files_close((int)fd);
}

void files_release(struct file *file)
{
    if (--file->users)
        return;
    buffers_forget_file(file);
    table_clear(&file->handles);
    sys_release(file->new_handles, file->new_capacity * sizeof *file->new_handles);
    sys_release(file, sizeof *file);
}

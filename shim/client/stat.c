/* Shows the device's sockets as character devices. glibc has had three generations of these calls:
 * __xstat until 2.32, stat since, and on 32-bit machines the time64 ones. */
#include <errno.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "shim/client/client.h"

enum {
    NODE_MODE = S_IFCHR | 0666
};

/* The node that a successful call was about, or NULL. */
static const rkre_wire_node *subject(const rkre_path *path, int fd, unsigned mode)
{
    if (!S_ISSOCK(mode))
        return NULL;
    return path->real && *path->real ? path->node : rkre_client_node_of(fd, NULL);
}

#define SHOW_AS_NODE(status, path, fd)                                                             \
    do {                                                                                           \
        const rkre_wire_node *node = subject(path, fd, (status)->st_mode);                         \
        if (node) {                                                                                \
            (status)->st_mode = NODE_MODE;                                                         \
            (status)->st_rdev = makedev(node->major, node->minor);                                 \
        }                                                                                          \
    } while (0)

/* By system call, as no one libc function for it is in every glibc. */
static int stat64_at(int folder, const char *name, struct stat64 *status, int flags)
{
#ifdef SYS_fstatat64
    const long number = SYS_fstatat64;
#else
    const long number = SYS_newfstatat;
#endif
    rkre_path path;
    const char *real = rkre_client_resolve(&path, folder, name);
    if (RKRE_NEXT(syscall)(number, folder, real, status, flags) != 0)
        return -1;
    SHOW_AS_NODE(status, &path, folder);
    return 0;
}

static int stat_at(int folder, const char *name, struct stat *status, int flags)
{
    struct stat64 wide;
    if (stat64_at(folder, name, &wide, flags) != 0)
        return -1;
    *status = (struct stat){
        .st_dev = wide.st_dev,
        .st_ino = (ino_t)wide.st_ino,
        .st_mode = wide.st_mode,
        .st_nlink = wide.st_nlink,
        .st_uid = wide.st_uid,
        .st_gid = wide.st_gid,
        .st_rdev = wide.st_rdev,
        .st_size = (off_t)wide.st_size,
        .st_blksize = wide.st_blksize,
        .st_blocks = (blkcnt_t)wide.st_blocks,
        .st_atim = wide.st_atim,
        .st_mtim = wide.st_mtim,
        .st_ctim = wide.st_ctim,
    };
    bool fits = status->st_ino == wide.st_ino && status->st_size == wide.st_size;
    return fits ? 0 : rkre_client_result(-EOVERFLOW);
}

#define HOOK(function, parameters, call)                                                           \
    int function parameters;                                                                       \
    RKRE_EXPORT int function parameters                                                            \
    {                                                                                              \
        return call;                                                                               \
    }

/* One generation's four calls. The last argument is the old calls' leading parameter, if any. */
#define FAMILY(plain, link, open, at, pointer, work, ...)                                          \
    HOOK(plain, (__VA_ARGS__ const char *name, pointer out), work(AT_FDCWD, name, out, 0))         \
    HOOK(link, (__VA_ARGS__ const char *name, pointer out),                                        \
         work(AT_FDCWD, name, out, AT_SYMLINK_NOFOLLOW))                                           \
    HOOK(open, (__VA_ARGS__ int fd, pointer out), work(fd < 0 ? -1 : fd, "", out, AT_EMPTY_PATH))  \
    HOOK(at, (__VA_ARGS__ int fd, const char *name, pointer out, int flags),                       \
         work(fd, name, out, flags))

#define VERSION int version __attribute__((unused))

FAMILY(stat, lstat, fstat, fstatat, struct stat *, stat_at, )
FAMILY(stat64, lstat64, fstat64, fstatat64, struct stat64 *, stat64_at, )
FAMILY(__xstat, __lxstat, __fxstat, __fxstatat, struct stat *, stat_at, VERSION, )
FAMILY(__xstat64, __lxstat64, __fxstat64, __fxstatat64, struct stat64 *, stat64_at, VERSION, )

#if __TIMESIZE == 32
/* The start of what a program with 64-bit times calls struct stat. */
struct stat_time64 {
    uint64_t st_dev, st_ino;
    uint32_t st_mode, st_nlink, st_uid, st_gid;
    uint64_t st_rdev;
};

int __fstatat64_time64(int folder, const char *name, struct stat_time64 *status, int flags);

static int time64_at(int folder, const char *name, struct stat_time64 *status, int flags)
{
    rkre_path path;
    const char *real = rkre_client_resolve(&path, folder, name);
    if (RKRE_NEXT(__fstatat64_time64)(folder, real, status, flags) != 0)
        return -1;
    SHOW_AS_NODE(status, &path, folder);
    return 0;
}

FAMILY(__stat64_time64, __lstat64_time64, __fstat64_time64, __fstatat64_time64,
       struct stat_time64 *, time64_at, )
#endif

RKRE_EXPORT int statx(int folder, const char *name, int flags, unsigned mask, struct statx *status)
{
    rkre_path path;
    const char *real = rkre_client_resolve(&path, folder, name);
    if (RKRE_NEXT(statx)(folder, real, flags, mask, status) != 0)
        return -1;
    const rkre_wire_node *node = subject(&path, folder, status->stx_mode);
    if (node) {
        status->stx_mode = NODE_MODE;
        status->stx_rdev_major = node->major;
        status->stx_rdev_minor = node->minor;
    }
    return 0;
}

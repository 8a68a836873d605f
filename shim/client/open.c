/* Opening and looking up what is virtual. libc's own functions do not call each other through these
 * names, so each needs a hook. */
#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "shim/client/client.h"
#include "shim/common/status.h"

enum {
    DRM_MAJOR = 226,
    ACCEL_MAJOR = 261,
};

static int open_virtual(const rkre_path *path, int flags)
{
    int saved = errno;
    if (path->node && !(flags & (O_PATH | O_DIRECTORY))) {
        int fd = rkre_client_open(path->node, flags);
        errno = saved;
        return rkre_client_result(fd);
    }
    if (flags & (O_ACCMODE | O_CREAT | O_TRUNC))
        return rkre_client_result(
            RKRE_NEXT(access)(path->real, F_OK) == 0 || flags & O_CREAT ? -EACCES : -errno);
    return RKRE_NEXT(open)(path->real, flags);
}

/* A link of the user's own can lead to a real node by a name that we do not know. */
static int keep_from_real_nodes(int fd)
{
    struct stat64 status;
    if (fd < 0 || rkre_fd_status(fd, &status) != 0 || !S_ISCHR(status.st_mode))
        return fd;
    if (major(status.st_rdev) != DRM_MAJOR && major(status.st_rdev) != ACCEL_MAJOR)
        return fd;
    RKRE_NEXT(close)(fd);
    return rkre_client_result(-ENODEV);
}

int rkre_client_openat(int folder, const char *name, int flags, mode_t mode)
{
    rkre_path path;
    rkre_client_resolve(&path, folder, name);
    if (path.is_virtual)
        return open_virtual(&path, flags);
    return keep_from_real_nodes(RKRE_NEXT(openat)(folder, name, flags, mode));
}

#define OPEN_HOOK(function, parameters, folder, more_flags)                                        \
    RKRE_EXPORT int function parameters                                                            \
    {                                                                                              \
        bool creates = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;                        \
        mode_t mode = creates ? RKRE_LAST_ARGUMENT(mode_t, flags) : 0;                             \
        return rkre_client_openat(folder, name, flags | (more_flags), mode);                       \
    }

OPEN_HOOK(open, (const char *name, int flags, ...), AT_FDCWD, 0)
OPEN_HOOK(open64, (const char *name, int flags, ...), AT_FDCWD, O_LARGEFILE)
OPEN_HOOK(openat, (int folder, const char *name, int flags, ...), folder, 0)
OPEN_HOOK(openat64, (int folder, const char *name, int flags, ...), folder, O_LARGEFILE)

#define PLAIN_OPEN_HOOK(function, parameters, folder, flags, mode)                                 \
    int function parameters;                                                                       \
    RKRE_EXPORT int function parameters                                                            \
    {                                                                                              \
        return rkre_client_openat(folder, name, flags, mode);                                      \
    }

#define CREATE (O_WRONLY | O_CREAT | O_TRUNC)
PLAIN_OPEN_HOOK(__open_2, (const char *name, int flags), AT_FDCWD, flags, 0)
PLAIN_OPEN_HOOK(__open64_2, (const char *name, int flags), AT_FDCWD, flags | O_LARGEFILE, 0)
PLAIN_OPEN_HOOK(__openat_2, (int folder, const char *name, int flags), folder, flags, 0)
PLAIN_OPEN_HOOK(__openat64_2, (int folder, const char *name, int flags), folder,
                flags | O_LARGEFILE, 0)
PLAIN_OPEN_HOOK(creat, (const char *name, mode_t mode), AT_FDCWD, CREATE, mode)
PLAIN_OPEN_HOOK(creat64, (const char *name, mode_t mode), AT_FDCWD, CREATE | O_LARGEFILE, mode)

static FILE *open_stream(const char *name, const char *mode,
                         FILE *(*next)(const char *, const char *))
{
    rkre_path path;
    rkre_client_resolve(&path, AT_FDCWD, name);
    if (!path.is_virtual)
        return next(name, mode);
    int flags = *mode == 'r' && !strchr(mode, '+') ? O_RDONLY : O_RDWR;
    int fd = open_virtual(&path, flags | (strchr(mode, 'e') ? O_CLOEXEC : 0));
    FILE *stream = fd < 0 ? NULL : fdopen(fd, mode);
    if (!stream && fd >= 0)
        RKRE_NEXT(close)(fd);
    return stream;
}

RKRE_EXPORT FILE *fopen(const char *name, const char *mode)
{
    return open_stream(name, mode, RKRE_NEXT(fopen));
}

RKRE_EXPORT FILE *fopen64(const char *name, const char *mode)
{
    return open_stream(name, mode, RKRE_NEXT(fopen64));
}

/* The same call, with REAL in place of `name`. */
#define REAL rkre_client_resolve(&path, AT_FDCWD, name)
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of a declaration */
#define LOOKUP_HOOK(type, function, parameters, arguments)                                         \
    type function parameters;                                                                      \
    RKRE_EXPORT type function parameters                                                           \
    {                                                                                              \
        rkre_path path;                                                                            \
        return RKRE_NEXT(function) arguments;                                                      \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
LOOKUP_HOOK(DIR *, opendir, (const char *name), (REAL))
LOOKUP_HOOK(int, chdir, (const char *name), (REAL))
LOOKUP_HOOK(int, access, (const char *name, int mode), (REAL, mode))
LOOKUP_HOOK(int, eaccess, (const char *name, int mode), (REAL, mode))
LOOKUP_HOOK(int, euidaccess, (const char *name, int mode), (REAL, mode))
LOOKUP_HOOK(int, faccessat, (int folder, const char *name, int mode, int flags),
            (folder, rkre_client_resolve(&path, folder, name), mode, flags))
LOOKUP_HOOK(ssize_t, getxattr, (const char *name, const char *key, void *value, size_t size),
            (REAL, key, value, size))
LOOKUP_HOOK(ssize_t, lgetxattr, (const char *name, const char *key, void *value, size_t size),
            (REAL, key, value, size))
LOOKUP_HOOK(ssize_t, __readlink_chk, (const char *name, char *text, size_t size, size_t room),
            (REAL, text, size, room))
LOOKUP_HOOK(int, scandir,
            (const char *name, struct dirent ***list, int (*keep)(const struct dirent *),
             int (*order)(const struct dirent **, const struct dirent **)),
            (REAL, list, keep, order))
LOOKUP_HOOK(int, scandir64,
            (const char *name, struct dirent64 ***list, int (*keep)(const struct dirent64 *),
             int (*order)(const struct dirent64 **, const struct dirent64 **)),
            (REAL, list, keep, order))
/* clang-format on */

/* Takes the root off a path that the kernel or libc gave back. */
static char *without_root(char *path)
{
    size_t length = strlen(rkre_client_root());
    if (path && strncmp(path, rkre_client_root(), length) == 0 && path[length] == '/')
        memmove(path, path + length, strlen(path + length) + 1);
    return path;
}

/* Before glibc 2.36, the next realpath is an old version that cannot allocate. */
static char *real_path(const char *name, char *resolved)
{
    rkre_path path;
    char *result =
        resolved ? RKRE_NEXT(realpath)(REAL, resolved) : RKRE_NEXT(canonicalize_file_name)(REAL);
    return path.is_virtual ? without_root(result) : result;
}

RKRE_EXPORT char *realpath(const char *name, char *resolved)
{
    return real_path(name, resolved);
}

RKRE_EXPORT char *canonicalize_file_name(const char *name)
{
    return real_path(name, NULL);
}

char *__realpath_chk(const char *name, char *resolved, size_t room);

RKRE_EXPORT char *__realpath_chk(const char *name, char *resolved, size_t room)
{
    return room < PATH_MAX ? RKRE_NEXT(__realpath_chk)(name, resolved, room)
                           : real_path(name, resolved);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of a declaration */
#define GLOB_HOOK(function, list_type)                                                             \
    RKRE_EXPORT int function(const char *name, int flags, int (*failed)(const char *, int),        \
                             list_type *list)                                                      \
    {                                                                                              \
        rkre_path path;                                                                            \
        int result = RKRE_NEXT(function)(REAL, flags, failed, list);                               \
        size_t first = flags & GLOB_DOOFFS ? list->gl_offs : 0;                                    \
        for (size_t i = 0; result == 0 && path.is_virtual && i < list->gl_pathc; i++)              \
            without_root(list->gl_pathv[first + i]);                                               \
        return result;                                                                             \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

GLOB_HOOK(glob, glob_t)
GLOB_HOOK(glob64, glob64_t)

/* The node that "/proc/self/fd/N" stands for, or NULL. */
static const rkre_wire_node *node_behind(const char *name)
{
    const char *prefix = "/proc/self/fd/";
    if (strncmp(name, prefix, strlen(prefix)) != 0)
        return NULL;
    unsigned fd = 0;
    for (name += strlen(prefix); *name >= '0' && *name <= '9'; name++)
        fd = fd * 10 + (unsigned)(*name - '0');
    return *name ? NULL : rkre_client_node_of((int)fd, NULL);
}

static ssize_t read_link(int folder, const char *name, char *text, size_t size)
{
    rkre_path path;
    const char *real = rkre_client_resolve(&path, folder, name);
    ssize_t length = RKRE_NEXT(readlinkat)(folder, real, text, size);
    const rkre_wire_node *node = length < 0 ? NULL : node_behind(name);
    if (!node)
        return length;
    size = strnlen(node->path, size);
    memcpy(text, node->path, size);
    return (ssize_t)size;
}

RKRE_EXPORT ssize_t readlink(const char *name, char *text, size_t size)
{
    return read_link(AT_FDCWD, name, text, size);
}

RKRE_EXPORT ssize_t readlinkat(int folder, const char *name, char *text, size_t size)
{
    return read_link(folder, name, text, size);
}

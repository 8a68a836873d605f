/* Refuses every change to what is virtual. As root, the libdrm inside librknnrt makes, removes and
 * re-owns device nodes that it does not find as it expects. */
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shim/client/client.h"

static bool is_guarded(int folder, const char *name)
{
    rkre_path path;
    rkre_client_resolve(&path, folder, name);
    if (path.is_virtual)
        errno = EROFS;
    return path.is_virtual;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of a declaration */
#define GUARD(function, parameters, guarded, arguments)                                            \
    RKRE_EXPORT int function parameters                                                            \
    {                                                                                              \
        return (guarded) ? -1 : RKRE_NEXT(function) arguments;                                     \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define NAME is_guarded(AT_FDCWD, name)
#define NAME_AT is_guarded(folder, name)

/* clang-format off */
GUARD(mkdir, (const char *name, mode_t mode), NAME, (name, mode))
GUARD(mkdirat, (int folder, const char *name, mode_t mode), NAME_AT, (folder, name, mode))
GUARD(mkfifo, (const char *name, mode_t mode), NAME, (name, mode))
GUARD(mkfifoat, (int folder, const char *name, mode_t mode), NAME_AT, (folder, name, mode))
GUARD(remove, (const char *name), NAME, (name))
GUARD(rmdir, (const char *name), NAME, (name))
GUARD(unlink, (const char *name), NAME, (name))
GUARD(unlinkat, (int folder, const char *name, int flags), NAME_AT, (folder, name, flags))
GUARD(chmod, (const char *name, mode_t mode), NAME, (name, mode))
GUARD(fchmodat, (int folder, const char *name, mode_t mode, int flags), NAME_AT,
      (folder, name, mode, flags))
GUARD(chown, (const char *name, uid_t user, gid_t group), NAME, (name, user, group))
GUARD(lchown, (const char *name, uid_t user, gid_t group), NAME, (name, user, group))
GUARD(fchownat, (int folder, const char *name, uid_t user, gid_t group, int flags), NAME_AT,
      (folder, name, user, group, flags))
GUARD(symlink, (const char *target, const char *name), NAME, (target, name))
GUARD(symlinkat, (const char *target, int folder, const char *name), NAME_AT,
      (target, folder, name))
GUARD(link, (const char *old, const char *name), is_guarded(AT_FDCWD, old) || NAME, (old, name))
GUARD(linkat, (int from, const char *old, int folder, const char *name, int flags),
      is_guarded(from, old) || NAME_AT, (from, old, folder, name, flags))
GUARD(rename, (const char *old, const char *name), is_guarded(AT_FDCWD, old) || NAME, (old, name))
GUARD(renameat, (int from, const char *old, int folder, const char *name),
      is_guarded(from, old) || NAME_AT, (from, old, folder, name))
GUARD(renameat2, (int from, const char *old, int folder, const char *name, unsigned flags),
      is_guarded(from, old) || NAME_AT, (from, old, folder, name, flags))
/* clang-format on */

/* By system call, as glibc renamed these in 2.33. */
static int make_node(int folder, const char *name, mode_t mode, dev_t device)
{
    if (is_guarded(folder, name))
        return -1;
    return (int)RKRE_NEXT(syscall)(SYS_mknodat, folder, name, mode, (unsigned)device);
}

int __xmknod(int version, const char *name, mode_t mode, dev_t *device);
int __xmknodat(int version, int folder, const char *name, mode_t mode, dev_t *device);

RKRE_EXPORT int mknod(const char *name, mode_t mode, dev_t device)
{
    return make_node(AT_FDCWD, name, mode, device);
}

RKRE_EXPORT int mknodat(int folder, const char *name, mode_t mode, dev_t device)
{
    return make_node(folder, name, mode, device);
}

RKRE_EXPORT int __xmknod(int version, const char *name, mode_t mode, dev_t *device)
{
    (void)version;
    return make_node(AT_FDCWD, name, mode, *device);
}

RKRE_EXPORT int __xmknodat(int version, int folder, const char *name, mode_t mode, dev_t *device)
{
    (void)version;
    return make_node(folder, name, mode, *device);
}

/* dlsym on a library's own handle passes preloads by, and that is how Python's ctypes and most
 * other foreign-function interfaces find ioctl and mmap. This gives them the hooks.
 *
 * This file is always optimized, for the tail call in dlsym. */
#include <dlfcn.h>
#include <errno.h>
#include <stddef.h>

#include "shim/common/next.h"

/* This preload's own definition of `name`, or NULL. */
static void *own_symbol(const char *name)
{
    static const char anchor;
    Dl_info self, owner;
    void *handle = dladdr(&anchor, &self) ? dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *symbol = handle ? rkre_real_dlsym()(handle, name) : NULL;
    return symbol && dladdr(symbol, &owner) && owner.dli_fbase == self.dli_fbase ? symbol : NULL;
}

/* A hook stands in only for the very function that it goes on to call. Another preload that finds
 * libc's in this way is thus never sent back into itself. */
__attribute__((noinline)) static void *look_up(void *handle, const char *name)
{
    int saved = errno;
    void *next = rkre_real_dlsym()(RTLD_NEXT, name);
    void *own = next ? own_symbol(name) : NULL;
    errno = saved;
    /* Last, so that dlerror tells of this call. */
    void *found = RKRE_NEXT(dlsym)(handle, name);
    return own && found == next ? own : found;
}

RKRE_EXPORT void *dlsym(void *handle, const char *name)
{
    if (handle != RTLD_NEXT && handle != RTLD_DEFAULT)
        return look_up(handle, name);
    /* libc tells from the return address who asks, so this must be a jump. */
    return RKRE_NEXT(dlsym)(handle, name);
}

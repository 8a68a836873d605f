/* The libc functions that map and unmap. */
#include <sys/mman.h>
#include <unistd.h>

#include "shim/common/next.h"
#include "shim/recorder/hooks.h"
#include "shim/recorder/jobs.h"
#include "shim/recorder/mappings.h"
#include "shim/recorder/recorder.h"

void hooks_before_unmap(const void *start, size_t size)
{
    if (!mappings_exist() || (uintptr_t)start % (uintptr_t)getpagesize() || !recorder_begin())
        return;
    if (mappings_touch(start, size)) {
        jobs_move_on();
        mappings_remove(start, size);
    }
    recorder_end();
}

static void *map(void *wanted, size_t size, int protection, int flags, int fd, off64_t offset)
{
    if (flags & MAP_FIXED)
        hooks_before_unmap(wanted, size);
    if (flags & MAP_ANONYMOUS || !(flags & MAP_SHARED) || !recorder_enter())
        return RKRE_NEXT(mmap64)(wanted, size, protection, flags, fd, offset);
    void *start = RKRE_NEXT(mmap64)(wanted, size, protection, flags, fd, offset);
    recorder_lock();
    struct file *file = start != MAP_FAILED && files_get(fd) ? files_obtain(fd) : NULL;
    if (file_is_ours(file))
        mappings_add(start, size, protection & PROT_READ, file, (uint64_t)offset);
    recorder_end();
    return start;
}

RKRE_EXPORT void *mmap(void *wanted, size_t size, int protection, int flags, int fd, off_t offset)
{
    /* As in libc, a 32-bit offset counts as unsigned. */
    return map(wanted, size, protection, flags, fd, (off64_t)(unsigned long)offset);
}

RKRE_EXPORT void *mmap64(void *wanted, size_t size, int protection, int flags, int fd,
                         off64_t offset)
{
    return map(wanted, size, protection, flags, fd, offset);
}

RKRE_EXPORT int munmap(void *start, size_t size)
{
    hooks_before_unmap(start, size);
    return RKRE_NEXT(munmap)(start, size);
}

RKRE_EXPORT void *mremap(void *start, size_t size, size_t new_size, int flags, ...)
{
    void *target = flags & MREMAP_FIXED ? RKRE_LAST_ARGUMENT(void *, flags) : NULL;
    hooks_before_unmap(start, size);
    if (target)
        hooks_before_unmap(target, new_size);
    return RKRE_NEXT(mremap)(start, size, new_size, flags, target);
}

RKRE_EXPORT int mprotect(void *start, size_t size, int protection)
{
    if (!(protection & PROT_READ) && mappings_exist() && recorder_begin()) {
        mappings_distrust(start, size);
        recorder_end();
    }
    return RKRE_NEXT(mprotect)(start, size, protection);
}

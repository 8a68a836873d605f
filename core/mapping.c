#include "core/mapping.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/util.h"

int rkre_mapping_open(rkre_mapping *mapping, int fd, rkre_error *err)
{
    struct stat about;
    *mapping = (rkre_mapping){.bytes = (const uint8_t *)""};
    if (fstat(fd, &about) < 0 || !S_ISREG(about.st_mode) || (uint64_t)about.st_size > SIZE_MAX)
        return rkre_fail(err, "is not a plain file that fits in memory");
    if (about.st_size == 0)
        return 0;
    void *bytes = mmap(NULL, (size_t)about.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return rkre_fail_errno(err, "cannot read");
    *mapping = (rkre_mapping){bytes, (size_t)about.st_size};
    return 0;
}

void rkre_mapping_release(const rkre_mapping *mapping, size_t end)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    (void)madvise((void *)mapping->bytes, RKRE_MIN(end, mapping->size) / page * page,
                  MADV_DONTNEED);
}

void rkre_mapping_free(rkre_mapping *mapping)
{
    if (mapping->size)
        munmap((void *)mapping->bytes, mapping->size);
    *mapping = (rkre_mapping){0};
}

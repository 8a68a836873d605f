/* What the CPU and the NPU each see of a buffer.
 *
 * Normally the same pages. With a strict cache, the program's mapping of a cacheable buffer plays a
 * CPU cache that never evicts, and the NPU has memory of its own. Syncs move whole lines: to the
 * device those that the CPU changed, from the device those that the NPU changed. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/util.h"
#include "npu/driver/internal.h"

enum {
    LINE = 64
};

static uint8_t *map_pages(uint64_t size, int flags, int fd)
{
    if (size > SIZE_MAX)
        return NULL;
    void *bytes = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, fd, 0);
    return bytes == MAP_FAILED ? NULL : bytes;
}

uint8_t *rkre_vcache_cpu_view(rkre_vobject *object)
{
    rkre_vobject *pages = object->pages;
    if (!pages->bytes)
        pages->bytes = map_pages(pages->size, MAP_SHARED, pages->fd);
    return pages->bytes;
}

static bool is_split(const rkre_vdriver *driver, const rkre_vobject *pages)
{
    return driver->options.strict_cache && pages->flags & RKRE_MEM_CACHEABLE;
}

static bool map_copies(rkre_vobject *pages)
{
    if (!pages->memory)
        pages->memory = map_pages(pages->size, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (!pages->clean)
        pages->clean = map_pages(pages->size, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    return pages->memory && pages->clean;
}

uint8_t *rkre_vcache_device_view(const rkre_vdriver *driver, rkre_vobject *object, bool write)
{
    rkre_vobject *pages = object->pages;
    if (!is_split(driver, pages))
        return rkre_vcache_cpu_view(pages);
    pages->device_wrote |= write;
    return map_copies(pages) ? pages->memory : NULL;
}

static void move_changed_lines(rkre_vobject *pages, const uint8_t *from, uint8_t *to,
                               uint64_t start, uint64_t end)
{
    for (uint64_t at = start; at < end; at += LINE) {
        if (memcmp(from + at, pages->clean + at, LINE) == 0)
            continue;
        memcpy(pages->clean + at, from + at, LINE);
        memcpy(to + at, pages->clean + at, LINE);
    }
}

/* Moves `start` to the next part that has pages, and gives that part's end. Reading a hole would
 * give it pages, and the CPU cannot have written there. */
static uint64_t skip_hole(const rkre_vobject *pages, uint64_t *start, uint64_t end)
{
    off_t data = lseek(pages->fd, (off_t)*start, SEEK_DATA);
    off_t hole = data < 0 ? -1 : lseek(pages->fd, data, SEEK_HOLE);
    *start = hole < 0 ? end : RKRE_MIN((uint64_t)data, end);
    return hole < 0 ? end : RKRE_MIN((uint64_t)hole, end);
}

static void clean(rkre_vobject *pages, uint64_t start, uint64_t end)
{
    for (uint64_t stop; start < end; start = stop) {
        stop = skip_hole(pages, &start, end);
        move_changed_lines(pages, pages->bytes, pages->memory, start, stop);
    }
}

static bool is_dirty(const rkre_vobject *pages, uint64_t line)
{
    return memcmp(pages->bytes + line, pages->clean + line, LINE) != 0;
}

rkre_extent rkre_vcache_dirty(const rkre_vdriver *driver, rkre_vobject *object, uint64_t offset)
{
    rkre_vobject *pages = object->pages;
    if (!is_split(driver, pages) || !rkre_vcache_cpu_view(pages) || !map_copies(pages))
        return (rkre_extent){0};
    while (offset < pages->size) {
        uint64_t stop = skip_hole(pages, &offset, pages->size);
        while (offset < stop && !is_dirty(pages, offset))
            offset += LINE;
        uint64_t end = offset;
        while (end < stop && is_dirty(pages, end))
            end += LINE;
        if (end > offset)
            return (rkre_extent){offset, end - offset, .bytes = pages->bytes + offset};
    }
    return (rkre_extent){0};
}

int rkre_vcache_sync(rkre_vdriver *driver, rkre_vobject *object, uint32_t direction,
                     uint64_t offset, uint64_t size)
{
    rkre_vobject *pages = object->pages;
    if (offset >= pages->size)
        return 0;
    size = RKRE_MIN(size, pages->size - offset);
    rkre_vobserve_sync(driver, object, direction, offset, size);
    if (pages->lower && size)
        return rkre_vlower_sync(driver, pages, direction, !offset && size >= pages->asked_size);
    if (!is_split(driver, pages) || size == 0)
        return 0;
    if (!rkre_vcache_cpu_view(pages) || !map_copies(pages))
        return -ENOMEM;
    uint64_t start = offset / LINE * LINE, end = rkre_align(offset + size, LINE);
    if (direction & RKRE_SYNC_TO_DEVICE)
        clean(pages, start, end);
    if (direction & RKRE_SYNC_FROM_DEVICE && pages->device_wrote)
        move_changed_lines(pages, pages->memory, pages->bytes, start, end);
    return 0;
}

void rkre_vcache_free(rkre_vobject *object)
{
    uint8_t *views[] = {object->bytes, object->memory, object->clean};
    for (size_t i = 0; i < RKRE_COUNT(views); i++)
        if (views[i])
            munmap(views[i], (size_t)object->size);
}

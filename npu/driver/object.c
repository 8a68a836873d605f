/* Buffers: their pages, addresses, handles and lifetime.
 *
 * The pages are a memfd. A kernel keeps a buffer until the last descriptor and mapping of it are
 * gone, and we are told of neither. So each descriptor that a program gets is opened anew and holds
 * a read lock, which Linux drops at just that moment. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/util.h"
#include "npu/driver/internal.h"

#define FIRST_MAP_OFFSET (UINT64_C(1) << 32)
#define KERNEL_SPACE UINT64_C(0xffff000000000000)

enum {
    LARGEST_ALIGNMENT = 2 << 20,
    /* How many lingering buffers one allocation looks at, while there is room anyway. */
    REAP_BATCH = 32,
    /* Descriptors kept free for connections, and for the rest of this process. */
    SPARE_FDS = 128,
    POINTER_SLOT_SHIFT = 10,
    POINTER_SERIAL_SHIFT = 26,
    POINTER_SLOT_MASK = 0xffff,
};

static uint64_t position_of(const rkre_vspace *space, uint64_t address)
{
    return (space->downward ? RKRE_VSPACE_BYTES - 1 - address : address) - space->margin;
}

static void displace(rkre_vdriver *driver, rkre_vobject *object)
{
    if (!object->space)
        return;
    rkre_vobserve_buffer(driver, object, RKRE_EVENT_FREE);
    rkre_vranges_free(&object->space->ranges, position_of(object->space, object->address));
    object->space = NULL;
}

static void destroy(rkre_vdriver *driver, rkre_vobject *object)
{
    displace(driver, object);
    if (object->map_offset)
        rkre_vranges_free(&driver->map_offsets, object->map_offset - FIRST_MAP_OFFSET);
    rkre_vtable_remove(&driver->objects, object->slot);
    driver->object_count--;
    if (object->lower) {
        driver->options.lower->destroy(object->lower);
    } else {
        rkre_vcache_free(object);
        if (object->fd >= 0)
            close(object->fd);
    }
    free(object->holders);
    free(object);
}

/* A lower device may be a virtual one too, which has the first byte for its own locks. */
static struct flock program_lock(const rkre_vobject *object, short type)
{
    return (struct flock){.l_type = type, .l_start = object->pages->lower != NULL, .l_len = 1};
}

static bool is_held_by_program(const rkre_vobject *object)
{
    struct flock lock = program_lock(object, F_WRLCK);
    if (object->shared && object->own_references)
        return rkre_vlower_is_shared(object);
    return object->shared && (fcntl(object->fd, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK);
}

static bool is_held_by_driver(const rkre_vobject *object)
{
    return object->holder_count || object->importers || object->pins;
}

/* Looks at up to `limit` lingering buffers, in turn. */
static void reap(rkre_vdriver *driver, size_t limit)
{
    for (size_t left = RKRE_MIN(limit, driver->lingering_count); left > 0; left--) {
        size_t index = driver->lingering_next ? driver->lingering_next : driver->lingering_count;
        driver->lingering_next = --index;
        rkre_vobject *object = driver->lingering[index];
        bool revived = is_held_by_driver(object);
        if (!revived && is_held_by_program(object))
            continue;
        driver->lingering[index] = driver->lingering[--driver->lingering_count];
        object->lingering = false;
        if (!revived)
            destroy(driver, object);
    }
}

static void settle_owner(rkre_vdriver *driver, rkre_vobject *object)
{
    if (is_held_by_driver(object) || object->lingering)
        return;
    if (!is_held_by_program(object)) {
        destroy(driver, object);
        return;
    }
    /* Making the object reserved this room. */
    driver->lingering[driver->lingering_count++] = object;
    object->lingering = true;
}

void rkre_vobject_settle(rkre_vdriver *driver, rkre_vobject *object)
{
    rkre_vobject *owner = object->pages;
    if (owner != object) {
        if (object->holder_count)
            return;
        destroy(driver, object);
        owner->importers--;
    }
    settle_owner(driver, owner);
}

static int make(rkre_vdriver *driver, uint64_t size, rkre_vobject **made)
{
    if (driver->object_count >= RKRE_VMAX_OBJECTS) {
        rkre_vlog(driver, "refused a buffer: the virtual NPU holds at most %d", RKRE_VMAX_OBJECTS);
        return -ENOMEM;
    }
    if (!RKRE_RESERVE(driver->lingering, driver->lingering_capacity, driver->object_count + 1))
        return -ENOMEM;
    rkre_vobject *object = calloc(1, sizeof *object);
    if (!object || !(object->slot = rkre_vtable_add(&driver->objects, object))) {
        free(object);
        return -ENOMEM;
    }
    driver->object_count++;
    object->serial = ++driver->serials;
    object->size = size;
    object->pages = object;
    object->fd = -1;
    *made = object;
    return 0;
}

/* Whether `fd` leaves enough others free. A buffer costs one, so this raises the soft limit. */
static bool leaves_spare_fds(int fd)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || (rlim_t)fd + SPARE_FDS < limit.rlim_cur)
        return true;
    limit.rlim_cur = limit.rlim_max;
    return setrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd + SPARE_FDS < limit.rlim_cur;
}

static int give_pages(rkre_vobject *object)
{
    struct stat status;
    object->fd = memfd_create(RKRE_WIRE_BUFFER_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (object->fd < 0)
        return -errno;
    /* Sealed, because a program that cut the file short would bring us down with SIGBUS. */
    if (ftruncate(object->fd, (off_t)object->size) != 0 ||
        fcntl(object->fd, F_ADD_SEALS, RKRE_WIRE_BUFFER_SEALS) != 0 ||
        fstat(object->fd, &status) != 0)
        return -errno;
    object->inode = status.st_ino;
    object->file_system = status.st_dev;
    return 0;
}

int rkre_vobject_create(rkre_vdriver *driver, uint64_t size, uint32_t flags, rkre_vobject **object)
{
    if (size == 0)
        return -EINVAL;
    if (size > RKRE_VSPACE_BYTES)
        return -ENOMEM;
    reap(driver, driver->object_count < RKRE_VMAX_OBJECTS ? REAP_BATCH : SIZE_MAX);
    int result = make(driver, rkre_align(size, RKRE_PAGE), object);
    if (result < 0)
        return result;
    (*object)->flags = flags;
    (*object)->asked_size = size;
    result = driver->options.lower ? rkre_vlower_create(driver, *object) : give_pages(*object);
    if (result == 0 && leaves_spare_fds((*object)->fd))
        return 0;
    if (result == 0)
        rkre_vlog(driver, "refused a buffer: each needs a descriptor, so raise `ulimit -Hn`");
    else if (!driver->options.lower)
        rkre_vlog(driver, "refused a buffer: %s", strerror(-result));
    destroy(driver, *object);
    return -ENOMEM;
}

int rkre_vobject_import(rkre_vdriver *driver, rkre_vobject *exporter, rkre_vobject **object)
{
    int result = make(driver, exporter->size, object);
    if (result < 0)
        return result;
    (*object)->pages = exporter;
    exporter->importers++;
    return 0;
}

/* Unless told otherwise, Linux aligns a range of the IOMMU to its size. */
static uint64_t alignment_of(const rkre_vobject *object, const rkre_vspace *space)
{
    uint64_t alignment = RKRE_PAGE;
    if (!space->downward || object->flags & RKRE_MEM_PAGE_ALIGNED_IOVA)
        return alignment;
    while (alignment < object->size && alignment < LARGEST_ALIGNMENT)
        alignment *= 2;
    return alignment;
}

static int place(rkre_vdriver *driver, rkre_vobject *object, rkre_vspace *space)
{
    uint64_t limit = RKRE_VSPACE_BYTES - space->margin - (space->downward ? RKRE_PAGE : 0);
    uint64_t alignment = alignment_of(object, space), start;
    int result = rkre_vranges_take(&space->ranges, object->size, alignment, limit, object, &start);
    if (result == -ENOSPC) {
        reap(driver, SIZE_MAX);
        result = rkre_vranges_take(&space->ranges, object->size, alignment, limit, object, &start);
    }
    if (result < 0)
        return result;
    start += space->margin;
    object->space = space;
    object->address = space->downward ? RKRE_VSPACE_BYTES - start - object->size : start;
    rkre_vobserve_buffer(driver, object, RKRE_EVENT_BUFFER);
    return 0;
}

static int hold(rkre_vfile *file, rkre_vobject *object, uint32_t *handle)
{
    if (!RKRE_RESERVE(object->holders, object->holder_capacity, object->holder_count + 1))
        return -ENOMEM;
    if (!(*handle = rkre_vtable_add(&file->handles, object)))
        return -ENOMEM;
    object->holders[object->holder_count++] = (rkre_vholder){file, *handle};
    return 0;
}

int rkre_vobject_install(rkre_vfile *file, rkre_vobject *object, rkre_vspace *space,
                         uint32_t *handle)
{
    uint32_t held;
    int result = hold(file, object, &held);
    if (result < 0) {
        rkre_vobject_settle(file->driver, object);
        return result;
    }
    if (space && !object->space && (result = place(file->driver, object, space)) < 0) {
        rkre_vhandle_close(file, held);
        return result;
    }
    *handle = held;
    return 0;
}

int rkre_vhandle_close(rkre_vfile *file, uint32_t handle)
{
    rkre_vobject *object = rkre_vtable_get(&file->handles, handle);
    if (!object)
        return -EINVAL;
    rkre_vtable_remove(&file->handles, handle);
    for (size_t i = 0; i < object->holder_count; i++)
        if (object->holders[i].file == file && object->holders[i].handle == handle)
            object->holders[i] = object->holders[--object->holder_count];
    if (!object->holder_count) {
        rkre_vtable_remove(&file->driver->names, object->name);
        object->name = 0;
    }
    rkre_vobject_settle(file->driver, object);
    return 0;
}

uint32_t rkre_vhandle_of(const rkre_vfile *file, const rkre_vobject *object)
{
    for (size_t i = 0; i < object->holder_count; i++)
        if (object->holders[i].file == file)
            return object->holders[i].handle;
    return 0;
}

int rkre_vobject_share(rkre_vobject *object)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", object->pages->fd);
    int fd = object->own_references ? fcntl(object->fd, F_DUPFD_CLOEXEC, 0)
                                    : open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    struct flock lock = program_lock(object, F_RDLCK);
    fcntl(fd, F_OFD_SETLK, &lock);
    object->pages->shared = true;
    return fd;
}

int rkre_vobject_map_offset(rkre_vdriver *driver, rkre_vobject *object, uint64_t *offset)
{
    if (!object->map_offset) {
        uint64_t start;
        if (rkre_vranges_take(&driver->map_offsets, object->size, RKRE_PAGE, INT64_MAX, object,
                              &start) < 0)
            return -ENOMEM;
        object->map_offset = FIRST_MAP_OFFSET + start;
    }
    *offset = object->map_offset;
    return 0;
}

/* The serial in it makes a stale pointer tell itself from the slot's next object. */
uint64_t rkre_vobject_pointer(const rkre_vobject *object)
{
    return KERNEL_SPACE | (uint64_t)object->serial << POINTER_SERIAL_SHIFT |
           (uint64_t)object->slot << POINTER_SLOT_SHIFT;
}

rkre_vobject *rkre_vobject_by_pointer(const rkre_vdriver *driver, uint64_t pointer)
{
    uint32_t slot = pointer >> POINTER_SLOT_SHIFT & POINTER_SLOT_MASK;
    rkre_vobject *object = rkre_vtable_get(&driver->objects, slot);
    if (!object || rkre_vobject_pointer(object) != pointer)
        return NULL;
    bool alive = is_held_by_driver(object) || is_held_by_program(object);
    return alive ? object : NULL;
}

rkre_vobject *rkre_vobject_by_map_offset(const rkre_vdriver *driver, uint64_t offset)
{
    const rkre_vrange *range = rkre_vranges_find(&driver->map_offsets, offset - FIRST_MAP_OFFSET);
    return range && range->start == offset - FIRST_MAP_OFFSET ? range->owner : NULL;
}

rkre_vobject *rkre_vobject_by_fd(const rkre_vdriver *driver, int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return NULL;
    for (size_t i = 0; i < driver->objects.count; i++) {
        rkre_vobject *object = driver->objects.items[i];
        if (object && object->shared && object->inode == status.st_ino &&
            object->file_system == status.st_dev)
            return object;
    }
    return NULL;
}

rkre_vobject *rkre_vobject_by_address(const rkre_vspace *space, uint64_t address)
{
    if (address >= RKRE_VSPACE_BYTES)
        return NULL;
    const rkre_vrange *range = rkre_vranges_find(&space->ranges, position_of(space, address));
    return range ? range->owner : NULL;
}

void rkre_vspace_free(rkre_vdriver *driver, rkre_vspace *space)
{
    while (space->ranges.count)
        displace(driver, space->ranges.items[space->ranges.count - 1].owner);
    free(space->ranges.items);
    space->ranges = (rkre_vranges){0};
}

void rkre_vobjects_free(rkre_vdriver *driver)
{
    driver->options.observe = NULL;
    for (size_t i = driver->objects.count; i > 0; i--)
        if (driver->objects.items[i - 1])
            destroy(driver, driver->objects.items[i - 1]);
    for (size_t id = 0; id < RKRE_DOMAINS; id++)
        rkre_vspace_free(driver, &driver->domains[id]);
    free(driver->objects.items);
    free(driver->names.items);
    free(driver->lingering);
    free(driver->map_offsets.items);
}

/* The requests of the DRM core, which both drivers share. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "core/util.h"
#include "npu/driver/internal.h"

enum {
    DRM_GET_CAP = 0x0c,
    DRM_CAP_PRIME = 5,
    DRM_PRIME_IMPORT_AND_EXPORT = 3,
    DRM_COMMAND_END = 0xa0,
};

static int version(rkre_vioctl *ioctl)
{
    int32_t number = (int32_t)ioctl->driver->options.version;
    const struct rkre_wire_version display = {3, 0, 0, "rockchip", "20140818", "RockChip Soc DRM"};
    const struct rkre_wire_version rocket = {
        number / 10000, number / 100 % 100, number % 100, "rocket", "0", "rocket DRM",
    };
    const struct rkre_wire_version rknpu = {
        number / 10000, number / 100 % 100, number % 100, "rknpu", "20240828", "RKNPU driver",
    };
    if (ioctl->call->request != RKRE_WIRE_VERSION)
        return -EINVAL;
    if (ioctl->file->node == RKRE_NODE_DISPLAY)
        ioctl->argument.version = display;
    else
        ioctl->argument.version = ioctl->file->node == RKRE_NODE_ACCEL ? rocket : rknpu;
    if (ioctl->file->node != RKRE_NODE_DISPLAY && ioctl->driver->options.rkopnu)
        strcpy(ioctl->argument.version.desc, RKRE_RKOPNU);
    return 0;
}

/* The name is empty. Its length is the first half of the argument, whatever a size_t is. */
static int get_unique(rkre_vioctl *ioctl)
{
    size_t half = RKRE_IOC_SIZE(ioctl->call->request) / 2;
    memset(&ioctl->argument, 0, RKRE_MIN(half, sizeof(uint64_t)));
    return 0;
}

static int get_cap(rkre_vioctl *ioctl)
{
    if (ioctl->argument.cap.capability != DRM_CAP_PRIME)
        return -EOPNOTSUPP;
    ioctl->argument.cap.value = DRM_PRIME_IMPORT_AND_EXPORT;
    return 0;
}

static int flink(rkre_vioctl *ioctl)
{
    rkre_vobject *object = rkre_vtable_get(&ioctl->file->handles, ioctl->argument.flink.handle);
    if (!object)
        return -ENOENT;
    if (!object->name && !(object->name = rkre_vtable_add(&ioctl->driver->names, object)))
        return -ENOMEM;
    ioctl->argument.flink.name = object->name;
    return 0;
}

static int gem_open(rkre_vioctl *ioctl)
{
    struct rkre_drm_gem_open *request = &ioctl->argument.gem_open;
    rkre_vobject *object = rkre_vtable_get(&ioctl->driver->names, request->name);
    if (!object)
        return -ENOENT;
    if (object->holder_count >= RKRE_VMAX_OBJECTS)
        return -ENOSPC;
    request->size = object->size;
    return rkre_vobject_install(ioctl->file, object, NULL, &request->handle);
}

static int handle_to_fd(rkre_vioctl *ioctl)
{
    struct rkre_drm_prime *prime = &ioctl->argument.prime;
    if (prime->flags & ~(uint32_t)(O_CLOEXEC | O_RDWR))
        return -EINVAL;
    rkre_vobject *object = rkre_vtable_get(&ioctl->file->handles, prime->handle);
    if (!object)
        return -ENOENT;
    return rkre_vgive_fd(ioctl, &prime->fd, rkre_vobject_share(object), prime->flags & O_CLOEXEC);
}

/* A file has one handle for a dma-buf, however often it imports it. */
static uint32_t handle_of_pages(const rkre_vfile *file, const rkre_vobject *pages)
{
    if (!pages->importers)
        return rkre_vhandle_of(file, pages);
    for (size_t i = 0; i < file->handles.count; i++) {
        const rkre_vobject *object = file->handles.items[i];
        if (object && object->pages == pages)
            return (uint32_t)i + 1;
    }
    return 0;
}

static int fd_to_handle(rkre_vioctl *ioctl)
{
    rkre_vdriver *driver = ioctl->driver;
    uint32_t *handle = &ioctl->argument.prime.handle;
    if (fcntl(ioctl->call->fd_in, F_GETFD) < 0)
        return -EBADF;
    rkre_vobject *object = rkre_vobject_by_fd(driver, ioctl->call->fd_in);
    if (!object && driver->options.lower)
        return rkre_vrefuse(ioctl,
                            "an import: rocket gives no address to another device's dma-buf");
    if (!object)
        return -EINVAL;
    if (object->lower && !object->holder_count && object->space->id != driver->attached_domain)
        return rkre_vrefuse(ioctl,
                            "an import into domain %u: rocket cannot move a buffer out of %u, "
                            "which was attached when it was made",
                            driver->attached_domain, object->space->id);
    uint32_t known = handle_of_pages(ioctl->file, object);
    if (known) {
        *handle = known;
        return 0;
    }
    /* The device's own buffer keeps its place, and rocket gives an import none. */
    if (object->space || ioctl->file->node == RKRE_NODE_ACCEL)
        return rkre_vobject_install(ioctl->file, object, NULL, handle);
    int result = rkre_vobject_import(driver, object, &object);
    if (result < 0)
        return result;
    rkre_vspace *attached = &driver->domains[driver->attached_domain];
    result = rkre_vobject_install(ioctl->file, object, attached, handle);
    return result == -ENOSPC ? -ENOMEM : result;
}

static int core_ioctl(rkre_vioctl *ioctl, uint32_t number)
{
    bool card = ioctl->file->node == RKRE_NODE_CARD;
    /* An accel node has no master to authenticate a caller, but root needs none. */
    bool names = card || (ioctl->file->node == RKRE_NODE_ACCEL && geteuid() == 0);
    switch (number) {
    case DRM_GET_CAP:
        return get_cap(ioctl);
    case RKRE_DRM_GET_UNIQUE:
        return card ? get_unique(ioctl) : -EACCES;
    case RKRE_DRM_GEM_CLOSE:
        return rkre_vhandle_close(ioctl->file, ioctl->argument.gem_close.handle);
    case RKRE_DRM_GEM_FLINK:
        return names ? flink(ioctl) : -EACCES;
    case RKRE_DRM_GEM_OPEN:
        return names ? gem_open(ioctl) : -EACCES;
    case RKRE_DRM_HANDLE_TO_FD:
        return handle_to_fd(ioctl);
    case RKRE_DRM_FD_TO_HANDLE:
        return fd_to_handle(ioctl);
    default:
        return -EINVAL;
    }
}

int rkre_vdrm_ioctl(rkre_vioctl *ioctl)
{
    uint32_t number = RKRE_IOC_NUMBER(ioctl->call->request);
    if (number == RKRE_DRM_VERSION)
        return version(ioctl);
    if (ioctl->file->node == RKRE_NODE_DISPLAY)
        return number == RKRE_DRM_GET_UNIQUE ? get_unique(ioctl) : -EINVAL;
    if (number < RKRE_DRM_COMMAND_BASE || number >= DRM_COMMAND_END)
        return core_ioctl(ioctl, number);
    if (ioctl->file->node == RKRE_NODE_ACCEL)
        return rkre_vrocket_ioctl(ioctl, number - RKRE_DRM_COMMAND_BASE);
    return rkre_vrknpu_ioctl(ioctl, number - RKRE_DRM_COMMAND_BASE);
}

/* rknpu's actions and memory requests, over DRM and over /dev/rknpu. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "npu/driver/internal.h"

enum {
    ACTION_GET_FREQ = 2,
    ACTION_GET_VOLT = 4,
    ACTION_FIRST_BANDWIDTH = 7, /* get and set, for three values */
    ACTION_LAST_BANDWIDTH = 12,
    ACTION_CLEAR_TRAFFIC = 13,
    ACTION_LAST_TRAFFIC = 17,
    ACTION_SET_NICE = 19,
    ACTION_GET_TOTAL_SRAM = 22,
    ACTION_GET_FREE_SRAM = 23,
};

enum {
    FREQUENCY_HZ = 1000000000,
    VOLTAGE_UV = 800000,
};

static bool has_domains(const rkre_vdriver *driver)
{
    return driver->options.version >= RKRE_RKNPU_HAS_DOMAINS;
}

rkre_vspace *rkre_vrknpu_attach(rkre_vdriver *driver, uint32_t id)
{
    if (!has_domains(driver) || driver->options.gki)
        id = 0;
    if (id >= (driver->options.no_iommu ? 1 : RKRE_DOMAINS))
        return NULL;
    driver->attached_domain = id;
    return &driver->domains[id];
}

static int bandwidth_action(rkre_vdriver *driver, struct rkre_rknpu_action *action)
{
    uint32_t index = action->code - ACTION_FIRST_BANDWIDTH;
    uint32_t *setting = &driver->bandwidth[index / 2];
    if (!rkre_soc_has(driver->soc, RKRE_TRAIT_BANDWIDTH_CONTROL))
        return -EINVAL;
    if (index % 2 == 0)
        action->value = *setting;
    else if (action->value)
        *setting = action->value;
    return 0;
}

/* No traffic is counted, and the RK3588 has no counters at all. */
static int traffic_action(const rkre_vdriver *driver, struct rkre_rknpu_action *action)
{
    if (rkre_soc_has(driver->soc, RKRE_TRAIT_TRAFFIC_COUNTERS) &&
        action->code != ACTION_CLEAR_TRAFFIC)
        action->value = 0;
    return 0;
}

static int answer(struct rkre_rknpu_action *action, uint32_t value)
{
    action->value = value;
    return 0;
}

static int act(rkre_vdriver *driver, struct rkre_rknpu_action *action)
{
    if (action->code >= ACTION_FIRST_BANDWIDTH && action->code <= ACTION_LAST_BANDWIDTH)
        return bandwidth_action(driver, action);
    if (action->code >= ACTION_CLEAR_TRAFFIC && action->code <= ACTION_LAST_TRAFFIC)
        return traffic_action(driver, action);
    switch (action->code) {
    case RKRE_ACTION_GET_HW_VERSION:
        return answer(action, driver->soc->hw_version);
    case RKRE_ACTION_GET_DRV_VERSION:
        return answer(action, driver->options.version);
    case ACTION_GET_FREQ:
        return answer(action, FREQUENCY_HZ);
    case ACTION_GET_VOLT:
        return answer(action, VOLTAGE_UV);
    case RKRE_ACTION_RESET:
        rkre_vjob_reset(driver);
        return 0;
    case RKRE_ACTION_GET_IOMMU_EN:
        return answer(action, !driver->options.no_iommu);
    case ACTION_SET_NICE:
        return 0;
    case ACTION_GET_TOTAL_SRAM:
    case ACTION_GET_FREE_SRAM:
        return answer(action, 0);
    case RKRE_ACTION_GET_DOMAIN:
        return has_domains(driver) ? answer(action, driver->attached_domain) : -EINVAL;
    case RKRE_ACTION_SET_DOMAIN:
        return has_domains(driver) && rkre_vrknpu_attach(driver, action->value) ? 0 : -EINVAL;
    default:
        return -EINVAL;
    }
}

static int describe(struct rkre_rknpu_mem_create *request, const rkre_vobject *object)
{
    request->size = object->size;
    request->obj_addr = rkre_vobject_pointer(object);
    request->dma_addr = object->address;
    request->sram_size = 0;
    return 0;
}

static int install(rkre_vioctl *ioctl, rkre_vobject *object, rkre_vspace *space, uint32_t *handle)
{
    int result = rkre_vobject_install(ioctl->file, object, space, handle);
    if (result < 0)
        return result == -ENOSPC ? -EFAULT : result;
    return describe(&ioctl->argument.create, object);
}

static int create_gem(rkre_vioctl *ioctl)
{
    struct rkre_rknpu_mem_create *request = &ioctl->argument.create;
    rkre_vobject *object = rkre_vtable_get(&ioctl->file->handles, request->handle);
    if (object)
        return describe(request, object);
    rkre_vspace *space = rkre_vrknpu_attach(ioctl->driver, (uint32_t)request->domain);
    if (!space)
        return -EINVAL;
    int result = rkre_vobject_create(ioctl->driver, request->size, request->flags, &object);
    return result < 0 ? result : install(ioctl, object, space, &request->handle);
}

static int import_dmabuf(rkre_vioctl *ioctl, rkre_vspace *space)
{
    uint32_t handle;
    if (fcntl(ioctl->call->fd_in, F_GETFD) < 0)
        return -EBADF;
    rkre_vobject *object = rkre_vobject_by_fd(ioctl->driver, ioctl->call->fd_in);
    int result = object ? rkre_vobject_import(ioctl->driver, object, &object) : -EINVAL;
    if (result < 0)
        return result;
    object->flags = ioctl->argument.create.flags;
    return install(ioctl, object, space, &handle);
}

/* On /dev/rknpu the caller's handle is a dma-buf. Ours only ties the buffer to the file. The
 * request's domain is ignored. */
static int create_dmabuf(rkre_vioctl *ioctl)
{
    struct rkre_rknpu_mem_create *request = &ioctl->argument.create;
    rkre_vspace *space = &ioctl->driver->domains[ioctl->driver->attached_domain];
    if (request->flags & RKRE_MEM_NON_CONTIGUOUS)
        return rkre_vrefuse(ioctl, "MEM_CREATE: /dev/rknpu takes no NON_CONTIGUOUS (0x1)");
    if ((int32_t)request->handle > 0)
        return import_dmabuf(ioctl, space);
    rkre_vobject *object;
    uint32_t handle;
    int result = rkre_vobject_create(ioctl->driver, request->size, request->flags, &object);
    if (result < 0 || (result = install(ioctl, object, space, &handle)) < 0)
        return result;
    result = rkre_vgive_fd(ioctl, &request->handle, rkre_vobject_share(object), true);
    if (result < 0)
        rkre_vhandle_close(ioctl->file, handle);
    return result;
}

static int map(rkre_vioctl *ioctl)
{
    rkre_vobject *object = rkre_vtable_get(&ioctl->file->handles, ioctl->argument.map.handle);
    if (!object)
        return -ENOENT;
    if (object->pages != object)
        return -EINVAL;
    return rkre_vobject_map_offset(ioctl->driver, object, &ioctl->argument.map.offset);
}

static int destroy(rkre_vioctl *ioctl, uint32_t handle)
{
    const rkre_vobject *object = rkre_vtable_get(&ioctl->file->handles, handle);
    if (object && object->space)
        rkre_vrknpu_attach(ioctl->driver, object->space->id);
    return rkre_vhandle_close(ioctl->file, handle);
}

static int destroy_dmabuf(rkre_vioctl *ioctl)
{
    uint64_t pointer = ioctl->argument.destroy.obj_addr;
    const rkre_vobject *object = rkre_vobject_by_pointer(ioctl->driver, pointer);
    uint32_t handle = object ? rkre_vhandle_of(ioctl->file, object) : 0;
    if (!handle)
        return rkre_vrefuse(ioctl, "MEM_DESTROY: obj_addr 0x%" PRIx64 " is no buffer of this file",
                            pointer);
    return destroy(ioctl, handle);
}

static int sync_memory(rkre_vioctl *ioctl)
{
    const struct rkre_rknpu_mem_sync *request = &ioctl->argument.sync;
    if (!request->obj_addr)
        return -EINVAL;
    rkre_vobject *object = rkre_vobject_by_pointer(ioctl->driver, request->obj_addr);
    if (!object || !object->space)
        return rkre_vrefuse(
            ioctl, "MEM_SYNC: obj_addr 0x%" PRIx64 " is no live buffer, and could crash a kernel",
            request->obj_addr);
    if (ioctl->file->node != RKRE_NODE_MISC && !(object->flags & RKRE_MEM_CACHEABLE))
        return -EINVAL;
    rkre_vrknpu_attach(ioctl->driver, object->space->id);
    uint32_t direction = request->flags & (RKRE_SYNC_TO_DEVICE | RKRE_SYNC_FROM_DEVICE);
    return rkre_vcache_sync(ioctl->driver, object, direction, request->offset, request->size);
}

int rkre_vrknpu_ioctl(rkre_vioctl *ioctl, uint32_t number)
{
    bool drm = ioctl->file->node != RKRE_NODE_MISC;
    switch (number) {
    case RKRE_RKNPU_ACTION:
        return act(ioctl->driver, &ioctl->argument.action);
    case RKRE_RKNPU_SUBMIT:
        return rkre_vrknpu_submit(ioctl);
    case RKRE_RKNPU_MEM_CREATE:
        return drm ? create_gem(ioctl) : create_dmabuf(ioctl);
    case RKRE_RKNPU_MEM_MAP:
        return drm ? map(ioctl) : -EINVAL;
    case RKRE_RKNPU_MEM_DESTROY:
        return drm ? destroy(ioctl, ioctl->argument.destroy.handle) : destroy_dmabuf(ioctl);
    case RKRE_RKNPU_MEM_SYNC:
        return sync_memory(ioctl);
    default:
        return -EINVAL;
    }
}

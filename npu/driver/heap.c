/* dma-heaps, and the requests of a dma-buf itself. */
#include <errno.h>
#include <fcntl.h>

#include "npu/driver/internal.h"

int rkre_vheap_ioctl(rkre_vioctl *ioctl)
{
    struct rkre_heap_alloc *request = &ioctl->argument.heap;
    if (ioctl->call->request != RKRE_HEAP_ALLOC && ioctl->call->request != RKRE_RK_HEAP_ALLOC)
        return -EINVAL;
    if (request->fd || request->heap_flags || request->fd_flags & ~(O_CLOEXEC | O_ACCMODE))
        return -EINVAL;
    rkre_vobject *object;
    uint32_t flags = ioctl->file->node == RKRE_NODE_HEAP ? RKRE_MEM_CACHEABLE : 0;
    int result = rkre_vobject_create(ioctl->driver, request->length, flags, &object);
    if (result < 0)
        return result;
    int fd = rkre_vobject_share(object);
    rkre_vobject_settle(ioctl->driver, object);
    return rkre_vgive_fd(ioctl, &request->fd, fd, request->fd_flags & O_CLOEXEC);
}

int rkre_vdmabuf_ioctl(rkre_vioctl *ioctl)
{
    const struct rkre_dmabuf_sync_partial *sync = &ioctl->argument.dmabuf_sync;
    bool partial = ioctl->call->request == RKRE_DMABUF_SYNC_PARTIAL;
    rkre_vobject *object = rkre_vobject_by_fd(ioctl->driver, ioctl->call->fd_in);
    if (object && ioctl->call->request == RKRE_DMABUF_EXPORT_FENCE)
        return rkre_vfence_export(ioctl, object);
    if (!object || (!partial && ioctl->call->request != RKRE_DMABUF_SYNC))
        return -ENOTTY;
    const uint64_t access = RKRE_DMABUF_READ | RKRE_DMABUF_WRITE;
    if (sync->flags & ~(access | RKRE_DMABUF_END) || !(sync->flags & access))
        return -EINVAL;
    if (partial && (uint64_t)sync->offset + sync->length > object->size)
        return -EINVAL;
    uint32_t direction =
        sync->flags & RKRE_DMABUF_END ? RKRE_SYNC_TO_DEVICE : RKRE_SYNC_FROM_DEVICE;
    if (partial)
        return rkre_vcache_sync(ioctl->driver, object, direction, sync->offset, sync->length);
    return rkre_vcache_sync(ioctl->driver, object, direction, 0, object->size);
}

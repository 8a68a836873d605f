/* ioctl and mmap. */
#include <errno.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shim/client/client.h"

static int get_version(rkre_client_call *call)
{
    struct rkre_drm_version *wanted = call->payload;
    struct rkre_wire_version version = {0};
    if (call->request.payload_size < sizeof *wanted)
        return -EINVAL;
    rkre_client_call portable = *call;
    portable.request.request = RKRE_WIRE_VERSION;
    portable.request.payload_size = sizeof version;
    portable.payload = &version;
    int result = rkre_client_send(&portable);
    if (result == 0)
        rkre_wire_version_out(&version, wanted);
    return result;
}

static void deliver_fd(const rkre_client_call *call)
{
    int fd = call->fd_out;
    if (call->reply.fd_offset + sizeof fd > rkre_wire_returned(call->request.request)) {
        RKRE_NEXT(close)(fd);
        return;
    }
    if (!call->reply.fd_closes_on_exec)
        RKRE_NEXT(fcntl)(fd, F_SETFD, 0);
    memcpy((char *)call->payload + call->reply.fd_offset, &fd, sizeof fd);
}

static int send_ioctl(rkre_client_call *call)
{
    int result = rkre_client_send(call);
    if (call->fd_out >= 0)
        deliver_fd(call);
    return result;
}

static int device_ioctl(const rkre_wire_node *node, rkre_client_call *call)
{
    uint32_t request = call->request.request;
    if (!rkre_readable(call->payload, call->request.payload_size))
        return -EFAULT;
    if (node->node <= RKRE_NODE_ACCEL && rkre_wire_is(request, 'd', RKRE_DRM_VERSION))
        return get_version(call);
    if (rkre_wire_has_jobs(node->node, request))
        return rkre_client_send_jobs(call);
    if (rkre_wire_has_ranges(node->node, request))
        return rkre_client_send_ranges(call);
    /* A descriptor that is not open cannot be sent. The driver then finds it missing. */
    call->fd_in = rkre_wire_fd_in(node->node, request, call->payload);
    if (call->fd_in >= 0 && RKRE_NEXT(fcntl)(call->fd_in, F_GETFD) < 0)
        call->fd_in = -1;
    return send_ioctl(call);
}

/* False unless `fd` is a fence of the virtual rocket. */
static bool describe_fence(int fd, struct rkre_fence_info *info)
{
    struct rkre_wire_fence fence;
    if (RKRE_NEXT(fcntl)(fd, F_GET_SEALS) != RKRE_WIRE_BUFFER_SEALS ||
        pread64(fd, &fence, sizeof fence, 0) != sizeof fence || !rkre_readable(info, sizeof *info))
        return false;
    struct rkre_fence_entry *entry = (struct rkre_fence_entry *)(uintptr_t)info->entries;
    info->status = fence.hung ? -ECANCELED : 1;
    if (info->count && rkre_readable(entry, sizeof *entry))
        *entry = (struct rkre_fence_entry){"rockchip-npu", "rocket", info->status,
                                           .signalled_ns = fence.signalled_ns};
    info->count = 1;
    return true;
}

/* True when the call was the virtual device's, and `result` is then libc's. */
static bool virtual_ioctl(int fd, uint32_t request, void *argument, int *result)
{
    uint32_t type = RKRE_IOC_TYPE(request);
    int saved = errno;
    if (request == RKRE_FENCE_INFO && describe_fence(fd, argument)) {
        errno = saved;
        *result = 0;
        return true;
    }
    errno = saved;
    if (!type || !strchr("drHRb", (int)type))
        return false;
    rkre_client_call call = {
        .request = {RKRE_WIRE_IOCTL, request, .payload_size = RKRE_IOC_SIZE(request)},
        .payload = argument,
        .fd_in = -1,
    };
    const rkre_wire_node *node = rkre_client_node_of(fd, &call.request.file);
    bool sealed =
        !node && type == 'b' && RKRE_NEXT(fcntl)(fd, F_GET_SEALS) == RKRE_WIRE_BUFFER_SEALS;
    /* A kernel's dma-buf may be one of a lower device's, whose own sync does nothing. */
    bool syncs = request == RKRE_DMABUF_SYNC || request == RKRE_DMABUF_SYNC_PARTIAL;
    if (sealed || (!node && syncs && RKRE_NEXT(fcntl)(fd, F_GETFD) >= 0))
        call.fd_in = fd;
    int outcome = node ? device_ioctl(node, &call) : call.fd_in >= 0 ? send_ioctl(&call) : -ENOTTY;
    bool ours = node || sealed || (outcome != -ENOTTY && outcome != -ENODEV);
    errno = saved;
    *result = rkre_client_result(outcome);
    return ours;
}

#define IOCTL_HOOK(function)                                                                       \
    RKRE_EXPORT int function(int fd, unsigned long request, ...)                                   \
    {                                                                                              \
        int result;                                                                                \
        void *argument = RKRE_LAST_ARGUMENT(void *, request);                                      \
        if (virtual_ioctl(fd, (uint32_t)request, argument, &result))                               \
            return result;                                                                         \
        return RKRE_NEXT(function)(fd, request, argument);                                         \
    }

IOCTL_HOOK(ioctl)
#if __TIMESIZE == 32
int __ioctl_time64(int fd, unsigned long request, ...);
IOCTL_HOOK(__ioctl_time64)
#endif

static void *map_device(void *address, size_t length, int protection, int flags,
                        const rkre_wire_node *node, rkre_wire_request request)
{
    int saved = errno;
    rkre_client_call call = {.request = request, .fd_in = -1};
    if (rkre_client_result(flags & MAP_SHARED ? rkre_client_send(&call) : -EINVAL) < 0)
        return MAP_FAILED;
    void *bytes = RKRE_NEXT(mmap64)(address, length, protection, flags, call.fd_out, 0);
    saved = bytes == MAP_FAILED ? errno : saved;
    /* A child does not inherit rknpu's mappings. */
    if (bytes != MAP_FAILED && node->node != RKRE_NODE_ACCEL)
        madvise(bytes, length, MADV_DONTFORK);
    RKRE_NEXT(close)(call.fd_out);
    errno = saved;
    return bytes;
}

static void *map(void *address, size_t length, int protection, int flags, int fd, off64_t offset)
{
    rkre_wire_request request = {RKRE_WIRE_MMAP, .offset = (uint64_t)offset, .size = length};
    const rkre_wire_node *node =
        flags & MAP_ANONYMOUS ? NULL : rkre_client_node_of(fd, &request.file);
    if (node)
        return map_device(address, length, protection, flags, node, request);
    return RKRE_NEXT(mmap64)(address, length, protection, flags, fd, offset);
}

RKRE_EXPORT void *mmap64(void *address, size_t length, int protection, int flags, int fd,
                         off64_t offset)
{
    return map(address, length, protection, flags, fd, offset);
}

RKRE_EXPORT void *mmap(void *address, size_t length, int protection, int flags, int fd,
                       off_t offset)
{
    return map(address, length, protection, flags, fd, (off64_t)(unsigned long)offset);
}

/* Language runtimes make these calls by number. Stat calls stay the kernel's own, since they are
 * how both preloads learn what a descriptor really is. */
RKRE_EXPORT long syscall(long number, ...)
{
    long word[7];
    va_list arguments;
    va_start(arguments, number);
    for (size_t i = 0; i < sizeof word / sizeof *word; i++)
        word[i] = va_arg(arguments, long);
    va_end(arguments);
    int result;
    if (number == SYS_ioctl && virtual_ioctl((int)word[0], word[1], (void *)word[2], &result))
        return result;
    if (number == SYS_openat)
        return rkre_client_openat((int)word[0], (char *)word[1], (int)word[2], (mode_t)word[3]);
#ifdef SYS_open
    if (number == SYS_open)
        return rkre_client_openat(AT_FDCWD, (char *)word[0], (int)word[1], (mode_t)word[2]);
#endif
    return RKRE_NEXT(syscall)(number, word[0], word[1], word[2], word[3], word[4], word[5],
                              word[6]);
}

/* What a program can learn of a rocket job that hung. The kernel resets the core after 500 ms and
 * reports success, but leaves an error in the job's fence. Here that time passes at once for
 * whoever waits long enough. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/util.h"
#include "npu/driver/internal.h"

void rkre_vfence_signal(const rkre_vfile *file, rkre_vobject *written, bool hung)
{
    written->pages->fence = (rkre_vfence){{file->reset_ns, hung}, .pending = hung};
}

int rkre_vfence_wait(rkre_vobject *object, int64_t deadline)
{
    rkre_vfence *fence = &object->pages->fence;
    if (!fence->pending)
        return 0;
    /* However late the first look comes, it finds the job running. */
    int64_t now = (int64_t)rkre_now_ns();
    if ((fence->seen ? RKRE_MAX(now, deadline) : deadline) >= (int64_t)fence->shown.signalled_ns) {
        *fence = (rkre_vfence){0};
        return 0;
    }
    fence->seen = true;
    return deadline <= now ? -EBUSY : -ETIMEDOUT;
}

int rkre_vfence_export(rkre_vioctl *ioctl, const rkre_vobject *object)
{
    struct rkre_dmabuf_fence *request = &ioctl->argument.fence;
    const struct rkre_wire_fence *fence = &object->pages->fence.shown;
    if (!request->flags || request->flags & ~(uint32_t)(RKRE_DMABUF_READ | RKRE_DMABUF_WRITE))
        return -EINVAL;
    int fd = memfd_create("rkre-fence", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 && (write(fd, fence, sizeof *fence) != sizeof *fence ||
                    fcntl(fd, F_ADD_SEALS, RKRE_WIRE_BUFFER_SEALS) != 0)) {
        close(fd);
        fd = -1;
    }
    return rkre_vgive_fd(ioctl, &request->fd, fd < 0 ? -ENOMEM : fd, true);
}

/* System calls, or their counterparts in the virtual driver. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "device/backend.h"

int rkre_port_open(const rkre_device *device, rkre_port *port, rkre_error *err)
{
    *port = (rkre_port){.fd = -1};
    if (device->virtual_driver)
        return (port->file = rkre_vdriver_open(device->virtual_driver, err)) ? 0 : -1;
    port->fd = open(device->path, O_RDWR | O_CLOEXEC);
    return port->fd < 0 ? rkre_fail_errno(err, "%s: cannot open", device->path) : 0;
}

void rkre_port_free(rkre_port *port)
{
    if (port->file)
        rkre_vfile_free(port->file);
    if (port->fd >= 0)
        close(port->fd);
    *port = (rkre_port){.fd = -1};
}

int rkre_port_ioctl(const rkre_port *port, uint32_t request, void *argument)
{
    if (port->file)
        return rkre_vfile_ioctl(port->file, request, argument);
    int result = TEMP_FAILURE_RETRY(ioctl(port->fd, request, argument));
    return result < 0 ? -errno : result;
}

void *rkre_port_map(const rkre_port *port, uint64_t offset, size_t size)
{
    if (port->file)
        return rkre_vfile_bytes(port->file, offset, size);
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, port->fd, (off_t)offset);
    return bytes == MAP_FAILED ? NULL : bytes;
}

void rkre_port_unmap(const rkre_backend_bo *bo)
{
    if (bo->bo.bytes && !bo->device->virtual_driver)
        munmap(bo->bo.bytes, bo->bo.size);
}

int rkre_port_fail(const rkre_device *device, const char *what, int result, rkre_error *err)
{
    errno = -result;
    return rkre_fail_errno(err, "%s: %s failed", device->path, what);
}

void rkre_port_explain(const rkre_port *port, rkre_job_result *result)
{
    if (!port->file)
        return;
    rkre_kick_result kick;
    rkre_vfile_last_job(port->file, &kick);
    if (kick.end == RKRE_KICK_DONE)
        return;
    result->end = kick.end == RKRE_KICK_HANG ? RKRE_JOB_HUNG : RKRE_JOB_UNSUPPORTED;
    result->task_counter = kick.task_counter;
    snprintf(result->reason, sizeof result->reason, "%s", kick.reason);
}

/* The inside of a device. A back end speaks one driver's ioctls through a port, and so cannot tell
 * the virtual driver from a kernel. */
#ifndef RKRE_DEVICE_BACKEND_H
#define RKRE_DEVICE_BACKEND_H

#include <pthread.h>

#include "device/device.h"
#include "npu/driver.h"

/* One open file of the driver. */
typedef struct rkre_port {
    int fd; /* -1 for the virtual driver's */
    rkre_vfile *file;
} rkre_port;

typedef struct rkre_backend_bo {
    rkre_bo bo; /* first, so that a bo leads back to this */
    rkre_device *device;
    uint32_t handle;
    uint64_t object;              /* rknpu's obj_addr */
    struct rkre_backend_bo *next; /* among the spare task buffers */
} rkre_backend_bo;

typedef struct rkre_backend {
    /* Fills in the device's SoC (unless the driver cannot tell), driver version and domains. */
    int (*start)(rkre_device *device, rkre_error *err);
    void (*stop)(rkre_device *device);
    /* `bo` comes with its device, size and domain. */
    int (*create)(rkre_backend_bo *bo, rkre_error *err);
    void (*destroy)(rkre_backend_bo *bo);
    int (*sync)(rkre_backend_bo *bo, uint32_t direction, uint64_t offset, uint64_t size,
                rkre_error *err);
    int (*run)(rkre_device *device, const rkre_job *job, rkre_job_result *result, rkre_error *err);
} rkre_backend;

extern const rkre_backend rkre_rknpu_backend, rkre_rocket_backend;

struct rkre_device {
    rkre_device_info info;
    const rkre_backend *backend;
    char path[512];
    rkre_dict *dict;
    rkre_vdriver *virtual_driver;
    rkre_assumed assumed;
    pthread_mutex_t lock;
    rkre_port ports[RKRE_DOMAINS]; /* rknpu uses the first for all domains */

    bool heap_node;                                /* /dev/rknpu, not DRM */
    rkre_backend_bo *spare_task_buffers;           /* rknpu */
    rkre_backend_bo *parked_at_zero[RKRE_DOMAINS]; /* rocket */
    bool has_ppu_flag;                             /* a patched rocket */
};

int rkre_port_open(const rkre_device *device, rkre_port *port, rkre_error *err);
void rkre_port_free(rkre_port *port);
/* The result, or minus errno. */
int rkre_port_ioctl(const rkre_port *port, uint32_t request, void *argument);
/* NULL with errno set on failure. */
void *rkre_port_map(const rkre_port *port, uint64_t offset, size_t size);
void rkre_port_unmap(const rkre_backend_bo *bo);
/* "PATH: `what` failed: cause" for an ioctl's negative result. Always -1. */
int rkre_port_fail(const rkre_device *device, const char *what, int result, rkre_error *err);
/* Replaces a guess at how a job ended with the model's own account, if the port has one. */
void rkre_port_explain(const rkre_port *port, rkre_job_result *result);

/* Sets the device's path, driver and heap_node from what answers at `path`, or finds the board's
 * node for "auto". */
int rkre_node_identify(rkre_device *device, const char *path, rkre_error *err);
/* What the device tree says, or NULL. */
const rkre_soc *rkre_node_soc(void);

/* rkre_bo_create without the zeros. */
rkre_backend_bo *rkre_backend_bo_create(rkre_device *device, uint64_t size, uint32_t domain,
                                        int (*create)(rkre_backend_bo *, rkre_error *),
                                        rkre_error *err);

#endif

/* The inside of a device. A back end speaks one driver's ioctls through a port, and so cannot tell
 * the virtual driver from a kernel. */
#ifndef RKRE_DEVICE_BACKEND_H
#define RKRE_DEVICE_BACKEND_H

#include <pthread.h>

#include "core/board.h"
#include "core/map.h"
#include "device/device.h"
#include "device/pieces.h"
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
    /* Fills in the driver's version and domains, and the SoC if only the driver can tell it. */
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

/* What one file of rocket runs its jobs with. */
typedef struct rkre_rocket_queue {
    pthread_mutex_t lock; /* held for a whole chain */
    rkre_pieces pieces;
    rkre_bo *regcmds; /* the words of recent chains, in its first `used` bytes */
    uint64_t used;
    rkre_map places; /* where each is, by its hash */
} rkre_rocket_queue;

struct rkre_device {
    rkre_device_info info;
    const rkre_backend *backend;
    char path[512];
    rkre_dict *dict;
    rkre_vdriver *virtual_driver;
    rkre_assumed assumed;
    pthread_mutex_t finding_lock;
    rkre_wrong_data wrong_data; /* the first since it was last taken */
    pthread_mutex_t lock;
    rkre_port ports[RKRE_DOMAINS]; /* rknpu uses the first for all domains */

    rkre_board board; /* behind a node */

    bool heap_node; /* /dev/rknpu, not DRM */
    bool rkopnu;
    bool splits_jobs;
    pthread_rwlock_t turn; /* rknpu: written by a job that others must not come between */
    rkre_backend_bo *spare_task_buffers;

    bool has_ppu_flag; /* a patched rocket */
    rkre_backend_bo *parked_at_zero[RKRE_DOMAINS];
    rkre_rocket_queue queues[RKRE_DOMAINS];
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

/* Sets the device's path, driver and board from what answers at `path`, or finds the board's node
 * for "auto". */
int rkre_node_identify(rkre_device *device, const char *path, rkre_error *err);
/* The last chip that the device tree names, or NULL; and in `soc` the first that we know, or NULL.
 */
const char *rkre_node_chip(const rkre_device *device, const rkre_soc **soc);

/* One core's tasks. Those that end in the PPU go to `pool`, if the driver cannot wait for them. */
typedef struct rkre_rocket_chain {
    uint32_t domain, base, timeout_ms;
    const rkre_task *tasks;
    size_t count;
    rkre_bo *const *outputs;
    size_t output_count;
    int (*pool)(void *context, const rkre_bo *regcmds, struct rkre_rocket_task task,
                rkre_job_result *result, rkre_error *err); /* may be NULL */
    void *context;
} rkre_rocket_chain;

int rkre_rocket_run(rkre_device *device, const rkre_rocket_chain *chain, rkre_job_result *result,
                    rkre_error *err);
/* A dma-buf of the buffer, or -1. */
int rkre_rocket_export(const rkre_bo *bo, rkre_error *err);

/* The task with its words, which stay the buffer's. */
rkre_task rkre_backend_task(const rkre_job_task *task);
/* Keeps a page at the domain's address 0, which unused address registers hold. For drivers whose
 * addresses rise from there. */
int rkre_backend_park(rkre_device *device, uint32_t domain,
                      int (*create)(rkre_backend_bo *, rkre_error *), rkre_error *err);
/* rkre_bo_create without the zeros. */
rkre_backend_bo *rkre_backend_bo_create(rkre_device *device, uint64_t size, uint32_t domain,
                                        int (*create)(rkre_backend_bo *, rkre_error *),
                                        rkre_error *err);

#endif

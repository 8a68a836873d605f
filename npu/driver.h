/* The virtual kernel driver, called from inside this process. `rkre run` serves it to other
 * processes over a socket. Threads may share a driver and its files. */
#ifndef RKRE_NPU_DRIVER_H
#define RKRE_NPU_DRIVER_H

#include "core/event.h"
#include "npu/model.h"

typedef struct rkre_vdriver_options {
    rkre_driver driver;
    bool no_compute;   /* complete jobs without executing them */
    bool strict_cache; /* the NPU sees only what was synced */
    rkre_model_options model;
    /* Told why a job hung or a request was refused, where a kernel would log. May be NULL. */
    void (*log)(void *context, const char *line);
    void *context;
} rkre_vdriver_options;

typedef struct rkre_vdriver rkre_vdriver;
typedef struct rkre_vfile rkre_vfile;

/* `dict` must outlive the driver, and the driver its files. */
rkre_vdriver *rkre_vdriver_create(const rkre_dict *dict, const rkre_vdriver_options *options,
                                  rkre_error *err);
void rkre_vdriver_destroy(rkre_vdriver *driver);

/* Opens the driver's main node: the DRM card of rknpu, or the accel node of rocket. */
rkre_vfile *rkre_vdriver_open(rkre_vdriver *driver, rkre_error *err);
void rkre_vfile_close(rkre_vfile *file);
/* As the kernel would, with pointers of this process. Returns the result, or minus errno. */
int rkre_vfile_ioctl(rkre_vfile *file, uint32_t request, void *argument);
/* A shared mapping to release with munmap, or NULL with errno set. */
void *rkre_vfile_mmap(rkre_vfile *file, uint64_t offset, size_t size);
/* How the last job submitted through `file` ended, which no kernel tells. */
void rkre_vfile_last_job(rkre_vfile *file, rkre_kick_result *result);

#endif

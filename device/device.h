/* One interface to whatever runs tasks: the virtual NPU, or a board through rknpu or rocket.
 * Threads may share a device. */
#ifndef RKRE_DEVICE_DEVICE_H
#define RKRE_DEVICE_DEVICE_H

#include "core/event.h"
#include "core/oracle.h"
#include "dict/dict.h"
#include "npu/assumptions.h"

typedef struct rkre_device rkre_device;

typedef struct rkre_device_options {
    /* "virtual" (or NULL), "auto" to find the board's node, or the node's path. */
    const char *path;
    const rkre_soc *soc;     /* of the virtual NPU (NULL: RK3588); a board must match it if given */
    const char *dict_folder; /* NULL for the built-in dictionary */
    rkre_driver driver;      /* of the virtual NPU */
    const char *driver_version; /* likewise, as for --driver-version; may be NULL */
    unsigned threads;           /* of the virtual NPU; 0 for one per processor */
    rkre_assumed *assumed;      /* for the virtual NPU to add to; NULL for one of its own */
} rkre_device_options;

typedef struct rkre_device_info {
    const rkre_soc *soc;
    const rkre_dict *dict;
    rkre_driver driver;
    char driver_version[32];
    bool pools; /* its driver can wait for a task that runs the PPU alone */
    /* A kernel's driver, not ours: stray addresses can do harm, and jobs take time. */
    bool kernel;
    /* Silicon only where all speaks for a board (core/board.h), and otherwise the model. */
    rkre_oracle oracle;
    char name[128];        /* "rk3588 rknpu 0.9.8 (/dev/dri/card1)" */
    uint32_t domains;      /* each has 4 GiB of addresses */
    rkre_assumed *assumed; /* by the virtual NPU so far; NULL for a node */
} rkre_device_info;

rkre_device *rkre_device_open(const rkre_device_options *options, rkre_error *err);
/* Free its buffers first. */
void rkre_device_free(rkre_device *device);
const rkre_device_info *rkre_device_about(const rkre_device *device);

/* A buffer object. It starts as zeros, and never lies at address 0. */
typedef struct rkre_bo {
    uint8_t *bytes;
    uint64_t size; /* rounded up to pages */
    uint32_t address, domain;
} rkre_bo;

rkre_bo *rkre_bo_create(rkre_device *device, uint64_t size, uint32_t domain, rkre_error *err);
void rkre_bo_free(rkre_bo *bo);
/* After the CPU wrote, and before it reads. */
int rkre_bo_to_device(rkre_bo *bo, uint64_t offset, uint64_t size, rkre_error *err);
int rkre_bo_from_device(rkre_bo *bo, uint64_t offset, uint64_t size, rkre_error *err);

/* A regcmd in a buffer that was synced to the device. Its trailer links to the next task, as rknpu
 * needs; rocket is given a copy without the links. */
typedef struct rkre_job_task {
    rkre_bo *bo;
    uint64_t offset;
    uint32_t amount; /* words of the body */
    uint32_t enable_mask, int_mask;
    uint32_t op_idx; /* its layer, which only a trace looks at */
} rkre_job_task;

enum {
    RKRE_DEFAULT_TIMEOUT_MS = 6000 /* the vendor's */
};

typedef struct rkre_job {
    /* The tasks of each core. Those in use must be one core, cores 0 and 1, or all three. */
    struct {
        const rkre_job_task *tasks;
        size_t count;
        uint32_t first_index; /* the least place of their records, as a trace numbers them */
    } cores[RKRE_MAX_CORES];
    bool any_core; /* core 0's tasks may run on whichever core is free */
    bool pingpong;
    uint32_t domain;
    uint32_t timeout_ms;     /* 0 for the default */
    rkre_bo *const *outputs; /* the buffers that it writes */
    size_t output_count;
} rkre_job;

typedef enum rkre_job_end {
    RKRE_JOB_DONE,
    RKRE_JOB_HUNG,
    RKRE_JOB_REFUSED,     /* by the driver */
    RKRE_JOB_UNSUPPORTED, /* by the model */
} rkre_job_end;

typedef struct rkre_job_result {
    rkre_job_end end;
    uint32_t task_counter; /* tasks that finished, where the driver tells */
    char reason[256];
} rkre_job_result;

/* Runs the job and waits. A job that hangs is a result; -1 means that the device failed. */
int rkre_device_run(rkre_device *device, const rkre_job *job, rkre_job_result *result,
                    rkre_error *err);

/* A task that finishes on the virtual NPU, but whose result a board is known to get wrong. */
typedef struct rkre_wrong_data {
    int64_t task;     /* as the job numbers it; -1 when not known */
    char reason[256]; /* empty if there was none */
} rkre_wrong_data;

/* The first since the last call, of any thread's jobs. */
rkre_wrong_data rkre_device_take_wrong_data(rkre_device *device);

#endif

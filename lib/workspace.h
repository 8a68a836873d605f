/* What a product or a convolution needs beside its weights: buffers for its other operands and the
 * program, in the weights' domain. They grow as needed and serve the next call. One caller at a
 * time. */
#ifndef RKRE_LIB_WORKSPACE_H
#define RKRE_LIB_WORKSPACE_H

#include "device/device.h"
#include "synth/emit.h"

/* Set the first two members and zero the rest. */
typedef struct rkre_workspace {
    rkre_device *device;
    uint32_t domain;
    struct rkre_workspace *next; /* for the owner's list */
    rkre_bo *regcmd, *buffers[RKRE_OPERANDS];
    rkre_emitter *emitter;
    rkre_plan plan;
    bool emitted; /* `regcmd` holds the tasks of `plan`, for `kind` and `addresses` */
    uint64_t kind;
    rkre_addresses addresses;
    rkre_job_task *tasks;
    size_t task_capacity;
} rkre_workspace;

typedef struct rkre_work {
    rkre_request request;
    /* Requests of one kind differ only in their sizes, their type, their slices and whether they
     * have a residual. */
    uint64_t kind;
    uint32_t b_address, bias_address; /* both are packed */
    rkre_operands operands;           /* the others; C is written */
} rkre_work;

int rkre_workspace_run(rkre_workspace *space, const rkre_work *work, rkre_error *err);
void rkre_workspace_free(rkre_workspace *space);

#endif

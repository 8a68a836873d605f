/* What a product needs beside its weights: buffers for A, C and the program, in the weights'
 * domain. They grow as needed and serve the next product. One caller at a time. */
#ifndef RKRE_LIB_WORKSPACE_H
#define RKRE_LIB_WORKSPACE_H

#include "device/device.h"
#include "synth/emit.h"

/* Set the first three members and zero the rest. */
typedef struct rkre_workspace {
    rkre_device *device;
    const rkre_formulas *formulas;
    uint32_t domain;
    struct rkre_workspace *next; /* for the owner's list */
    rkre_bo *a, *c, *regcmd;
    rkre_emitter *emitters[RKRE_TF32 + 1]; /* by the type of the operands */
    rkre_plan plan;
    bool emitted; /* `regcmd` holds the tasks of `plan`, for `addresses` */
    rkre_addresses addresses;
    rkre_job_task *tasks;
    size_t task_capacity;
} rkre_workspace;

/* Multiplies `a` by the packed weights at `b_address`. Products may differ only in their sizes and
 * in `gemm->in`. */
int rkre_workspace_run(rkre_workspace *space, const rkre_request *gemm, uint32_t b_address,
                       const void *a, void *c, rkre_error *err);
void rkre_workspace_free(rkre_workspace *space);

#endif

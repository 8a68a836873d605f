/* The DPU: zero-point term, BS, BN, EW with its LUT, output converter, writer. */
#ifndef RKRE_NPU_MODEL_DPU_H
#define RKRE_NPU_MODEL_DPU_H

#include "npu/model/lut.h"
#include "npu/model/stage.h"
#include "npu/model/wdma.h"

typedef struct rkre_dpu {
    rkre_exec *job;
    size_t pixels, channels;
    bool real; /* the stages work in fp32, not in integers */
    bool adds_zero_point, looks_up;
    bool spoiled;
    rkre_rdma rdma;
    rkre_channel_stage bs, bn;
    rkre_ew_stage ew;
    rkre_lut lut;
    rkre_wdma wdma;
} rkre_dpu;

/* Fills in the values of `line`. */
typedef void rkre_feed(void *context, rkre_line *line);

/* `type` is that of the task's input, whose channels arrive `group` at a time. */
int rkre_dpu_open(rkre_exec *job, rkre_dtype type, size_t group, rkre_dpu *dpu);
/* Takes every channel of at most RKRE_LINE pixels through the stages and into memory. */
int rkre_dpu_process(rkre_dpu *dpu, size_t first_pixel, size_t count, rkre_feed *feed,
                     void *context);

#endif

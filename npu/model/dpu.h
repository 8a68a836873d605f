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
    bool adds_zero_point, looks_up, converts;
    bool spoiled;
    rkre_rdma rdma;
    rkre_channel_stage bs, bn;
    rkre_ew_stage ew;
    rkre_lut lut;
    rkre_converter converter;
    rkre_wdma wdma;
    rkre_line line;
} rkre_dpu;

/* `type` is that of the task's input, whose channels arrive `group` at a time. */
int rkre_dpu_open(rkre_exec *job, rkre_dtype type, size_t group, rkre_dpu *dpu);
/* Whether every value leaves as it came. */
bool rkre_dpu_is_idle(const rkre_dpu *dpu);

/* A line is started, its values are filled in unless it has no real channel, and it is finished. */
void rkre_dpu_start_line(rkre_dpu *dpu, size_t channel, size_t first_pixel, size_t count);
int rkre_dpu_finish_line(rkre_dpu *dpu);

/* The two halves of finishing a line, but for the write: the stages, which leave elements of the
 * output's type; and what takes the place of surplus or spoiled elements. */
void rkre_dpu_compute(rkre_dpu *dpu, uint8_t *elements);
void rkre_dpu_cover(const rkre_dpu *dpu, uint8_t *elements);

#endif

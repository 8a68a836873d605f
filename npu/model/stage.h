/* The DPU's arithmetic stages: BS and BN, with an operand per channel, and EW, with one per value.
 */
#ifndef RKRE_NPU_MODEL_STAGE_H
#define RKRE_NPU_MODEL_STAGE_H

#include "npu/model/number.h"
#include "npu/model/rdma.h"

/* The parts of a stage that follow its operation. */
typedef struct rkre_stage_tail {
    const rkre_line_ops *lines;
    rkre_hold hold;
    bool relu;
    double ceiling, floor;
} rkre_stage_tail;

typedef struct rkre_channel_stage {
    bool adds, multiplies, multiplies_first, prelu;
    double sign; /* of the ALU's operand */
    double alu_operand, mul_operand, zero_point;
    rkre_dtype mul_type;
    int64_t reads, wanted; /* RKRE_READS_* */
    rkre_dma port;
    rkre_stage_tail tail;
    /* The operands of the line in hand. */
    double addends[RKRE_PANEL], factors[RKRE_PANEL], zero_points[RKRE_PANEL];
} rkre_channel_stage;

typedef struct rkre_ew_stage {
    const rkre_settings *set;
    bool operates, scales, reads_memory, per_pixel, spoiled;
    double constants[8];
    rkre_stage_tail tail;
} rkre_ew_stage;

/* BS also reads the zero point's operand, which the caller tells it of in `also_wanted`. */
int rkre_bs_open(rkre_exec *job, bool real, int64_t also_wanted, rkre_channel_stage *stage);
int rkre_bn_open(rkre_exec *job, bool real, rkre_channel_stage *stage);
/* Fetches the operands for the line's channels. */
void rkre_channel_stage_seek(rkre_channel_stage *stage, const rkre_line *line);
void rkre_channel_stage_apply(const rkre_channel_stage *stage, rkre_line *line);

static inline bool rkre_channel_stage_is_idle(const rkre_channel_stage *stage)
{
    return !stage->adds && !stage->multiplies && !stage->tail.relu;
}

int rkre_ew_open(rkre_exec *job, bool real, const rkre_rdma *rdma, rkre_ew_stage *stage);
/* The operation alone: the LUT comes between it and the ReLU. */
void rkre_ew_apply(const rkre_ew_stage *stage, rkre_rdma *rdma, rkre_line *line);

static inline rkre_stage_tail rkre_stage_tail_of(const rkre_exec *job, bool real, int64_t shift,
                                                 int64_t shift_negative, bool relu, bool capped,
                                                 int64_t ceiling)
{
    return (rkre_stage_tail){job->model->lines,
                             {real, rkre_shift_factor(shift), rkre_shift_factor(shift_negative)},
                             relu,
                             capped ? rkre_operand32(ceiling, real) : INFINITY,
                             0};
}

/* The ReLU stops at 0, unless the chip has a field for that. */
static inline void rkre_stage_set_floor(const rkre_exec *job, const int64_t *floor,
                                        rkre_stage_tail *tail)
{
    if (rkre_exec_has(job, floor))
        tail->floor = rkre_operand32(*floor, tail->hold.real);
}

static inline rkre_converter rkre_converter_of(int64_t scale, int64_t shift, int64_t offset,
                                               bool offset_first, bool ties_away)
{
    double addend = rkre_operand32(offset, false);
    return (rkre_converter){offset_first ? addend : 0,
                            rkre_operand16(scale, false) * rkre_shift_factor(shift),
                            offset_first ? 0 : addend, ties_away};
}

static inline void rkre_stage_rectify(const rkre_stage_tail *tail, rkre_line *line)
{
    if (tail->relu)
        tail->lines->clamp(tail->floor, tail->ceiling, line->values, line->size);
}

#endif

/* The DPU's arithmetic stages: BS and BN, with an operand per channel, and EW, with one per value.
 */
#ifndef RKRE_NPU_MODEL_STAGE_H
#define RKRE_NPU_MODEL_STAGE_H

#include "npu/model/number.h"
#include "npu/model/rdma.h"

typedef enum rkre_alu {
    RKRE_ALU_MAX,
    RKRE_ALU_MIN,
    RKRE_ALU_ADD,
    RKRE_ALU_DIVIDE,
    RKRE_ALU_SUBTRACT,
    RKRE_ALU_ABS,
    RKRE_ALU_NEGATE,
    RKRE_ALU_FLOOR,
    RKRE_ALU_CEIL,
} rkre_alu;

/* One channel of some consecutive pixels. */
typedef struct rkre_line {
    size_t channel, first_pixel, count;
    bool spoiled; /* a board gives garbage here */
    double values[RKRE_LINE];
    double window_sums[RKRE_LINE]; /* only where the DPU adds a zero-point term */
} rkre_line;

/* The parts of a stage that follow its operation. */
typedef struct rkre_stage_tail {
    bool real;
    double positive, negative; /* factors of the shifts */
    bool relu;
    double ceiling;
} rkre_stage_tail;

typedef struct rkre_channel_stage {
    bool adds, multiplies, multiplies_first, prelu;
    double sign; /* of the ALU's operand */
    double alu_operand, mul_operand;
    int64_t reads, wanted; /* RKRE_READS_* */
    rkre_dma port;
    rkre_stage_tail tail;
} rkre_channel_stage;

typedef struct rkre_ew_stage {
    const rkre_settings *set;
    bool operates, reads_memory, per_pixel, spoiled;
    double constants[8];
    rkre_stage_tail tail;
} rkre_ew_stage;

/* BS also reads the zero point's operand, which the caller tells it of in `also_wanted`. */
int rkre_bs_open(rkre_exec *job, bool real, int64_t also_wanted, rkre_channel_stage *stage);
int rkre_bn_open(rkre_exec *job, bool real, rkre_channel_stage *stage);
void rkre_channel_stage_apply(rkre_channel_stage *stage, rkre_line *line);

static inline bool rkre_channel_stage_is_idle(const rkre_channel_stage *stage)
{
    return !stage->adds && !stage->multiplies && !stage->tail.relu;
}

int rkre_ew_open(rkre_exec *job, bool real, const rkre_rdma *rdma, rkre_ew_stage *stage);
/* The operation alone: the LUT comes between it and the ReLU. */
void rkre_ew_apply(const rkre_ew_stage *stage, rkre_rdma *rdma, rkre_line *line);

static inline rkre_stage_tail rkre_stage_tail_of(bool real, int64_t shift, int64_t shift_negative,
                                                 bool relu, bool capped, int64_t ceiling)
{
    return (rkre_stage_tail){real, rkre_shift_factor(shift), rkre_shift_factor(shift_negative),
                             relu, capped ? rkre_operand32(ceiling, real) : INFINITY};
}

/* A result as the stage holds it: in fp32, or shifted and saturated to 32 bits. */
static inline double rkre_stage_settle(const rkre_stage_tail *tail, double value)
{
    if (tail->real)
        return (float)value;
    value *= value < 0 ? tail->negative : tail->positive;
    return rkre_round_even(rkre_saturate_int32(value));
}

/* A NaN counts as large: allbilly/rk3588 compares by capping 0 x infinity to 1. */
static inline void rkre_stage_rectify(const rkre_stage_tail *tail, rkre_line *line)
{
    for (size_t i = 0; tail->relu && i < line->count; i++)
        if (!(line->values[i] > 0 && line->values[i] <= tail->ceiling))
            line->values[i] = line->values[i] <= 0 ? RKRE_MIN(0, tail->ceiling) : tail->ceiling;
}

#endif

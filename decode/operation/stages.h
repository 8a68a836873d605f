/* The DPU's stages as a list of operations on one value, with those that change nothing left out.
 */
#ifndef RKRE_DECODE_OPERATION_STAGES_H
#define RKRE_DECODE_OPERATION_STAGES_H

#include "decode/cursor.h"

/* The first nine are the codes of EW_ALU_ALGO. */
typedef enum rkre_dpu_op_kind {
    RKRE_DPU_OP_MAX,
    RKRE_DPU_OP_MIN,
    RKRE_DPU_OP_ADD,
    RKRE_DPU_OP_DIVIDE,
    RKRE_DPU_OP_SUBTRACT,
    RKRE_DPU_OP_ABS,
    RKRE_DPU_OP_NEGATE,
    RKRE_DPU_OP_FLOOR,
    RKRE_DPU_OP_CEIL,
    RKRE_DPU_OP_UNKNOWN,
    RKRE_DPU_OP_MULTIPLY,
    RKRE_DPU_OP_PRELU,      /* multiplies negative values */
    RKRE_DPU_OP_SHIFT,      /* to the right; negative values by `other` */
    RKRE_DPU_OP_ZERO_POINT, /* adds the operand times the sum of the input window */
    RKRE_DPU_OP_RELU,
    RKRE_DPU_OP_CLIP, /* to 0 and the operand */
    RKRE_DPU_OP_LUT,
} rkre_dpu_op_kind;

typedef enum rkre_dpu_op_stage {
    RKRE_STAGE_CORE,
    RKRE_STAGE_BS,
    RKRE_STAGE_BN,
    RKRE_STAGE_EW,
    RKRE_STAGE_OUTPUT,
} rkre_dpu_op_stage;

typedef struct rkre_dpu_op {
    rkre_dpu_op_kind kind;
    rkre_dpu_op_stage stage;
    const char *source; /* "bs_add[c]", "ew"; NULL when the operand is `value` */
    double value, other;
    bool uniform; /* the source is one number for all channels, which lies in memory */
} rkre_dpu_op;

typedef struct rkre_dpu_ops {
    rkre_dpu_op items[32];
    size_t count;
} rkre_dpu_ops;

typedef struct rkre_dpu_stages {
    bool real;     /* the DPU computes in floating point */
    bool complete; /* no field was absent */
    rkre_dtype output;
    rkre_dpu_ops terms;
    rkre_dpu_ops converter; /* what the EW stage first does to its operand */
} rkre_dpu_stages;

void rkre_dpu_stages_read(const rkre_step *step, rkre_dpu_stages *stages);

#endif

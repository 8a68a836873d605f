/* The DPU's stages as a list of operations on one value, with those that change nothing left out. */
#ifndef RKRE_DECODE_OPERATION_STAGES_H
#define RKRE_DECODE_OPERATION_STAGES_H

#include "decode/cursor.h"

/* The first nine are the codes of EW_ALU_ALGO. */
typedef enum rkre_term_kind {
    RKRE_TERM_MAX,
    RKRE_TERM_MIN,
    RKRE_TERM_ADD,
    RKRE_TERM_DIVIDE,
    RKRE_TERM_SUBTRACT,
    RKRE_TERM_ABS,
    RKRE_TERM_NEGATE,
    RKRE_TERM_FLOOR,
    RKRE_TERM_CEIL,
    RKRE_TERM_UNKNOWN,
    RKRE_TERM_MULTIPLY,
    RKRE_TERM_PRELU,      /* multiplies negative values */
    RKRE_TERM_SHIFT,      /* to the right; negative values by `other` */
    RKRE_TERM_ZERO_POINT, /* adds the operand times the sum of the input window */
    RKRE_TERM_RELU,
    RKRE_TERM_CLIP, /* to 0 and the operand */
    RKRE_TERM_LUT,
} rkre_term_kind;

typedef enum rkre_term_stage {
    RKRE_STAGE_CORE,
    RKRE_STAGE_BS,
    RKRE_STAGE_BN,
    RKRE_STAGE_EW,
    RKRE_STAGE_OUTPUT,
} rkre_term_stage;

typedef struct rkre_term {
    rkre_term_kind kind;
    rkre_term_stage stage;
    const char *source; /* "bs_add[c]", "ew"; NULL when the operand is `value` */
    double value, other;
} rkre_term;

typedef struct rkre_terms {
    rkre_term items[32];
    size_t count;
} rkre_terms;

typedef struct rkre_stages {
    bool real;     /* the DPU computes in floating point */
    bool complete; /* no field was absent */
    rkre_dtype output;
    rkre_terms terms;
    rkre_terms converter; /* what the EW stage first does to its operand */
} rkre_stages;

void rkre_stages_read(const rkre_step *step, rkre_stages *stages);

#endif

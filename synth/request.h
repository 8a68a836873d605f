/* What to compute, and the user's side of it: dense operands. Nothing here knows the NPU's layouts.
 *
 *     rkre_request request = {&rkre_op_gemm, soc, .m = 4, .k = 64, .n = 32,
 *                             .in = RKRE_FP16, .out = RKRE_FP32};
 */
#ifndef RKRE_SYNTH_REQUEST_H
#define RKRE_SYNTH_REQUEST_H

#include "core/dtype.h"
#include "dict/formulas.h"
#include "synth/dpu/activation.h"
#include "synth/slide.h"

enum {
    RKRE_REQUEST_MAX_SIZE = 1 << 24,
    RKRE_REQUEST_MAX_SCALE = 0x7fff,
    RKRE_REQUEST_MAX_SHIFT = 31,
    RKRE_MAX_AXES = 4,
};

typedef struct rkre_op rkre_op;

/* What follows an operator's sums, in this order. A zeroed one is nothing. */
typedef struct rkre_fused {
    bool bias;
    const float *scales; /* of an int8 result: for each channel, a factor of the request's scale */
    bool residual;
    rkre_activation activation;
    const rkre_table_pair *tables; /* for that, from an earlier plan; NULL to fit them */
} rkre_fused;

static inline bool rkre_fuses(const rkre_fused *fused)
{
    return fused->bias || fused->scales || fused->residual || fused->activation.function;
}

/* How a product departs from the vendor's plan. A zeroed one does not. */
typedef struct rkre_gemm_cut {
    uint32_t slices;     /* of K */
    uint32_t data_banks; /* that rows fill, beside as many weights as then stay in the others */
    bool streams;        /* instead, rows fill all that weights which stream leave them */
} rkre_gemm_cut;

/* An operator uses the members that its operands name, and leaves the others zero. */
typedef struct rkre_request {
    const rkre_op *op;
    const rkre_soc *soc;
    uint32_t m, k, n;   /* rows, input channels and output channels */
    rkre_dtype in, out; /* rkre_sum_type gives the usual `out` */
    bool ac_native, b_native;
    bool b_transposed;  /* the dense B is [n][k] */
    uint32_t cores;     /* that share the work; 0 counts as 1 */
    uint32_t whole_k;   /* a longer K is cut into slices; 0 for the vendor's limit */
    bool least_traffic; /* asks rkre_synth_make to choose the cut */
    rkre_gemm_cut cut;
    /* For int8 output: saturate(round(sum * scale / 2^shift) + offset), with ties to even. */
    int32_t scale, shift, offset;
    rkre_slide y, x;    /* of a [C][H][W] input */
    uint32_t groups;    /* of a convolution; 0 counts as 1 */
    int32_t pad_value;  /* of int8, whose zero point that usually is */
    bool b_per_channel; /* an element-wise B is [C] */
    rkre_fused fused;
} rkre_request;

/* The sizes that an operand's shape is made of. */
typedef enum rkre_axis {
    RKRE_NO_AXIS,
    RKRE_AXIS_M,
    RKRE_AXIS_K,
    RKRE_AXIS_N,
    RKRE_AXIS_IN_C, /* k, as a convolution calls it */
    RKRE_AXIS_C,    /* n, of an operator that keeps the channels */
    RKRE_AXIS_H,
    RKRE_AXIS_W,
    RKRE_AXIS_KERNEL_H,
    RKRE_AXIS_KERNEL_W,
    /* These follow from the others. */
    RKRE_AXIS_GROUP_C,
    RKRE_AXIS_OUT_H,
    RKRE_AXIS_OUT_W,
} rkre_axis;

typedef struct rkre_dense_shape {
    unsigned rank; /* 0 when the request has no such operand */
    uint64_t sizes[RKRE_MAX_AXES], count;
} rkre_dense_shape;

rkre_dense_shape rkre_operand_shape(const rkre_request *request, rkre_operand_id operand);
/* Checks an array's shape against the request, and sets those of its sizes that are 0. A tensor
 * may come as a batch of one, and a value for each channel with any axes of 1. */
int rkre_request_take_shape(rkre_request *request, rkre_operand_id operand, const uint64_t *sizes,
                            unsigned rank, rkre_error *err);
/* Writes "[3, 14]" for the element of that index. */
void rkre_shape_position(const rkre_dense_shape *shape, uint64_t index, char *text, size_t size);

static inline bool rkre_is_float(rkre_dtype type)
{
    return type == RKRE_FP16 || type == RKRE_BF16 || type == RKRE_TF32 || type == RKRE_FP32;
}

/* The type in which products of `in` are summed. */
static inline rkre_dtype rkre_sum_type(rkre_dtype in)
{
    if (rkre_is_float(in))
        return RKRE_FP32;
    return in == RKRE_INT4 ? RKRE_INT16 : RKRE_INT32;
}

static inline rkre_dtype rkre_operand_type(const rkre_request *request, rkre_operand_id operand)
{
    if (operand == RKRE_OPERAND_C || operand == RKRE_OPERAND_RESIDUAL)
        return request->out;
    return operand <= RKRE_OPERAND_B ? request->in : rkre_sum_type(request->in);
}

/* Dense operands are row-major. An int4 element takes a byte, as an int8 does. */
static inline rkre_dtype rkre_dense_type(rkre_dtype type)
{
    return type == RKRE_INT4 ? RKRE_INT8 : type;
}

static inline size_t rkre_dense_bytes(rkre_dtype type)
{
    return rkre_dtype_bits(rkre_dense_type(type)) / 8;
}

/* Rounds a float, and saturates an integer. */
void rkre_dense_store(rkre_dtype type, void *array, uint64_t index, double value);
/* Stores a sum as the NPU would for this request: scaled if `type` is int8, rounded, saturated. */
void rkre_result_store(const rkre_request *request, rkre_dtype type, void *array, uint64_t index,
                       double sum);

#endif

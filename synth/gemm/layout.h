/* A matrix product, and how its operands lie in the NPU's memory. */
#ifndef RKRE_SYNTH_GEMM_LAYOUT_H
#define RKRE_SYNTH_GEMM_LAYOUT_H

#include "core/dtype.h"
#include "dict/gemm.h"

/* C[m][n] = A[m][k] B[k][n]. */
typedef struct rkre_gemm {
    const rkre_soc *soc;
    uint32_t m, k, n;
    rkre_dtype in, out; /* rkre_gemm_sum_type gives the usual `out` */
    bool ac_native, b_native;
    uint32_t cores;   /* that share the work; 0 counts as 1 */
    uint32_t whole_k; /* a longer K is cut into slices; 0 for the vendor's limit */
    /* For int8 output: saturate(round(sum * scale / 2^shift) + offset), with ties to even. */
    int32_t scale, shift, offset;
} rkre_gemm;

/* Each slice of K is a product of its own, with its own A, B and C, and zeros as padding. */
typedef struct rkre_layout {
    rkre_gemm gemm;
    uint32_t slices;
    uint32_t k, n;                      /* of a slice, padded */
    uint32_t rows;                      /* m, or what the native layout rounds it up to */
    uint32_t row_bytes;                 /* of A, and of one kernel (a column of B), in a slice */
    uint32_t group, channel_group;      /* kernels and channels in a block of B */
    rkre_dtype written;                 /* the type that the NPU writes */
    uint64_t bytes[RKRE_GEMM_OPERANDS]; /* of one slice */
} rkre_layout;

enum {
    RKRE_GEMM_MAX_SIZE = 1 << 24,
    RKRE_GEMM_MAX_SCALE = 0x7fff,
    RKRE_GEMM_MAX_SHIFT = 31,
    RKRE_VENDOR_MAX_K = 10240,
    RKRE_C_ATOM_BYTES = 16, /* on the RK3566/8 too, whose atoms of A have 8 */
};

/* The type in which products of `in` are summed. */
rkre_dtype rkre_gemm_sum_type(rkre_dtype in);
bool rkre_gemm_is_float(rkre_dtype type);
/* Fails, with the reason, for a product that the SoC cannot do or hold. */
int rkre_layout_init(rkre_layout *layout, const rkre_gemm *gemm, rkre_error *err);

static inline uint64_t rkre_layout_size(const rkre_layout *layout, rkre_gemm_operand operand)
{
    return layout->bytes[operand] * layout->slices;
}

/* The user's matrices are dense and row-major. An int4 element takes a byte, as an int8 does. */
static inline rkre_dtype rkre_matrix_type(rkre_dtype type)
{
    return type == RKRE_INT4 ? RKRE_INT8 : type;
}

static inline size_t rkre_matrix_element_bytes(rkre_dtype type)
{
    return rkre_dtype_bits(rkre_matrix_type(type)) / 8;
}

/* Both fill all rkre_layout_size bytes of `device`. A transposed B is [n][k]. */
void rkre_layout_put_a(const rkre_layout *layout, const void *a, void *device);
void rkre_layout_put_b(const rkre_layout *layout, const void *b, bool transposed, void *device);
/* Reads C: drops the padding, adds up the slices, and gives elements of `gemm.out`. */
void rkre_layout_get_c(const rkre_layout *layout, const void *device, void *c);
/* Where an element of C lies in its slice, in elements. */
uint64_t rkre_layout_c_index(const rkre_layout *layout, uint32_t row, uint32_t column);

/* Stores a sum as the NPU would for this product: scaled if `type` is int8, rounded, saturated. */
void rkre_gemm_store(const rkre_gemm *gemm, rkre_dtype type, void *array, uint64_t index,
                     double sum);

#endif

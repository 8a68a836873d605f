/* The user's side of a product: its operands, and the CPU's result to compare with. Nothing here
 * knows the NPU's layouts. */
#ifndef RKRE_SYNTH_GEMM_OPERANDS_H
#define RKRE_SYNTH_GEMM_OPERANDS_H

#include "synth/gemm/layout.h"

/* A[m][k] and B[k][n], dense, of rkre_matrix_type. A zeroed one has none, and stands for zeros. */
typedef struct rkre_operands {
    void *a, *b;
    bool rounds; /* their sums depend on the order of addition */
} rkre_operands;

/* Reads the operand RKRE_GEMM_A or RKRE_GEMM_B from a .npy matrix of any type. Floats are rounded
 * to `gemm->in`, and integers must fit it. Sets those sizes of `gemm` that are 0, and checks the
 * others. */
int rkre_operands_read(rkre_operands *operands, rkre_gemm *gemm, rkre_gemm_operand which,
                       const char *path, rkre_error *err);
/* Makes those that are missing, the same on every machine. Seeded floats are multiples of 1/8, so
 * that their sums are exact in any order. */
int rkre_operands_seed(rkre_operands *operands, const rkre_gemm *gemm, uint64_t seed,
                       rkre_error *err);
void rkre_operands_free(rkre_operands *operands);

/* The m x n sums over channels `first` to `end`, in double precision. The caller frees them. */
double *rkre_reference_sums(const rkre_operands *operands, const rkre_gemm *gemm, uint32_t first,
                            uint32_t end, rkre_error *err);

typedef struct rkre_comparison {
    uint64_t elements, wrong;
    uint64_t saturated; /* whose exact sum does not fit the type of the sums */
    /* The first wrong element. */
    uint32_t row, column;
    double got, expected;
} rkre_comparison;

/* Compares `c`, dense and of `gemm->out`, with the CPU's product. With `tolerant`, floats may
 * differ by what fp32 sums can lose; otherwise every element must be equal. */
int rkre_reference_compare(const rkre_operands *operands, const rkre_gemm *gemm, const void *c,
                           bool tolerant, rkre_comparison *result, rkre_error *err);

#endif

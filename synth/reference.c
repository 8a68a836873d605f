/* The CPU's product. It shares no arithmetic with the software NPU. */
#include <math.h>
#include <stdlib.h>

#include "core/util.h"
#include "synth/gemm/operands.h"

/* A panel of B is converted once, and stays in the cache while all rows pass it. */
enum {
    PANEL_K = 256,
    PANEL_N = 16,
};

static double element(rkre_dtype type, const void *matrix, uint64_t index)
{
    return rkre_dtype_load(rkre_matrix_type(type), matrix, index);
}

static void add_row(const double *a, const double *panel, uint32_t depth, double *sums,
                    uint32_t columns)
{
    double totals[PANEL_N] = {0};
    for (uint32_t k = 0; k < depth; k++)
#pragma GCC unroll 16
        for (size_t n = 0; n < PANEL_N; n++)
            totals[n] += a[k] * panel[k * PANEL_N + n];
    for (size_t n = 0; n < columns; n++)
        sums[n] += totals[n];
}

static void add_channels(const rkre_operands *operands, const rkre_gemm *gemm, uint32_t first,
                         uint32_t depth, double *a, double *sums)
{
    double panel[PANEL_K * PANEL_N] = {0};
    for (uint64_t m = 0; m < gemm->m; m++)
        for (uint32_t k = 0; k < depth; k++)
            a[m * depth + k] = element(gemm->in, operands->a, m * gemm->k + first + k);
    for (uint32_t n0 = 0; n0 < gemm->n; n0 += PANEL_N) {
        uint32_t columns = RKRE_MIN(PANEL_N, gemm->n - n0);
        for (uint64_t k = 0; k < depth; k++)
            for (uint32_t n = 0; n < columns; n++)
                panel[k * PANEL_N + n] =
                    element(gemm->in, operands->b, (first + k) * gemm->n + n0 + n);
        for (uint64_t m = 0; m < gemm->m; m++)
            add_row(a + m * depth, panel, depth, sums + m * gemm->n + n0, columns);
    }
}

double *rkre_reference_sums(const rkre_operands *operands, const rkre_gemm *gemm, uint32_t first,
                            uint32_t end, rkre_error *err)
{
    double *sums = calloc((size_t)gemm->m * gemm->n, sizeof *sums);
    double *a = calloc((size_t)gemm->m * RKRE_MIN(gemm->k, PANEL_K), sizeof *a);
    if (!sums || !a) {
        free(sums);
        free(a);
        (void)rkre_fail_memory(err);
        return NULL;
    }
    for (uint32_t k = first; k < end; k += PANEL_K)
        add_channels(operands, gemm, k, RKRE_MIN(PANEL_K, end - k), a, sums);
    free(a);
    return sums;
}

/* How far a right result may be from the exact sum: each addition of a run of 32 products may
 * round, as may the operands of tf32 and an fp16 result. One lane of the chip is rarely 2^-16 low.
 */
static double tolerance(const rkre_operands *operands, const rkre_gemm *gemm, uint32_t row,
                        uint32_t column, double sum)
{
    double magnitude = 0;
    for (uint64_t k = 0; k < gemm->k; k++)
        magnitude += fabs(element(gemm->in, operands->a, (uint64_t)row * gemm->k + k) *
                          element(gemm->in, operands->b, k * gemm->n + column));
    double share = 0x1p-15 + gemm->k * 0x1p-28 + (gemm->in == RKRE_TF32 ? 0x1p-9 : 0);
    return magnitude * share + (gemm->out == RKRE_FP16 ? fabs(sum) * 0x1p-10 + 0x1p-24 : 0x1p-126);
}

static bool is_close(const rkre_operands *operands, const rkre_gemm *gemm, uint64_t index,
                     double got, double sum)
{
    if (!rkre_gemm_is_float(gemm->in) || !isfinite(got) || !isfinite(sum))
        return false;
    /* The usual error is far below the bound, which is slow to compute. */
    double error = fabs(got - sum);
    return error <= fabs(sum) * 0x1p-15 ||
           error <= tolerance(operands, gemm, index / gemm->n, index % gemm->n, sum);
}

int rkre_reference_compare(const rkre_operands *operands, const rkre_gemm *gemm, const void *c,
                           bool tolerant, rkre_comparison *result, rkre_error *err)
{
    double *sums = rkre_reference_sums(operands, gemm, 0, gemm->k, err);
    if (!sums)
        return -1;
    *result = (rkre_comparison){.elements = (uint64_t)gemm->m * gemm->n};
    double limit = ldexp(1, (int)rkre_dtype_bits(rkre_gemm_sum_type(gemm->in)) - 1);
    for (uint64_t i = 0; i < result->elements; i++) {
        union {
            int8_t int8;
            int16_t int16;
            int32_t int32;
            float fp32;
        } stored;
        rkre_gemm_store(gemm, gemm->out, &stored, 0, sums[i]);
        double expected = element(gemm->out, &stored, 0), got = element(gemm->out, c, i);
        result->saturated +=
            !rkre_gemm_is_float(gemm->in) && (sums[i] < -limit || sums[i] >= limit);
        if (got == expected || (isnan(got) && isnan(expected)) ||
            (tolerant && is_close(operands, gemm, i, got, sums[i])))
            continue;
        if (result->wrong++ > 0)
            continue;
        result->row = i / gemm->n;
        result->column = i % gemm->n;
        result->got = got;
        result->expected = expected;
    }
    free(sums);
    return 0;
}

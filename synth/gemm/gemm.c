/* The operator, and the CPU's product, which shares no arithmetic with the software NPU. */
#include "synth/gemm/gemm.h"

#include <stdlib.h>

#include "core/util.h"

/* A panel of B is converted once, and stays in the cache while all rows pass it. */
enum {
    PANEL_K = 256,
    PANEL_N = 16,
};

static double element(rkre_dtype type, const void *matrix, uint64_t index)
{
    return rkre_dtype_load(rkre_dense_type(type), matrix, index);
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

static void add_channels(const rkre_operands *operands, const rkre_request *gemm, uint32_t first,
                         uint32_t depth, double *a, double *sums)
{
    double panel[PANEL_K * PANEL_N] = {0};
    for (uint64_t m = 0; m < gemm->m; m++)
        for (uint32_t k = 0; k < depth; k++)
            a[m * depth + k] =
                element(gemm->in, operands->dense[RKRE_OPERAND_A], m * gemm->k + first + k);
    for (uint32_t n0 = 0; n0 < gemm->n; n0 += PANEL_N) {
        uint32_t columns = RKRE_MIN(PANEL_N, gemm->n - n0);
        for (uint64_t k = 0; k < depth; k++)
            for (uint32_t n = 0; n < columns; n++)
                panel[k * PANEL_N + n] = element(gemm->in, operands->dense[RKRE_OPERAND_B],
                                                 (first + k) * gemm->n + n0 + n);
        for (uint64_t m = 0; m < gemm->m; m++)
            add_row(a + m * depth, panel, depth, sums + m * gemm->n + n0, columns);
    }
}

static int add_range(const rkre_request *gemm, const rkre_operands *operands, uint32_t first,
                     uint32_t end, double *sums, rkre_error *err)
{
    double *a = calloc((size_t)gemm->m * RKRE_MIN(gemm->k, PANEL_K), sizeof *a);
    if (!a)
        return rkre_fail_memory(err);
    for (uint32_t k = first; k < end; k += PANEL_K)
        add_channels(operands, gemm, k, RKRE_MIN(PANEL_K, end - k), a, sums);
    free(a);
    return 0;
}

static int reference(const rkre_request *gemm, const rkre_operands *operands, double *sums,
                     rkre_error *err)
{
    return add_range(gemm, operands, 0, gemm->k, sums, err);
}

static int expect_slice(const rkre_layout *layout, const rkre_operands *operands, uint32_t first,
                        void *c, rkre_error *err)
{
    const rkre_request *gemm = layout->gemm;
    uint32_t end = RKRE_MIN(first + layout->k, gemm->k);
    double *sums = calloc((size_t)gemm->m * gemm->n, sizeof *sums);
    int result = sums ? add_range(gemm, operands, first, end, sums, err) : rkre_fail_memory(err);
    for (uint32_t row = 0; result == 0 && row < gemm->m; row++)
        for (uint32_t column = 0; column < (layout->planes ? gemm->n : layout->n); column++)
            rkre_result_store(gemm, layout->written, c, rkre_layout_c_index(layout, row, column),
                              column < gemm->n ? sums[(size_t)row * gemm->n + column] : 0);
    free(sums);
    return result;
}

static int expect(const rkre_request *gemm, const rkre_operands *operands, void *device,
                  rkre_error *err)
{
    rkre_layout layout = rkre_layout_of(gemm);
    for (uint32_t slice = 0; slice < layout.slices; slice++)
        if (expect_slice(&layout, operands, slice * layout.k,
                         (uint8_t *)device + slice * layout.bytes[RKRE_OPERAND_C], err) < 0)
            return -1;
    return 0;
}

const rkre_op rkre_op_gemm = {
    .name = "gemm",
    .noun = "product",
    .signature = &rkre_gemm_signature,
    .operands = {{RKRE_AXIS_M, RKRE_AXIS_K},
                 {RKRE_AXIS_K, RKRE_AXIS_N},
                 {RKRE_AXIS_M, RKRE_AXIS_N}},
    .plan = rkre_gemm_plan,
    .lay_out = rkre_gemm_lay_out,
    .read_back = rkre_gemm_read_back,
    .reference = reference,
    .expect = expect,
    .words = &rkre_gemm_words,
};

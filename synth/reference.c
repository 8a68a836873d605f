/* Compares a result with the operator's reference. */
#include <math.h>
#include <stdlib.h>

#include "core/util.h"
#include "synth/op.h"

static double *sums_of(const rkre_request *request, const rkre_operands *operands, rkre_error *err)
{
    double *sums = calloc(rkre_operand_shape(request, RKRE_OPERAND_C).count, sizeof *sums);
    if (!sums)
        (void)rkre_fail_memory(err);
    else if (request->op->reference(request, operands, sums, err) == 0)
        return sums;
    free(sums);
    return NULL;
}

/* What each sum would be if no term of it were negative. */
static double *magnitudes_of(const rkre_request *request, const rkre_operands *operands,
                             rkre_error *err)
{
    rkre_operands positive = {0};
    bool failed = false;
    for (int operand = RKRE_OPERAND_A; operand <= RKRE_OPERAND_B; operand++) {
        uint64_t count = rkre_operand_shape(request, operand).count;
        const void *given = operands->dense[operand];
        void *copy = positive.dense[operand] = calloc(count, rkre_dense_bytes(request->in));
        failed |= !copy;
        for (uint64_t i = 0; given && copy && i < count; i++)
            rkre_dense_store(request->in, copy, i, fabs(rkre_dtype_load(request->in, given, i)));
    }
    double *magnitudes = failed ? NULL : sums_of(request, &positive, err);
    if (failed)
        (void)rkre_fail_memory(err);
    rkre_operands_free(&positive);
    return magnitudes;
}

/* How far a right result may be from the exact sum: each addition of a run of 32 products may
 * round, as may the operands of tf32 and an fp16 result. One lane of the chip is rarely 2^-16 low.
 */
static double tolerance(const rkre_request *request, double magnitude, double sum)
{
    double share = 0x1p-15 + request->k * 0x1p-28 + (request->in == RKRE_TF32 ? 0x1p-9 : 0);
    return magnitude * share +
           (request->out == RKRE_FP16 ? fabs(sum) * 0x1p-10 + 0x1p-24 : 0x1p-126);
}

int rkre_reference_compare(const rkre_operands *operands, const rkre_request *request,
                           const void *c, bool tolerant, rkre_comparison *result, rkre_error *err)
{
    double *sums = sums_of(request, operands, err), *magnitudes = NULL;
    int status = sums ? 0 : -1;
    *result = (rkre_comparison){.elements = rkre_operand_shape(request, RKRE_OPERAND_C).count};
    double limit = ldexp(1, (int)rkre_dtype_bits(rkre_sum_type(request->in)) - 1);
    bool is_float = rkre_is_float(request->in);
    for (uint64_t i = 0; status == 0 && i < result->elements; i++) {
        union {
            int8_t int8;
            int16_t int16;
            int32_t int32;
            float fp32;
        } stored;
        double sum = sums[i];
        rkre_result_store(request, request->out, &stored, 0, sum);
        double expected = rkre_dtype_load(request->out, &stored, 0);
        double got = rkre_dtype_load(request->out, c, i), error = fabs(got - sum);
        bool may_round = tolerant && is_float && isfinite(error);
        result->saturated += !is_float && (sum < -limit || sum >= limit);
        /* The usual error is far below the bound, which is slow to compute. */
        if (got == expected || (isnan(got) && isnan(expected)) ||
            (may_round && error <= fabs(sum) * 0x1p-15))
            continue;
        if (may_round && !magnitudes && !(magnitudes = magnitudes_of(request, operands, err)))
            status = -1;
        else if ((!may_round || error > tolerance(request, magnitudes[i], sum)) &&
                 result->wrong++ == 0) {
            result->index = i;
            result->got = got;
            result->expected = expected;
        }
    }
    free(sums);
    free(magnitudes);
    return status;
}

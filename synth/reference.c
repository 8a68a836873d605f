/* Compares a result with the operator's reference. */
#include <math.h>
#include <stdlib.h>

#include "synth/dpu/dpu.h"
#include "synth/dpu/fused.h"

/* Of the range of an activation's results. */
#define TABLE_SLACK 0.01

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

typedef struct judge {
    const rkre_request *request;
    const rkre_operands *operands;
    rkre_finisher finisher;
    bool sums_round;
    double slack;       /* that any element has */
    double *magnitudes; /* found when first needed, since that is slow */
} judge;

static double slack_of(const rkre_request *request)
{
    const rkre_activation *activation = &request->fused.activation;
    bool looks_up = rkre_activation_needs_table(activation);
    if (request->out == RKRE_INT8)
        return looks_up ? 2 : request->op->divides || !rkre_dpu_is_exact(request);
    return looks_up ? TABLE_SLACK * rkre_activation_span(activation) : 0;
}

/* How far a right sum may be from the exact one: each addition of a run of 32 products may round,
 * as may the operands of tf32 and an average's fp16 factors. One lane of the chip is rarely 2^-16
 * low. */
static double sum_tolerance(const judge *j, uint64_t index)
{
    const rkre_request *request = j->request;
    double terms =
        (double)request->k * RKRE_MAX(request->y.kernel, 1) * RKRE_MAX(request->x.kernel, 1);
    bool coarse = request->in == RKRE_TF32 || request->op->divides;
    return j->magnitudes[index] * (0x1p-15 + terms * 0x1p-28 + (coarse ? 0x1p-9 : 0)) +
           rkre_finisher_addends(&j->finisher, index) * 0x1p-22;
}

/* Whether a float that differs from the CPU's is right all the same; -1 on error. */
static int is_close(judge *j, uint64_t index, double sum, double got, rkre_error *err)
{
    const rkre_request *request = j->request;
    const rkre_activation *activation = &request->fused.activation;
    double input = rkre_finisher_input(&j->finisher, index, sum);
    double exact = rkre_activation_at(activation, input), error = fabs(got - exact);
    bool is_coarse = request->out == RKRE_FP16 || j->slack > 0;
    double allowed = j->slack + (is_coarse ? fabs(exact) * 0x1p-10 + 0x1p-24 : 0x1p-126);
    if (!isfinite(error) || (!j->sums_round && j->slack == 0))
        return 0;
    if (error <= fmax(allowed, fabs(exact) * 0x1p-15))
        return 1;
    if (!j->sums_round)
        return 0;
    if (!j->magnitudes && !(j->magnitudes = magnitudes_of(request, j->operands, err)))
        return -1;
    double drift = sum_tolerance(j, index);
    return error <= allowed + fmax(fabs(rkre_activation_at(activation, input + drift) - exact),
                                   fabs(rkre_activation_at(activation, input - drift) - exact));
}

static int judge_element(judge *j, uint64_t index, double sum, double got, rkre_comparison *result,
                         rkre_error *err)
{
    union {
        int8_t int8;
        int16_t int16;
        int32_t int32;
        float fp32;
    } stored;
    rkre_finish(&j->finisher, index, sum, &stored, 0);
    double expected = rkre_dtype_load(j->request->out, &stored, 0);
    if (got == expected || (isnan(got) && isnan(expected))) {
        result->not_finite += !isfinite(got);
        return 0;
    }
    int is_right = rkre_is_float(j->request->in) ? is_close(j, index, sum, got, err)
                                                 : fabs(got - expected) <= j->slack;
    if (is_right > 0) {
        result->worst = fmax(result->worst, fabs(got - expected));
    } else if (result->wrong++ == 0) {
        result->index = index;
        result->got = got;
        result->expected = expected;
    }
    return is_right < 0 ? -1 : 0;
}

int rkre_reference_compare(const rkre_operands *operands, const rkre_request *request,
                           const void *c, bool tolerant, rkre_comparison *result, rkre_error *err)
{
    judge j = {request,
               operands,
               rkre_finisher_of(request, operands),
               tolerant || request->op->divides,
               slack_of(request),
               NULL};
    double *sums = sums_of(request, operands, err);
    int status = sums ? 0 : -1;
    *result = (rkre_comparison){.elements = rkre_operand_shape(request, RKRE_OPERAND_C).count};
    double limit = ldexp(1, (int)rkre_dtype_bits(rkre_sum_type(request->in)) - 1);
    for (uint64_t i = 0; status == 0 && i < result->elements; i++) {
        result->saturated += !rkre_is_float(request->in) && (sums[i] < -limit || sums[i] >= limit);
        status = judge_element(&j, i, sums[i], rkre_dtype_load(request->out, c, i), result, err);
    }
    free(sums);
    free(j.magnitudes);
    return status;
}

int rkre_reference_inputs(const rkre_operands *operands, const rkre_request *request,
                          rkre_activation_inputs *inputs, rkre_error *err)
{
    const rkre_activation *activation = &request->fused.activation;
    double *sums = sums_of(request, operands, err);
    if (!sums)
        return -1;
    rkre_finisher finisher = rkre_finisher_of(request, operands);
    double step = request->out == RKRE_INT8 ? rkre_activation_in_step(activation) : 1;
    double slack = TABLE_SLACK * rkre_activation_span(activation);
    double (*unclamped)(double) = activation->function->at;
    uint64_t count = rkre_operand_shape(request, RKRE_OPERAND_C).count;
    *inputs = (rkre_activation_inputs){INFINITY, -INFINITY, 0};
    for (uint64_t i = 0; i < count; i++) {
        double x = rkre_finisher_input(&finisher, i, sums[i]) * step;
        if (!isfinite(x))
            continue;
        inputs->least = fmin(inputs->least, x);
        inputs->most = fmax(inputs->most, x);
        inputs->clamped +=
            unclamped && !(fabs(unclamped(x) - rkre_activation_at(activation, x)) <= slack);
    }
    free(sums);
    return 0;
}

/* Also the layouts of the operands that only the DPU reads. */
#include "synth/dpu/gains.h"

#include <math.h>
#include <string.h>

#include "synth/dpu/dpu.h"

enum {
    MAX_SHIFT = 62,
    FRACTION_BITS = 14,  /* the most by which EW's converter can scale a residual */
    BLOCK_CHANNELS = 8,  /* of per-channel operands */
    LARGEST_GROUP = 64,  /* of channels, all of whose operands are read */
    STEPS_OF_INT8 = 256, /* a scale may be off by one part in these */
};

/* What BS reads for each block of channels when it has scales. With a bias alone, it reads that. */
typedef struct channel_block {
    int32_t biases[BLOCK_CHANNELS];
    int16_t zero_points[BLOCK_CHANNELS], multipliers[BLOCK_CHANNELS];
} channel_block;

rkre_fixed rkre_fixed_of(double value)
{
    int32_t shift = 0;
    while (value != 0 && shift < MAX_SHIFT && ldexp(value, shift + 1) <= INT16_MAX)
        shift++;
    return (rkre_fixed){(int32_t)nearbyint(ldexp(value, shift)), shift};
}

static bool has_ceiling(const rkre_request *request)
{
    const rkre_function *function = request->fused.activation.function;
    return function && isfinite(function->ceiling);
}

bool rkre_dpu_prescales(const rkre_request *request)
{
    const rkre_fused *fused = &request->fused;
    return request->out == RKRE_INT8 && (fused->scales || fused->residual || has_ceiling(request) ||
                                         rkre_activation_needs_table(&fused->activation));
}

bool rkre_dpu_is_exact(const rkre_request *request)
{
    return !rkre_dpu_prescales(request) ||
           (request->shift <= FRACTION_BITS && !request->fused.scales && !has_ceiling(request) &&
            !rkre_activation_needs_table(&request->fused.activation));
}

double rkre_dpu_top_scale(const rkre_request *request)
{
    double top = request->fused.scales ? 0 : 1;
    for (uint32_t n = 0; request->fused.scales && n < request->n; n++)
        top = fmax(top, fabsf(request->fused.scales[n]));
    return ldexp(top * request->scale, -request->shift);
}

double rkre_dpu_gain(const rkre_plan *plan)
{
    const rkre_activation *activation = &plan->request.fused.activation;
    if (rkre_activation_needs_table(activation))
        return plan->tables.gain * rkre_activation_in_step(activation);
    return ldexp(1,
                 RKRE_MIN(rkre_fixed_of(rkre_dpu_top_scale(&plan->request)).shift, FRACTION_BITS));
}

/* What a channel's scale is multiplied by, to give its multiplier. */
static double multiplier_unit(const rkre_plan *plan)
{
    const rkre_request *request = &plan->request;
    double gain = rkre_dpu_gain(plan);
    int32_t shift = rkre_fixed_of(rkre_dpu_top_scale(request) * gain).shift;
    return ldexp(gain * request->scale, shift - request->shift);
}

int rkre_dpu_check_scales(const rkre_plan *plan, rkre_error *err)
{
    const float *scales = plan->request.fused.scales;
    double unit = scales ? multiplier_unit(plan) : 0;
    for (uint32_t n = 0; scales && n < plan->request.n; n++) {
        double exact = fabsf(scales[n]) * unit;
        if (fabs(nearbyint(exact) - exact) * STEPS_OF_INT8 > exact)
            return rkre_fail(err,
                             "the scale of channel %u, %g, is too small beside the largest: all "
                             "share one shift, which keeps scales of 0 or from %g within a step",
                             n, scales[n], 0.5 * STEPS_OF_INT8 / unit);
    }
    return 0;
}

rkre_cube rkre_dpu_cube(const rkre_plan *plan, rkre_dtype type)
{
    /* Two readers take a surface each at a time. */
    uint32_t unit = RKRE_MAX(plan->result.group, 2 * RKRE_DPU_ATOM / rkre_dense_bytes(type));
    return rkre_cube_of(type, RKRE_DPU_ATOM, (uint32_t)rkre_align(plan->request.n, unit),
                        plan->result.pixels);
}

uint64_t rkre_dpu_bias_bytes(const rkre_request *request)
{
    size_t each = request->fused.scales ? sizeof(channel_block) / BLOCK_CHANNELS : sizeof(int32_t);
    return rkre_align(request->n, LARGEST_GROUP) * each;
}

static void put_channels(const rkre_plan *plan, const int32_t *biases, void *device)
{
    const rkre_request *request = &plan->request;
    memset(device, 0, plan->bytes[RKRE_OPERAND_BIAS]);
    if (!request->fused.scales) {
        if (biases)
            memcpy(device, biases, request->n * sizeof *biases);
        return;
    }
    double unit = multiplier_unit(plan);
    for (uint32_t n = 0; n < request->n; n++) {
        channel_block *block = (channel_block *)device + n / BLOCK_CHANNELS;
        block->biases[n % BLOCK_CHANNELS] = biases ? biases[n] : 0;
        block->multipliers[n % BLOCK_CHANNELS] =
            (int16_t)nearbyint(request->fused.scales[n] * unit);
    }
}

void rkre_dpu_lay_out(const rkre_plan *plan, rkre_operand_id operand, const void *dense,
                      void *device)
{
    const rkre_request *request = &plan->request;
    if (operand == RKRE_OPERAND_BIAS) {
        put_channels(plan, dense, device);
        return;
    }
    rkre_cube cube = rkre_dpu_cube(plan, request->out);
    bool is_matrix = rkre_operand_shape(request, RKRE_OPERAND_C).rank == 2;
    rkre_dense_view rows = {request->n, 1, request->n};
    rkre_cube_pack(&cube, is_matrix ? rows : rkre_planes(&cube, request->n), dense, device);
}

void rkre_dpu_buffer_words(const rkre_plan *plan, rkre_operand_id operand, rkre_text *array,
                           rkre_text *index)
{
    const rkre_request *request = &plan->request;
    uint32_t channels = (uint32_t)rkre_align(request->n, LARGEST_GROUP);
    rkre_dtype type = rkre_operand_type(request, operand);
    if (operand == RKRE_OPERAND_SCRATCH && !rkre_is_float(request->in)) {
        rkre_text_printf(array, "int8[%u][%d]", plan->cores, RKRE_DPU_ATOM);
        rkre_text_puts(index, "[core]");
    } else if (operand != RKRE_OPERAND_BIAS) {
        rkre_cube cube = rkre_dpu_cube(plan, type);
        rkre_cube_buffer_words(&cube, type, array, index);
    } else if (request->fused.scales) {
        rkre_text_printf(array, "{int32 bias[8]; int16 zero[8], multiplier[8]}[%u]",
                         channels / BLOCK_CHANNELS);
        rkre_text_puts(index, "[n / 8][n % 8]");
    } else {
        rkre_text_printf(array, "%s[%u]", rkre_dtype_name(type), channels);
        rkre_text_puts(index, "[n]");
    }
}

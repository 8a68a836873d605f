/* The operator, and the CPU's convolution, which shares no arithmetic with the software NPU. */
#include "synth/conv/conv.h"

#include <stdlib.h>

#include "synth/conv/variables.h"

/* Adds one weight's share of a channel, given with its padding, to every output of a kernel. */
static void add_tap(const rkre_request *conv, const double *first, size_t pitch, double weight,
                    double *sums)
{
    size_t rows = rkre_slide_outputs(&conv->y), columns = rkre_slide_outputs(&conv->x);
    for (size_t y = 0; y < rows; y++, first += pitch * conv->y.stride, sums += columns)
        for (size_t x = 0; x < columns; x++)
            sums[x] += weight * first[x * conv->x.stride];
}

static int reference(const rkre_request *conv, const rkre_operands *operands, double *sums,
                     rkre_error *err)
{
    const rkre_slide *y = &conv->y, *x = &conv->x;
    size_t groups = RKRE_MAX(conv->groups, 1), channels = conv->k / groups,
           kernels = conv->n / groups;
    size_t pitch = x->size + (size_t)(x->before + x->after), taps = (size_t)y->kernel * x->kernel;
    size_t area = pitch * (y->size + (size_t)(y->before + y->after));
    size_t outputs = (size_t)rkre_slide_outputs(y) * rkre_slide_outputs(x);
    double *plane = malloc(area * sizeof *plane);
    if (!plane)
        return rkre_fail_memory(err);
    for (size_t i = 0; i < area; i++)
        plane[i] = conv->pad_value;
    for (size_t c = 0, input = 0; c < conv->k; c++) {
        for (size_t row = 0; row < y->size; row++)
            for (size_t column = 0; column < x->size; column++)
                plane[(row + y->before) * pitch + column + x->before] =
                    rkre_dtype_load(conv->in, operands->dense[RKRE_OPERAND_A], input++);
        for (size_t n = c / channels * kernels; n < (c / channels + 1) * kernels; n++)
            for (size_t tap = 0; tap < taps; tap++)
                add_tap(conv,
                        plane + tap / x->kernel * y->dilation * pitch +
                            tap % x->kernel * x->dilation,
                        pitch,
                        rkre_dtype_load(conv->in, operands->dense[RKRE_OPERAND_B],
                                        (n * channels + c % channels) * taps + tap),
                        sums + n * outputs);
    }
    free(plane);
    return 0;
}

static void buffer(const rkre_plan *plan, rkre_operand_id operand, rkre_text *array,
                   rkre_text *index)
{
    rkre_conv_buffer_words(&plan->request, operand, array, index);
}

static const rkre_op_words WORDS = RKRE_CUBE_WORDS(buffer);

const rkre_op rkre_op_conv = {
    .name = "conv",
    .noun = "convolution",
    .signature = &rkre_conv_signature,
    .operands = {{RKRE_AXIS_IN_C, RKRE_AXIS_H, RKRE_AXIS_W},
                 {RKRE_AXIS_N, RKRE_AXIS_GROUP_C, RKRE_AXIS_KERNEL_H, RKRE_AXIS_KERNEL_W},
                 {RKRE_AXIS_N, RKRE_AXIS_OUT_H, RKRE_AXIS_OUT_W}},
    .plan = rkre_conv_plan,
    .lay_out = rkre_conv_lay_out,
    .read_back = rkre_conv_read_back,
    .reference = reference,
    .words = &WORDS,
};

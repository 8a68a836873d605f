/* The window of a convolution or a pooling, and the channels that are real. An absent field stands
 * for its plainest value here, so that a chip's missing detail does not void the description. */
#include "decode/operation/view.h"

enum {
    /* The vendor's later compilers write only the low bits of DATAIN_CHANNEL_REAL. */
    REAL_CHANNEL_PERIOD = 64,
};

static uint32_t count(const view *v, const rkre_field *field, int64_t otherwise)
{
    int64_t value = rkre_step_value(v->step, field, otherwise);
    return (uint32_t)RKRE_MIN(RKRE_MAX(value, 0), 1 << 17);
}

static void describe_kernel(const view *v)
{
    const rkre_fields *f = v->f;
    rkre_operation *op = v->op;
    const rkre_operand *input = &op->operands[RKRE_OPERAND_INPUT];
    rkre_window_shape *w = &op->window;
    *w = (rkre_window_shape){
        .kernel = {count(v, f->kernel_height, 1), count(v, f->kernel_width, 1)},
        .stride = {count(v, f->stride_y, 1), count(v, f->stride_x, 1)},
        .dilation = {count(v, f->dilation_y, 1), count(v, f->dilation_x, 1)},
        .pad = {count(v, f->pad_top, 0), count(v, f->pad_left, 0)},
        .transposed = count(v, f->deconv, 0),
    };
    /* Padding after the input is whatever the output's size calls for. */
    const int64_t in[] = {count(v, f->in_height, input->height),
                          RKRE_MIN(input->width, count(v, f->dma_width, input->width))};
    const int64_t out[] = {count(v, f->out_height, 1), count(v, f->out_width, 1)};
    for (size_t axis = 0; axis < 2 && !w->transposed; axis++) {
        int64_t reach = (out[axis] - 1) * w->stride[axis] +
                        ((int64_t)w->kernel[axis] - 1) * w->dilation[axis] + 1;
        w->pad[2 + axis] = (uint32_t)RKRE_MAX(reach - w->pad[axis] - in[axis], 0);
    }
    uint32_t real = count(v, f->in_channels_real, op->k);
    if (input->layout != LAYOUT_PIXELS && real && real <= op->k)
        op->real_k -= (op->k - real) % REAL_CHANNEL_PERIOD;
    uint32_t kernels = op->kind == RKRE_OP_DEPTHWISE ? op->real_k : count(v, f->kernels, op->n);
    op->real_n = RKRE_MIN(op->real_n, kernels);
}

static void describe_pool(const view *v)
{
    const rkre_fields *f = v->f;
    v->op->window = (rkre_window_shape){
        .kernel = {count(v, f->pool_kernel_height, 0), count(v, f->pool_kernel_width, 0)},
        .stride = {count(v, f->pool_stride_y, 1), count(v, f->pool_stride_x, 1)},
        .dilation = {1, 1},
        .pad = {count(v, f->pool_pad_top, 0), count(v, f->pool_pad_left, 0),
                count(v, f->pool_pad_bottom, 0), count(v, f->pool_pad_right, 0)},
    };
}

void rkre_describe_window(const view *v)
{
    rkre_operation *op = v->op;
    op->real_k = op->k;
    op->real_n = op->n;
    if (op->kind == RKRE_OP_POOLING) {
        describe_pool(v);
        return;
    }
    /* A task that never wrote ORIG_CHANNEL does not mean one channel. */
    const rkre_field *real = v->f->out_channels_real;
    if (real && (!real->reg || rkre_regfile_stamp(v->step->regs, real->offset)))
        op->real_n = RKRE_MIN(op->n, count(v, real, op->n));
    if (runs(v, RKRE_BLOCK_CNA))
        describe_kernel(v);
    else
        op->real_k = op->real_n;
}

/* The variables of a convolution's formulas. dict/doc/conv.md says what each one means. */
#ifndef RKRE_SYNTH_CONV_VARIABLES_H
#define RKRE_SYNTH_CONV_VARIABLES_H

#include "dict/signature.h"

/* Those before core are the layer's, and change only between slices. The others are a task's:
 * its part of the output, and the planner's choices. */
/* clang-format off */
#define RKRE_CONV_INPUTS(X) \
    X(channels) X(kernel_h) X(kernel_w) X(pad_top) X(pad_left) X(pad_bottom) X(pad_right) \
    X(core) X(data_banks) X(tile_n) X(n0) X(tile_w) X(x0) X(first_y0) X(tile_h) X(y0) X(reuses)
#define RKRE_CONV_CONSTANTS(X) \
    X(dtype) X(bits) X(out_type) X(out_bits) X(depthwise) X(height) X(width) X(kernels) \
    X(stride_y) X(stride_x) X(dilation_y) X(dilation_x) X(pad_value) X(out_scale) X(out_shift) \
    X(out_offset)
/* clang-format on */

#define RKRE_CONV_INDEX(name) RKRE_CONV_##name,
enum {
    RKRE_CONV_INPUTS(RKRE_CONV_INDEX) RKRE_CONV_INPUT_COUNT
};
enum {
    RKRE_CONV_CONSTANTS(RKRE_CONV_INDEX) RKRE_CONV_CONSTANT_COUNT
};

extern const rkre_signature rkre_conv_signature;

#endif

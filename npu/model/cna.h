/* The CNA: the geometry of a convolution, and its operands' way into the convolution buffer. */
#ifndef RKRE_NPU_MODEL_CNA_H
#define RKRE_NPU_MODEL_CNA_H

#include "npu/model/exec.h"

enum {
    RKRE_MODE_DIRECT = 0,
    RKRE_MODE_DEPTHWISE = 3,
    RKRE_RUN_BYTES = RKRE_RUN * 4, /* of the widest type */
};

typedef struct rkre_conv {
    rkre_dtype type;
    unsigned bits;
    bool depthwise;
    size_t channels, kernels, taps;
    size_t real_channels;  /* the rest read as 0 */
    bool is_image;         /* pixels of up to four channels lie in memory with no gaps */
    size_t group_kernels;  /* per group of weights; channels, if depthwise */
    size_t group_channels; /* per run */
    int64_t width;         /* of the rows that are fetched */
    size_t out_width, out_pixels;

    const rkre_settings *set;
    const uint8_t *features; /* rows of pixels of channels */
    size_t pixel_bytes, row_bytes;
    size_t rows_held; /* later rows did not fit, and read as `spoiled` */
    const uint8_t *weights;
    uint8_t padding[2][RKRE_RUN_BYTES]; /* for even and odd runs */
    uint8_t spoiled[RKRE_RUN_BYTES];
} rkre_conv;

/* Reads and checks the geometry. */
int rkre_cna_plan(rkre_exec *job, rkre_conv *conv);
/* Fetches the operands, or finds those that the last task left. */
int rkre_cna_fetch(rkre_exec *job, rkre_conv *conv);

static inline size_t rkre_conv_bytes(const rkre_conv *conv, size_t elements)
{
    return elements * conv->bits / 8;
}

/* The input position under a kernel's first tap. */
typedef struct rkre_window {
    int64_t x, y;
} rkre_window;

static inline rkre_window rkre_cna_window(const rkre_conv *conv, size_t pixel)
{
    const rkre_settings *set = conv->set;
    return (rkre_window){(int64_t)(pixel % conv->out_width) * set->stride_x - set->pad_left,
                         (int64_t)(pixel / conv->out_width) * set->stride_y - set->pad_top};
}

/* How far a tap lies from the first. */
static inline rkre_window rkre_cna_tap(const rkre_conv *conv, size_t tap)
{
    const rkre_settings *set = conv->set;
    return (rkre_window){(int64_t)tap % set->kernel_width * set->dilation_x,
                         (int64_t)tap / set->kernel_width * set->dilation_y};
}

/* The run of channels that starts at `channel`, under one tap of a window. */
static inline const uint8_t *rkre_cna_run(const rkre_conv *conv, rkre_window window,
                                          rkre_window tap, size_t channel)
{
    int64_t x = window.x + tap.x, y = window.y + tap.y;
    if (x < 0 || y < 0 || x >= conv->width || y >= conv->set->in_height)
        return conv->padding[channel / RKRE_RUN % 2];
    if ((size_t)y >= conv->rows_held)
        return conv->spoiled;
    return conv->features + (size_t)y * conv->row_bytes + (size_t)x * conv->pixel_bytes +
           rkre_conv_bytes(conv, channel);
}

#endif

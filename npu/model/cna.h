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
    size_t real_channels;   /* the rest read as 0 */
    size_t weight_channels; /* that each tap of a kernel has in memory */
    bool is_image;          /* pixels of up to four channels lie in memory with no gaps */
    size_t group_kernels;   /* per group of weights; channels, if depthwise */
    size_t group_channels;  /* per run */
    int64_t width;          /* of the rows that are fetched */
    size_t out_width, out_pixels;
    int64_t spread_x, spread_y; /* how far apart a deconvolution sets the input's pixels */

    const rkre_settings *set;
    const uint8_t *features; /* rows of pixels of channels */
    size_t pixel_bytes, row_bytes;
    size_t rows_held; /* later rows did not fit, and read as `spoiled` */
    const uint8_t *weights;
    bool wide_weights;                  /* int16, beside int8 features; only if depthwise */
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

/* A slot is a pixel that the CBUF holds. Two more stand for padding and for the rows that are lost.
 */
static inline size_t rkre_cna_slot_count(const rkre_conv *conv)
{
    return conv->rows_held * (size_t)conv->width + 2;
}

/* The slots under each tap of `count` output pixels, as [tap][pitch]. The rest of a row is valid.
 */
void rkre_cna_slots(const rkre_conv *conv, size_t first_pixel, size_t count, size_t pitch,
                    uint32_t *slots);
/* Copies `size` bytes, from `channel` on, of `count` slots to places `pitch` bytes apart. */
void rkre_cna_gather(const rkre_conv *conv, size_t first_slot, size_t count, size_t channel,
                     size_t size, uint8_t *bytes, size_t pitch);

#endif

/* C[n][y][x] = the sum of A[c][y'][x'] B[n][c][ky][kx], as the files of this folder share it. */
#ifndef RKRE_SYNTH_CONV_CONV_H
#define RKRE_SYNTH_CONV_CONV_H

#include "synth/cube.h"

/* What the CNA's fields hold. */
enum {
    RKRE_CONV_MAX_SIDE = 2047,
    RKRE_CONV_MAX_KERNEL = 31,
    RKRE_CONV_MAX_STRIDE = 7,
    RKRE_CONV_MAX_DILATION = 32,
    RKRE_CONV_MAX_PAD = 15,
    RKRE_CONV_MAX_ENTRIES = 2048, /* of a row; the vendor's own limit */
};

/* The part of every kernel that one slice has. */
typedef struct rkre_conv_slice {
    uint32_t first[3], size[3]; /* channels of a band, rows and columns */
} rkre_conv_slice;

/* A kernel that is too large for one task is cut into slices, each with weights and a C of its own.
 * A grouped convolution is cut into bands of kernels, each of which reads a range of the input's
 * channels and has zero weights for those of other groups.
 *
 * Where a task must fetch whole rows, columns are cut in memory: each strip of the output has a
 * cube of its own, and a cube of the input for each slice of the kernel's columns. An axis is
 * unfolded by laying out each window's taps side by side, which leaves no dilation and a short
 * stride. */
typedef struct rkre_conv_layout {
    const rkre_request *conv;
    bool depthwise;                       /* the NPU's own mode, which needs no bands */
    uint32_t group, run;                  /* kernels and channels in a block of weights */
    uint32_t band, band_channels;         /* kernels in a band, and the channels that it reads */
    uint32_t piece[3], pieces[3], slices; /* the size of a slice, and their number on each axis */
    rkre_slide y, x;    /* over `in`, which holds any padding that the CNA cannot add */
    uint32_t top, left; /* where A lies in that */
    bool unfolds[3];
    uint32_t strip, strips, copies; /* the columns of a strip, and the cubes of `in` for each */
    bool has_strips;                /* otherwise there is one, with the input's own columns */
    rkre_cube in, out;
    rkre_dtype written;
    uint64_t weight_bytes; /* of each slice */
} rkre_conv_layout;

/* For a request that rkre_conv_plan has checked. `conv` must outlive the result. */
rkre_conv_layout rkre_conv_layout_of(const rkre_request *conv);
rkre_conv_slice rkre_conv_slice_of(const rkre_conv_layout *layout, uint32_t index);
/* The first channel that the band with this kernel reads. */
uint32_t rkre_conv_band_start(const rkre_conv_layout *layout, uint32_t kernel);
/* The slide of a slice's taps along the rows (axis 1) or the columns (2). */
rkre_slide rkre_conv_slice_slide(const rkre_conv_layout *layout, const rkre_conv_slice *slice,
                                 size_t axis);
/* The row (axis 1) or column (2) of A that lies at `place` in the input's cube of that index. It is
 * padding when it is not one of A's. */
int64_t rkre_conv_source(const rkre_conv_layout *layout, size_t axis, uint32_t cube,
                         uint32_t place);
/* That a kernel is stored with. */
uint32_t rkre_conv_stored_channels(const rkre_conv_layout *layout, uint32_t channels);
/* With any that fills up a pair; for depthwise, the weights of a channel at each tap. */
uint32_t rkre_conv_stored_kernels(const rkre_conv_layout *layout, uint32_t kernels);
/* Of `kernels` with the slice's taps and channels; for depthwise, of as many channels. */
uint64_t rkre_conv_weight_bytes(const rkre_conv_layout *layout, const uint32_t size[3],
                                uint32_t kernels);
/* That a row of so many pixels takes in the CBUF, and that a bank has. */
uint64_t rkre_conv_entries(const rkre_conv_layout *layout, uint32_t channels, uint32_t columns);
uint32_t rkre_conv_bank_entries(const rkre_soc *soc);

/* The operator's jobs. For B, `dense` NULL stands for the weights of an average. */
int rkre_conv_plan(rkre_plan *plan, rkre_error *err);
void rkre_conv_lay_out(const rkre_request *conv, rkre_operand_id operand, const void *dense,
                       void *device);
void rkre_conv_read_back(const rkre_request *conv, const void *device, void *dense);
void rkre_conv_buffer_words(const rkre_request *conv, rkre_operand_id operand, rkre_text *array,
                            rkre_text *index);

#endif

/* The sums of a direct convolution, a block of pixels at a time, spread over threads. */
#ifndef RKRE_NPU_MODEL_ARRAY_H
#define RKRE_NPU_MODEL_ARRAY_H

#include "npu/model/cna.h"

typedef struct rkre_array {
    const rkre_conv *conv;
    const rkre_mac *mac;
    unsigned threads;
    size_t runs;   /* per kernel */
    size_t pixels; /* the most in a block */
    size_t panels; /* in this block */
    void *features;
    uint8_t *spans; /* of each panel of each run */
    void *sums;
    bool sums_windows;
    double window_sums[RKRE_LINE]; /* of the features under each pixel's kernel */
} rkre_array;

int rkre_array_open(rkre_exec *job, const rkre_conv *conv, bool sums_windows, rkre_array *array);
void rkre_array_compute(rkre_array *array, size_t first_pixel, size_t count);
/* One kernel's sums for the block. */
void rkre_array_line(const rkre_array *array, size_t kernel, size_t count, double *values);

#endif

/* The sums of a convolution, for a span of pixels at a time, spread over threads. */
#ifndef RKRE_NPU_MODEL_ARRAY_H
#define RKRE_NPU_MODEL_ARRAY_H

#include "npu/model/cna.h"
#include "npu/model/line.h"

typedef struct rkre_array {
    const rkre_conv *conv;
    const rkre_mac *mac;
    const rkre_line_ops *lines;
    unsigned threads;
    size_t first_pixel, count, room; /* the span, and the most that it holds */
    uint32_t *slots;                 /* [tap][room] */

    /* The features, widened: [group of channels][slot][pitch], or one panel if depthwise. */
    void *features;
    size_t groups, pitch;
    uint8_t *spans;     /* [group of channels][slot], for fp16 */
    unsigned most_span; /* of those */
    double *slot_sums;  /* of each slot's features, or NULL if no window is summed */
    double *windows;    /* of the span's pixels */
    float *taps;        /* a depthwise panel's weights */

    /* The panels that are computed together, as [panel][room][kernel]. */
    void *sums;
    size_t first_panel, panels, most_panels;
} rkre_array;

int rkre_array_charge(rkre_exec *job, const rkre_conv *conv);
/* Takes in the operands that the CNA has fetched. */
int rkre_array_open(rkre_exec *job, const rkre_conv *conv, bool sums_windows, rkre_array *array);
/* Moves to the span that starts at that pixel. */
void rkre_array_seek(rkre_array *array, size_t first_pixel);
/* Fills in a line of a panel of kernels within the span. Panels are best taken in order. */
void rkre_array_line(rkre_array *array, rkre_line *line);

#endif

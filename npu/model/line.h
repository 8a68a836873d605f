/* What passes from block to block at once: some channels of some consecutive pixels. */
#ifndef RKRE_NPU_MODEL_LINE_H
#define RKRE_NPU_MODEL_LINE_H

#include <stdalign.h>

#include "npu/model/exec.h"

enum {
    RKRE_LINE_VALUES = RKRE_LINE * RKRE_PANEL,
    RKRE_LINE_BYTES = RKRE_LINE_VALUES * 4, /* of the widest type */
};

typedef struct rkre_line {
    size_t channel, width; /* the width divides RKRE_PANEL, and is whole atoms of every type used */
    size_t real_channels;  /* among those; operands are not read for the rest */
    size_t first_pixel, count;
    size_t size;          /* count * width, rounded up to whole panels */
    size_t first_spoiled; /* from this channel on, a board gives garbage */
    /* [pixel][channel] */
    alignas(64) double values[RKRE_LINE_VALUES];
    double window_sums[RKRE_LINE_VALUES]; /* only where the DPU adds a zero-point term */
} rkre_line;

#endif

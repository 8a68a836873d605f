/* How the window of a convolution or a pooling slides along one axis of its input. */
#ifndef RKRE_SYNTH_SLIDE_H
#define RKRE_SYNTH_SLIDE_H

#include "core/util.h"

/* An operator with no window sets `size` alone. */
typedef struct rkre_slide {
    uint32_t size;
    uint32_t kernel, stride, dilation;
    int32_t before, after; /* padding; where it is negative, inputs are left out */
} rkre_slide;

/* From a window's first tap to its last. */
static inline int64_t rkre_slide_extent(const rkre_slide *slide)
{
    return ((int64_t)slide->kernel - 1) * slide->dilation + 1;
}

/* 0 when no window fits. */
static inline uint32_t rkre_slide_outputs(const rkre_slide *slide)
{
    int64_t room = (int64_t)slide->before + slide->size + slide->after - rkre_slide_extent(slide);
    return room < 0 || !slide->stride ? 0 : (uint32_t)(room / slide->stride + 1);
}

/* The input that a tap reads for an output. It lies in the padding when it is not 0 to size - 1. */
static inline int64_t rkre_slide_tap(const rkre_slide *slide, uint32_t output, uint32_t tap)
{
    return (int64_t)output * slide->stride + (int64_t)tap * slide->dilation - slide->before;
}

/* How many inputs a task fetches for `count` windows, from that of output `first`. A task with all
 * the windows also takes what the last one leaves over, as the vendor's do. */
static inline uint32_t rkre_slide_inputs(const rkre_slide *slide, uint32_t first, uint32_t count)
{
    int64_t start = rkre_slide_tap(slide, first, 0);
    int64_t end = count == rkre_slide_outputs(slide)
                      ? (int64_t)slide->size + slide->after
                      : rkre_slide_tap(slide, first + count - 1, slide->kernel - 1) + 1;
    return (uint32_t)(RKRE_MIN(end, slide->size) - RKRE_MAX(start, 0));
}

/* How many of `most` outputs, from `first`, need no more than `room` inputs. */
static inline uint32_t rkre_slide_take(const rkre_slide *slide, uint32_t first, uint32_t most,
                                       uint32_t room)
{
    if (rkre_slide_inputs(slide, first, most) <= room)
        return most;
    int64_t start = rkre_slide_tap(slide, first, 0);
    int64_t spare = RKRE_MAX(start, 0) + room - start - rkre_slide_extent(slide);
    return spare < 0 ? 0 : (uint32_t)RKRE_MIN(spare / slide->stride + 1, most - 1);
}

/* Leaves out the inputs that no window reaches. */
static inline void rkre_slide_trim(rkre_slide *slide)
{
    int64_t room = (int64_t)slide->before + slide->size + slide->after - rkre_slide_extent(slide);
    slide->after -= (int32_t)(room % slide->stride);
}

#endif

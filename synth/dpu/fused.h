/* A request's fused stages as the CPU computes them: for a reference, and for sums that it has to
 * add up from slices.
 *
 *     rkre_finisher finisher = rkre_finisher_of(request, operands);
 *     rkre_finish(&finisher, index, sum, c, index);
 */
#ifndef RKRE_SYNTH_DPU_FUSED_H
#define RKRE_SYNTH_DPU_FUSED_H

#include "synth/operands.h"

typedef struct rkre_finisher {
    const rkre_request *request;
    const rkre_operands *operands;
    uint64_t channel_step; /* elements of the dense C from one channel to the next */
} rkre_finisher;

rkre_finisher rkre_finisher_of(const rkre_request *request, const rkre_operands *operands);
/* What the activation takes for element `index` of C, in steps for int8. */
double rkre_finisher_input(const rkre_finisher *finisher, uint64_t index, double sum);
/* The sizes of the bias and the residual that went into that. */
double rkre_finisher_addends(const rkre_finisher *finisher, uint64_t index);
/* Stores element `index` of C at `place` of `array`: rounded, and saturated. */
void rkre_finish(const rkre_finisher *finisher, uint64_t index, double sum, void *array,
                 uint64_t place);

#endif

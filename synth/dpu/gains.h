/* The fixed-point arithmetic of an int8 result, as the files of this folder share it. */
#ifndef RKRE_SYNTH_DPU_GAINS_H
#define RKRE_SYNTH_DPU_GAINS_H

#include "synth/cube.h"

enum {
    RKRE_DPU_ATOM = 16
};

/* multiplier / 2^shift */
typedef struct rkre_fixed {
    int32_t multiplier, shift;
} rkre_fixed;

/* As many bits as a signed 16-bit multiplier has, for a value up to INT16_MAX. */
rkre_fixed rkre_fixed_of(double value);

/* One scale is left to the output converter. Where more happens to a scaled sum, BS scales it to a
 * fixed-point number first, with `gain` for one step of int8. */
bool rkre_dpu_prescales(const rkre_request *request);
/* The request's scale, times the largest of its channels'. */
double rkre_dpu_top_scale(const rkre_request *request);
double rkre_dpu_gain(const rkre_plan *plan);
/* Fails if a channel's scale is too small to share a shift with the largest. */
int rkre_dpu_check_scales(const rkre_plan *plan, rkre_error *err);

/* Of the residual, and with fp32 of the scratch buffer. */
rkre_cube rkre_dpu_cube(const rkre_plan *plan, rkre_dtype type);
uint64_t rkre_dpu_bias_bytes(const rkre_request *request);

#endif

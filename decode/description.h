/* What a task computes, in words and as a formula, from its registers alone. */
#ifndef RKRE_DECODE_DESCRIPTION_H
#define RKRE_DECODE_DESCRIPTION_H

#include "decode/cursor.h"

/* Appends "int8 convolution 3x3, 28x28x24 to 14x14x32, stride 2, pad 1, bias, SiLU LUT" or
 * "fp16 GEMM 4x32x16, row-major". Cubes are height x width x real channels; a GEMM is M x K x N. */
void rkre_step_summary(const rkre_step *step, rkre_text *text);
/* The same without sizes, padding and layout, so that the tiles of one layer all get one text. */
void rkre_step_gist(const rkre_step *step, rkre_text *text);
/* Appends "out = sat8(lut((conv * 16668 - 33336) >> 8))". False, with nothing added, for a task
 * that computes nothing in the DPU, or whose chip's stages are not all known. */
bool rkre_step_pipeline(const rkre_step *step, rkre_text *text);
/* Whether its values go through the lookup tables. */
bool rkre_step_uses_lut(const rkre_step *step);

#endif

/* A synthesized program as text. */
#ifndef RKRE_SYNTH_PRINT_H
#define RKRE_SYNTH_PRINT_H

#include "core/text.h"
#include "synth/synth.h"

/* "fp16 GEMM 4x32x16, row-major, RK3588", with no line ending. */
void rkre_synth_title(const rkre_synth *synth, rkre_text *text);
/* A line for each buffer's layout, after `margin`; without one, in JSON. */
void rkre_synth_list_buffers(const rkre_plan *plan, const char *margin, rkre_text *text);
/* The plan, then the variables of one task and the formula behind each of its fields. In JSON, an
 * object per line with "kind": "layout", "tile", "variables" or "field". */
int rkre_synth_explain(const rkre_synth *synth, size_t task, bool json, rkre_text *text,
                       rkre_error *err);
/* A C header with the words, and what it takes to place them. */
void rkre_synth_c_array(const rkre_synth *synth, rkre_text *text);

#endif

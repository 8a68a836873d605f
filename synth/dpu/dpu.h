/* The DPU's part of a plan: the stages behind a GEMM or a convolution, and tasks of its own. Its
 * formulas give every register of the DPU and its reader, and replace those of the operator. */
#ifndef RKRE_SYNTH_DPU_DPU_H
#define RKRE_SYNTH_DPU_DPU_H

#include "synth/op.h"

extern const rkre_signature rkre_dpu_signature;

/* Fails for stages that do not go with the request's types. */
int rkre_dpu_check(const rkre_request *request, rkre_error *err);
/* For a plan whose tiles have their windows, and whose `result` is set: gives the tiles their
 * stages, and adds the tasks that load tables or take a further pass. */
int rkre_dpu_plan(rkre_plan *plan, rkre_error *err);

/* Whether the stages of an int8 result are exact, rather than within a step or two. */
bool rkre_dpu_is_exact(const rkre_request *request);
/* For the bias and the residual. `dense` may be NULL for a bias of zeros. */
void rkre_dpu_lay_out(const rkre_plan *plan, rkre_operand_id operand, const void *dense,
                      void *device);
/* For those two and the scratch buffer, as rkre_op_words.buffer. */
void rkre_dpu_buffer_words(const rkre_plan *plan, rkre_operand_id operand, rkre_text *array,
                           rkre_text *index);

#endif

#include "synth/op.h"

#include "synth/gemm/gemm.h"

const rkre_op *const rkre_ops[] = {&rkre_op_gemm, NULL};
const rkre_signature *const rkre_signatures[] = {&rkre_gemm_signature, NULL};

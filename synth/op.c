#include "synth/op.h"

#include "synth/conv/variables.h"
#include "synth/gemm/gemm.h"

const rkre_op *const rkre_ops[] = {
    &rkre_op_gemm,    &rkre_op_conv,    &rkre_op_add,        &rkre_op_mul,
    &rkre_op_maxpool, &rkre_op_avgpool, &rkre_op_activation, NULL,
};
const rkre_signature *const rkre_signatures[] = {&rkre_gemm_signature, &rkre_conv_signature, NULL};

bool rkre_op_has(const rkre_op *op, rkre_axis axis)
{
    for (size_t operand = 0; operand < RKRE_COUNT(op->operands); operand++)
        for (size_t i = 0; i < RKRE_MAX_AXES; i++)
            if (op->operands[operand][i] == axis)
                return true;
    return false;
}

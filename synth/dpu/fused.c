#include "synth/dpu/fused.h"

#include <math.h>

#include "synth/op.h"

rkre_finisher rkre_finisher_of(const rkre_request *request, const rkre_operands *operands)
{
    rkre_dense_shape shape = rkre_operand_shape(request, RKRE_OPERAND_C);
    bool channels_last = request->op->operands[RKRE_OPERAND_C][shape.rank - 1] == RKRE_AXIS_N;
    return (rkre_finisher){request, operands, channels_last ? 1 : shape.count / request->n};
}

static uint64_t channel_of(const rkre_finisher *finisher, uint64_t index)
{
    return index / finisher->channel_step % finisher->request->n;
}

static double addend(const rkre_finisher *finisher, rkre_operand_id operand, uint64_t index)
{
    const void *dense = finisher->operands->dense[operand];
    if (!dense)
        return 0;
    return rkre_dtype_load(rkre_operand_type(finisher->request, operand), dense,
                           operand == RKRE_OPERAND_BIAS ? channel_of(finisher, index) : index);
}

double rkre_finisher_input(const rkre_finisher *finisher, uint64_t index, double sum)
{
    const rkre_request *request = finisher->request;
    double value = sum + addend(finisher, RKRE_OPERAND_BIAS, index);
    if (request->out == RKRE_INT8) {
        value = ldexp(value * request->scale, -request->shift);
        if (request->fused.scales)
            value *= request->fused.scales[channel_of(finisher, index)];
        if (request->fused.residual)
            value -= request->offset;
    }
    return value + addend(finisher, RKRE_OPERAND_RESIDUAL, index);
}

double rkre_finisher_addends(const rkre_finisher *finisher, uint64_t index)
{
    return fabs(addend(finisher, RKRE_OPERAND_BIAS, index)) +
           fabs(addend(finisher, RKRE_OPERAND_RESIDUAL, index));
}

void rkre_finish(const rkre_finisher *finisher, uint64_t index, double sum, void *array,
                 uint64_t place)
{
    const rkre_request *request = finisher->request;
    const rkre_activation *activation = &request->fused.activation;
    double value = rkre_finisher_input(finisher, index, sum);
    if (request->out != RKRE_INT8)
        value = rkre_activation_at(activation, value);
    else if (rkre_activation_needs_table(activation))
        value = rkre_activation_at(activation, value * rkre_activation_in_step(activation)) /
                rkre_activation_out_step(activation);
    else if (activation->function)
        value = fmin(fmax(value, 0),
                     activation->function->ceiling / rkre_activation_in_step(activation));
    if (request->out == RKRE_INT8)
        value = nearbyint(value) + request->offset;
    rkre_dense_store(request->out, array, place, value);
}

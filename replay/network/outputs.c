/* Turns a model's output into floats, with the very rounding of librknnrt 1.6.0. */
#include <math.h>
#include <string.h>

#include "core/dtype.h"
#include "core/word.h"
#include "replay/network/internal.h"

/* An output's node may hold a convolution that the runtime runs to dequantize it. Its weights are
 * the scale, in fp16. */
static bool is_scaled_on_npu(const rkre_rknn *model, uint32_t tensor)
{
    const rkre_graph *graph = model->graph;
    for (size_t i = 0; i < model->task_count; i++) {
        const rkre_task *task = &model->tasks[i];
        const rkre_layer *layer =
            task->op_idx < graph->layer_count ? &graph->layers[task->op_idx] : NULL;
        if (layer && task->enable_mask & rkre_block_enable(RKRE_BLOCK_CNA) &&
            !strcmp(layer->op, "OutputOperator") && layer->inputs.count &&
            layer->inputs.items[0] == tensor)
            return true;
    }
    return false;
}

/* The CPU scales the value and the zero point apart, except in a last atom of 16 that is not full.
 */
static void round_as_runtime(const rkre_rknn *model, uint32_t position, float *values)
{
    const rkre_graph_tensor *tensor = &model->graph->tensors[position];
    if (!tensor->quantized || strcmp(tensor->type, "int8") != 0 || tensor->shape.rank != 4 ||
        tensor->layout != RKRE_TENSOR_NC1HWC2)
        return;
    uint64_t channels = tensor->shape.sizes[1], lanes = tensor->stored.sizes[4];
    uint64_t pixels = tensor->shape.sizes[2] * tensor->shape.sizes[3];
    float scale = (float)tensor->scale, zero = (float)tensor->zero_point;
    float half_scale = rkre_fp16_to_float(rkre_fp16_from_float(scale));
    uint64_t apart = lanes == 16 ? channels / lanes * lanes : channels;
    bool on_npu = is_scaled_on_npu(model, position);
    for (uint64_t i = 0, count = rkre_shape_count(&tensor->shape); i < count; i++) {
        float steps = nearbyintf(values[i] / scale);
        /* A product of an int8 and a float is exact in double, so no step can be fused. */
        float value = (float)((double)(steps + zero) * scale),
              offset = (float)((double)zero * scale);
        if (on_npu)
            values[i] = steps * half_scale;
        else if (i / pixels % channels < apart)
            values[i] = (float)((double)value - offset);
    }
}

float *rkre_network_output(const rkre_network *network, size_t output, rkre_error *err)
{
    uint32_t tensor = network->model->graph->outputs.items[output];
    float *values = rkre_network_read(network, tensor, err);
    if (values)
        round_as_runtime(network->model, tensor, values);
    return values;
}

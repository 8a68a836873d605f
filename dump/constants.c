#include "dump/constants.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/stored.h"
#include "core/util.h"
#include "decode/description.h"
#include "decode/layers.h"

enum {
    HAS_INPUTS = 1,
    HAS_LUT = 2,
};

typedef struct gatherer {
    const rkre_graph *graph;
    rkre_constant_visitor *visit;
    void *context;
} gatherer;

static float *read_values(const rkre_step *step, const rkre_graph_tensor *tensor, rkre_error *err)
{
    const rkre_buffer *buffer =
        tensor->placed ? rkre_memory_find(step->memory, step->submit->domain, tensor->address)
                       : NULL;
    uint64_t size = rkre_stored_size(tensor),
             offset = buffer ? tensor->address - buffer->address : 0;
    if (!size || tensor->shape.rank > RKRE_TENSOR_MAX_RANK) {
        rkre_error_set(err, "they are compressed, or stored in a way that is not known");
        return NULL;
    }
    uint8_t *bytes = buffer && size <= buffer->size - offset ? malloc(size) : NULL;
    float *values = NULL;
    if (bytes && rkre_memory_read(buffer, offset, bytes, size))
        values = rkre_stored_read(tensor, bytes, size, err);
    else
        rkre_error_set(err, "the file lacks their bytes");
    free(bytes);
    return values;
}

static int visit_input(const gatherer *g, const rkre_step *step, size_t position, rkre_error *err)
{
    const rkre_tensor_list *inputs = &step->layer->inputs;
    const rkre_graph_tensor *tensor = &g->graph->tensors[inputs->items[position]];
    bool convolves = strncmp(step->layer->op, "Conv", 4) == 0;
    if (tensor->kind != RKRE_TENSOR_CONSTANT || !tensor->placed ||
        strcmp(tensor->type, "int32") == 0 || strcmp(tensor->type, "int64") == 0)
        return 0;
    char name[32];
    snprintf(name, sizeof name, "input%zu", position);
    rkre_error why;
    float *values = read_values(step, tensor, &why);
    rkre_constant constant = {
        step->layer,
        convolves && position == 1                              ? "weights"
        : convolves && position == 2 && tensor->shape.rank == 1 ? "bias"
                                                                : name,
        {.dtype = RKRE_FP32, .items = (uint8_t *)values},
        values ? NULL : why.text,
    };
    for (; values && constant.tensor.rank < tensor->shape.rank; constant.tensor.rank++)
        constant.tensor.shape[constant.tensor.rank] = tensor->shape.sizes[constant.tensor.rank];
    /* The graph has depthwise weights as one kernel. */
    uint64_t *shape = constant.tensor.shape;
    if (values && convolves && position == 1 && shape[0] == 1 &&
        rkre_layer_number(step->layer, "group", 1) > 1) {
        shape[0] = shape[1];
        shape[1] = 1;
    }
    if (values && !tensor->quantized && strcmp(tensor->type, "int8") == 0) {
        constant.tensor.dtype = RKRE_INT8;
        for (uint64_t i = 0, count = rkre_shape_count(&tensor->shape); i < count; i++)
            constant.tensor.items[i] = (uint8_t)(int8_t)values[i];
    }
    int status = g->visit(g->context, &constant, err);
    free(values);
    return status;
}

static int visit_step(const gatherer *g, const rkre_step *step, uint8_t *seen, rkre_error *err)
{
    for (size_t i = 0; !(*seen & HAS_INPUTS) && i < step->layer->inputs.count; i++)
        if (visit_input(g, step, i, err) < 0)
            return -1;
    *seen |= HAS_INPUTS;
    if (*seen & HAS_LUT || !rkre_step_uses_lut(step))
        return 0;
    *seen |= HAS_LUT;
    rkre_error why;
    rkre_constant constant = {step->layer, "lut", .missing = NULL};
    if (rkre_extract_lut(step->tables, &constant.tensor, &why) < 0)
        constant.missing = why.text;
    int status = g->visit(g->context, &constant, err);
    free(constant.tensor.items);
    return status;
}

int rkre_extract_constants(rkre_reader *reader, const rkre_dict *dict, const bool *chosen,
                           rkre_constant_visitor *visit, void *context, rkre_error *err)
{
    gatherer g = {rkre_reader_graph(reader, err), visit, context};
    rkre_cursor *cursor = g.graph ? rkre_cursor_create(dict, err) : NULL;
    uint8_t *seen = cursor ? calloc(g.graph->layer_count + 1, 1) : NULL;
    const rkre_step *step;
    int more = !cursor ? -1 : seen ? 1 : rkre_fail_memory(err);
    while (more > 0 && (more = rkre_cursor_read(cursor, reader, &step, err)) > 0)
        if (step->layer && rkre_layer_is_chosen(chosen, step->layer) &&
            visit_step(&g, step, &seen[step->layer->index], err) < 0)
            more = -1;
    rkre_cursor_free(cursor);
    free(seen);
    return more;
}

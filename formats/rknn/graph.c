/* A model's tensors and nodes, as the JSON of core/graph.h. */
#include <math.h>

#include "core/util.h"
#include "formats/rknn/parser.h"

enum {
    LAYOUT_NCHW = 2,
    LAYOUT_NC1HWC2 = 64,
    LAYOUT_KERNELS = 65,
};

json_t *rkre_rknn_string(rkre_flat *file, uint64_t table, unsigned field)
{
    rkre_flat_vector string = rkre_flat_items(file, table, field, 1);
    rkre_text raw = {0}, safe = {0};
    rkre_text_add(&raw, file->bytes + string.first, (size_t)string.count);
    rkre_text_safe(&safe, rkre_text_string(&raw));
    json_t *json = json_string(rkre_text_string(&safe));
    rkre_text_free(&raw);
    rkre_text_free(&safe);
    return json;
}

json_t *rkre_rknn_numbers(rkre_flat *file, uint64_t table, unsigned field)
{
    rkre_flat_vector numbers = rkre_flat_items(file, table, field, 4);
    json_t *array = json_array();
    for (uint64_t i = 0; i < numbers.count; i++)
        json_array_append_new(array, json_integer((int32_t)rkre_flat_u32(file, numbers, i)));
    return array;
}

static const char *type_name(uint64_t onnx_type)
{
    static const char *const names[] = {
        [1] = "fp32",  [2] = "uint8", [3] = "int8", [4] = "uint16", [5] = "int16",
        [6] = "int32", [7] = "int64", [9] = "bool", [10] = "fp16",  [16] = "bf16",
    };
    return onnx_type < RKRE_COUNT(names) && names[onnx_type] ? names[onnx_type] : "";
}

static const char *layout_name(uint64_t layout)
{
    if (layout == 0 || layout == LAYOUT_NCHW)
        return "dense";
    return layout == LAYOUT_NC1HWC2 ? "nc1hwc2" : layout == LAYOUT_KERNELS ? "kernels" : "opaque";
}

/* A float tensor may keep the scale that it had before the compiler converted it. */
static void add_quantization(rknn_parser *p, uint64_t tensor, const char *type, json_t *json)
{
    rkre_flat *file = &p->file;
    rkre_flat_vector scales =
        rkre_flat_items(file, tensor, p->linked ? RKNN_TENSOR_LINKED_SCALE : RKNN_TENSOR_SCALE, 4);
    rkre_flat_vector zero_points = rkre_flat_items(
        file, tensor, p->linked ? RKNN_TENSOR_LINKED_ZERO_POINT : RKNN_TENSOR_ZERO_POINT, 4);
    float scale = rkre_flat_float(file, scales.first);
    if (scales.count != 1 || !isnormal(scale) || (type[0] != 'i' && type[0] != 'u'))
        return;
    json_object_set_new(json, "scale", json_real(scale));
    json_object_set_new(json, "zero_point",
                        json_integer((int32_t)rkre_flat_u32(file, zero_points, 0)));
}

static json_t *tensor_json(rknn_parser *p, uint64_t tensor)
{
    static const char *const kinds[] = {
        [RKNN_KIND_INPUT] = "input",
        [RKNN_KIND_OUTPUT] = "output",
        [RKNN_KIND_INTERNAL] = "internal",
        [4] = "constant",
        [5] = "constant",
        [8] = "constant",
    };
    rkre_flat *file = &p->file;
    uint64_t kind = rkre_flat_scalar(file, tensor, RKNN_TENSOR_KIND, 1);
    if (kind >= RKRE_COUNT(kinds) || !kinds[kind])
        return json_object();
    const char *type = type_name(rkre_flat_scalar(file, tensor, RKNN_TENSOR_TYPE, 1));
    unsigned bytes = p->linked ? RKNN_TENSOR_LINKED_BYTES : RKNN_TENSOR_BYTES;
    unsigned alignment = p->linked ? RKNN_TENSOR_LINKED_ALIGNMENT : RKNN_TENSOR_ALIGNMENT;
    json_t *json = json_pack("{so ss ss ss so so sI sI}", "name",
                             rkre_rknn_string(file, tensor, RKNN_TENSOR_NAME), "kind", kinds[kind],
                             "type", type, "layout",
                             layout_name(rkre_flat_scalar(file, tensor, RKNN_TENSOR_LAYOUT, 1)),
                             "shape", rkre_rknn_numbers(file, tensor, RKNN_TENSOR_SHAPE), "stored",
                             rkre_rknn_numbers(file, tensor, RKNN_TENSOR_STORED), "alignment",
                             (json_int_t)RKRE_MAX(rkre_flat_scalar(file, tensor, alignment, 4), 1),
                             "bytes", (json_int_t)rkre_flat_scalar(file, tensor, bytes, 4));
    add_quantization(p, tensor, type, json);
    return json;
}

/* An output that nothing uses is -1, and becomes the blank tensor. */
static json_t *tensor_list(rkre_flat *file, uint64_t node, unsigned field)
{
    json_t *list = rkre_rknn_numbers(file, node, field);
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_integer_value(json_array_get(list, i)) == -1)
            json_integer_set(json_array_get(list, i), 0);
    return list;
}

static json_t *layer_json(rknn_parser *p, uint64_t node)
{
    rkre_flat *file = &p->file;
    uint64_t device = rkre_flat_scalar(file, node, RKNN_NODE_DEVICE, 1);
    return json_pack("{so so ss so so so}", "name", rkre_rknn_string(file, node, RKNN_NODE_NAME),
                     "op", rkre_rknn_string(file, node, RKNN_NODE_OP), "device",
                     device == 2   ? "npu"
                     : device == 1 ? "gpu"
                                   : "cpu",
                     "inputs", tensor_list(file, node, RKNN_NODE_INPUTS), "outputs",
                     tensor_list(file, node, RKNN_NODE_OUTPUTS), "attributes",
                     p->linked ? json_object() : rkre_rknn_attributes(p, node));
}

static json_t *each(rknn_parser *p, rkre_flat_vector tables, json_t *make(rknn_parser *, uint64_t))
{
    json_t *array = json_array();
    for (uint64_t i = 0; i < tables.count; i++) {
        if (json_array_append_new(array, make(p, rkre_flat_table(&p->file, tables, i))) < 0) {
            json_decref(array);
            return NULL;
        }
    }
    return array;
}

json_t *rkre_rknn_graph_json(rknn_parser *p)
{
    uint64_t graph = p->model->graph_table;
    return json_pack("{so* so so so so}", "toolkit", json_string(p->model->toolkit), "inputs",
                     rkre_rknn_numbers(&p->file, graph, RKNN_GRAPH_INPUTS), "outputs",
                     rkre_rknn_numbers(&p->file, graph, RKNN_GRAPH_OUTPUTS), "layers",
                     each(p, p->nodes, layer_json), "tensors", each(p, p->tensors, tensor_json));
}

/* A network: its layers, and the tensors between them. It comes from a .rknn model, and a capture
 * keeps it in its header. docs/capture-format.md gives its JSON.
 *
 *     const rkre_layer *layer = rkre_graph_layer(header->graph, submit, task);
 *     if (layer)
 *         printf("%s, a %s\n", layer->name, layer->op);
 */
#ifndef RKRE_CORE_GRAPH_H
#define RKRE_CORE_GRAPH_H

#include "core/event.h"
#include "core/text.h"

struct json_t;

enum {
    RKRE_SHAPE_MAX_RANK = 24 /* packed weights are up to four blocks of six sizes */
};

typedef struct rkre_shape {
    unsigned rank;
    uint64_t sizes[RKRE_SHAPE_MAX_RANK];
} rkre_shape;

typedef enum rkre_tensor_kind {
    RKRE_TENSOR_OTHER, /* the blank first tensor, and those that hold programs */
    RKRE_TENSOR_INPUT,
    RKRE_TENSOR_OUTPUT,
    RKRE_TENSOR_INTERNAL,
    RKRE_TENSOR_CONSTANT,
} rkre_tensor_kind;

typedef enum rkre_tensor_layout {
    RKRE_TENSOR_DENSE,   /* in the order of its shape */
    RKRE_TENSOR_NC1HWC2, /* a surface of pixels for every C2 channels */
    RKRE_TENSOR_KERNELS, /* weights, in groups of kernels and of channels */
    RKRE_TENSOR_OPAQUE,  /* compressed, or otherwise not known */
} rkre_tensor_layout;

typedef struct rkre_graph_tensor {
    const char *name;
    const char *type; /* "int8", "uint8", "int16", "int32", "int64", "fp16", "bf16", "fp32", "" */
    rkre_tensor_kind kind;
    rkre_tensor_layout layout;
    rkre_shape shape;   /* NCHW, or OIHW for weights */
    rkre_shape stored;  /* as the layout has it */
    uint32_t alignment; /* a surface's pixels are rounded up to this many */
    uint64_t bytes;
    /* value = (stored - zero_point) * scale. With no quantization they are 0 and 1. */
    bool quantized;
    double scale;
    int32_t zero_point;
    /* The layer that gives it. An internal tensor with none is scratch space of its reader. */
    const struct rkre_layer *producer;
    /* Where it lies during the capture's first inference. */
    bool placed;
    uint64_t address;
} rkre_graph_tensor;

/* Positions in the graph's tensors. */
typedef struct rkre_tensor_list {
    uint32_t *items;
    size_t count;
} rkre_tensor_list;

typedef struct rkre_layer {
    uint32_t index;     /* of the node, and the op_idx of its tasks */
    const char *name;   /* "Conv:/model.0/conv/Conv"; "" in a stripped capture */
    const char *op;     /* "ConvRelu", "InputOperator" */
    const char *device; /* "npu", "cpu" or "gpu" */
    rkre_tensor_list inputs, outputs;
    const struct json_t *attributes; /* an object, with ONNX's names */
} rkre_layer;

/* Shared, and never changed once made. */
typedef struct rkre_graph {
    rkre_graph_tensor *tensors;
    size_t tensor_count;
    rkre_layer *layers;
    size_t layer_count;
    rkre_tensor_list inputs, outputs;
    const char *toolkit; /* that compiled it, as "2.3.2"; or "" */
    struct json_t *json; /* that it was made from, and that holds its strings */
    _Atomic unsigned users;
} rkre_graph;

/* Takes over `json`, on failure too. Every position in the result is in range. */
rkre_graph *rkre_graph_create(struct json_t *json, rkre_error *err);
/* Gives `graph` with one more user; rkre_graph_free takes one away. Both accept NULL. */
rkre_graph *rkre_graph_share(rkre_graph *graph);
void rkre_graph_free(rkre_graph *graph);
/* Appends it as the member "graph" of an open JSON object. */
void rkre_graph_put(const rkre_graph *graph, rkre_text *text);
/* A copy in which the tensors lie at `addresses`; at 0, nowhere. */
rkre_graph *rkre_graph_placed(const rkre_graph *graph, const uint64_t *addresses, rkre_error *err);
/* A copy in which no layer or tensor has a name. */
rkre_graph *rkre_graph_without_names(const rkre_graph *graph, rkre_error *err);

/* NULL without a graph, and for a task of something else that the traced program ran. */
const rkre_layer *rkre_graph_layer(const rkre_graph *graph, const rkre_submit *submit,
                                   const rkre_task *task);

/* Copies up to `most` numbers of an attribute such as "perm" or "axis", and says how many. */
size_t rkre_layer_ints(const rkre_layer *layer, const char *name, int64_t *values, size_t most);
double rkre_layer_number(const rkre_layer *layer, const char *name, double otherwise);
const char *rkre_layer_string(const rkre_layer *layer, const char *name, const char *otherwise);
/* Appends "layer 3 ConvRelu /model.1/conv/Conv", fit for a terminal. */
void rkre_layer_text(const rkre_layer *layer, rkre_text *text);
/* Appends " (layer 3 ConvRelu /model.1/conv/Conv)", unless `layer` is NULL. */
void rkre_layer_aside(const rkre_layer *layer, rkre_text *text);
/* Appends "003_model.1_conv_Conv", which is safe as a file's name. */
void rkre_layer_file_stem(const rkre_layer *layer, rkre_text *text);
/* The name without the "Conv:" that the compiler puts before it. */
const char *rkre_layer_short_name(const rkre_layer *layer);

/* The number of elements; at most 2^40. */
uint64_t rkre_shape_count(const rkre_shape *shape);
/* Appends "1x3x224x224". */
void rkre_shape_text(const rkre_shape *shape, rkre_text *text);

#endif

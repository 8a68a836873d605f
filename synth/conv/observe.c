/* A convolution's variables: the labels of a network's layer, and which part of that layer each of
 * the vendor's tasks computes. */
#include <stdlib.h>
#include <string.h>

#include "core/digits.h"
#include "core/dtype.h"
#include "core/graph.h"
#include "core/util.h"
#include "synth/conv/variables.h"

#define NAME(name) #name,
static const char *const VARIABLES[] = {RKRE_CONV_INPUTS(NAME) RKRE_CONV_CONSTANTS(NAME)};

/* clang-format off */
#define LABELS(X) \
    X(depthwise) X(image) X(bits) X(dtype) X(toolkit) X(bias) X(residual) X(relu) X(clip) \
    X(slope) X(table) X(channels) X(height) X(width) X(kernels) X(kernel_h) X(kernel_w) \
    X(stride_y) X(stride_x) X(dilation_y) X(dilation_x) X(pad_top) X(pad_left) X(pad_bottom) \
    X(pad_right)
/* clang-format on */
#define INDEX(name) LABEL_##name,
enum {
    LABELS(INDEX)
};
static const char *const LABEL_NAMES[] = {LABELS(NAME) NULL};

/* The compiler names a fused layer after its parts: ConvRelu, ConvAddRelu, ConvExSwish. */
static void label_fusions(const char *op, int64_t *labels)
{
    labels[LABEL_residual] = strstr(op, "Add") != NULL;
    labels[LABEL_slope] = strstr(op, "PRelu") || strstr(op, "LeakyRelu");
    labels[LABEL_clip] = strstr(op, "Clip") != NULL;
    labels[LABEL_relu] = labels[LABEL_clip] || (strstr(op, "Relu") && !labels[LABEL_slope]);
    labels[LABEL_table] = !labels[LABEL_relu] && !labels[LABEL_slope] && strcmp(op, "Conv") != 0 &&
                          strcmp(op, "ConvAdd") != 0;
}

static bool label(const rkre_graph *graph, const rkre_layer *layer, int64_t *labels)
{
    if (strncmp(layer->op, "Conv", 4) != 0 || strstr(layer->op, "Transpose") ||
        layer->inputs.count < 2 || !layer->outputs.count)
        return false;
    const rkre_graph_tensor *in = &graph->tensors[layer->inputs.items[0]];
    const rkre_graph_tensor *out = &graph->tensors[layer->outputs.items[0]];
    rkre_dtype dtype;
    if (in->shape.rank != 4 || out->shape.rank != 4 || rkre_dtype_parse(in->type, &dtype, NULL) < 0)
        return false;
    for (size_t i = LABEL_kernel_h; i <= LABEL_pad_right; i++)
        labels[i] = i < LABEL_pad_top;
    rkre_layer_ints(layer, "kernel_shape", &labels[LABEL_kernel_h], 2);
    rkre_layer_ints(layer, "strides", &labels[LABEL_stride_y], 2);
    rkre_layer_ints(layer, "dilations", &labels[LABEL_dilation_y], 2);
    rkre_layer_ints(layer, "pads", &labels[LABEL_pad_top], 4);
    labels[LABEL_depthwise] = rkre_layer_number(layer, "group", 1) > 1;
    labels[LABEL_channels] = (int64_t)in->shape.sizes[1];
    labels[LABEL_height] = (int64_t)in->shape.sizes[2];
    labels[LABEL_width] = (int64_t)in->shape.sizes[3];
    labels[LABEL_kernels] = (int64_t)out->shape.sizes[1];
    labels[LABEL_image] = in->stored.rank == 5 && in->stored.sizes[4] <= 4;
    label_fusions(layer->op, labels);
    labels[LABEL_bias] =
        layer->inputs.count > 2 && graph->tensors[layer->inputs.items[2]].shape.rank == 1;
    labels[LABEL_dtype] = dtype;
    labels[LABEL_bits] = rkre_dtype_bits(dtype);
    labels[LABEL_toolkit] = (int64_t)rkre_leading_number(graph->toolkit, 10);
    return true;
}

enum {
    TILE_W,
    TILE_H,
    TILE_N,
    DATA_BANKS,
    REUSES,
    OUT_TYPE,
    X0,
    Y0,
    N0,
    OUT_BITS,
    OUTPUT = X0 /* among the readings */
};

static const rkre_reading READINGS[] = {
    {"DPU_DATA_CUBE_WIDTH.WIDTH", "tile_w"},          {"DPU_DATA_CUBE_HEIGHT.HEIGHT", "tile_h"},
    {"DPU_DATA_CUBE_CHANNEL.ORIG_CHANNEL", "tile_n"}, {"CNA_CBUF_CON0.DATA_BANK", "data_banks"},
    {"CNA_CBUF_CON0.WEIGHT_REUSE", "reuses"},         {"DPU_DATA_FORMAT.OUT_PRECISION", "out_type"},
    {"DPU_DST_BASE_ADDR.DST_BASE_ADDR", "y0"},        {0},
};

static const rkre_tile_variable OBSERVED[] = {
    {"tile_w", NULL},
    {"tile_h", NULL},
    {"tile_n", "kernels"},
    {"data_banks", NULL},
    {"reuses", NULL},
    {"out_type", NULL},
    {"x0", NULL},
    {"y0", NULL},
    {"n0", NULL},
    {"out_bits", NULL},
    {0},
};

static const rkre_reading ADDRESSES[] = {
    {"CNA_FEATURE_DATA_ADDR.FEATURE_BASE_ADDR", "a"},
    {"CNA_DCOMP_ADDR0.DECOMPRESS_ADDR0", "b"},
    {"DPU_DST_BASE_ADDR.DST_BASE_ADDR", "c"},
    {0},
};

/* Along the rows with an `axis` of 0, and the columns with 1. */
static int64_t output_size(const int64_t *labels, int axis)
{
    int64_t padded = labels[LABEL_height + axis] + labels[LABEL_pad_top + axis] +
                     labels[LABEL_pad_bottom + axis];
    int64_t extent = (labels[LABEL_kernel_h + axis] - 1) * labels[LABEL_dilation_y + axis] + 1;
    return (padded - extent) / RKRE_MAX(labels[LABEL_stride_y + axis], 1) + 1;
}

static int compare_tiles(const void *left, const void *right)
{
    const int64_t *a = *(const int64_t *const *)left, *b = *(const int64_t *const *)right;
    return a[OUTPUT] != b[OUTPUT] ? (a[OUTPUT] < b[OUTPUT] ? -1 : 1) : (a > b) - (a < b);
}

/* In the order of their addresses, tiles fill a row, then a surface, then the channels. */
static int observe(const int64_t *labels, const int64_t (*readings)[RKRE_MAX_READINGS],
                   size_t count, int64_t (*values)[RKRE_MAX_OBSERVED])
{
    const int64_t **tiles = calloc(count, sizeof *tiles);
    if (!tiles)
        return -1;
    for (size_t i = 0; i < count; i++)
        tiles[i] = readings[i];
    qsort(tiles, count, sizeof *tiles, compare_tiles);
    const int64_t whole[] = {output_size(labels, 1), output_size(labels, 0), labels[LABEL_kernels]};
    int64_t origin[3] = {0};
    for (size_t i = 0; i < count; i++) {
        int64_t *own = values[(tiles[i] - readings[0]) / RKRE_MAX_READINGS];
        memcpy(own, tiles[i], X0 * sizeof *own);
        memcpy(own + X0, origin, sizeof origin);
        own[OUT_BITS] = rkre_dtype_bits((rkre_dtype)own[OUT_TYPE]);
        for (size_t axis = 0; axis < 3 && (origin[axis] += own[axis]) >= whole[axis]; axis++)
            origin[axis] = 0;
    }
    free(tiles);
    return !origin[0] && !origin[1] && !origin[2];
}

const rkre_signature rkre_conv_signature = {
    .name = "conv",
    .title = "convolution",
    .variables = VARIABLES,
    .variable_count = RKRE_COUNT(VARIABLES),
    .input_count = RKRE_CONV_INPUT_COUNT,
    .labels = LABEL_NAMES,
    .readings = READINGS,
    .observed = OBSERVED,
    .observe = observe,
    .label = label,
    .block = RKRE_BLOCK_CNA,
    .codes = (const char *const[]){"dtype", "out_type", "toolkit", NULL},
    .addresses = ADDRESSES,
};

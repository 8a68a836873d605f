/* A network's plain 1x1 convolutions as products, for a chip that no runtime multiplies on. */
#include <string.h>

#include "core/graph.h"
#include "core/util.h"
#include "synth/gemm/gemm.h"

#define NAME(name) #name,
static const char *const VARIABLES[] = {RKRE_GEMM_INPUTS(NAME) RKRE_GEMM_CONSTANTS(NAME)};

#define LABELS(X) X(bits) X(dtype) X(m) X(k) X(n) X(fold_width)
#define INDEX(name) LABEL_##name,
enum {
    LABELS(INDEX)
};
static const char *const LABEL_NAMES[] = {LABELS(NAME) NULL};

enum {
    MOST_IMAGE_CHANNELS = 4
};

static bool is_all(const rkre_layer *layer, const char *attribute, int64_t usual)
{
    int64_t values[4];
    size_t count = rkre_layer_ints(layer, attribute, values, RKRE_COUNT(values));
    while (count && values[count - 1] == usual)
        count--;
    return !count;
}

static bool label(const rkre_graph *graph, const rkre_layer *layer, int64_t *labels)
{
    if (strcmp(layer->op, "Conv") != 0 || !layer->inputs.count || !layer->outputs.count ||
        rkre_layer_number(layer, "group", 1) > 1 || !is_all(layer, "kernel_shape", 1) ||
        !is_all(layer, "strides", 1) || !is_all(layer, "pads", 0))
        return false;
    const rkre_graph_tensor *in = &graph->tensors[layer->inputs.items[0]];
    const rkre_graph_tensor *out = &graph->tensors[layer->outputs.items[0]];
    rkre_dtype dtype;
    if (in->shape.rank != 4 || out->shape.rank != 4 || in->shape.sizes[1] <= MOST_IMAGE_CHANNELS ||
        rkre_dtype_parse(in->type, &dtype, NULL) < 0)
        return false;
    labels[LABEL_dtype] = dtype;
    labels[LABEL_bits] = rkre_dtype_bits(dtype);
    labels[LABEL_m] = (int64_t)(in->shape.sizes[2] * in->shape.sizes[3]);
    labels[LABEL_k] = (int64_t)in->shape.sizes[1];
    labels[LABEL_n] = (int64_t)out->shape.sizes[1];
    labels[LABEL_fold_width] = (int64_t)in->shape.sizes[3];
    return true;
}

enum {
    WIDTH,
    LINES,
    KERNELS,
    BANKS,
    REUSES,
    M0
};

static const rkre_reading READINGS[] = {
    {"DPU_DATA_CUBE_WIDTH.WIDTH", "tile_m"},
    {"DPU_DATA_CUBE_HEIGHT.HEIGHT", "tile_lines"},
    {"DPU_DATA_CUBE_CHANNEL.CHANNEL", "tile_n"},
    {"CNA_CBUF_DATA_CON.DATA_BANK_COUNT", "fold_banks"},
    {"CNA_CBUF_WEIGHT_CON.WEIGHT_REUSE", "reuses"},
    {0},
};

static const rkre_tile_variable OBSERVED[] = {
    {"tile_m", "fold_width"},
    {"tile_lines", NULL},
    {"tile_n", "n"},
    {"fold_banks", NULL},
    {"reuses", NULL},
    {"m0", NULL},
    {0},
};

static const rkre_reading ADDRESSES[] = {
    {"CNA_FEATURE_DATA_ADDR.FEATURE_BASE_ADDR", "a"},
    {"CNA_DCOMP_ADDR0.DECOMPRESS_ADDR0", "b"},
    {"DPU_DST_BASE_ADDR.DST_BASE_ADDR", "c"},
    {0},
};

/* The tasks take the plane's lines in turn. */
static int observe(const int64_t *labels, const int64_t (*readings)[RKRE_MAX_READINGS],
                   size_t count, int64_t (*values)[RKRE_MAX_OBSERVED])
{
    int64_t done = 0;
    for (size_t i = 0; i < count; i++) {
        memcpy(values[i], readings[i], M0 * sizeof **values);
        values[i][M0] = done;
        done += readings[i][WIDTH] * readings[i][LINES];
    }
    return done == labels[LABEL_m];
}

const rkre_signature rkre_gemm_layer_signature = {
    .name = "gemm",
    .title = "plain 1x1 convolution",
    .variables = VARIABLES,
    .variable_count = RKRE_COUNT(VARIABLES),
    .input_count = RKRE_GEMM_INPUT_COUNT,
    .labels = LABEL_NAMES,
    .readings = READINGS,
    .observed = OBSERVED,
    .observe = observe,
    .label = label,
    .block = RKRE_BLOCK_CNA,
    .codes = (const char *const[]){"dtype", NULL},
    .addresses = ADDRESSES,
};

#include "core/stored.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/dtype.h"
#include "core/util.h"

enum {
    BLOCK_RANK = 6, /* groups of kernels and of channels, height, width, and the groups' sizes */
    IMAGE_CHANNELS = 4,
    IMAGE_ROW_PIXELS = 8,
    MOST_ELEMENTS = 1 << 30,
};

typedef struct element_type {
    const char *name;
    unsigned bytes;
    char kind; /* 'i', 'u', 'f', or 'b' for bf16 */
} element_type;

/* A tensor is taken as [outer][channels][rows][columns]; all strides count elements. */
typedef struct placement {
    const element_type *type;
    uint64_t outer, channels, rows, columns;
    uint64_t outer_stride, group, group_stride, row_stride;
    uint64_t kernel_group, stored_kernels, stored_channels; /* of weights */
    bool is_image;
} placement;

static const element_type *type_of(const char *name)
{
    static const element_type types[] = {
        {"int8", 1, 'i'},   {"uint8", 1, 'u'}, {"bool", 1, 'u'},  {"int16", 2, 'i'},
        {"uint16", 2, 'u'}, {"int32", 4, 'i'}, {"int64", 8, 'i'}, {"fp16", 2, 'f'},
        {"bf16", 2, 'b'},   {"fp32", 4, 'f'},
    };
    for (size_t i = 0; i < RKRE_COUNT(types); i++)
        if (strcmp(types[i].name, name) == 0)
            return &types[i];
    return NULL;
}

static bool place_surfaces(const rkre_graph_tensor *tensor, placement *p)
{
    const uint64_t *stored = tensor->stored.sizes;
    uint64_t pixels = p->rows * p->columns;
    if (tensor->stored.rank != 5 || stored[0] != p->outer || stored[2] * stored[3] != pixels ||
        !stored[4] || stored[4] > 256 || stored[1] * stored[4] < p->channels)
        return false;
    p->group = stored[4];
    p->row_stride = p->columns * p->group;
    p->group_stride = rkre_align(pixels, RKRE_MAX(tensor->alignment, 1)) * p->group;
    /* What is added to an image's row shows only in the size. Other tensors have spare room at
     * their end alone. */
    uint64_t room = tensor->bytes / p->type->bytes / p->outer;
    p->is_image =
        tensor->kind == RKRE_TENSOR_INPUT && p->group == p->channels && p->group <= IMAGE_CHANNELS;
    if (p->is_image) {
        uint64_t width = room / p->group / p->rows / IMAGE_ROW_PIXELS * IMAGE_ROW_PIXELS;
        p->row_stride = RKRE_MAX(width, p->columns) * p->group;
        p->group_stride = p->rows * p->row_stride;
    }
    p->outer_stride = RKRE_MAX(p->is_image ? room : 0, stored[1] * p->group_stride);
    return true;
}

/* The first block has the whole groups, and the last tells what is left over. */
static bool place_kernels(const rkre_shape *stored, placement *p)
{
    if (!stored->rank || stored->rank % BLOCK_RANK)
        return false;
    const uint64_t *first = stored->sizes, *last = first + stored->rank - BLOCK_RANK;
    for (unsigned i = 0; i < stored->rank; i++)
        if (stored->sizes[i] >> 14)
            return false;
    p->kernel_group = first[4];
    p->group = first[5];
    p->stored_kernels = first[0] * first[4] + (last[4] != first[4] ? last[0] * last[4] : 0);
    p->stored_channels = first[1] * first[5] + (last[5] != first[5] ? last[1] * last[5] : 0);
    /* Depthwise weights are one kernel, however their shape puts it. */
    if (p->stored_kernels == 1 && p->channels == 1) {
        p->channels = p->outer;
        p->outer = 1;
    }
    return p->group && p->kernel_group && first[2] == p->rows && first[3] == p->columns &&
           p->stored_kernels >= p->outer && p->stored_channels >= p->channels &&
           p->stored_kernels * p->stored_channels <= MOST_ELEMENTS;
}

static bool place(const rkre_graph_tensor *tensor, placement *p)
{
    const rkre_shape *shape = &tensor->shape;
    uint64_t count = rkre_shape_count(shape);
    *p = (placement){type_of(tensor->type), 1, 1, 1, count, .group = 1};
    if (!p->type || !count || count > MOST_ELEMENTS || tensor->layout == RKRE_TENSOR_OPAQUE)
        return false;
    if (tensor->layout == RKRE_TENSOR_DENSE)
        return shape->rank == 1 || count == rkre_shape_count(&tensor->stored);
    if (shape->rank < 2)
        return false;
    p->outer = shape->sizes[0];
    p->channels = shape->sizes[1];
    p->rows = shape->rank > 2 ? shape->sizes[2] : 1;
    p->columns = count / p->outer / p->channels / p->rows;
    return tensor->layout == RKRE_TENSOR_KERNELS ? place_kernels(&tensor->stored, p)
                                                 : place_surfaces(tensor, p);
}

/* Where a row starts, and how far apart its elements are. Rows count through the whole tensor. */
static uint64_t row_start(const placement *p, uint64_t row, uint64_t *step)
{
    uint64_t y = row % p->rows, channel = row / p->rows % p->channels;
    uint64_t outer = row / p->rows / p->channels, lane = channel % p->group;
    *step = p->group;
    if (!p->kernel_group)
        return outer * p->outer_stride + channel / p->group * p->group_stride + y * p->row_stride +
               lane;
    uint64_t kernel0 = outer - outer % p->kernel_group, channel0 = channel - lane;
    uint64_t kernels = RKRE_MIN(p->kernel_group, p->stored_kernels - kernel0);
    uint64_t channels = RKRE_MIN(p->group, p->stored_channels - channel0);
    *step = kernels * channels;
    return (kernel0 * p->stored_channels + channel0 * kernels) * p->rows * p->columns +
           y * p->columns * *step + (outer - kernel0) * channels + lane;
}

static uint64_t size_of(const placement *p)
{
    uint64_t step, start = row_start(p, p->outer * p->channels * p->rows - 1, &step);
    return (start + (p->columns - 1) * step + 1) * p->type->bytes;
}

uint64_t rkre_stored_size(const rkre_graph_tensor *tensor)
{
    placement p;
    return place(tensor, &p) ? size_of(&p) : 0;
}

uint64_t rkre_stored_image_pitch(const rkre_graph_tensor *tensor)
{
    placement p;
    return place(tensor, &p) && p.is_image ? p.row_stride / p.group : 0;
}

static int prepare(const rkre_graph_tensor *tensor, uint64_t size, placement *p, rkre_error *err)
{
    if (!place(tensor, p))
        return rkre_fail(err, "the way that this tensor is stored is not known");
    if (size < size_of(p))
        return rkre_fail(err, "the tensor needs %" PRIu64 " bytes, and has %" PRIu64, size_of(p),
                         size);
    return 0;
}

static double load(const element_type *type, const uint8_t *at)
{
    uint64_t bits = 0;
    memcpy(&bits, at, type->bytes);
    unsigned spare = 64 - 8 * type->bytes;
    if (type->kind == 'i' || type->kind == 'u')
        return type->kind == 'i' ? (double)((int64_t)(bits << spare) >> spare) : (double)bits;
    return rkre_dtype_load(type->kind == 'b'  ? RKRE_BF16
                           : type->bytes == 2 ? RKRE_FP16
                                              : RKRE_FP32,
                           &bits, 0);
}

static void store(const element_type *type, double value, uint8_t *at)
{
    float real = (float)value;
    int64_t bits = 0;
    if (type->kind == 'i' || type->kind == 'u') {
        double limit = ldexp(1, (int)RKRE_MIN(8 * type->bytes, 53) - (type->kind == 'i'));
        bits = (int64_t)fmin(fmax(nearbyint(value), type->kind == 'i' ? -limit : 0), limit - 1);
    } else if (type->bytes == sizeof real) {
        memcpy(&bits, &real, sizeof real);
    } else {
        bits = type->kind == 'b' ? rkre_bf16_from_float(real) : rkre_fp16_from_float(real);
    }
    memcpy(at, &bits, type->bytes);
}

float *rkre_stored_read(const rkre_graph_tensor *tensor, const void *bytes, uint64_t size,
                        rkre_error *err)
{
    placement p;
    if (prepare(tensor, size, &p, err) < 0)
        return NULL;
    float *values = malloc(rkre_shape_count(&tensor->shape) * sizeof *values), *value = values;
    if (!values)
        (void)rkre_fail_memory(err);
    for (uint64_t row = 0; values && row < p.outer * p.channels * p.rows; row++) {
        uint64_t step, at = row_start(&p, row, &step);
        for (uint64_t x = 0; x < p.columns; x++, at += step) {
            double stored = load(p.type, (const uint8_t *)bytes + at * p.type->bytes);
            *value++ = (float)((stored - tensor->zero_point) * tensor->scale);
        }
    }
    return values;
}

int rkre_stored_write(const rkre_graph_tensor *tensor, const float *values, void *bytes,
                      uint64_t size, rkre_error *err)
{
    placement p;
    if (prepare(tensor, size, &p, err) < 0)
        return -1;
    for (uint64_t row = 0; row < p.outer * p.channels * p.rows; row++) {
        uint64_t step, at = row_start(&p, row, &step);
        for (uint64_t x = 0; x < p.columns; x++, at += step) {
            double value = *values++;
            if (tensor->quantized)
                value = nearbyint(value / tensor->scale) + tensor->zero_point;
            store(p.type, value, (uint8_t *)bytes + at * p.type->bytes);
        }
    }
    return 0;
}

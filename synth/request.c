#include "synth/request.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "core/text.h"
#include "synth/op.h"

static const struct {
    const char *name;
    size_t member;
} AXES[] = {
    [RKRE_AXIS_M] = {"M", offsetof(rkre_request, m)},
    [RKRE_AXIS_K] = {"K", offsetof(rkre_request, k)},
    [RKRE_AXIS_N] = {"N", offsetof(rkre_request, n)},
    [RKRE_AXIS_IN_C] = {"C", offsetof(rkre_request, k)},
    [RKRE_AXIS_C] = {"C", offsetof(rkre_request, n)},
    [RKRE_AXIS_H] = {"H", offsetof(rkre_request, y.size)},
    [RKRE_AXIS_W] = {"W", offsetof(rkre_request, x.size)},
    [RKRE_AXIS_KERNEL_H] = {"kernel height", offsetof(rkre_request, y.kernel)},
    [RKRE_AXIS_KERNEL_W] = {"kernel width", offsetof(rkre_request, x.kernel)},
    [RKRE_AXIS_GROUP_C] = {"C/G", 0},
    [RKRE_AXIS_OUT_H] = {"output height", 0},
    [RKRE_AXIS_OUT_W] = {"output width", 0},
};

static uint32_t *member_of(const rkre_request *request, rkre_axis axis)
{
    return (uint32_t *)((const char *)request + AXES[axis].member);
}

static uint32_t size_of(const rkre_request *request, rkre_axis axis)
{
    if (axis == RKRE_AXIS_GROUP_C)
        return request->k / RKRE_MAX(request->groups, 1);
    if (axis > RKRE_AXIS_GROUP_C)
        return rkre_slide_outputs(axis == RKRE_AXIS_OUT_H ? &request->y : &request->x);
    return *member_of(request, axis);
}

static const rkre_axis *axes_of(const rkre_request *request, rkre_operand_id operand)
{
    static const rkre_axis none[RKRE_MAX_AXES], channels[RKRE_MAX_AXES] = {RKRE_AXIS_N};
    if (operand == RKRE_OPERAND_B && request->b_per_channel)
        return channels;
    if (operand == RKRE_OPERAND_BIAS)
        return request->fused.bias ? channels : none;
    if (operand == RKRE_OPERAND_RESIDUAL && request->fused.residual)
        return request->op->operands[RKRE_OPERAND_C];
    return operand <= RKRE_OPERAND_C ? request->op->operands[operand] : none;
}

rkre_dense_shape rkre_operand_shape(const rkre_request *request, rkre_operand_id operand)
{
    const rkre_axis *axes = axes_of(request, operand);
    rkre_dense_shape shape = {.count = 1};
    for (; shape.rank < RKRE_MAX_AXES && axes[shape.rank]; shape.rank++)
        shape.count *= shape.sizes[shape.rank] = size_of(request, axes[shape.rank]);
    return shape;
}

static int refuse_rank(const rkre_axis *axes, unsigned wanted, unsigned rank, rkre_error *err)
{
    rkre_text names = {0};
    for (unsigned i = 0; i < wanted; i++)
        rkre_text_printf(&names, "%s%s", i ? " x " : "", AXES[axes[i]].name);
    rkre_error_set(err, "expected %s (%s), not an array of %u dimensions",
                   wanted == 1   ? "a vector"
                   : wanted == 2 ? "a matrix"
                                 : "a tensor",
                   rkre_text_string(&names), rank);
    rkre_text_free(&names);
    return -1;
}

/* A kernel's channels tell the input's, or the number of groups. */
static void take_group(rkre_request *request, uint32_t size)
{
    if (!request->k)
        request->k = (uint32_t)RKRE_MIN((uint64_t)size * RKRE_MAX(request->groups, 1), UINT32_MAX);
    else if (!request->groups && request->k % size == 0)
        request->groups = request->k / size;
}

static int take_size(rkre_request *request, rkre_axis axis, uint64_t size, rkre_error *err)
{
    if (size == 0 || size > UINT32_MAX)
        return rkre_fail(err, "%s cannot be %" PRIu64, AXES[axis].name, size);
    if (axis == RKRE_AXIS_GROUP_C)
        take_group(request, (uint32_t)size);
    else if (AXES[axis].member && !*member_of(request, axis))
        *member_of(request, axis) = (uint32_t)size;
    if (size_of(request, axis) != size)
        return rkre_fail(err, "its %s is %" PRIu64 ", but the %s's is %u", AXES[axis].name, size,
                         request->op->noun, size_of(request, axis));
    return 0;
}

int rkre_request_take_shape(rkre_request *request, rkre_operand_id operand, const uint64_t *sizes,
                            unsigned rank, rkre_error *err)
{
    const rkre_axis *axes = axes_of(request, operand);
    unsigned wanted = rkre_operand_shape(request, operand).rank;
    for (; wanted % 2 && rank > wanted && sizes[0] == 1; rank--)
        sizes++;
    while (wanted == 1 && rank > 1 && sizes[rank - 1] == 1)
        rank--;
    if (rank != wanted)
        return refuse_rank(axes, wanted, rank, err);
    for (unsigned i = 0; i < rank; i++)
        if (take_size(request, axes[i], sizes[i], err) < 0)
            return -1;
    return 0;
}

void rkre_shape_position(const rkre_dense_shape *shape, uint64_t index, char *text, size_t size)
{
    uint64_t step = shape->count;
    size_t length = 0;
    for (unsigned i = 0; i < shape->rank && length < size; i++, index %= step) {
        step /= shape->sizes[i];
        length += (size_t)snprintf(text + length, size - length, "%s%" PRIu64 "%s", i ? ", " : "[",
                                   index / step, i + 1 == shape->rank ? "]" : "");
    }
}

static double clamp(double value, double low, double high)
{
    return fmin(fmax(value, low), high);
}

void rkre_dense_store(rkre_dtype type, void *array, uint64_t index, double value)
{
    switch (rkre_dense_type(type)) {
    case RKRE_INT8:
        ((int8_t *)array)[index] = (int8_t)clamp(value, INT8_MIN, INT8_MAX);
        break;
    case RKRE_INT16:
        ((int16_t *)array)[index] = (int16_t)clamp(value, INT16_MIN, INT16_MAX);
        break;
    case RKRE_INT32:
        ((int32_t *)array)[index] = (int32_t)clamp(value, INT32_MIN, INT32_MAX);
        break;
    case RKRE_FP16:
        ((uint16_t *)array)[index] = rkre_fp16_from_float((float)value);
        break;
    case RKRE_BF16:
        ((uint16_t *)array)[index] = rkre_bf16_from_float((float)value);
        break;
    default:
        ((float *)array)[index] = (float)value;
    }
}

void rkre_result_store(const rkre_request *request, rkre_dtype type, void *array, uint64_t index,
                       double sum)
{
    if (type == RKRE_INT8)
        sum = nearbyint(ldexp(sum * request->scale, -request->shift)) + request->offset;
    rkre_dense_store(type, array, index, sum);
}

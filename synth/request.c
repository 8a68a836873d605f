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
};

static uint32_t *size_of(const rkre_request *request, rkre_axis axis)
{
    return (uint32_t *)((const char *)request + AXES[axis].member);
}

rkre_dense_shape rkre_operand_shape(const rkre_request *request, rkre_operand_id operand)
{
    const rkre_axis *axes = request->op->operands[operand];
    rkre_dense_shape shape = {.count = 1};
    for (; shape.rank < RKRE_MAX_AXES && axes[shape.rank]; shape.rank++)
        shape.count *= shape.sizes[shape.rank] = *size_of(request, axes[shape.rank]);
    return shape;
}

static int refuse_rank(const rkre_axis *axes, unsigned wanted, unsigned rank, rkre_error *err)
{
    rkre_text names = {0};
    for (unsigned i = 0; i < wanted; i++)
        rkre_text_printf(&names, "%s%s", i ? " x " : "", AXES[axes[i]].name);
    rkre_error_set(err, "expected %s (%s), not an array of %u dimensions",
                   wanted == 2 ? "a matrix" : "a tensor", rkre_text_string(&names), rank);
    rkre_text_free(&names);
    return -1;
}

int rkre_request_take_shape(rkre_request *request, rkre_operand_id operand, const uint64_t *sizes,
                            unsigned rank, rkre_error *err)
{
    const rkre_axis *axes = request->op->operands[operand];
    unsigned wanted = rkre_operand_shape(request, operand).rank;
    if (rank != wanted)
        return refuse_rank(axes, wanted, rank, err);
    for (unsigned i = 0; i < rank; i++) {
        const char *name = AXES[axes[i]].name;
        uint32_t *known = size_of(request, axes[i]);
        if (sizes[i] == 0 || sizes[i] > UINT32_MAX)
            return rkre_fail(err, "%s cannot be %" PRIu64, name, sizes[i]);
        if (*known && *known != sizes[i])
            return rkre_fail(err, "its %s is %" PRIu64 ", but the %s's is %u", name, sizes[i],
                             request->op->noun, *known);
        *known = (uint32_t)sizes[i];
    }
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

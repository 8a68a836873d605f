#include "lib/recipe.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Past this the vendor's plan spends a task on every row, and slices do better. */
    WHOLE_K = 8192,
    INT4_LEAST = -8,
    INT4_MOST = 7,
};

static int set_type(rkre_request *request, rkre_type type, rkre_error *err)
{
    static const rkre_dtype dtypes[] = {
        [RKRE_TYPE_FP16] = RKRE_FP16, [RKRE_TYPE_INT8] = RKRE_INT8, [RKRE_TYPE_INT4] = RKRE_INT4,
        [RKRE_TYPE_BF16] = RKRE_BF16, [RKRE_TYPE_TF32] = RKRE_TF32, [RKRE_TYPE_INT16] = RKRE_INT16,
    };
    if ((size_t)type >= RKRE_COUNT(dtypes))
        return rkre_fail(err, "%d is not an rkre_type", (int)type);
    request->in = dtypes[type];
    request->out = rkre_sum_type(request->in);
    return 0;
}

int rkre_recipe_gemm(rkre_recipe *recipe, rkre_type type, uint32_t k, uint32_t n, rkre_order order,
                     rkre_error *err)
{
    rkre_request *gemm = &recipe->request;
    gemm->op = &rkre_op_gemm;
    gemm->m = 1;
    gemm->k = k;
    gemm->n = n;
    gemm->b_native = true;
    gemm->b_transposed = order == RKRE_N_BY_K;
    gemm->whole_k = WHOLE_K;
    return set_type(gemm, type, err);
}

static bool are_zero(const uint64_t reserved[4])
{
    return !(reserved[0] | reserved[1] | reserved[2] | reserved[3]);
}

int rkre_recipe_conv(rkre_recipe *recipe, rkre_type type, const rkre_conv_shape *shape,
                     rkre_error *err)
{
    rkre_request *conv = &recipe->request;
    if (!are_zero(shape->reserved))
        return rkre_fail(err, "the reserved members of the shape must be zero");
    conv->op = &rkre_op_conv;
    conv->k = shape->channels;
    conv->n = shape->kernels;
    conv->groups = shape->groups;
    conv->pad_value = shape->pad_value;
    rkre_slide *slides[] = {&conv->y, &conv->x};
    for (size_t i = 0; i < 2; i++) {
        rkre_slide *slide = slides[i];
        *slide = (rkre_slide){1,
                              shape->kernel[i],
                              RKRE_MAX(shape->stride[i], 1),
                              RKRE_MAX(shape->dilation[i], 1),
                              (int32_t)RKRE_MIN(shape->pad[i], INT32_MAX),
                              (int32_t)RKRE_MIN(shape->pad[i + 2], INT32_MAX)};
        if (slide->kernel <= RKRE_REQUEST_MAX_SIZE) {
            int64_t least = rkre_slide_extent(slide) - slide->before - slide->after;
            slide->size = (uint32_t)RKRE_MIN(RKRE_MAX(least, 1), RKRE_REQUEST_MAX_SIZE);
        }
    }
    return set_type(conv, type, err);
}

/* Of 32-bit values. Gives NULL for NULL, and on failure. */
static void *copy_of(const void *values, size_t count, bool *failed)
{
    void *copy = values ? calloc(RKRE_MAX(count, 1), sizeof(float)) : NULL;
    *failed |= values && !copy;
    return copy ? memcpy(copy, values, count * sizeof(float)) : NULL;
}

int rkre_recipe_stages(rkre_recipe *recipe, const rkre_stages *stages, rkre_error *err)
{
    rkre_request *request = &recipe->request;
    bool failed = false;
    if (!stages)
        return 0;
    if (!are_zero(stages->reserved))
        return rkre_fail(err, "the reserved members of the stages must be zero");
    if (request->n > RKRE_REQUEST_MAX_SIZE)
        return rkre_fail(err, "a result has at most %d channels", RKRE_REQUEST_MAX_SIZE);
    request->out = stages->narrow ? request->in : request->out;
    if (request->out != RKRE_INT8 && (stages->scale || stages->shift || stages->zero_point))
        return rkre_fail(err, "a scale, a shift and a zero point need a narrow result of int8");
    if (stages->zero_point != (int8_t)stages->zero_point)
        return rkre_fail(err, "the zero point must be %d to %d", INT8_MIN, INT8_MAX);
    request->scale = stages->scale ? stages->scale : 1;
    request->shift = stages->shift;
    request->offset = stages->zero_point;
    recipe->bias = copy_of(stages->bias, request->n, &failed);
    recipe->scales = copy_of(stages->scales, request->n, &failed);
    recipe->table = copy_of(stages->table, stages->table_size, &failed);
    request->fused = (rkre_fused){
        .bias = stages->bias != NULL,
        .scales = recipe->scales,
        .activation = {NULL, stages->low, stages->high, recipe->table, stages->table_size,
                       stages->in_step, stages->out_step},
    };
    if (stages->activation &&
        !(request->fused.activation.function = rkre_function_by_name(stages->activation, err)))
        return -1;
    return failed ? rkre_fail_memory(err) : 0;
}

void rkre_recipe_free(rkre_recipe *recipe)
{
    free(recipe->bias);
    free(recipe->scales);
    free(recipe->table);
}

int rkre_check_values(rkre_dtype type, const char *name, const void *matrix, uint64_t rows,
                      uint64_t columns, rkre_error *err)
{
    const int8_t *values = matrix;
    for (uint64_t row = 0; type == RKRE_INT4 && row < rows; row++, values += columns) {
        /* With no exit from it, this loop becomes vector instructions. */
        uint8_t bits = 0;
        for (uint64_t i = 0; i < columns; i++)
            bits |= (uint8_t)(values[i] - INT4_LEAST);
        for (uint64_t i = 0; bits > INT4_MOST - INT4_LEAST; i++)
            if (values[i] < INT4_LEAST || values[i] > INT4_MOST)
                return rkre_fail(err, "%s[%" PRIu64 "][%" PRIu64 "] is %d, and int4 holds %d to %d",
                                 name, row, i, values[i], INT4_LEAST, INT4_MOST);
    }
    return 0;
}

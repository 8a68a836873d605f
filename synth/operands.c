#include "synth/gemm/operands.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "core/npy.h"
#include "core/util.h"

static void store(rkre_dtype type, void *array, uint64_t index, double value)
{
    if (type == RKRE_FP16)
        ((uint16_t *)array)[index] = rkre_fp16_from_float((float)value);
    else if (type == RKRE_BF16)
        ((uint16_t *)array)[index] = rkre_bf16_from_float((float)value);
    else if (type == RKRE_TF32)
        ((float *)array)[index] = (float)value;
    else if (type == RKRE_INT16)
        ((int16_t *)array)[index] = (int16_t)value;
    else
        ((int8_t *)array)[index] = (int8_t)value;
}

static int take_size(const char *name, uint64_t size, uint32_t *known, rkre_error *err)
{
    if (size == 0 || size > UINT32_MAX)
        return rkre_fail(err, "%s cannot be %" PRIu64, name, size);
    if (*known && *known != size)
        return rkre_fail(err, "its %s is %" PRIu64 ", but the product's is %u", name, size, *known);
    *known = (uint32_t)size;
    return 0;
}

static int take_shape(const rkre_npy *array, rkre_gemm *gemm, bool is_a, rkre_error *err)
{
    if (array->rank != 2)
        return rkre_fail(err, "expected a matrix (%s), not an array of %u dimensions",
                         is_a ? "M x K" : "K x N", array->rank);
    if (take_size(is_a ? "M" : "K", array->shape[0], is_a ? &gemm->m : &gemm->k, err) < 0)
        return -1;
    return take_size(is_a ? "K" : "N", array->shape[1], is_a ? &gemm->k : &gemm->n, err);
}

static int convert(const rkre_npy *array, rkre_dtype type, void **matrix, rkre_error *err)
{
    if (!(*matrix = calloc(array->count, rkre_matrix_element_bytes(type))))
        return rkre_fail_memory(err);
    double limit = ldexp(1, (int)rkre_dtype_bits(type) - 1);
    for (uint64_t i = 0; i < array->count; i++) {
        double value = rkre_npy_at(array, i);
        if (!rkre_gemm_is_float(type) &&
            !(value >= -limit && value < limit && value == floor(value)))
            return rkre_fail(err, "element [%" PRIu64 ", %" PRIu64 "] is %g, which %s cannot hold",
                             i / array->shape[1], i % array->shape[1], value,
                             rkre_dtype_name(type));
        store(type, *matrix, i, value);
    }
    return 0;
}

int rkre_operands_read(rkre_operands *operands, rkre_gemm *gemm, rkre_gemm_operand which,
                       const char *path, rkre_error *err)
{
    rkre_npy array;
    if (rkre_npy_read(path, &array, err) < 0)
        return -1;
    bool is_a = which == RKRE_GEMM_A;
    int result = take_shape(&array, gemm, is_a, err);
    if (result == 0)
        result = convert(&array, gemm->in, is_a ? &operands->a : &operands->b, err);
    rkre_npy_free(&array);
    operands->rounds = rkre_gemm_is_float(gemm->in);
    return result < 0 ? rkre_fail_in(err, "%s", path) : 0;
}

/* Integers take their whole range, but int16 only so much that int32 holds the sums. */
static void *seeded(rkre_dtype type, uint64_t count, uint64_t seed)
{
    size_t size = rkre_matrix_element_bytes(type);
    bool is_float = rkre_gemm_is_float(type);
    unsigned bits = is_float ? 5 : RKRE_MIN(rkre_dtype_bits(type), 10);
    union {
        uint8_t bytes[1 << 10];
        uint16_t halves[1 << 10];
        uint32_t words[1 << 10];
    } choices;
    for (int i = 0; i < 1 << bits; i++)
        store(type, &choices, i, ldexp(i - (1 << (bits - 1)), is_float ? -3 : 0));
    void *matrix = calloc(count, size);
    uint64_t random = 0;
    for (uint64_t i = 0; matrix && i < count; i++) {
        random = i % 4 ? random >> 16 : rkre_random(&seed);
        size_t choice = random & ((1U << bits) - 1);
        if (size == 1)
            ((uint8_t *)matrix)[i] = choices.bytes[choice];
        else if (size == 2)
            ((uint16_t *)matrix)[i] = choices.halves[choice];
        else
            ((uint32_t *)matrix)[i] = choices.words[choice];
    }
    return matrix;
}

int rkre_operands_seed(rkre_operands *operands, const rkre_gemm *gemm, uint64_t seed,
                       rkre_error *err)
{
    uint64_t seed_a = rkre_random(&seed), seed_b = rkre_random(&seed);
    if (!operands->a)
        operands->a = seeded(gemm->in, (uint64_t)gemm->m * gemm->k, seed_a);
    if (!operands->b)
        operands->b = seeded(gemm->in, (uint64_t)gemm->k * gemm->n, seed_b);
    return operands->a && operands->b ? 0 : rkre_fail_memory(err);
}

void rkre_operands_free(rkre_operands *operands)
{
    free(operands->a);
    free(operands->b);
    *operands = (rkre_operands){0};
}

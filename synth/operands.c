#include "synth/operands.h"

#include <math.h>
#include <stdlib.h>

#include "core/npy.h"
#include "synth/op.h"

static int convert(const rkre_npy *array, const rkre_dense_shape *shape, rkre_dtype type,
                   void **dense, rkre_error *err)
{
    if (!(*dense = calloc(array->count, rkre_dense_bytes(type))))
        return rkre_fail_memory(err);
    double limit = ldexp(1, (int)rkre_dtype_bits(type) - 1);
    for (uint64_t i = 0; i < array->count; i++) {
        double value = rkre_npy_at(array, i);
        bool fits =
            rkre_is_float(type) || (value >= -limit && value < limit && value == floor(value));
        if (fits)
            rkre_dense_store(type, *dense, i, value);
        if (!fits ||
            (rkre_is_float(type) && isfinite(value) && isinf(rkre_dtype_load(type, *dense, i)))) {
            char position[64];
            rkre_shape_position(shape, i, position, sizeof position);
            return rkre_fail(err, "element %s is %g, which %s cannot hold", position, value,
                             rkre_dtype_name(type));
        }
    }
    return 0;
}

/* [C], or [C][1][1] beside an A of several pixels. */
static bool is_per_channel(const rkre_npy *array, const rkre_request *request)
{
    const uint64_t *end = array->shape + array->rank;
    return array->rank == 1 ||
           (array->rank >= 3 && end[-1] * end[-2] == 1 && (request->y.size | request->x.size) > 1);
}

int rkre_operands_read(rkre_operands *operands, rkre_request *request, rkre_operand_id which,
                       const char *path, rkre_error *err)
{
    rkre_npy array;
    if (rkre_npy_read(path, &array, err) < 0)
        return -1;
    rkre_dtype type = rkre_operand_type(request, which);
    if (which == RKRE_OPERAND_B && request->op->keeps_type)
        request->b_per_channel = is_per_channel(&array, request);
    int result = rkre_request_take_shape(request, which, array.shape, array.rank, err);
    rkre_dense_shape shape = rkre_operand_shape(request, which);
    if (result == 0)
        result = convert(&array, &shape, type, &operands->dense[which], err);
    rkre_npy_free(&array);
    operands->rounds = rkre_is_float(request->in);
    return result < 0 ? rkre_fail_in(err, "%s", path) : 0;
}

/* Integers take their whole range, but int16 only so much that int32 holds the sums. */
static void *seeded(rkre_dtype type, uint64_t count, uint64_t seed)
{
    size_t size = rkre_dense_bytes(type);
    bool is_float = rkre_is_float(type);
    unsigned bits = is_float ? 5 : RKRE_MIN(rkre_dtype_bits(type), 10);
    union {
        uint8_t bytes[1 << 10];
        uint16_t halves[1 << 10];
        uint32_t words[1 << 10];
    } choices;
    for (int i = 0; i < 1 << bits; i++)
        rkre_dense_store(type, &choices, i, ldexp(i - (1 << (bits - 1)), is_float ? -3 : 0));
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

int rkre_operands_seed(rkre_operands *operands, const rkre_request *request, uint64_t seed,
                       rkre_error *err)
{
    for (int operand = 0; operand < RKRE_OPERANDS; operand++) {
        uint64_t own_seed = rkre_random(&seed);
        rkre_dense_shape shape = rkre_operand_shape(request, operand);
        if (operand != RKRE_OPERAND_C && shape.rank && !operands->dense[operand] &&
            !(operands->dense[operand] =
                  seeded(rkre_operand_type(request, operand), shape.count, own_seed)))
            return rkre_fail_memory(err);
    }
    return 0;
}

void rkre_operands_free(rkre_operands *operands)
{
    for (int operand = 0; operand < RKRE_OPERANDS; operand++)
        free(operands->dense[operand]);
    *operands = (rkre_operands){0};
}

#include "core/dtype.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "core/util.h"

static const struct {
    const char *name, *alias;
    unsigned bits;
} TYPES[] = {
    [RKRE_INT8] = {"int8", "i8", 8},       [RKRE_INT16] = {"int16", "i16", 16},
    [RKRE_FP16] = {"fp16", "float16", 16}, [RKRE_BF16] = {"bf16", "bfloat16", 16},
    [RKRE_INT32] = {"int32", "i32", 32},   [RKRE_FP32] = {"fp32", "float32", 32},
    [RKRE_INT4] = {"int4", "i4", 4},       [RKRE_TF32] = {"tf32", "tfloat32", 32},
};

const char *rkre_dtype_name(rkre_dtype type)
{
    return (size_t)type < RKRE_COUNT(TYPES) ? TYPES[type].name : "unknown";
}

int rkre_dtype_parse(const char *name, rkre_dtype *type, rkre_error *err)
{
    for (size_t i = 0; i < RKRE_COUNT(TYPES); i++) {
        if (strcasecmp(name, TYPES[i].name) == 0 || strcasecmp(name, TYPES[i].alias) == 0) {
            *type = (rkre_dtype)i;
            return 0;
        }
    }
    return rkre_fail(
        err, "unknown type '%.40s': choose int4, int8, int16, int32, fp16, bf16, tf32 or fp32",
        name);
}

unsigned rkre_dtype_bits(rkre_dtype type)
{
    return (size_t)type < RKRE_COUNT(TYPES) ? TYPES[type].bits : 8;
}

float rkre_fp16_to_float(uint16_t bits)
{
    uint32_t sign = (uint32_t)(bits & 0x8000) << 16;
    uint32_t magnitude = bits & 0x7fffU;
    if (magnitude >= 0x7c00)
        return rkre_fp32_of_bits(sign | 0x7f800000 | magnitude << 13);
    if (magnitude < 0x400)
        return rkre_fp32_of_bits(sign | rkre_fp32_bits((float)magnitude * 0x1p-24F));
    return rkre_fp32_of_bits(sign | ((magnitude << 13) + ((127U - 15) << 23)));
}

/* Drops the low `shift` bits, rounding to nearest and ties to even. */
static uint32_t round_off(uint32_t value, unsigned shift)
{
    return (value + (1U << (shift - 1)) - 1 + (value >> shift & 1)) >> shift;
}

uint16_t rkre_fp16_from_float(float value)
{
    uint32_t sign = rkre_fp32_bits(value) >> 16 & 0x8000;
    float magnitude = fabsf(value);
    if (isnan(value))
        return (uint16_t)(sign | 0x7e00);
    if (magnitude >= 65520.0F)
        return (uint16_t)(sign | 0x7c00);
    /* Adding one half leaves the subnormal's bits, rounded, at the bottom of the mantissa. */
    if (magnitude < 0x1p-14F)
        return (uint16_t)(sign | (rkre_fp32_bits(magnitude + 0.5F) - rkre_fp32_bits(0.5F)));
    return (uint16_t)(sign | round_off(rkre_fp32_bits(magnitude) - ((127U - 15) << 23), 13));
}

uint16_t rkre_bf16_from_float(float value)
{
    if (isnan(value))
        return (uint16_t)(rkre_fp32_bits(value) >> 16 | 0x40);
    return (uint16_t)round_off(rkre_fp32_bits(value), 16);
}

double rkre_dtype_load(rkre_dtype type, const void *array, uint64_t index)
{
    const uint8_t *bytes = array;
    if (type == RKRE_INT4)
        return ((bytes[index / 2] >> (index % 2 * 4) & 15) ^ 8) - 8;
    size_t size = rkre_dtype_bits(type) / 8;
    uint32_t bits = 0;
    memcpy(&bits, bytes + index * size, size);
    switch (type) {
    case RKRE_INT8:
        return (int8_t)bits;
    case RKRE_INT16:
        return (int16_t)bits;
    case RKRE_INT32:
        return (int32_t)bits;
    case RKRE_FP16:
        return rkre_fp16_to_float((uint16_t)bits);
    case RKRE_BF16:
        return rkre_fp32_of_bits(bits << 16);
    default:
        return rkre_fp32_of_bits(bits);
    }
}

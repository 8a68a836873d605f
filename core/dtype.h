/* Element types. The values are the hardware's precision codes, and the `dtype` label's. */
#ifndef RKRE_CORE_DTYPE_H
#define RKRE_CORE_DTYPE_H

#include <stdint.h>

#include "core/error.h"

typedef enum rkre_dtype {
    RKRE_INT8,
    RKRE_INT16,
    RKRE_FP16,
    RKRE_BF16,
    RKRE_INT32,
    RKRE_FP32,
    RKRE_INT4,
    RKRE_TF32,
} rkre_dtype;

const char *rkre_dtype_name(rkre_dtype type);
int rkre_dtype_parse(const char *name, rkre_dtype *type, rkre_error *err);
unsigned rkre_dtype_bits(rkre_dtype type);

typedef union rkre_fp32 {
    float value;
    uint32_t bits;
} rkre_fp32;

static inline float rkre_fp32_of_bits(uint32_t bits)
{
    return (rkre_fp32){.bits = bits}.value;
}

static inline uint32_t rkre_fp32_bits(float value)
{
    return (rkre_fp32){.value = value}.bits;
}

/* Conversions to 16 bits round to nearest, ties to even. */
float rkre_fp16_to_float(uint16_t bits);
uint16_t rkre_fp16_from_float(float value);
uint16_t rkre_bf16_from_float(float value);

/* Element `index` of a dense array. int4 holds the even element in the low nibble. */
double rkre_dtype_load(rkre_dtype type, const void *array, uint64_t index);

#endif

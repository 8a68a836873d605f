/* The arithmetic of the DPU and the PPU. Values travel as doubles, which hold every integer and
 * every product that these blocks form exactly. */
#ifndef RKRE_NPU_MODEL_NUMBER_H
#define RKRE_NPU_MODEL_NUMBER_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "core/dtype.h"

static inline bool rkre_is_real(rkre_dtype type)
{
    return type == RKRE_FP16 || type == RKRE_BF16 || type == RKRE_FP32 || type == RKRE_TF32;
}

static inline bool rkre_is_half(int64_t type)
{
    return type == RKRE_FP16 || type == RKRE_BF16;
}

/* NaN gives `low`. */
static inline double rkre_clamp(double value, double low, double high)
{
    value = value > low ? value : low;
    return value < high ? value : high;
}

static inline double rkre_saturate_int32(double value)
{
    return rkre_clamp(value, INT32_MIN, INT32_MAX);
}

/* To the nearest integer, ties to even, below 2^51. The addition pushes the fraction out. */
static inline double rkre_round_even(double value)
{
    return (value + 0x1.8p52) - 0x1.8p52;
}

static inline double rkre_round(double value, bool ties_away)
{
    double even = rkre_round_even(value);
    return (ties_away & (fabs(value - even) == 0.5)) ? value + copysign(0.5, value) : even;
}

/* The factor of a right shift. */
static inline double rkre_shift_factor(int64_t shift)
{
    return shift ? ldexp(1, (int)-shift) : 1;
}

/* A 32-bit or a 16-bit operand in a register. */
static inline double rkre_operand32(int64_t bits, bool real)
{
    return real ? (double)rkre_fp32_of_bits((uint32_t)bits) : (double)(int32_t)(uint32_t)bits;
}

/* `type` has 16 bits. */
static inline double rkre_operand_of(int64_t bits, rkre_dtype type)
{
    return rkre_dtype_load(type, &(uint16_t){(uint16_t)bits}, 0);
}

static inline double rkre_operand16(int64_t bits, bool real)
{
    return real ? (double)rkre_fp16_to_float((uint16_t)bits) : (double)(int16_t)(uint16_t)bits;
}

#endif

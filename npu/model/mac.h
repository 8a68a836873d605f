/* The multiply-accumulate array, a run of channels at a time, in plain C and in vectors. These
 * files use no library, so that they build alone for any architecture. */
#ifndef RKRE_NPU_MODEL_MAC_H
#define RKRE_NPU_MODEL_MAC_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum {
    RKRE_RUN = 32,         /* channels whose products are summed before any rounding */
    RKRE_PANEL = 16,       /* pixels taken together */
    RKRE_KERNEL_STEP = 8,  /* kernels come in multiples of this */
    RKRE_MAX_KERNELS = 64, /* in one call */
    /* A run's sum is exact in a double while the spans of its operands add up to no more: 53 bits,
     * less 11 for each significand and 5 for the carries. */
    RKRE_EXACT_SPAN = 26,
};

/* Features are [channel][pixel], and as integers [pair of channels][pixel][2]. Weights are
 * [kernel][channel]. The sums of kernel n start at sums[n * stride]. */
typedef struct rkre_mac {
    const char *name;
    /* `count` is a multiple of RKRE_RUN. */
    void (*widen_int8)(const uint8_t *bytes, size_t count, int16_t *wide);
    /* Returns the span: how far the exponents of the values other than 0 lie apart. */
    unsigned (*widen_fp16)(const uint8_t *bytes, size_t count, double *wide);
    /* Operands must fit 8 bits. */
    void (*add_integers)(const int16_t *features, const int16_t *weights, size_t kernels,
                         int32_t *sums, size_t stride);
    /* Sums the run in a double, in order, rounds it to fp32, and adds it in fp32. */
    void (*add_reals)(const double *features, const double *weights, size_t kernels, float *sums,
                      size_t stride);
} rkre_mac;

/* Those that this processor can run, fastest first, then NULL. The last is the plain one. */
const rkre_mac *rkre_mac_available(size_t index);
/* NULL where the processor lacks the instructions. */
const rkre_mac *rkre_mac_avx2(void);
const rkre_mac *rkre_mac_avx512(void);
const rkre_mac *rkre_mac_neon(void);

/* add_reals for fp16 operands of any span: each run's sum is exact before it is rounded. */
void rkre_mac_add_exactly(const rkre_mac *mac, const double *features, const double *weights,
                          size_t kernels, float *sums, size_t stride);
/* For 16-bit integers, laid out as reals, whose sums pass 32 bits. */
void rkre_mac_add_wide(const double *features, const double *weights, size_t kernels, double *sums,
                       size_t stride);

/* The span of fp16 values, from their greatest magnitude and their least magnitude minus one
 * (which turns a zero into the greatest number). Subnormals count as exponent 1. */
static inline unsigned rkre_fp16_span(unsigned greatest, unsigned least_minus_one)
{
    unsigned high = greatest >> 10, low = (least_minus_one + 1) >> 10;
    low = low ? low : 1;
    return high > low ? high - low : 0;
}

static inline float rkre_half_to_float(uint16_t half)
{
    uint32_t bits = (uint32_t)(half & 0x7fff) << 13;
    float value;
    if (bits >= 0x7c00U << 13)
        bits |= 0x7f800000;
    memcpy(&value, &bits, sizeof value);
    /* A subnormal is scaled from an integer, since arithmetic on subnormal floats is slow. */
    value = bits < 0x400U << 13 ? (float)(half & 0x3ff) * 0x1p-24F : value * 0x1p112F;
    return half & 0x8000 ? -value : value;
}

#endif

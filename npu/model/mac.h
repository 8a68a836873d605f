/* The multiply-accumulate array, a run of channels at a time, in plain C and in vectors. These
 * files use no library, so that they build alone for any architecture. */
#ifndef RKRE_NPU_MODEL_MAC_H
#define RKRE_NPU_MODEL_MAC_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum {
    RKRE_RUN = 32,        /* channels whose products are summed before any rounding */
    RKRE_PANEL = 16,      /* kernels taken together */
    RKRE_PIXEL_STEP = 12, /* a path may round the pixels of a run up to a multiple of this */
    /* A run's sum is exact in a double while the spans of its operands add up to no more: 53 bits,
     * less 11 for each significand and 5 for the carries. */
    RKRE_EXACT_SPAN = 26,
};

/* One run of channels under one tap, for a panel of kernels and some pixels. Operands are int16_t
 * for add_integers, and otherwise double. */
typedef struct rkre_run {
    const void *features;  /* [slot][pitch] */
    const uint32_t *slots; /* of each pixel */
    size_t pitch, pixels;
    size_t channels;     /* an even number */
    const void *weights; /* [channel][kernel], and as integers [pair of channels][kernel][2] */
    void *sums;          /* [pixel][kernel] */
} rkre_run;

typedef struct rkre_mac {
    const char *name;
    /* `count` is a multiple of 16. */
    void (*widen_int8)(const uint8_t *bytes, size_t count, int16_t *wide);
    /* `count` is a multiple of 8. Returns the span: how far the exponents of the values other than
     * 0 lie apart. */
    unsigned (*widen_fp16)(const uint8_t *bytes, size_t count, double *wide);
    /* Operands must fit 8 bits. Sums are int32_t. */
    void (*add_integers)(const rkre_run *run);
    /* Sums the run in a double, in order, rounds it to fp32, and adds it to sums of fp32. */
    void (*add_reals)(const rkre_run *run);
} rkre_mac;

/* Those that this processor can run, fastest first, then NULL. The last is the plain one. */
const rkre_mac *rkre_mac_available(size_t index);
/* NULL where the processor lacks the instructions. */
const rkre_mac *rkre_mac_avx2(void);
const rkre_mac *rkre_mac_avx512(void);
const rkre_mac *rkre_mac_neon(void);

/* add_reals for fp16 operands of any span: each run's sum is exact before it is rounded. `spans`
 * are those of the slots, and `span` is that of the weights. */
void rkre_mac_add_exactly(const rkre_mac *mac, const rkre_run *run, const uint8_t *spans,
                          unsigned span);
/* For 16-bit integers, laid out as reals, whose sums pass 32 bits and are doubles. */
void rkre_mac_add_wide(const rkre_run *run);

static inline const double *rkre_run_reals(const rkre_run *run, size_t pixel)
{
    return (const double *)run->features + run->slots[pixel] * run->pitch;
}

static inline const int16_t *rkre_run_integers(const rkre_run *run, size_t pixel)
{
    return (const int16_t *)run->features + run->slots[pixel] * run->pitch;
}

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

/* The plain reference for the array, and the choice among implementations. */
#include "npu/model/mac.h"

#include <math.h>

static void widen_int8(const uint8_t *bytes, size_t count, int16_t *wide)
{
    for (size_t i = 0; i < count; i++)
        wide[i] = (int16_t)((bytes[i] ^ 0x80) - 0x80);
}

static unsigned widen_fp16(const uint8_t *bytes, size_t count, double *wide)
{
    uint16_t greatest = 0, least = UINT16_MAX;
    for (size_t i = 0; i < count; i++) {
        uint16_t half;
        memcpy(&half, bytes + i * sizeof half, sizeof half);
        wide[i] = rkre_half_to_float(half);
        uint16_t magnitude = half & 0x7fff, below = (uint16_t)(magnitude - 1);
        greatest = magnitude > greatest ? magnitude : greatest;
        least = below < least ? below : least;
    }
    return rkre_fp16_span(greatest, least);
}

static void add_integers(const int16_t *features, const int16_t *weights, size_t kernels,
                         int32_t *sums, size_t stride)
{
    for (size_t n = 0; n < kernels; n++)
        for (size_t c = 0; c < RKRE_RUN; c++)
            for (size_t p = 0; p < RKRE_PANEL; p++)
                sums[n * stride + p] +=
                    features[(c / 2 * RKRE_PANEL + p) * 2 + c % 2] * weights[n * RKRE_RUN + c];
}

static void sum_run(const double *features, const double *kernel, double run[RKRE_PANEL])
{
    for (size_t p = 0; p < RKRE_PANEL; p++)
        run[p] = 0;
    for (size_t c = 0; c < RKRE_RUN; c++)
        for (size_t p = 0; p < RKRE_PANEL; p++)
            run[p] += features[c * RKRE_PANEL + p] * kernel[c];
}

static void add_reals(const double *features, const double *weights, size_t kernels, float *sums,
                      size_t stride)
{
    for (size_t n = 0; n < kernels; n++) {
        double run[RKRE_PANEL];
        sum_run(features, weights + n * RKRE_RUN, run);
        for (size_t p = 0; p < RKRE_PANEL; p++)
            sums[n * stride + p] += (float)run[p];
    }
}

void rkre_mac_add_wide(const double *features, const double *weights, size_t kernels, double *sums,
                       size_t stride)
{
    for (size_t n = 0; n < kernels; n++) {
        double run[RKRE_PANEL];
        sum_run(features, weights + n * RKRE_RUN, run);
        for (size_t p = 0; p < RKRE_PANEL; p++)
            sums[n * stride + p] += run[p];
    }
}

/* Rounds high + low to fp32 once. An inexact double is first made odd, so that it cannot pass for
 * a tie. */
static float round_sum(double high, double low)
{
    double sum = high + low, from_low = sum - high;
    double error = (high - (sum - from_low)) + (low - from_low);
    uint64_t bits;
    memcpy(&bits, &sum, sizeof bits);
    if (error != 0 && !(bits & 1))
        bits = (error > 0) == (sum > 0) ? bits + 1 : bits - 1;
    memcpy(&sum, &bits, sizeof sum);
    return (float)sum;
}

/* Products of fp16 values are multiples of 2^-48 below 2^32. Cut at 2^-8, each half of a run's sum
 * fits a double. */
static float exact_run(const double *pixel, const double *kernel)
{
    double high = 0, low = 0;
    for (size_t c = 0; c < RKRE_RUN; c++) {
        double product = pixel[c * RKRE_PANEL] * kernel[c];
        double top = (product + 0x1.8p44) - 0x1.8p44;
        high += top;
        low += product - top;
    }
    return round_sum(high, low);
}

/* No less than the span of one run. */
static int span_of(const double *values, size_t step)
{
    int high = 0, low = INT16_MAX;
    for (size_t c = 0; c < RKRE_RUN; c++) {
        uint64_t bits;
        memcpy(&bits, &values[c * step], sizeof bits);
        int exponent = (int)(bits >> 52 & 0x7ff);
        high = exponent > high ? exponent : high;
        low = exponent && exponent < low ? exponent : low;
    }
    return high > low ? high - low : 0;
}

void rkre_mac_add_exactly(const rkre_mac *mac, const double *features, const double *weights,
                          size_t kernels, float *sums, size_t stride)
{
    float runs[RKRE_MAX_KERNELS][RKRE_PANEL];
    int pixel_span[RKRE_PANEL];
    memset(runs, 0, kernels * sizeof runs[0]);
    mac->add_reals(features, weights, kernels, runs[0], RKRE_PANEL);
    for (size_t p = 0; p < RKRE_PANEL; p++)
        pixel_span[p] = span_of(features + p, RKRE_PANEL);
    for (size_t n = 0; n < kernels; n++) {
        const double *kernel = weights + n * RKRE_RUN;
        int room = RKRE_EXACT_SPAN - span_of(kernel, 1);
        for (size_t p = 0; p < RKRE_PANEL; p++) {
            if (pixel_span[p] > room && isfinite(runs[n][p]))
                runs[n][p] = exact_run(features + p, kernel);
            sums[n * stride + p] += runs[n][p];
        }
    }
}

const rkre_mac *rkre_mac_available(size_t index)
{
    static const rkre_mac plain = {"plain", widen_int8, widen_fp16, add_integers, add_reals};
    const rkre_mac *all[] = {rkre_mac_avx512(), rkre_mac_avx2(), rkre_mac_neon(), &plain};
    for (size_t i = 0; i < sizeof all / sizeof all[0]; i++)
        if (all[i] && index-- == 0)
            return all[i];
    return NULL;
}

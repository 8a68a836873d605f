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

static void add_integers(const rkre_run *run)
{
    const int16_t *weights = run->weights;
    int32_t *sums = run->sums;
    for (size_t p = 0; p < run->pixels; p++, sums += RKRE_PANEL) {
        const int16_t *pixel = rkre_run_integers(run, p);
        for (size_t c = 0; c < run->channels; c++)
            for (size_t n = 0; n < RKRE_PANEL; n++)
                sums[n] += pixel[c] * weights[(c / 2 * RKRE_PANEL + n) * 2 + c % 2];
    }
}

static void sum_run(const rkre_run *run, size_t pixel, double sums[RKRE_PANEL])
{
    const double *features = rkre_run_reals(run, pixel), *weights = run->weights;
    for (size_t n = 0; n < RKRE_PANEL; n++)
        sums[n] = 0;
    for (size_t c = 0; c < run->channels; c++)
        for (size_t n = 0; n < RKRE_PANEL; n++)
            sums[n] += features[c] * weights[c * RKRE_PANEL + n];
}

static void add_reals(const rkre_run *run)
{
    float *sums = run->sums;
    for (size_t p = 0; p < run->pixels; p++, sums += RKRE_PANEL) {
        double part[RKRE_PANEL];
        sum_run(run, p, part);
        for (size_t n = 0; n < RKRE_PANEL; n++)
            sums[n] += (float)part[n];
    }
}

void rkre_mac_add_wide(const rkre_run *run)
{
    double *sums = run->sums;
    for (size_t p = 0; p < run->pixels; p++, sums += RKRE_PANEL) {
        double part[RKRE_PANEL];
        sum_run(run, p, part);
        for (size_t n = 0; n < RKRE_PANEL; n++)
            sums[n] += part[n];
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
static void add_exact_run(const rkre_run *run, size_t pixel, const float *before)
{
    const double *features = rkre_run_reals(run, pixel), *weights = run->weights;
    float *sums = (float *)run->sums + pixel * RKRE_PANEL;
    double high[RKRE_PANEL] = {0}, low[RKRE_PANEL] = {0};
    for (size_t c = 0; c < run->channels; c++) {
        for (size_t n = 0; n < RKRE_PANEL; n++) {
            double product = features[c] * weights[c * RKRE_PANEL + n];
            double top = (product + 0x1.8p44) - 0x1.8p44;
            high[n] += top;
            low[n] += product - top;
        }
    }
    for (size_t n = 0; n < RKRE_PANEL; n++)
        sums[n] = before[n] + (isfinite(high[n]) ? round_sum(high[n], low[n]) : (float)high[n]);
}

void rkre_mac_add_exactly(const rkre_mac *mac, const rkre_run *run, const uint8_t *spans,
                          unsigned span)
{
    for (size_t first = 0; first < run->pixels; first += RKRE_PIXEL_STEP) {
        rkre_run part = *run;
        float before[RKRE_PIXEL_STEP][RKRE_PANEL];
        unsigned inexact = 0;
        part.slots += first;
        part.sums = (float *)run->sums + first * RKRE_PANEL;
        part.pixels = run->pixels - first < RKRE_PIXEL_STEP ? run->pixels - first : RKRE_PIXEL_STEP;
        for (size_t p = 0; p < part.pixels; p++)
            inexact |= (unsigned)(span + spans[part.slots[p]] > RKRE_EXACT_SPAN) << p;
        if (inexact)
            memcpy(before, part.sums, sizeof before);
        mac->add_reals(&part);
        for (size_t p = 0; inexact >> p; p++)
            if (inexact >> p & 1)
                add_exact_run(&part, p, before[p]);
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

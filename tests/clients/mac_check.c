/* Compares each vector path of the model that this processor runs with the plain one, and prints
 * the names of those that are equal. mk/model.mk adds the model's own sources. */
#include <math.h>
#include <stdbool.h>
#include <stdio.h>

#include "npu/model/lines.h"

enum {
    ROUNDS = 100,
    PIXELS = 2 * RKRE_PIXEL_STEP,
    SUMS = PIXELS * RKRE_PANEL,
    FEATURES = PIXELS * RKRE_RUN,
    VALUES = FEATURES + RKRE_PANEL * RKRE_RUN,
    TYPES = 6,
    STEPS = 32,
};

/* What one path makes of some bytes: features first, then weights. */
typedef struct outcome {
    int16_t integers[VALUES];
    unsigned spans[2];
    int32_t integer_sums[SUMS];
    uint8_t stored[TYPES][SUMS * 4];
    float real_sums[2][SUMS];
    double reals[VALUES];
    double steps[STEPS][SUMS];
} outcome;

static void multiply(const rkre_mac *mac, const uint8_t *bytes, const uint32_t *slots, outcome *out)
{
    uint8_t spans[PIXELS];
    for (int i = 0; i < SUMS; i++) {
        out->integer_sums[i] = i;
        out->real_sums[0][i] = out->real_sums[1][i] = (float)i / 7;
    }
    mac->widen_int8(bytes, VALUES, out->integers);
    out->spans[0] = mac->widen_fp16(bytes, FEATURES, out->reals);
    out->spans[1] = mac->widen_fp16(bytes + 2 * FEATURES, VALUES - FEATURES, out->reals + FEATURES);
    rkre_run run = {out->integers,    slots,        RKRE_RUN,
                    PIXELS,           RKRE_RUN - 2, out->integers + FEATURES,
                    out->integer_sums};
    mac->add_integers(&run);
    run.features = out->reals;
    run.weights = out->reals + FEATURES;
    run.sums = out->real_sums[0];
    mac->add_reals(&run);
    run.sums = out->real_sums[1];
    memset(spans, (int)out->spans[0], sizeof spans);
    rkre_mac_add_exactly(mac, &run, spans, out->spans[1]);
}

/* The next step, which starts from the same values as every other. */
static double *fresh(outcome *out, size_t *step)
{
    return memcpy(out->steps[(*step)++], out->reals, sizeof out->steps[0]);
}

static void process(const rkre_line_ops *lines, const uint8_t *bytes, const uint32_t *slots,
                    outcome *out)
{
    static const rkre_dtype types[TYPES] = {RKRE_INT8, RKRE_INT16, RKRE_INT32,
                                            RKRE_FP16, RKRE_BF16,  RKRE_FP32};
    const double *others = out->reals + FEATURES;
    float singles[2 * SUMS];
    size_t step = 0;
    lines->store(RKRE_FP32, out->reals, singles, 2 * SUMS);
    for (size_t i = 0; i < TYPES; i++) {
        lines->load(types[i], bytes, out->steps[step], SUMS);
        lines->store(types[i], out->steps[step++], out->stored[i], SUMS);
    }
    lines->store(RKRE_FP16, out->steps[TYPES - 1], out->stored[3], SUMS);
    for (rkre_alu alu = 0; alu <= RKRE_ALU_CEIL; alu++)
        lines->operate(alu, (rkre_line_operands){others, alu % 2}, fresh(out, &step), SUMS);
    for (int real = 0; real < 2; real++) {
        rkre_hold hold = {real, 0.5, 0.125};
        rkre_converter converter = {3, 0.75, -2, real};
        rkre_taps taps = {singles, singles + SUMS, slots, 2, 1, real};
        lines->settle(&hold, fresh(out, &step), SUMS);
        lines->multiply(&hold, true, (rkre_line_operands){others, true}, NULL, fresh(out, &step),
                        SUMS);
        lines->multiply(&hold, false, (rkre_line_operands){others, false}, real ? NULL : others,
                        fresh(out, &step), SUMS);
        lines->convert(&converter, fresh(out, &step), SUMS);
        double *windows = fresh(out, &step);
        lines->add_taps(&taps, fresh(out, &step), windows, SUMS - RKRE_PANEL);
    }
    lines->add_terms(others, others, fresh(out, &step), SUMS);
    lines->clamp(0, 6, fresh(out, &step), SUMS);
}

static void compute(const rkre_mac *mac, const uint8_t *bytes, outcome *out)
{
    uint32_t slots[PIXELS];
    for (uint32_t i = 0; i < PIXELS; i++)
        slots[i] = i * 7 % PIXELS;
    multiply(mac, bytes, slots, out);
    process(rkre_line_ops_beside(mac), bytes, slots, out);
}

static bool same(double a, double b)
{
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

static bool equal(const outcome *a, const outcome *b)
{
    bool all = !memcmp(a, b, offsetof(outcome, real_sums));
    for (int i = 0; i < VALUES; i++)
        all &= same(a->reals[i], b->reals[i]);
    for (int i = 0; i < 2 * SUMS; i++)
        all &= same(a->real_sums[i / SUMS][i % SUMS], b->real_sums[i / SUMS][i % SUMS]);
    for (int i = 0; i < STEPS * SUMS; i++)
        all &= same(a->steps[i / SUMS][i % SUMS], b->steps[i / SUMS][i % SUMS]);
    return all;
}

/* Rounds take turns: any bits, finite values, subnormals, a narrow range, and mostly zeros. */
static void fill(uint8_t *bytes, int round, uint64_t *seed)
{
    static const uint16_t kept[] = {0xffff, 0xfbff, 0x83ff, 0x8fff, 0xc001};
    for (int i = 0; i < VALUES; i++) {
        *seed = *seed * 6364136223846793005U + 1442695040888963407U;
        uint16_t half = (uint16_t)(*seed >> 40) & kept[round % 5];
        half |= round % 5 == 3 ? 0x3000 : 0;
        memcpy(bytes + i * sizeof half, &half, sizeof half);
    }
}

int main(void)
{
    static outcome expected, got;
    static uint8_t bytes[2 * VALUES + 1];
    size_t plain = 0;
    while (rkre_mac_available(plain + 1))
        plain++;
    for (size_t i = 0; i < plain; i++) {
        const rkre_mac *mac = rkre_mac_available(i);
        uint64_t seed = 1;
        for (int round = 0; round < ROUNDS; round++) {
            fill(bytes + round % 2, round, &seed);
            compute(rkre_mac_available(plain), bytes + round % 2, &expected);
            compute(mac, bytes + round % 2, &got);
            if (!equal(&expected, &got)) {
                fprintf(stderr, "%s differs in round %d\n", mac->name, round);
                return 1;
            }
        }
        puts(mac->name);
    }
    return 0;
}

/* Compares each vector path of the model's array that this processor runs with the plain one, and
 * prints the names of those that are equal. mk/model.mk adds the array's own sources. */
#include <math.h>
#include <stdbool.h>
#include <stdio.h>

#include "npu/model/mac.h"

enum {
    ROUNDS = 200,
    KERNELS = 32,
    STRIDE = 3 * RKRE_PANEL,
    FEATURES = RKRE_RUN * RKRE_PANEL,
    VALUES = FEATURES + KERNELS * RKRE_RUN,
};

/* What one path makes of some bytes: features first, then weights. */
typedef struct outcome {
    int16_t integers[VALUES];
    double reals[VALUES];
    unsigned spans[2];
    int32_t integer_sums[KERNELS * STRIDE];
    float real_sums[KERNELS * STRIDE];
} outcome;

static void compute(const rkre_mac *mac, const uint8_t *bytes, outcome *out)
{
    for (int i = 0; i < KERNELS * STRIDE; i++) {
        out->integer_sums[i] = i;
        out->real_sums[i] = (float)i / 7;
    }
    mac->widen_int8(bytes, VALUES, out->integers);
    out->spans[0] = mac->widen_fp16(bytes, FEATURES, out->reals);
    out->spans[1] = mac->widen_fp16(bytes + 2 * FEATURES, VALUES - FEATURES, out->reals + FEATURES);
    mac->add_integers(out->integers, out->integers + FEATURES, KERNELS, out->integer_sums, STRIDE);
    mac->add_reals(out->reals, out->reals + FEATURES, KERNELS, out->real_sums, STRIDE);
    rkre_mac_add_exactly(mac, out->reals, out->reals + FEATURES, KERNELS,
                         out->real_sums + RKRE_PANEL, STRIDE);
}

static bool same(double a, double b)
{
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

static bool equal(const outcome *a, const outcome *b)
{
    bool all = !memcmp(a->integers, b->integers, sizeof a->integers) &&
               !memcmp(a->integer_sums, b->integer_sums, sizeof a->integer_sums) &&
               !memcmp(a->spans, b->spans, sizeof a->spans);
    for (int i = 0; i < VALUES; i++)
        all &= same(a->reals[i], b->reals[i]);
    for (int i = 0; i < KERNELS * STRIDE; i++)
        all &= same(a->real_sums[i], b->real_sums[i]);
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

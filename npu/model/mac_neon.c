/* The array in NEON, which every 64-bit ARM processor has. Each lane is a kernel. */
#include "npu/model/mac.h"

#if defined(__aarch64__)
#include <arm_neon.h>

/* Unrolled, the arrays of sums live in registers. */
#define UNROLLED _Pragma("GCC unroll 16") for

static void widen_int8(const uint8_t *bytes, size_t count, int16_t *wide)
{
    for (size_t i = 0; i < count; i += 8)
        vst1q_s16(wide + i, vmovl_s8(vreinterpret_s8_u8(vld1_u8(bytes + i))));
}

static unsigned widen_fp16(const uint8_t *bytes, size_t count, double *wide)
{
    uint16x4_t greatest = vdup_n_u16(0), least = vdup_n_u16(UINT16_MAX);
    for (size_t i = 0; i < count; i += 4) {
        uint16x4_t halves = vreinterpret_u16_u8(vld1_u8(bytes + 2 * i));
        float32x4_t singles = vcvt_f32_f16(vreinterpret_f16_u16(halves));
        vst1q_f64(wide + i, vcvt_f64_f32(vget_low_f32(singles)));
        vst1q_f64(wide + i + 2, vcvt_high_f64_f32(singles));
        uint16x4_t magnitudes = vand_u16(halves, vdup_n_u16(0x7fff));
        greatest = vmax_u16(greatest, magnitudes);
        least = vmin_u16(least, vsub_u16(magnitudes, vdup_n_u16(1)));
    }
    return rkre_fp16_span(vmaxv_u16(greatest), vminv_u16(least));
}

/* Four pixels at a time. */
static void add_integers(const rkre_run *run)
{
    const int16_t *weights = run->weights;
    int32_t *sums = run->sums;
    for (size_t p = 0; p < run->pixels; p += 4, sums += 4 * RKRE_PANEL) {
        const int16_t *pixels[4];
        int32x4_t sum[16];
        UNROLLED (size_t i = 0; i < 4; i++)
            pixels[i] = rkre_run_integers(run, p + i);
        UNROLLED (size_t i = 0; i < 16; i++)
            sum[i] = vld1q_s32(sums + i * 4);
        for (size_t c = 0; c < run->channels; c += 2) {
            UNROLLED (size_t i = 0; i < 16; i++) {
                int16x4x2_t kernels = vld2_s16(weights + c * RKRE_PANEL + i % 4 * 8);
                sum[i] = vmlal_n_s16(sum[i], kernels.val[0], pixels[i / 4][c]);
                sum[i] = vmlal_n_s16(sum[i], kernels.val[1], pixels[i / 4][c + 1]);
            }
        }
        UNROLLED (size_t i = 0; i < 16; i++)
            vst1q_s32(sums + i * 4, sum[i]);
    }
}

/* Two pixels at a time. */
static void add_reals(const rkre_run *run)
{
    const double *weights = run->weights;
    float *sums = run->sums;
    for (size_t p = 0; p < run->pixels; p += 2, sums += 2 * RKRE_PANEL) {
        const double *pixels[] = {rkre_run_reals(run, p), rkre_run_reals(run, p + 1)};
        float64x2_t part[16];
        UNROLLED (size_t i = 0; i < 16; i++)
            part[i] = vdupq_n_f64(0);
        for (size_t c = 0; c < run->channels; c++) {
            UNROLLED (size_t i = 0; i < 16; i++)
                part[i] = vfmaq_n_f64(part[i], vld1q_f64(weights + c * RKRE_PANEL + i % 8 * 2),
                                      pixels[i / 8][c]);
        }
        UNROLLED (size_t i = 0; i < 16; i++)
            vst1_f32(sums + i * 2, vadd_f32(vld1_f32(sums + i * 2), vcvt_f32_f64(part[i])));
    }
}

const rkre_mac *rkre_mac_neon(void)
{
    static const rkre_mac mac = {"neon", widen_int8, widen_fp16, add_integers, add_reals};
    return &mac;
}
#else
const rkre_mac *rkre_mac_neon(void)
{
    return NULL;
}
#endif

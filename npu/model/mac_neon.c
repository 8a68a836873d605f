/* The array in NEON, which every 64-bit ARM processor has. Each lane is a pixel. */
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

static void add_integers(const int16_t *features, const int16_t *weights, size_t kernels,
                         int32_t *sums, size_t stride)
{
    for (size_t n = 0; n < kernels; n += 4, weights += 4 * RKRE_RUN, sums += 4 * stride) {
        int32x4_t sum[16];
        UNROLLED (size_t i = 0; i < 16; i++)
            sum[i] = vld1q_s32(sums + i / 4 * stride + i % 4 * 4);
        for (size_t c = 0; c < RKRE_RUN; c += 2) {
            UNROLLED (size_t i = 0; i < 16; i++) {
                int16x4x2_t pixels = vld2_s16(features + c * RKRE_PANEL + i % 4 * 8);
                const int16_t *pair = weights + i / 4 * RKRE_RUN + c;
                sum[i] = vmlal_n_s16(sum[i], pixels.val[0], pair[0]);
                sum[i] = vmlal_n_s16(sum[i], pixels.val[1], pair[1]);
            }
        }
        UNROLLED (size_t i = 0; i < 16; i++)
            vst1q_s32(sums + i / 4 * stride + i % 4 * 4, sum[i]);
    }
}

/* Four kernels by eight pixels. */
static void add_tile(const double *features, const double *weights, float *sums, size_t stride)
{
    float64x2_t run[16];
    UNROLLED (size_t i = 0; i < 16; i++)
        run[i] = vdupq_n_f64(0);
    for (size_t c = 0; c < RKRE_RUN; c++) {
        UNROLLED (size_t i = 0; i < 16; i++)
            run[i] = vfmaq_n_f64(run[i], vld1q_f64(features + c * RKRE_PANEL + i % 4 * 2),
                                 weights[i / 4 * RKRE_RUN + c]);
    }
    UNROLLED (size_t i = 0; i < 16; i++) {
        float *sum = sums + i / 4 * stride + i % 4 * 2;
        vst1_f32(sum, vadd_f32(vld1_f32(sum), vcvt_f32_f64(run[i])));
    }
}

static void add_reals(const double *features, const double *weights, size_t kernels, float *sums,
                      size_t stride)
{
    for (size_t n = 0; n < kernels; n += 4)
        for (size_t p = 0; p < RKRE_PANEL; p += 8)
            add_tile(features + p, weights + n * RKRE_RUN, sums + n * stride + p, stride);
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

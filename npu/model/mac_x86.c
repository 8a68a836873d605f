/* The array in AVX2 and AVX-512. Each lane is a pixel, and weights are broadcast. */
#include "npu/model/mac.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,fma,f16c")))
#define AVX512 __attribute__((target("avx2,fma,f16c,avx512f,avx512bw,avx512vnni")))
/* Unrolled, the arrays of sums live in registers. */
#define UNROLLED _Pragma("GCC unroll 8") for

static int32_t pair_at(const int16_t *weights)
{
    int32_t pair;
    memcpy(&pair, weights, sizeof pair);
    return pair;
}

AVX2 static void widen_int8(const uint8_t *bytes, size_t count, int16_t *wide)
{
    for (size_t i = 0; i < count; i += 16) {
        __m128i narrow = _mm_loadu_si128((const void *)(bytes + i));
        _mm256_storeu_si256((void *)(wide + i), _mm256_cvtepi8_epi16(narrow));
    }
}

AVX2 static unsigned least_lane(__m256i lanes)
{
    __m128i half = _mm_min_epu16(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256(lanes, 1));
    return (unsigned)_mm_extract_epi16(_mm_minpos_epu16(half), 0);
}

AVX2 static unsigned span_of(const uint8_t *bytes, size_t count)
{
    __m256i ones = _mm256_set1_epi16(-1), greatest = _mm256_setzero_si256(), least = ones;
    for (size_t i = 0; i < count; i += 16) {
        __m256i halves = _mm256_loadu_si256((const void *)(bytes + 2 * i));
        __m256i magnitudes = _mm256_and_si256(halves, _mm256_set1_epi16(0x7fff));
        greatest = _mm256_max_epu16(greatest, magnitudes);
        least = _mm256_min_epu16(least, _mm256_add_epi16(magnitudes, ones));
    }
    return rkre_fp16_span(0xffff - least_lane(_mm256_xor_si256(greatest, ones)), least_lane(least));
}

AVX2 static unsigned widen_fp16_avx2(const uint8_t *bytes, size_t count, double *wide)
{
    for (size_t i = 0; i < count; i += 8) {
        __m256 singles = _mm256_cvtph_ps(_mm_loadu_si128((const void *)(bytes + 2 * i)));
        _mm256_storeu_pd(wide + i, _mm256_cvtps_pd(_mm256_castps256_ps128(singles)));
        _mm256_storeu_pd(wide + i + 4, _mm256_cvtps_pd(_mm256_extractf128_ps(singles, 1)));
    }
    return span_of(bytes, count);
}

AVX2 static void add_integers_avx2(const int16_t *features, const int16_t *weights, size_t kernels,
                                   int32_t *sums, size_t stride)
{
    for (size_t n = 0; n < kernels; n += 4, weights += 4 * RKRE_RUN, sums += 4 * stride) {
        __m256i sum[8];
        UNROLLED (size_t i = 0; i < 8; i++)
            sum[i] = _mm256_loadu_si256((const void *)(sums + i / 2 * stride + i % 2 * 8));
        for (size_t c = 0; c < RKRE_RUN; c += 2) {
            const __m256i *pixels = (const void *)(features + c * RKRE_PANEL);
            UNROLLED (size_t i = 0; i < 8; i++) {
                __m256i pair = _mm256_set1_epi32(pair_at(weights + i / 2 * RKRE_RUN + c));
                __m256i products = _mm256_madd_epi16(_mm256_loadu_si256(pixels + i % 2), pair);
                sum[i] = _mm256_add_epi32(sum[i], products);
            }
        }
        UNROLLED (size_t i = 0; i < 8; i++)
            _mm256_storeu_si256((void *)(sums + i / 2 * stride + i % 2 * 8), sum[i]);
    }
}

/* Four kernels by eight pixels. */
AVX2 static void add_tile_avx2(const double *features, const double *weights, float *sums,
                               size_t stride)
{
    __m256d run[8];
    UNROLLED (size_t i = 0; i < 8; i++)
        run[i] = _mm256_setzero_pd();
    for (size_t c = 0; c < RKRE_RUN; c++) {
        UNROLLED (size_t i = 0; i < 8; i++)
            run[i] = _mm256_fmadd_pd(_mm256_loadu_pd(features + c * RKRE_PANEL + i % 2 * 4),
                                     _mm256_set1_pd(weights[i / 2 * RKRE_RUN + c]), run[i]);
    }
    UNROLLED (size_t i = 0; i < 8; i++) {
        float *sum = sums + i / 2 * stride + i % 2 * 4;
        _mm_storeu_ps(sum, _mm_add_ps(_mm_loadu_ps(sum), _mm256_cvtpd_ps(run[i])));
    }
}

AVX2 static void add_reals_avx2(const double *features, const double *weights, size_t kernels,
                                float *sums, size_t stride)
{
    for (size_t n = 0; n < kernels; n += 4)
        for (size_t p = 0; p < RKRE_PANEL; p += 8)
            add_tile_avx2(features + p, weights + n * RKRE_RUN, sums + n * stride + p, stride);
}

AVX512 static unsigned widen_fp16_avx512(const uint8_t *bytes, size_t count, double *wide)
{
    for (size_t i = 0; i < count; i += 8) {
        __m256 singles = _mm256_cvtph_ps(_mm_loadu_si128((const void *)(bytes + 2 * i)));
        _mm512_storeu_pd(wide + i, _mm512_cvtps_pd(singles));
    }
    return span_of(bytes, count);
}

AVX512 static void add_integers_avx512(const int16_t *features, const int16_t *weights,
                                       size_t kernels, int32_t *sums, size_t stride)
{
    for (size_t n = 0; n < kernels; n += 8, weights += 8 * RKRE_RUN, sums += 8 * stride) {
        __m512i sum[8];
        UNROLLED (size_t i = 0; i < 8; i++)
            sum[i] = _mm512_loadu_si512(sums + i * stride);
        for (size_t c = 0; c < RKRE_RUN; c += 2) {
            __m512i pixels = _mm512_loadu_si512(features + c * RKRE_PANEL);
            UNROLLED (size_t i = 0; i < 8; i++)
                sum[i] = _mm512_dpwssd_epi32(
                    sum[i], pixels, _mm512_set1_epi32(pair_at(weights + i * RKRE_RUN + c)));
        }
        UNROLLED (size_t i = 0; i < 8; i++)
            _mm512_storeu_si512(sums + i * stride, sum[i]);
    }
}

AVX512 static void add_reals_avx512(const double *features, const double *weights, size_t kernels,
                                    float *sums, size_t stride)
{
    for (size_t n = 0; n < kernels; n += 4, weights += 4 * RKRE_RUN, sums += 4 * stride) {
        __m512d run[8];
        UNROLLED (size_t i = 0; i < 8; i++)
            run[i] = _mm512_setzero_pd();
        for (size_t c = 0; c < RKRE_RUN; c++) {
            UNROLLED (size_t i = 0; i < 8; i++)
                run[i] = _mm512_fmadd_pd(_mm512_loadu_pd(features + c * RKRE_PANEL + i % 2 * 8),
                                         _mm512_set1_pd(weights[i / 2 * RKRE_RUN + c]), run[i]);
        }
        UNROLLED (size_t i = 0; i < 8; i++) {
            float *sum = sums + i / 2 * stride + i % 2 * 8;
            _mm256_storeu_ps(sum, _mm256_add_ps(_mm256_loadu_ps(sum), _mm512_cvtpd_ps(run[i])));
        }
    }
}

/* Every processor with AVX2 and FMA has F16C too. */
const rkre_mac *rkre_mac_avx2(void)
{
    static const rkre_mac mac = {"avx2", widen_int8, widen_fp16_avx2, add_integers_avx2,
                                 add_reals_avx2};
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? &mac : NULL;
}

const rkre_mac *rkre_mac_avx512(void)
{
    static const rkre_mac mac = {"avx512", widen_int8, widen_fp16_avx512, add_integers_avx512,
                                 add_reals_avx512};
    return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vnni") ? &mac : NULL;
}
#else
const rkre_mac *rkre_mac_avx2(void)
{
    return NULL;
}

const rkre_mac *rkre_mac_avx512(void)
{
    return NULL;
}
#endif

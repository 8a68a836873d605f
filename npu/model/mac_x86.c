/* The array in AVX2 and AVX-512. Each lane is a kernel, and features are broadcast. */
#include "npu/model/mac.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,fma,f16c")))
#define AVX512 __attribute__((target("avx2,fma,f16c,avx512f,avx512bw,avx512vnni")))
/* Unrolled, the arrays of sums live in registers. */
#define UNROLLED _Pragma("GCC unroll 12") for
/* AVX2 has just enough registers, if the compiler neither reorders nor reloads. */
#define IN_REGISTER(vector) __asm__("" : "+x"(vector))

static int32_t pair_at(const int16_t *features)
{
    int32_t pair;
    memcpy(&pair, features, sizeof pair);
    return pair;
}

AVX2 static void widen_int8(const uint8_t *bytes, size_t count, int16_t *wide)
{
    for (size_t i = 0; i < count; i += 16) {
        __m128i narrow = _mm_loadu_si128((const void *)(bytes + i));
        _mm256_storeu_si256((void *)(wide + i), _mm256_cvtepi8_epi16(narrow));
    }
}

AVX2 static unsigned least_lane(__m128i lanes)
{
    return (unsigned)_mm_extract_epi16(_mm_minpos_epu16(lanes), 0);
}

AVX2 static unsigned span_of(const uint8_t *bytes, size_t count)
{
    __m128i ones = _mm_set1_epi16(-1), greatest = _mm_setzero_si128(), least = ones;
    for (size_t i = 0; i < count; i += 8) {
        __m128i halves = _mm_loadu_si128((const void *)(bytes + 2 * i));
        __m128i magnitudes = _mm_and_si128(halves, _mm_set1_epi16(0x7fff));
        greatest = _mm_max_epu16(greatest, magnitudes);
        least = _mm_min_epu16(least, _mm_add_epi16(magnitudes, ones));
    }
    return rkre_fp16_span(0xffff - least_lane(_mm_xor_si128(greatest, ones)), least_lane(least));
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

/* Six pixels at a time. */
AVX2 static void add_integers_avx2(const rkre_run *run)
{
    const int16_t *weights = run->weights;
    __m256i *sums = run->sums;
    for (size_t p = 0; p < run->pixels; p += 6, sums += 12) {
        const int16_t *pixels[6];
        __m256i sum[12];
        UNROLLED (size_t i = 0; i < 6; i++)
            pixels[i] = rkre_run_integers(run, p + i);
        UNROLLED (size_t i = 0; i < 12; i++)
            sum[i] = _mm256_loadu_si256(sums + i);
        for (size_t c = 0; c < run->channels; c += 2) {
            const __m256i *kernels = (const void *)(weights + c * RKRE_PANEL);
            UNROLLED (size_t i = 0; i < 12; i++) {
                __m256i pair = _mm256_set1_epi32(pair_at(pixels[i / 2] + c));
                __m256i products = _mm256_madd_epi16(_mm256_loadu_si256(kernels + i % 2), pair);
                sum[i] = _mm256_add_epi32(sum[i], products);
                IN_REGISTER(sum[i]);
            }
        }
        UNROLLED (size_t i = 0; i < 12; i++)
            _mm256_storeu_si256(sums + i, sum[i]);
    }
}

/* Three pixels at a time. */
AVX2 static void add_reals_avx2(const rkre_run *run)
{
    const double *weights = run->weights;
    float *sums = run->sums;
    for (size_t p = 0; p < run->pixels; p += 3, sums += 3 * RKRE_PANEL) {
        const double *pixels[3];
        __m256d part[3][4];
        UNROLLED (size_t i = 0; i < 3; i++)
            pixels[i] = rkre_run_reals(run, p + i);
        UNROLLED (size_t i = 0; i < 12; i++)
            part[i / 4][i % 4] = _mm256_setzero_pd();
        for (size_t c = 0; c < run->channels; c++) {
            UNROLLED (size_t n = 0; n < 4; n++) {
                __m256d kernels = _mm256_loadu_pd(weights + c * RKRE_PANEL + n * 4);
                IN_REGISTER(kernels);
                UNROLLED (size_t i = 0; i < 3; i++)
                    part[i][n] = _mm256_fmadd_pd(kernels, _mm256_set1_pd(pixels[i][c]), part[i][n]);
            }
        }
        UNROLLED (size_t i = 0; i < 12; i++)
            _mm_storeu_ps(sums + i * 4, _mm_add_ps(_mm_loadu_ps(sums + i * 4),
                                                   _mm256_cvtpd_ps(part[i / 4][i % 4])));
    }
}

AVX512 static unsigned widen_fp16_avx512(const uint8_t *bytes, size_t count, double *wide)
{
    for (size_t i = 0; i < count; i += 8) {
        __m256 singles = _mm256_cvtph_ps(_mm_loadu_si128((const void *)(bytes + 2 * i)));
        _mm512_storeu_pd(wide + i, _mm512_cvtps_pd(singles));
    }
    return span_of(bytes, count);
}

/* Twelve pixels at a time. */
AVX512 static void add_integers_avx512(const rkre_run *run)
{
    const int16_t *weights = run->weights;
    int32_t *sums = run->sums;
    for (size_t p = 0; p < run->pixels; p += 12, sums += 12 * RKRE_PANEL) {
        const int16_t *pixels[12];
        __m512i sum[12];
        UNROLLED (size_t i = 0; i < 12; i++) {
            pixels[i] = rkre_run_integers(run, p + i);
            sum[i] = _mm512_loadu_si512(sums + i * RKRE_PANEL);
        }
        for (size_t c = 0; c < run->channels; c += 2) {
            __m512i kernels = _mm512_loadu_si512(weights + c * RKRE_PANEL);
            UNROLLED (size_t i = 0; i < 12; i++)
                sum[i] =
                    _mm512_dpwssd_epi32(sum[i], kernels, _mm512_set1_epi32(pair_at(pixels[i] + c)));
        }
        UNROLLED (size_t i = 0; i < 12; i++)
            _mm512_storeu_si512(sums + i * RKRE_PANEL, sum[i]);
    }
}

/* Six pixels at a time. */
AVX512 static void add_reals_avx512(const rkre_run *run)
{
    const double *weights = run->weights;
    float *sums = run->sums;
    for (size_t p = 0; p < run->pixels; p += 6, sums += 6 * RKRE_PANEL) {
        const double *pixels[6];
        __m512d part[12];
        UNROLLED (size_t i = 0; i < 6; i++)
            pixels[i] = rkre_run_reals(run, p + i);
        UNROLLED (size_t i = 0; i < 12; i++)
            part[i] = _mm512_setzero_pd();
        for (size_t c = 0; c < run->channels; c++) {
            UNROLLED (size_t i = 0; i < 12; i++)
                part[i] = _mm512_fmadd_pd(_mm512_loadu_pd(weights + c * RKRE_PANEL + i % 2 * 8),
                                          _mm512_set1_pd(pixels[i / 2][c]), part[i]);
        }
        UNROLLED (size_t i = 0; i < 12; i++)
            _mm256_storeu_ps(sums + i * 8, _mm256_add_ps(_mm256_loadu_ps(sums + i * 8),
                                                         _mm512_cvtpd_ps(part[i])));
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
    return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                   __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni")
               ? &mac
               : NULL;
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

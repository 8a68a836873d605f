/* Each operation is written once, as loops for the compiler to vectorize, and is compiled once for
 * each instruction set. mk/model.mk gives the flags that this takes. */
#include "npu/model/lines.h"

#include "npu/model/number.h"

#define INLINE static inline __attribute__((always_inline))
#define EACH_PANEL for (size_t first = 0; first < count; first += RKRE_PANEL)
/* Unrolled before it is vectorized, the loop would be taken apart. */
#define EACH_LANE _Pragma("GCC unroll 1") for (size_t lane = 0; lane < RKRE_PANEL; lane++)

enum {
    FP16_NAN = 0x7c01 /* the one that a board writes, in ork-driver's capture */
};

/* The loop is repeated for each type so that the choice of type stays out of it. */
#define LOAD(kind, expression)                                                                     \
    for (size_t i = 0; i < count; i++) {                                                           \
        kind element;                                                                              \
        memcpy(&element, (const uint8_t *)elements + i * sizeof element, sizeof element);          \
        values[i] = (expression);                                                                  \
    }

INLINE void load(rkre_dtype type, const void *restrict elements, double *restrict values,
                 size_t count)
{
    switch (type) {
    case RKRE_INT8:
        LOAD(int8_t, element);
        break;
    case RKRE_INT16:
        LOAD(int16_t, element);
        break;
    case RKRE_INT32:
        LOAD(int32_t, element);
        break;
    case RKRE_FP16:
        LOAD(uint16_t, rkre_half_to_float(element));
        break;
    case RKRE_BF16:
        LOAD(uint16_t, rkre_fp32_of_bits((uint32_t)element << 16));
        break;
    default:
        LOAD(float, element);
        break;
    }
}

#define STORE(kind, expression)                                                                    \
    for (size_t i = 0; i < count; i++) {                                                           \
        double value = values[i];                                                                  \
        kind element = (kind)(expression);                                                         \
        memcpy((uint8_t *)elements + i * sizeof element, &element, sizeof element);                \
    }

/* Processors differ in the NaN that they make, so each type has its own. */
INLINE void store(rkre_dtype type, const double *restrict values, void *restrict elements,
                  size_t count)
{
    switch (type) {
    case RKRE_INT8:
        STORE(int8_t, (int32_t)rkre_clamp(value, INT8_MIN, INT8_MAX));
        break;
    case RKRE_INT16:
        STORE(int16_t, (int32_t)rkre_clamp(value, INT16_MIN, INT16_MAX));
        break;
    case RKRE_INT32:
        STORE(int32_t, rkre_saturate_int32(value));
        break;
    case RKRE_FP16:
        STORE(uint16_t, isnan(value) ? FP16_NAN : rkre_fp16_from_float((float)value));
        break;
    case RKRE_BF16:
        STORE(uint16_t, rkre_bf16_from_float(isnan(value) ? NAN : (float)value));
        break;
    default:
        STORE(float, isnan(value) ? NAN : value);
        break;
    }
}

#define OPERATE(expression)                                                                        \
    EACH_PANEL                                                                                     \
    {                                                                                              \
        const double *restrict from = operands.values + (operands.repeat ? 0 : first);             \
        EACH_LANE                                                                                  \
        {                                                                                          \
            double value = values[first + lane], operand = from[lane];                             \
            (void)operand;                                                                         \
            values[first + lane] = (expression);                                                   \
        }                                                                                          \
    }

INLINE void operate(rkre_alu alu, rkre_line_operands operands, double *restrict values,
                    size_t count)
{
    switch (alu) {
    case RKRE_ALU_MAX:
        OPERATE(value < operand ? operand : value);
        break;
    case RKRE_ALU_MIN:
        OPERATE(value > operand ? operand : value);
        break;
    case RKRE_ALU_ADD:
        OPERATE(value + operand);
        break;
    case RKRE_ALU_DIVIDE:
        OPERATE(value / operand);
        break;
    case RKRE_ALU_SUBTRACT:
        OPERATE(value - operand);
        break;
    case RKRE_ALU_ABS:
        OPERATE(fabs(value));
        break;
    case RKRE_ALU_NEGATE:
        OPERATE(-value);
        break;
    case RKRE_ALU_FLOOR:
        OPERATE(floor(value));
        break;
    default:
        OPERATE(ceil(value));
        break;
    }
}

INLINE double held(rkre_hold hold, bool real, double value)
{
    if (real)
        return (float)value;
    return rkre_round_even(
        rkre_saturate_int32(value * (value < 0 ? hold.negative : hold.positive)));
}

INLINE void settle(const rkre_hold *given, double *values, size_t count)
{
    rkre_hold hold = *given;
    for (size_t i = 0; hold.real && i < count; i++)
        values[i] = held(hold, true, values[i]);
    for (size_t i = 0; !hold.real && i < count; i++)
        values[i] = held(hold, false, values[i]);
}

INLINE void multiply(const rkre_hold *given, bool prelu, rkre_line_operands operands,
                     const double *given_addends, double *restrict values, size_t count)
{
    rkre_hold hold = *given;
    double addends[RKRE_PANEL];
    EACH_LANE
    addends[lane] = given_addends ? given_addends[lane] : -0.0;
#define PRODUCT(real) held(hold, real, value *operand + addends[lane])
    if (hold.real && prelu) {
        OPERATE(value < 0 ? PRODUCT(true) : value + addends[lane]);
    } else if (hold.real) {
        OPERATE(PRODUCT(true));
    } else if (prelu) {
        OPERATE(held(hold, false, value * (value < 0 ? operand : 1) + addends[lane]));
    } else {
        OPERATE(PRODUCT(false));
    }
}

INLINE void add_terms(const double *terms, const double *restrict factors, double *restrict values,
                      size_t count)
{
    rkre_line_operands operands = {terms, false};
    OPERATE(rkre_saturate_int32(value + operand * factors[lane]));
}

INLINE void clamp(double low, double high, double *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        double value = values[i] <= low ? low : values[i];
        values[i] = value <= high ? value : high;
    }
}

INLINE double converted(rkre_converter how, bool ties_away, double value)
{
    return rkre_saturate_int32(rkre_round((value + how.before) * how.scale, ties_away) + how.after);
}

INLINE void convert(const rkre_converter *given, double *values, size_t count)
{
    rkre_converter how = *given;
    for (size_t i = 0; how.ties_away && i < count; i++)
        values[i] = converted(how, true, values[i]);
    for (size_t i = 0; !how.ties_away && i < count; i++)
        values[i] = converted(how, false, values[i]);
}

/* Half a panel, which AVX2 holds in one register. */
typedef float eight __attribute__((vector_size(32), aligned(4)));

/* fp32 holds each product exactly, and any kernel's sum of int8 products too. */
INLINE void add_taps(const rkre_taps *given, double *restrict values, double *restrict windows,
                     size_t count)
{
    rkre_taps taps = *given;
    EACH_PANEL
    {
        const eight *weights = (const eight *)taps.weights;
        const uint32_t *slot = taps.slots + first / RKRE_PANEL;
        eight low = {0}, high = {0}, low_window = {0}, high_window = {0};
        for (size_t tap = 0; tap < taps.count; tap++, weights += 2, slot += taps.pitch) {
            const eight *features = (const eight *)taps.features + 2 * (size_t)*slot;
            low += features[0] * weights[0];
            high += features[1] * weights[1];
            low_window += features[0];
            high_window += features[1];
        }
        load(RKRE_FP32, (eight[]){low, high}, values + first, RKRE_PANEL);
        if (!taps.real)
            load(RKRE_FP32, (eight[]){low_window, high_window}, windows + first, RKRE_PANEL);
    }
}

/* The operations for one target, given its loads and stores. */
// NOLINTBEGIN(bugprone-macro-parentheses): `target` is an attribute
#define LINES(name, target, loader, storer)                                                        \
    target static void name##_load(rkre_dtype type, const void *from, double *to, size_t count)    \
    {                                                                                              \
        loader(type, from, to, count);                                                             \
    }                                                                                              \
    target static void name##_store(rkre_dtype type, const double *from, void *to, size_t count)   \
    {                                                                                              \
        storer(type, from, to, count);                                                             \
    }                                                                                              \
    target static void name##_operate(rkre_alu alu, rkre_line_operands with, double *to,           \
                                      size_t count)                                                \
    {                                                                                              \
        operate(alu, with, to, count);                                                             \
    }                                                                                              \
    target static void name##_settle(const rkre_hold *hold, double *to, size_t count)              \
    {                                                                                              \
        settle(hold, to, count);                                                                   \
    }                                                                                              \
    target static void name##_multiply(const rkre_hold *hold, bool prelu, rkre_line_operands with, \
                                       const double *addends, double *to, size_t count)            \
    {                                                                                              \
        multiply(hold, prelu, with, addends, to, count);                                           \
    }                                                                                              \
    target static void name##_add_terms(const double *terms, const double *factors, double *to,    \
                                        size_t count)                                              \
    {                                                                                              \
        add_terms(terms, factors, to, count);                                                      \
    }                                                                                              \
    target static void name##_clamp(double low, double high, double *to, size_t count)             \
    {                                                                                              \
        clamp(low, high, to, count);                                                               \
    }                                                                                              \
    target static void name##_convert(const rkre_converter *how, double *to, size_t count)         \
    {                                                                                              \
        convert(how, to, count);                                                                   \
    }                                                                                              \
    target static void name##_add_taps(const rkre_taps *taps, double *to, double *windows,         \
                                       size_t count)                                               \
    {                                                                                              \
        add_taps(taps, to, windows, count);                                                        \
    }                                                                                              \
    static const rkre_line_ops name = {name##_load,   name##_store,    name##_operate,             \
                                       name##_settle, name##_multiply, name##_add_terms,           \
                                       name##_clamp,  name##_convert,  name##_add_taps}
// NOLINTEND(bugprone-macro-parentheses)

LINES(plain, , load, store);

#if defined(__x86_64__)
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,f16c")))

AVX2 INLINE void load_f16c(rkre_dtype type, const void *elements, double *values, size_t count)
{
    if (type != RKRE_FP16) {
        load(type, elements, values, count);
        return;
    }
    for (size_t i = 0; i < count; i += 4) {
        __m128i halves = _mm_loadl_epi64((const void *)((const uint8_t *)elements + 2 * i));
        _mm256_storeu_pd(values + i, _mm256_cvtps_pd(_mm_cvtph_ps(halves)));
    }
}

AVX2 INLINE void store_f16c(rkre_dtype type, const double *values, void *elements, size_t count)
{
    if (type != RKRE_FP16) {
        store(type, values, elements, count);
        return;
    }
    for (size_t i = 0; i < count; i += 8) {
        __m256 singles = _mm256_set_m128(_mm256_cvtpd_ps(_mm256_loadu_pd(values + i + 4)),
                                         _mm256_cvtpd_ps(_mm256_loadu_pd(values + i)));
        __m128i halves = _mm256_cvtps_ph(singles, _MM_FROUND_TO_NEAREST_INT);
        __m128i nans =
            _mm_cmpgt_epi16(_mm_and_si128(halves, _mm_set1_epi16(0x7fff)), _mm_set1_epi16(0x7c00));
        _mm_storeu_si128((void *)((uint8_t *)elements + 2 * i),
                         _mm_blendv_epi8(halves, _mm_set1_epi16(FP16_NAN), nans));
    }
}

LINES(avx2, AVX2, load_f16c, store_f16c);

#define AVX512 __attribute__((target("avx2,f16c,avx512f,avx512bw,avx512dq,avx512vl")))

AVX512 INLINE void load_512(rkre_dtype type, const void *elements, double *values, size_t count)
{
    const uint8_t *bytes = elements;
    if (type != RKRE_FP16 && type != RKRE_INT8)
        load(type, elements, values, count);
    for (size_t i = 0; type == RKRE_FP16 && i < count; i += 8)
        _mm512_storeu_pd(values + i, _mm512_cvtps_pd(_mm256_cvtph_ps(
                                         _mm_loadu_si128((const void *)(bytes + 2 * i)))));
    for (size_t i = 0; type == RKRE_INT8 && i < count; i += 8)
        _mm512_storeu_pd(values + i, _mm512_cvtepi32_pd(_mm256_cvtepi8_epi32(
                                         _mm_loadl_epi64((const void *)(bytes + i)))));
}

AVX512 INLINE void store_512(rkre_dtype type, const double *values, void *elements, size_t count)
{
    if (type != RKRE_INT8)
        store_f16c(type, values, elements, count);
    for (size_t i = 0; type == RKRE_INT8 && i < count; i += 8) {
        __m512d held = _mm512_max_pd(_mm512_loadu_pd(values + i), _mm512_set1_pd(INT8_MIN));
        held = _mm512_min_pd(held, _mm512_set1_pd(INT8_MAX));
        _mm_storel_epi64((void *)((uint8_t *)elements + i),
                         _mm256_cvtepi32_epi8(_mm512_cvttpd_epi32(held)));
    }
}

LINES(avx512, AVX512, load_512, store_512);
#endif

const rkre_line_ops *rkre_line_ops_beside(const rkre_mac *mac)
{
#if defined(__x86_64__)
    if (mac == rkre_mac_avx512())
        return &avx512;
    if (mac == rkre_mac_avx2())
        return &avx2;
#endif
    (void)mac;
    return &plain;
}

INLINE void copy_each(uint8_t *to, size_t to_pitch, const uint8_t *from, size_t from_pitch,
                      size_t size, size_t count)
{
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * to_pitch, from + i * from_pitch, size);
}

/* A constant size is a move or two. */
void rkre_copy_atoms(uint8_t *to, size_t to_pitch, const uint8_t *from, size_t from_pitch,
                     size_t size, size_t count)
{
    if (to_pitch == size && from_pitch == size)
        memcpy(to, from, size * count);
    else if (size == 16)
        copy_each(to, to_pitch, from, from_pitch, 16, count);
    else if (size == 32)
        copy_each(to, to_pitch, from, from_pitch, 32, count);
    else if (size == 8)
        copy_each(to, to_pitch, from, from_pitch, 8, count);
    else if (size == 2)
        copy_each(to, to_pitch, from, from_pitch, 2, count);
    else if (size == 1)
        copy_each(to, to_pitch, from, from_pitch, 1, count);
    else
        copy_each(to, to_pitch, from, from_pitch, size, count);
}

/* The few 16-byte operations that packing needs, for each instruction set. */
#ifndef RKRE_SYNTH_VECTOR_H
#define RKRE_SYNTH_VECTOR_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Sizes must be known where these are compiled, so that vectors stay in registers. */
#define VECTOR_INLINE static inline __attribute__((always_inline))

enum {
    VECTOR_BYTES = 16
};

#if defined(__SSE2__)
#include <emmintrin.h>
#define VECTOR_INSTRUCTIONS "SSE2"
#define VECTOR_BETTER_TARGET "avx2"
typedef __m128i vector;

/* Interleaves the elements of `a` and `b`, which have `size` bytes each. */
VECTOR_INLINE void vector_zip(size_t size, vector a, vector b, vector out[2])
{
    if (size == 1) {
        out[0] = _mm_unpacklo_epi8(a, b);
        out[1] = _mm_unpackhi_epi8(a, b);
    } else if (size == 2) {
        out[0] = _mm_unpacklo_epi16(a, b);
        out[1] = _mm_unpackhi_epi16(a, b);
    } else {
        out[0] = _mm_unpacklo_epi32(a, b);
        out[1] = _mm_unpackhi_epi32(a, b);
    }
}

/* Each byte gets its low nibble from `low`, and its high one from the low nibble of `high`. */
VECTOR_INLINE vector vector_nibbles(vector low, vector high)
{
    vector mask = _mm_set1_epi8(0x0f);
    return _mm_or_si128(_mm_and_si128(low, mask), _mm_slli_epi16(_mm_and_si128(high, mask), 4));
}

/* The same from neighbours, of which there are 32. */
VECTOR_INLINE vector vector_load_nibbles(const uint8_t *from)
{
    vector a = _mm_loadu_si128((const vector *)from), b = _mm_loadu_si128((const vector *)from + 1);
    vector even = _mm_set1_epi16(0x00ff);
    return vector_nibbles(_mm_packus_epi16(_mm_and_si128(a, even), _mm_and_si128(b, even)),
                          _mm_packus_epi16(_mm_srli_epi16(a, 8), _mm_srli_epi16(b, 8)));
}

#elif defined(__ARM_NEON)
#include <arm_neon.h>
#define VECTOR_INSTRUCTIONS "NEON"
typedef uint8x16_t vector;

VECTOR_INLINE void vector_zip(size_t size, vector a, vector b, vector out[2])
{
    if (size == 1) {
        uint8x16x2_t pair = vzipq_u8(a, b);
        out[0] = pair.val[0];
        out[1] = pair.val[1];
    } else if (size == 2) {
        uint16x8x2_t pair = vzipq_u16(vreinterpretq_u16_u8(a), vreinterpretq_u16_u8(b));
        out[0] = vreinterpretq_u8_u16(pair.val[0]);
        out[1] = vreinterpretq_u8_u16(pair.val[1]);
    } else {
        uint32x4x2_t pair = vzipq_u32(vreinterpretq_u32_u8(a), vreinterpretq_u32_u8(b));
        out[0] = vreinterpretq_u8_u32(pair.val[0]);
        out[1] = vreinterpretq_u8_u32(pair.val[1]);
    }
}

VECTOR_INLINE vector vector_nibbles(vector low, vector high)
{
    return vsliq_n_u8(low, high, 4);
}

VECTOR_INLINE vector vector_load_nibbles(const uint8_t *from)
{
    uint8x16x2_t halves = vld2q_u8(from);
    return vector_nibbles(halves.val[0], halves.val[1]);
}

#else
#define VECTOR_INSTRUCTIONS "portable C"
typedef struct vector {
    uint8_t bytes[VECTOR_BYTES];
} vector;

VECTOR_INLINE void vector_zip(size_t size, vector a, vector b, vector out[2])
{
    uint8_t *to = (uint8_t *)out;
    for (size_t at = 0; at < VECTOR_BYTES; at += size) {
        memcpy(to + 2 * at, a.bytes + at, size);
        memcpy(to + 2 * at + size, b.bytes + at, size);
    }
}

VECTOR_INLINE vector vector_nibbles(vector low, vector high)
{
    for (size_t i = 0; i < VECTOR_BYTES; i++)
        low.bytes[i] = (uint8_t)((low.bytes[i] & 0x0f) | high.bytes[i] << 4);
    return low;
}

VECTOR_INLINE vector vector_load_nibbles(const uint8_t *from)
{
    vector result;
    for (size_t i = 0; i < VECTOR_BYTES; i++)
        result.bytes[i] = (uint8_t)((from[2 * i] & 0x0f) | from[2 * i + 1] << 4);
    return result;
}
#endif

VECTOR_INLINE vector vector_load(const uint8_t *from)
{
    vector value;
    memcpy(&value, from, sizeof value);
    return value;
}

VECTOR_INLINE void vector_store(uint8_t *to, vector value)
{
    memcpy(to, &value, sizeof value);
}

#endif

#include "synth/pack.h"

#include "core/util.h"
#include "synth/vector.h"

/* Source rows are often a power of two apart and so share cache sets. A strip of them is first
 * copied to the stack, where they do not. On the way, rows of 4 or 8 bits are merged into rows of
 * 16-bit cells, as the squares of wider cells fit the registers. */
enum {
    STRIP_BYTES = 256, /* of each source row */
    STRIP_ROWS = 32,
    MAX_MERGED = 4,
    CACHE_LINE = 64,
    /* A smaller matrix is likely in the cache, and prefetching it only costs time. */
    PREFETCH_FROM = 4 << 20,
};

const char *rkre_pack_instructions(void)
{
    return VECTOR_INSTRUCTIONS;
}

static size_t source_bytes(unsigned bits, size_t elements)
{
    return bits == 4 ? elements : elements * bits / 8;
}

/* What is left of `total` from `first` on, but at most `most`. */
static size_t left_of(size_t total, size_t first, size_t most)
{
    return first < total ? RKRE_MIN(total - first, most) : 0;
}

static bool is_large(const rkre_blocks *b)
{
    return b->channels * b->pitch > PREFETCH_FROM;
}

static size_t cell_bytes(unsigned bits)
{
    return bits == 32 ? 4 : 2;
}

static size_t strip_pitch(unsigned bits)
{
    return bits < 16 ? 2 * STRIP_BYTES : STRIP_BYTES;
}

/* Zipping the first half of the rows with the second, log2(count) times, transposes a square. */
VECTOR_INLINE void transpose_square(unsigned bits, const uint8_t *from, uint8_t *to,
                                    size_t to_pitch)
{
    const size_t size = cell_bytes(bits), count = VECTOR_BYTES / size;
    const int rounds = __builtin_ctz((unsigned)count);
    vector rows[VECTOR_BYTES / 2], next[VECTOR_BYTES / 2];
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        rows[i] = vector_load(from + i * strip_pitch(bits));
#pragma GCC unroll 3
    for (int round = 0; round < rounds; round++) {
#pragma GCC unroll 4
        for (size_t i = 0; i < count / 2; i++)
            vector_zip(size, rows[i], rows[i + count / 2], &next[2 * i]);
#pragma GCC unroll 8
        for (size_t i = 0; i < count; i++)
            rows[i] = next[i];
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        vector_store(to + i * to_pitch, rows[i]);
}

/* Blocks lie far apart, where no hardware prefetcher looks, so each fetches one that is `ahead`. */
VECTOR_INLINE void transpose_block(unsigned bits, const rkre_blocks *b, const uint8_t *strip,
                                   uint8_t *block, size_t ahead)
{
    const size_t size = cell_bytes(bits), count = VECTOR_BYTES / size;
    const size_t line_bytes = b->channel_group * bits / 8;
    for (size_t line = 0; line < b->group; line += count, block += count * line_bytes) {
#pragma GCC unroll 4
        for (size_t at = 0; at < line_bytes; at += VECTOR_BYTES) {
            for (size_t i = 0; ahead && i < count * VECTOR_BYTES; i += CACHE_LINE)
                __builtin_prefetch(block + ahead + at * count + i, 1);
            transpose_square(bits, strip + at / size * strip_pitch(bits) + line * size, block + at,
                             line_bytes);
        }
    }
}

VECTOR_INLINE void merge_vectors(unsigned bits, const uint8_t *from, size_t pitch, uint8_t *to)
{
    vector first = vector_load(from), cells[2];
    if (bits >= 16) {
        vector_store(to, first);
        return;
    }
    vector second = vector_load(from + pitch);
    if (bits == 4) {
        first = vector_nibbles(first, second);
        second = vector_nibbles(vector_load(from + 2 * pitch), vector_load(from + 3 * pitch));
    }
    vector_zip(1, first, second, cells);
    vector_store(to, cells[0]);
    vector_store(to + VECTOR_BYTES, cells[1]);
}

VECTOR_INLINE void merge_rows(unsigned bits, const uint8_t *from, size_t pitch, size_t ahead,
                              uint8_t *to)
{
    const size_t merged = cell_bytes(bits) * 8 / bits, growth = strip_pitch(bits) / STRIP_BYTES;
    for (size_t line = 0; line < STRIP_BYTES; line += CACHE_LINE) {
        for (size_t row = 0; ahead && row < merged; row++)
            __builtin_prefetch(from + row * pitch + ahead + line, 0, 2);
#pragma GCC unroll 4
        for (size_t at = 0; at < CACHE_LINE; at += VECTOR_BYTES)
            merge_vectors(bits, from + line + at, pitch, to + (line + at) * growth);
    }
}

VECTOR_INLINE void load_strip(unsigned bits, const rkre_blocks *b, const uint8_t *source,
                              size_t channel, size_t line, uint8_t *strip)
{
    const size_t merged = cell_bytes(bits) * 8 / bits, end = channel + b->channel_group;
    size_t first = source_bytes(bits, line), row_bytes = source_bytes(bits, b->lines);
    size_t bytes = left_of(row_bytes, first, STRIP_BYTES);
    size_t ahead = is_large(b) ? left_of(row_bytes, first + STRIP_BYTES, STRIP_BYTES) : 0;
    for (; channel < end; channel += merged, strip += strip_pitch(bits)) {
        size_t rows = left_of(b->channels, channel, merged);
        if (bytes == STRIP_BYTES && rows == merged) {
            merge_rows(bits, source + channel * b->pitch + first, b->pitch, ahead, strip);
            continue;
        }
        uint8_t padded[MAX_MERGED * STRIP_BYTES];
        memset(padded, 0, merged * STRIP_BYTES);
        for (size_t row = 0; row < rows; row++)
            memcpy(padded + row * STRIP_BYTES, source + (channel + row) * b->pitch + first, bytes);
        merge_rows(bits, padded, STRIP_BYTES, 0, strip);
    }
}

VECTOR_INLINE void pack_columns(unsigned bits, size_t channel_group, rkre_blocks b,
                                const uint8_t *source, uint8_t *strip, uint8_t *out)
{
    b.channel_group = channel_group; /* the same number, but known to the compiler */
    const size_t strip_lines = STRIP_BYTES / source_bytes(bits, 1);
    const size_t line_bytes = b.padded_channels * bits / 8;
    const size_t ahead = is_large(&b) ? 2 * b.group : 0;
    for (size_t channel = 0; channel < b.padded_channels; channel += b.channel_group) {
        uint8_t *column = out + channel * b.group * bits / 8;
        for (size_t first = 0; first < b.padded_lines; first += strip_lines) {
            load_strip(bits, &b, source, channel, first, strip);
            size_t end = first + left_of(b.padded_lines, first, strip_lines);
            for (size_t line = first; line < end; line += b.group)
                transpose_block(bits, &b, strip + (line - first) * cell_bytes(bits),
                                column + line * line_bytes,
                                left_of(b.padded_lines, line + b.group, ahead) * line_bytes);
        }
    }
}

VECTOR_INLINE void pack_any_columns(const rkre_blocks *blocks, const uint8_t *source,
                                    uint8_t *strip, uint8_t *out)
{
    if (blocks->bits == 4)
        pack_columns(4, 32, *blocks, source, strip, out);
    else if (blocks->bits == 8)
        pack_columns(8, 32, *blocks, source, strip, out);
    else if (blocks->bits == 16 && blocks->channel_group == 32)
        pack_columns(16, 32, *blocks, source, strip, out);
    else if (blocks->bits == 16)
        pack_columns(16, 16, *blocks, source, strip, out);
    else
        pack_columns(32, 16, *blocks, source, strip, out);
}

#ifdef VECTOR_BETTER_TARGET
/* The same source, in fewer instructions. */
__attribute__((target(VECTOR_BETTER_TARGET))) static void
pack_columns_better(const rkre_blocks *blocks, const uint8_t *source, uint8_t *strip, uint8_t *out)
{
    pack_any_columns(blocks, source, strip, out);
}
#endif

void rkre_pack_columns(const rkre_blocks *blocks, const uint8_t *source, uint8_t *out)
{
    _Alignas(CACHE_LINE) uint8_t strip[STRIP_ROWS * STRIP_BYTES];
#ifdef VECTOR_BETTER_TARGET
    if (__builtin_cpu_supports(VECTOR_BETTER_TARGET)) {
        pack_columns_better(blocks, source, strip, out);
        return;
    }
#endif
    pack_any_columns(blocks, source, strip, out);
}

/* Writes `room` bytes: `count` elements, then zeros. */
static void put_run(unsigned bits, const uint8_t *from, size_t count, uint8_t *to, size_t room)
{
    size_t bytes = (count * bits + 7) / 8;
    if (bits == 4) {
        for (size_t i = 0; i < count / 2; i++)
            to[i] = (uint8_t)((from[2 * i] & 0x0f) | from[2 * i + 1] << 4);
        if (count % 2)
            to[count / 2] = from[count - 1] & 0x0f;
    } else {
        memcpy(to, from, bytes);
    }
    memset(to + bytes, 0, room - bytes);
}

VECTOR_INLINE void copy_runs(const uint8_t *from, size_t pitch, size_t lines, uint8_t *to,
                             size_t room)
{
    for (; lines > 0; lines--, from += pitch, to += room)
        memcpy(to, from, room);
}

/* The sizes of blocks get code of their own, in which each copy is a few vector moves. */
static void put_runs(const rkre_blocks *b, const uint8_t *from, size_t lines, size_t count,
                     uint8_t *to)
{
    size_t room = b->channel_group * b->bits / 8, pitch = b->pitch;
    size_t whole = count == b->channel_group ? room : 0;
    if (b->bits == 4 && whole > 0 && whole % VECTOR_BYTES == 0) {
        for (; lines > 0; lines--, from += pitch, to += room)
            for (size_t at = 0; at < room; at += VECTOR_BYTES)
                vector_store(to + at, vector_load_nibbles(from + 2 * at));
    } else if (whole == 16) {
        copy_runs(from, pitch, lines, to, 16);
    } else if (whole == 32) {
        copy_runs(from, pitch, lines, to, 32);
    } else if (whole == 64) {
        copy_runs(from, pitch, lines, to, 64);
    } else {
        for (; lines > 0; lines--, from += pitch, to += room)
            put_run(b->bits, from, count, to, room);
    }
}

void rkre_pack_rows(const rkre_blocks *blocks, const uint8_t *source, uint8_t *out)
{
    const rkre_blocks b = *blocks; /* a copy, which the stores cannot alias */
    size_t room = b.channel_group * b.bits / 8;
    for (size_t first = 0; first < b.padded_lines; first += b.group) {
        for (size_t channel = 0; channel < b.padded_channels; channel += b.channel_group) {
            size_t count = left_of(b.channels, channel, b.channel_group);
            size_t lines = count ? left_of(b.lines, first, b.group) : 0;
            if (lines > 0)
                put_runs(&b, source + first * b.pitch + source_bytes(b.bits, channel), lines, count,
                         out);
            if (lines < b.group)
                memset(out + lines * room, 0, (b.group - lines) * room);
            out += b.group * room;
        }
    }
}

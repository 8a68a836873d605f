#include "replay/gemm/pack.h"

#include "core/util.h"
#include "replay/gemm/vector.h"

enum {
    /* Source rows are often a power of two apart and so share cache sets. A strip of them is
     * first copied to the stack, where they do not. */
    STRIP_BYTES = 512,
    STRIP_ROWS = 32,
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

/* Zipping the first half of the rows with the second, log2(count) times, transposes a square. */
VECTOR_INLINE void transpose_square(unsigned bits, const uint8_t *from, size_t from_pitch,
                                    uint8_t *to, size_t to_pitch)
{
    const size_t size = bits == 4 ? 1 : bits / 8, count = VECTOR_BYTES / size;
    vector rows[VECTOR_BYTES], next[VECTOR_BYTES];
#pragma GCC unroll 16
    for (size_t i = 0; i < count; i++) {
        if (bits == 4)
            rows[i] = vector_nibbles(vector_load(from + 2 * i * from_pitch),
                                     vector_load(from + (2 * i + 1) * from_pitch));
        else
            rows[i] = vector_load(from + i * from_pitch);
    }
    const int rounds = __builtin_ctz((unsigned)count);
#pragma GCC unroll 4
    for (int round = 0; round < rounds; round++) {
#pragma GCC unroll 8
        for (size_t i = 0; i < count / 2; i++)
            vector_zip(size, rows[i], rows[i + count / 2], &next[2 * i]);
#pragma GCC unroll 16
        for (size_t i = 0; i < count; i++)
            rows[i] = next[i];
    }
#pragma GCC unroll 16
    for (size_t i = 0; i < count; i++)
        vector_store(to + i * to_pitch, rows[i]);
}

VECTOR_INLINE void transpose_as(unsigned bits, const rkre_blocks *blocks, const uint8_t *strip,
                                uint8_t *block)
{
    const size_t size = bits == 4 ? 1 : bits / 8;
    const size_t group = blocks->group, line_bytes = blocks->channel_group * bits / 8;
    for (size_t line = 0; line < group; line += VECTOR_BYTES / size)
        for (size_t at = 0; at < line_bytes; at += VECTOR_BYTES)
            transpose_square(bits, strip + at * 8 / bits * STRIP_BYTES + line * size, STRIP_BYTES,
                             block + line * line_bytes + at, line_bytes);
}

static void transpose_block(const rkre_blocks *blocks, const uint8_t *strip, uint8_t *block)
{
    switch (blocks->bits) {
    case 4:
        transpose_as(4, blocks, strip, block);
        break;
    case 8:
        transpose_as(8, blocks, strip, block);
        break;
    case 16:
        transpose_as(16, blocks, strip, block);
        break;
    default:
        transpose_as(32, blocks, strip, block);
    }
}

static void load_strip(const rkre_blocks *blocks, const uint8_t *source, size_t channel,
                       size_t line, uint8_t *strip)
{
    size_t first = source_bytes(blocks->bits, line);
    size_t bytes = left_of(source_bytes(blocks->bits, blocks->lines), first, STRIP_BYTES);
    size_t rows = left_of(blocks->channels, channel, blocks->channel_group);
    if (bytes < STRIP_BYTES || rows < blocks->channel_group)
        memset(strip, 0, blocks->channel_group * STRIP_BYTES);
    for (size_t row = 0; row < rows; row++)
        memcpy(strip + row * STRIP_BYTES, source + (channel + row) * blocks->pitch + first, bytes);
}

void rkre_pack_columns(const rkre_blocks *blocks, const uint8_t *source, uint8_t *out)
{
    _Alignas(64) uint8_t strip[STRIP_ROWS * STRIP_BYTES];
    unsigned bits = blocks->bits;
    size_t strip_lines = STRIP_BYTES / source_bytes(bits, 1);
    for (size_t channel = 0; channel < blocks->padded_channels; channel += blocks->channel_group) {
        for (size_t first = 0; first < blocks->padded_lines; first += strip_lines) {
            load_strip(blocks, source, channel, first, strip);
            size_t lines = left_of(blocks->padded_lines, first, strip_lines);
            for (size_t line = 0; line < lines; line += blocks->group) {
                uint64_t at =
                    (uint64_t)(first + line) * blocks->padded_channels + channel * blocks->group;
                transpose_block(blocks, strip + source_bytes(bits, line), out + at * bits / 8);
            }
        }
    }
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
    } else if (bytes % VECTOR_BYTES == 0 && bytes <= 4 * (size_t)VECTOR_BYTES) {
        for (size_t at = 0; at < bytes; at += VECTOR_BYTES)
            vector_store(to + at, vector_load(from + at));
    } else {
        memcpy(to, from, bytes);
    }
    if (bytes < room)
        memset(to + bytes, 0, room - bytes);
}

void rkre_pack_rows(const rkre_blocks *blocks, const uint8_t *source, uint8_t *out)
{
    const rkre_blocks b = *blocks; /* a copy, which the stores cannot alias */
    size_t room = b.channel_group * b.bits / 8;
    for (size_t first = 0; first < b.padded_lines; first += b.group) {
        size_t lines = left_of(b.lines, first, b.group);
        for (size_t channel = 0; channel < b.padded_channels; channel += b.channel_group) {
            size_t count = left_of(b.channels, channel, b.channel_group);
            size_t filled = count ? lines : 0, at = first * b.pitch + source_bytes(b.bits, channel);
            for (size_t line = 0; line < filled; line++)
                put_run(b.bits, source + at + line * b.pitch, count, out + line * room, room);
            if (filled < b.group)
                memset(out + filled * room, 0, (b.group - filled) * room);
            out += b.group * room;
        }
    }
}

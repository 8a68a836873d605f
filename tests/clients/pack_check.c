/* Compares the packing kernels of this architecture with the index formula of the weights. */
#include <stdio.h>
#include <stdlib.h>

#include "synth/pack.c" // NOLINT(bugprone-suspicious-include): clients link no library

typedef struct source {
    uint8_t *bytes;
    size_t size; /* of an element */
    bool by_columns;
} source;

static bool element_is_right(const rkre_blocks *b, const source *from, const uint8_t *packed,
                             size_t line, size_t channel)
{
    static const uint8_t zeros[4];
    size_t block =
        line / b->group * (b->padded_channels / b->channel_group) + channel / b->channel_group;
    size_t index =
        (block * b->group + line % b->group) * b->channel_group + channel % b->channel_group;
    size_t row = from->by_columns ? channel : line, column = from->by_columns ? line : channel;
    const uint8_t *expected = zeros;
    if (line < b->lines && channel < b->channels)
        expected = from->bytes + row * b->pitch + column * from->size;
    if (b->bits == 4)
        return (packed[index / 2] >> index % 2 * 4 & 15) == (*expected & 15);
    return memcmp(packed + index * from->size, expected, from->size) == 0;
}

static size_t count_wrong(rkre_blocks b, bool by_columns)
{
    source from = {.size = (b.bits + 7) / 8, .by_columns = by_columns};
    size_t source_size = b.lines * b.channels * from.size, wrong = 0;
    b.pitch = (by_columns ? b.lines : b.channels) * from.size;
    b.padded_lines = rkre_align(b.lines, b.group);
    b.padded_channels = rkre_align(b.channels, b.channel_group);
    size_t packed_size = b.padded_lines * b.padded_channels * b.bits / 8;
    uint8_t *packed = malloc(packed_size);
    from.bytes = malloc(source_size);
    if (!packed || !from.bytes)
        exit(2);
    for (size_t i = 0; i < source_size; i++)
        from.bytes[i] = (uint8_t)(i * 2654435761U >> 13);
    memset(packed, 0xa5, packed_size);
    (by_columns ? rkre_pack_columns : rkre_pack_rows)(&b, from.bytes, packed);
    for (size_t line = 0; line < b.padded_lines; line++)
        for (size_t channel = 0; channel < b.padded_channels; channel++)
            wrong += !element_is_right(&b, &from, packed, line, channel);
    free(packed);
    free(from.bytes);
    return wrong;
}

int main(void)
{
    static const unsigned kinds[][3] = {
        {4, 64, 32}, {8, 32, 32}, {16, 16, 32}, {32, 16, 16}, {8, 16, 32}, {16, 8, 16},
    };
    static const size_t sizes[] = {1, 31, 64, 97, 512, 577};
    size_t cases = 0, wrong = 0;
    for (size_t kind = 0; kind < RKRE_COUNT(kinds); kind++) {
        for (size_t i = 0; i < RKRE_COUNT(sizes) * RKRE_COUNT(sizes); i++, cases += 2) {
            rkre_blocks blocks = {
                .bits = kinds[kind][0],
                .group = kinds[kind][1],
                .channel_group = kinds[kind][2],
                .lines = sizes[i / RKRE_COUNT(sizes)],
                .channels = sizes[i % RKRE_COUNT(sizes)],
            };
            wrong += count_wrong(blocks, false) + count_wrong(blocks, true);
        }
    }
    printf("%s: %zu cases, %zu wrong\n", rkre_pack_instructions(), cases, wrong);
    return wrong != 0;
}

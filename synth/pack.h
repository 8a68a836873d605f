/* Cuts a matrix into the NPU's blocks, with SSE2 or NEON where there is one. It needs libc alone,
 * so that its test can be built for every architecture. */
#ifndef RKRE_SYNTH_GEMM_PACK_H
#define RKRE_SYNTH_GEMM_PACK_H

#include <stddef.h>
#include <stdint.h>

/* A line is a kernel of B or a row of A. The result is
 * [padded_lines / group][padded_channels / channel_group][group][channel_group], padded with zeros.
 * With 4 bits the source has a byte for each element, and the even one goes to the low nibble. */
typedef struct rkre_blocks {
    unsigned bits;
    size_t group, channel_group;
    size_t padded_lines, padded_channels;
    size_t lines, channels; /* that the source has */
    size_t pitch;           /* bytes between the source's rows */
} rkre_blocks;

/* From a source whose rows are the lines. */
void rkre_pack_rows(const rkre_blocks *blocks, const uint8_t *source, uint8_t *out);
/* From a source whose columns are the lines, for the blocks of weights alone: `group` is a power of
 * two from 8 to 64, and `channel_group` is 32, or 16 for tf32 and the RK3566/8's fp16. */
void rkre_pack_columns(const rkre_blocks *blocks, const uint8_t *source, uint8_t *out);

/* "SSE2", "NEON" or "portable C". */
const char *rkre_pack_instructions(void);

#endif

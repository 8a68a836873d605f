/* The regcmd word: target[63:48] value[47:16] offset[15:0]. Header only, for the preloads too. */
#ifndef RKRE_CORE_WORD_H
#define RKRE_CORE_WORD_H

#include <stdbool.h>
#include <stdint.h>

enum {
    RKRE_TARGET_PC = 0x0101,
    RKRE_TARGET_MARKER = 0x0041, /* third word of a trailer */
    RKRE_TARGET_START = 0x0081,  /* last word of a trailer; its value is the enable bitmap */
    RKRE_TARGET_DDMA = 0x0401,   /* for 0x8xxx, on the RV1103/6 and the RK3562 */
};

/* The trailer: link, amount of the next task, marker, start. */
enum {
    RKRE_TRAILER_WORDS = 4,
    RKRE_OFFSET_START = 0x0008,
    RKRE_OFFSET_LINK = 0x0010,
    RKRE_OFFSET_AMOUNT = 0x0014,
};

/* A block is the top hex digit of a register's offset. */
typedef enum rkre_block {
    RKRE_BLOCK_PC,
    RKRE_BLOCK_CNA,
    RKRE_BLOCK_MAC, /* programmed on the RK3566/8 only */
    RKRE_BLOCK_CORE,
    RKRE_BLOCK_DPU,
    RKRE_BLOCK_DPU_RDMA,
    RKRE_BLOCK_PPU,
    RKRE_BLOCK_PPU_RDMA,
    RKRE_BLOCK_COUNT,
} rkre_block;

static inline uint16_t rkre_word_target(uint64_t word)
{
    return (uint16_t)(word >> 48);
}

static inline uint32_t rkre_word_value(uint64_t word)
{
    return (uint32_t)(word >> 16);
}

static inline uint16_t rkre_word_offset(uint64_t word)
{
    return (uint16_t)word;
}

static inline uint64_t rkre_word(uint16_t target, uint16_t offset, uint32_t value)
{
    // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): it misses the cast
    return (uint64_t)target << 48 | (uint64_t)value << 16 | offset;
}

static inline uint64_t rkre_word_with_value(uint64_t word, uint32_t value)
{
    return rkre_word(rkre_word_target(word), rkre_word_offset(word), value);
}

static inline bool rkre_word_is_link(uint64_t word)
{
    return rkre_word_with_value(word, 0) == rkre_word(RKRE_TARGET_PC, RKRE_OFFSET_LINK, 0);
}

static inline bool rkre_word_is_amount(uint64_t word)
{
    return rkre_word_with_value(word, 0) == rkre_word(RKRE_TARGET_PC, RKRE_OFFSET_AMOUNT, 0);
}

static inline bool rkre_word_is_start(uint64_t word)
{
    return rkre_word_with_value(word, 0) == rkre_word(RKRE_TARGET_START, RKRE_OFFSET_START, 0);
}

/* Writes a trailer's first two words: where the next task is, and its amount as PC 0x14 holds it.
 * An amount of 0 ends the chain. The multi-core variants of a program keep a mark above the amount,
 * which stays. */
static inline void rkre_trailer_link(uint64_t *trailer, uint32_t address, uint32_t amount)
{
    uint32_t mark = rkre_word_value(trailer[1]) & 0xffff0000;
    trailer[0] = amount ? rkre_word(RKRE_TARGET_PC, RKRE_OFFSET_LINK, address) : 0;
    trailer[1] = rkre_word(RKRE_TARGET_PC, RKRE_OFFSET_AMOUNT, mark | (amount & 0xffff));
}

/* The target that addresses the block of `offset`, or 0 when no target does. */
static inline uint16_t rkre_offset_target(uint16_t offset)
{
    unsigned block = offset >> 12;
    return block < RKRE_BLOCK_COUNT ? (uint16_t)(0x100U << block | 1) : 0;
}

/* Whether that target addresses the register. */
static inline bool rkre_target_fits(uint16_t target, uint16_t offset)
{
    return target == rkre_offset_target(offset) ||
           (target == RKRE_TARGET_DDMA && offset >> 12 == RKRE_BLOCK_COUNT);
}

/* The bit of `block` in the enable bitmap. */
static inline uint32_t rkre_block_enable(rkre_block block)
{
    return block == RKRE_BLOCK_PC ? 0 : 1U << (block - 1);
}

#endif

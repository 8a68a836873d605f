#include "decode/detect.h"

#include <stdio.h>

enum {
    REGISTERS_PER_BLOCK = RKRE_REGFILE_SPAN / 4,
    /* One or two odd registers are a bug in the program, not another chip. */
    CLEAR_MARGIN = 3,
    /* A task that sets up this many registers of a block is a full one, not a delta. */
    FULL_BLOCK = 24,
    /* So many odd registers, if they are also this share of those written, mean another chip. */
    FOREIGN_REGISTERS = 12,
    FOREIGN_SHARE = 8,
};

typedef struct fit {
    unsigned absent; /* registers written that the dictionary lacks */
    unsigned stray;  /* registers with bits set outside their fields */
    bool skips_mac;  /* a convolution leaves out a block that this SoC needs for one */
    unsigned an_absent, a_stray;
} fit;

void rkre_usage_add(rkre_usage *usage, const rkre_task *task)
{
    for (uint32_t i = 0; i < task->word_count; i++) {
        uint16_t offset = rkre_word_offset(task->words[i]);
        if (offset >> 12 == RKRE_BLOCK_PC || offset % 4 != 0 || !rkre_regfile_holds(offset))
            continue;
        usage->written[offset >> 12][(offset & 0xfff) / 4] = true;
        usage->bits[offset >> 12][(offset & 0xfff) / 4] |= rkre_word_value(task->words[i]);
    }
}

static unsigned written_in(const rkre_usage *usage, rkre_block block)
{
    unsigned count = 0;
    for (unsigned i = 0; i < REGISTERS_PER_BLOCK; i++)
        count += usage->written[block][i];
    return count;
}

static bool has_block(const rkre_dict *dict, rkre_block block)
{
    for (unsigned i = 0; i < REGISTERS_PER_BLOCK; i++)
        if (rkre_dict_at(dict, (uint16_t)(block << 12 | i * 4)))
            return true;
    return false;
}

static fit measure(const rkre_usage *usage, const rkre_dict *dict)
{
    fit result = {0};
    for (unsigned block = 0; block < RKRE_BLOCK_COUNT; block++) {
        for (unsigned i = 0; i < REGISTERS_PER_BLOCK; i++) {
            if (!usage->written[block][i])
                continue;
            unsigned offset = block << 12 | i * 4;
            const rkre_register *reg = rkre_dict_at(dict, (uint16_t)offset);
            if (!reg && result.absent++ == 0)
                result.an_absent = offset;
            if (reg && reg->field_count && (usage->bits[block][i] & ~reg->known_mask) &&
                result.stray++ == 0)
                result.a_stray = offset;
        }
    }
    result.skips_mac = written_in(usage, RKRE_BLOCK_CNA) >= FULL_BLOCK &&
                       written_in(usage, RKRE_BLOCK_MAC) == 0 && has_block(dict, RKRE_BLOCK_MAC);
    return result;
}

static unsigned misfits(fit result)
{
    return result.absent + result.stray + (result.skips_mac ? 2 * CLEAR_MARGIN : 0);
}

static void explain(fit assumed, const rkre_soc *soc, rkre_detection *detection)
{
    char *reason = detection->reason;
    size_t size = sizeof detection->reason;
    const char *better = detection->soc->title;
    if (assumed.skips_mac)
        snprintf(reason, size,
                 "it never writes the 0x2xxx block, which the %s needs and the %s does not have",
                 soc->title, better);
    else if (assumed.absent >= assumed.stray)
        snprintf(
            reason, size,
            "it writes %u registers that the %s does not have, such as 0x%04x, and fits the %s",
            assumed.absent, soc->title, assumed.an_absent, better);
    else
        snprintf(
            reason, size,
            "it sets bits that the %s reserves in %u registers, such as 0x%04x, and fits the %s",
            soc->title, assumed.stray, assumed.a_stray, better);
}

void rkre_detect_soc(const rkre_usage *usage, const rkre_dict *assumed, rkre_detection *detection)
{
    const rkre_soc *soc = rkre_dict_soc(assumed);
    *detection = (rkre_detection){.soc = soc};
    fit own = measure(usage, assumed);
    if (misfits(own) < CLEAR_MARGIN)
        return;

    unsigned least = misfits(own);
    const rkre_soc *other;
    for (size_t id = 0; (other = rkre_soc_at(id)); id++) {
        rkre_dict *dict = rkre_soc_same(other, soc) ? NULL : rkre_dict_load(other, NULL, NULL);
        if (!dict)
            continue;
        unsigned count = misfits(measure(usage, dict));
        rkre_dict_free(dict);
        if (count < least && count + CLEAR_MARGIN <= misfits(own) && 2 * count <= misfits(own)) {
            least = count;
            detection->soc = other;
        }
    }
    unsigned written = 0;
    for (unsigned block = 0; block < RKRE_BLOCK_COUNT; block++)
        written += written_in(usage, (rkre_block)block);
    if (least >= FOREIGN_REGISTERS && least * FOREIGN_SHARE >= written)
        detection->misfits = least;
    if (detection->soc != soc)
        explain(own, soc, detection);
}

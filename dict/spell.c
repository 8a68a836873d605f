#include "dict/spell.h"

#include <inttypes.h>
#include <string.h>

#include "core/word.h"

void rkre_spell_bits(const rkre_field *field, rkre_text *text)
{
    if (field->width > 1)
        rkre_text_printf(text, "%u:", field->low + field->width - 1);
    rkre_text_int(text, field->low);
}

void rkre_spell_value(const rkre_field *field, uint32_t value, rkre_text *text)
{
    int64_t stored = rkre_field_stored(field, value), quantity = rkre_field_quantity(field, value);
    const char *name = rkre_field_value_name(field, rkre_field_get(field, value));
    if (field->kind == RKRE_FIELD_ADDRESS)
        rkre_text_printf(text, "0x%" PRIx64, (uint64_t)quantity);
    else if (name)
        rkre_text_printf(text, "%" PRId64 " (%s)", stored, name);
    else if (quantity != stored)
        rkre_text_printf(text, "%" PRId64 " (%" PRId64 ")", stored, quantity);
    else if (field->kind == RKRE_FIELD_BITS && stored > 9)
        rkre_text_printf(text, "0x%" PRIx64, (uint64_t)stored);
    else
        rkre_text_int(text, stored);
}

void rkre_spell_evidence(const rkre_evidence *evidence, rkre_text *text)
{
    rkre_text_printf(text, "%s (%s, %s%s%s)", evidence->source, evidence->oracle,
                     evidence->confidence, evidence->note[0] ? ": " : "", evidence->note);
}

static const char *spell_block(unsigned block)
{
    static const char *const names[RKRE_BLOCK_COUNT] = {"PC",  "CNA",      "MAC", "CORE",
                                                        "DPU", "DPU_RDMA", "PPU", "PPU_RDMA"};
    return block < RKRE_BLOCK_COUNT ? names[block] : "?";
}

bool rkre_spell_control_word(uint64_t word, rkre_text *text)
{
    if (word == 0) {
        rkre_text_puts(text, "Does nothing: padding, or the link of a chain's last task.");
        return true;
    }
    if (rkre_word_target(word) == RKRE_TARGET_MARKER) {
        rkre_text_puts(text, "The marker, which must come before the start word.");
        return true;
    }
    if (rkre_word_target(word) != RKRE_TARGET_START)
        return false;
    int started = 0;
    rkre_text_puts(text, "The start word. It starts");
    for (unsigned block = RKRE_BLOCK_CNA; block < RKRE_BLOCK_COUNT; block++)
        if (rkre_word_value(word) & rkre_block_enable((rkre_block)block))
            rkre_text_printf(text, "%s %s", started++ ? "," : "", spell_block(block));
    rkre_text_puts(text, started ? "." : " nothing.");
    return true;
}

bool rkre_evidence_is_weak(const rkre_evidence *evidence, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(evidence[i].confidence, "low") != 0)
            return false;
    return true;
}

/* The answer of `rkre reg`, for people and as JSON. */
#include <inttypes.h>

#include "core/output.h"
#include "core/word.h"
#include "dict/lookup.h"
#include "dict/spell.h"

enum {
    MARGIN = 2,
    FIELD_MARGIN = 9,
};

/* Moves `paragraph` to `text`, in lines. */
static void wrap(rkre_text *paragraph, int margin, rkre_text *text)
{
    rkre_put_paragraph(text, "", margin, rkre_text_string(paragraph));
    text->failed |= paragraph->failed;
    rkre_text_free(paragraph);
}

static void add_paragraph(const char *label, const char *body, int margin, rkre_text *text)
{
    if (!body[0])
        return;
    rkre_text paragraph = {0};
    rkre_text_printf(&paragraph, "%s%s", label, body);
    wrap(&paragraph, margin, text);
}

static void add_evidence(const rkre_evidence *evidence, size_t count, rkre_text *text)
{
    rkre_text paragraph = {0};
    for (size_t i = 0; i < count; i++) {
        rkre_text_puts(&paragraph, i ? "; " : "Evidence: ");
        rkre_spell_evidence(&evidence[i], &paragraph);
    }
    wrap(&paragraph, MARGIN, text);
}

static void add_field(const rkre_lookup *lookup, const rkre_field *field, rkre_text *text)
{
    rkre_text line = {0};
    rkre_spell_bits(field, &line);
    rkre_text_printf(&line, "%*s%s", FIELD_MARGIN - MARGIN - (int)line.length, "", field->name);
    if (lookup->has_value) {
        rkre_text_puts(&line, " = ");
        rkre_spell_value(field, lookup->value, &line);
    } else {
        rkre_text_printf(&line, "  %s", rkre_field_kind_name(field->kind));
        for (size_t i = 0; i < field->value_count; i++)
            rkre_text_printf(&line, "%s %" PRIu32 " %s", i ? "," : ":", field->values[i].value,
                             field->values[i].name);
    }
    wrap(&line, MARGIN, text);
    bool guess = field->inferred || rkre_evidence_is_weak(field->evidence, field->evidence_count);
    add_paragraph(guess ? "Unproven: " : "", field->meaning, FIELD_MARGIN, text);
    add_paragraph("Disputed: ", field->dispute, FIELD_MARGIN, text);
}

static bool is_shown(const rkre_lookup *lookup, const rkre_field *field)
{
    return !lookup->field || lookup->field == field;
}

/* The word that writes the value; 0 for a register that no word reaches. */
static uint64_t word_of(const rkre_lookup *lookup)
{
    if (lookup->has_word)
        return rkre_word_with_value(lookup->word, lookup->value);
    uint16_t target = rkre_offset_target(lookup->reg->offset);
    return target ? rkre_word(target, lookup->reg->offset, lookup->value) : 0;
}

static void add_heading(const rkre_lookup *lookup, rkre_text *text)
{
    const rkre_register *reg = lookup->reg;
    rkre_text_printf(text, "0x%04x ", reg->offset);
    rkre_text_safe(text, reg->name);
    if (lookup->has_value)
        rkre_text_printf(text, " = 0x%08" PRIx32, lookup->value);
    if (lookup->has_value && word_of(lookup))
        rkre_text_printf(text, ", word %016" PRIx64, word_of(lookup));
    rkre_text_puts(text, reg->inferred ? " (name inferred)\n" : "\n");
    uint16_t target = rkre_offset_target(reg->offset);
    if (lookup->has_word && rkre_word_target(lookup->word) != target)
        rkre_text_printf(text, "  The word has target 0x%04x, but this register's is 0x%04x.\n",
                         rkre_word_target(lookup->word), target);
}

void rkre_lookup_text(const rkre_lookup *lookup, rkre_text *text)
{
    const rkre_register *reg = lookup->reg;
    if (!reg) {
        rkre_text_printf(text, "%016" PRIx64 "  ", lookup->word);
        rkre_spell_control_word(lookup->word, text);
        rkre_text_puts(text, "\n");
        return;
    }
    add_heading(lookup, text);
    add_paragraph("", reg->meaning, MARGIN, text);
    rkre_text_puts(text, reg->field_count ? "\n" : "");
    for (size_t i = 0; i < reg->field_count; i++)
        if (is_shown(lookup, &reg->fields[i]))
            add_field(lookup, &reg->fields[i], text);
    if (lookup->value & ~reg->known_mask)
        rkre_text_printf(text, "  Bits 0x%08" PRIx32 " are set, and belong to no known field.\n",
                         lookup->value & ~reg->known_mask);
    rkre_text_puts(text, "\n");
    add_paragraph("Disputed: ", reg->dispute, MARGIN, text);
    if (lookup->field)
        add_evidence(lookup->field->evidence, lookup->field->evidence_count, text);
    else
        add_evidence(reg->evidence, reg->evidence_count, text);
}

static void put_evidence(const rkre_evidence *evidence, size_t count, rkre_text *text)
{
    rkre_begin_array(text, "evidence");
    for (const rkre_evidence *e = evidence; count--; e++)
        rkre_put_item(text, RKRE_OBJECT("source", e->source, "oracle", e->oracle, "confidence",
                                        e->confidence, "note", e->note));
    rkre_end_array(text);
}

static void put_field(const rkre_lookup *lookup, const rkre_field *field, rkre_text *text)
{
    rkre_text bits = {0};
    rkre_spell_bits(field, &bits);
    rkre_begin_object(text, NULL);
    rkre_put(text, "name", field->name, "bits", &bits, "kind", rkre_field_kind_name(field->kind));
    if (lookup->has_value) {
        const char *name = rkre_field_value_name(field, rkre_field_get(field, lookup->value));
        rkre_put(text, "value", rkre_field_stored(field, lookup->value), "quantity",
                 rkre_field_quantity(field, lookup->value), "value_name", RKRE_IF(name, name));
    }
    rkre_put(text, "meaning", field->meaning, "dispute", field->dispute, "inferred",
             field->inferred);
    put_evidence(field->evidence, field->evidence_count, text);
    rkre_end_object(text);
    rkre_text_free(&bits);
}

static void put_register(const rkre_lookup *lookup, rkre_text *text)
{
    const rkre_register *reg = lookup->reg;
    rkre_put(text, "register", rkre_hex(reg->offset, 4), "name", reg->name, "block", reg->block);
    if (lookup->has_value)
        rkre_put(text, "value", rkre_hex(lookup->value, 8), "unknown_bits",
                 rkre_hex(lookup->value & ~reg->known_mask, 8));
    rkre_put(text, "meaning", reg->meaning, "dispute", reg->dispute, "inferred", reg->inferred);
    rkre_begin_array(text, "fields");
    for (size_t i = 0; i < reg->field_count; i++)
        if (is_shown(lookup, &reg->fields[i]))
            put_field(lookup, &reg->fields[i], text);
    rkre_end_array(text);
    put_evidence(reg->evidence, reg->evidence_count, text);
}

void rkre_lookup_json(const rkre_lookup *lookup, rkre_text *text)
{
    rkre_begin_object(text, NULL);
    if (lookup->has_word || (lookup->has_value && word_of(lookup)))
        rkre_put(text, "word", rkre_hex_words(&(uint64_t){word_of(lookup)}, 1));
    if (lookup->reg) {
        put_register(lookup, text);
    } else {
        rkre_text meaning = {0};
        rkre_spell_control_word(lookup->word, &meaning);
        rkre_put(text, "register", rkre_null(), "meaning", &meaning);
        rkre_text_free(&meaning);
    }
    rkre_end_line(text);
}

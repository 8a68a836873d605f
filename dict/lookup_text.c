/* The answer of `rkre reg`, for people and as JSON. */
#include <inttypes.h>
#include <string.h>

#include "core/word.h"
#include "dict/lookup.h"
#include "dict/spell.h"

enum {
    LINE_WIDTH = 100,
    MARGIN = 2,
    FIELD_MARGIN = 9,
};

/* Moves `paragraph` to `text`, in lines. A dictionary may be a stranger's, so it is made safe. */
static void wrap(rkre_text *paragraph, int margin, rkre_text *text)
{
    rkre_text safe = {0};
    rkre_text_safe(&safe, rkre_text_string(paragraph));
    text->failed |= paragraph->failed || safe.failed;
    size_t room = (size_t)(LINE_WIDTH - margin);
    const char *rest = rkre_text_string(&safe), *end = rest + safe.length;
    while (rest < end) {
        size_t length = (size_t)(end - rest);
        if (length > room) {
            const char *space = memrchr(rest, ' ', room + 1);
            length = space ? (size_t)(space - rest) : strcspn(rest, " ");
        }
        rkre_text_printf(text, "%*s%.*s\n", margin, "", (int)length, rest);
        rest += length;
        rest += strspn(rest, " ");
    }
    rkre_text_free(&safe);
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

static void put_string(const char *key, const char *string, rkre_text *text)
{
    rkre_text_printf(text, "\"%s\":", key);
    rkre_text_json(text, string);
    rkre_text_puts(text, ",");
}

/* Ends the object of a register or a field. */
static void put_evidence(const rkre_evidence *evidence, size_t count, rkre_text *text)
{
    rkre_text_puts(text, "\"evidence\":[");
    for (size_t i = 0; i < count; i++) {
        rkre_text_puts(text, i ? ",{" : "{");
        put_string("source", evidence[i].source, text);
        put_string("oracle", evidence[i].oracle, text);
        put_string("confidence", evidence[i].confidence, text);
        rkre_text_puts(text, "\"note\":");
        rkre_text_json(text, evidence[i].note);
        rkre_text_puts(text, "}");
    }
    rkre_text_puts(text, "]}");
}

static void put_field(const rkre_lookup *lookup, const rkre_field *field, rkre_text *text)
{
    rkre_text_puts(text, "{");
    put_string("name", field->name, text);
    rkre_text_puts(text, "\"bits\":\"");
    rkre_spell_bits(field, text);
    rkre_text_printf(text, "\",\"kind\":\"%s\",", rkre_field_kind_name(field->kind));
    if (lookup->has_value) {
        const char *name = rkre_field_value_name(field, rkre_field_get(field, lookup->value));
        rkre_text_printf(text, "\"value\":%" PRId64 ",\"quantity\":%" PRId64 ",",
                         rkre_field_stored(field, lookup->value),
                         rkre_field_quantity(field, lookup->value));
        if (name)
            put_string("value_name", name, text);
    }
    put_string("meaning", field->meaning, text);
    put_string("dispute", field->dispute, text);
    rkre_text_printf(text, "\"inferred\":%s,", field->inferred ? "true" : "false");
    put_evidence(field->evidence, field->evidence_count, text);
}

static void put_register(const rkre_lookup *lookup, rkre_text *text)
{
    const rkre_register *reg = lookup->reg;
    rkre_text_printf(text, "\"register\":\"0x%04x\",", reg->offset);
    put_string("name", reg->name, text);
    put_string("block", reg->block, text);
    if (lookup->has_value)
        rkre_text_printf(text,
                         "\"value\":\"0x%08" PRIx32 "\",\"unknown_bits\":\"0x%08" PRIx32 "\",",
                         lookup->value, lookup->value & ~reg->known_mask);
    put_string("meaning", reg->meaning, text);
    put_string("dispute", reg->dispute, text);
    rkre_text_printf(text, "\"inferred\":%s,\"fields\":[", reg->inferred ? "true" : "false");
    for (size_t i = 0, shown = 0; i < reg->field_count; i++) {
        if (!is_shown(lookup, &reg->fields[i]))
            continue;
        rkre_text_puts(text, shown++ ? "," : "");
        put_field(lookup, &reg->fields[i], text);
    }
    rkre_text_puts(text, "],");
    put_evidence(reg->evidence, reg->evidence_count, text);
}

void rkre_lookup_json(const rkre_lookup *lookup, rkre_text *text)
{
    rkre_text_puts(text, "{");
    if (lookup->has_word || (lookup->has_value && word_of(lookup)))
        rkre_text_printf(text, "\"word\":\"%016" PRIx64 "\",", word_of(lookup));
    if (lookup->reg) {
        put_register(lookup, text);
    } else {
        rkre_text_puts(text, "\"register\":null,\"meaning\":\"");
        rkre_spell_control_word(lookup->word, text);
        rkre_text_puts(text, "\"}");
    }
    rkre_text_puts(text, "\n");
}

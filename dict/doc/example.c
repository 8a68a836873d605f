/* The annotated examples. */
#include <inttypes.h>

#include "core/word.h"
#include "dict/doc/writer.h"
#include "dict/spell.h"

#define TABLE_HEAD "| | Word | Register | Fields | Purpose |\n|---|---|---|---|---|\n"

static void put_fields(const rkre_doc_writer *w, const rkre_register *reg, uint32_t value)
{
    rkre_text line = {0};
    for (const rkre_field *field = reg->fields; field < reg->fields + reg->field_count; field++) {
        /* A stored 0 is worth showing where it stands for something else. */
        if (rkre_field_quantity(field, value) == 0 && field->kind != RKRE_FIELD_ADDRESS &&
            !rkre_field_value_name(field, 0))
            continue;
        rkre_text_printf(&line, "%s%s = ", line.length ? ", " : "", field->name);
        rkre_spell_value(field, value, &line);
    }
    rkre_text_puts(&line, line.length ? "" : "0");
    rkre_doc_put_built(w, &line);
}

static void put_word(const rkre_doc_writer *w, size_t index, uint64_t word)
{
    rkre_text_printf(w->out, "| %zu | `%04x %08" PRIx32 " %04x` | ", index, rkre_word_target(word),
                     rkre_word_value(word), rkre_word_offset(word));
    rkre_text role = {0};
    const rkre_register *reg = rkre_dict_at(w->doc->dict, rkre_word_offset(word));
    if (rkre_spell_control_word(word, &role) || !reg) {
        rkre_text_puts(w->out, "| | ");
        rkre_doc_put_built(w, &role);
    } else {
        rkre_doc_put_link(w, reg->name);
        rkre_text_puts(w->out, " | ");
        put_fields(w, reg, rkre_word_value(word));
        rkre_text_puts(w->out, " | ");
        rkre_doc_put_text(w, reg->meaning);
    }
    rkre_text_puts(w->out, " |\n");
}

void rkre_doc_put_example(const rkre_doc_writer *w)
{
    rkre_text_puts(w->out, "## Example program\n\n");
    rkre_doc_put_text(w, w->doc->example_title);
    rkre_text_puts(
        w->out, "\n\nEach word is split into target, value and offset. Fields that are 0 "
                "are left out, and brackets give what a stored number stands for.\n\n" TABLE_HEAD);
    for (size_t i = 0; i < w->doc->example_words; i++)
        put_word(w, i, w->doc->example[i]);
    rkre_text_puts(w->out, "\n");
}

void rkre_doc_put_short_example(const rkre_doc_writer *w, const rkre_doc_example *example)
{
    rkre_text_printf(w->out, "### %s\n\n%s Registers that are 0 are left out.\n\n" TABLE_HEAD,
                     example->heading, example->title);
    for (size_t i = 0; i < example->word_count; i++) {
        const rkre_register *reg = rkre_dict_at(w->doc->dict, rkre_word_offset(example->words[i]));
        if (reg && rkre_word_value(example->words[i]))
            put_word(w, i, example->words[i]);
    }
    rkre_text_puts(w->out, "\n");
}

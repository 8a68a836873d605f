/* The chapter of an operator other than GEMM. */
#include <stdio.h>

#include "core/assets.h"
#include "core/util.h"
#include "dict/doc/writer.h"

static void put_entry(const rkre_doc_writer *w, const rkre_formula_entry *entry)
{
    rkre_text_puts(w->out, "| ");
    if (entry->field) {
        rkre_doc_put_link(w, entry->field->reg->name);
        rkre_text_puts(w->out, " ");
    }
    rkre_doc_put_code(w, entry->field ? entry->field->name : entry->name);
    rkre_text_puts(w->out, " | ");
    if (entry->operand != RKRE_NO_OPERAND)
        rkre_text_printf(w->out, "buffer %s + ", rkre_operand_id_name(entry->operand));
    if (entry->formula)
        rkre_doc_put_code(w, entry->text);
    if (entry->when) {
        rkre_text_puts(w->out, " when ");
        rkre_doc_put_code(w, entry->when_text);
    }
    rkre_text_puts(w->out, entry->learned ? " | Learned. " : " | ");
    rkre_doc_put_text(w, entry->evidence.note);
    rkre_text_puts(w->out, " |\n");
}

static void put_entries(const rkre_doc_writer *w, const rkre_formulas *formulas, bool of_fields)
{
    rkre_text_printf(w->out, "| %s | Formula | Note |\n|---|---|---|\n",
                     of_fields ? "Field" : "Named value");
    for (size_t i = 0; i < formulas->entry_count; i++)
        if ((formulas->entries[i].field != NULL) == of_fields)
            put_entry(w, &formulas->entries[i]);
    rkre_text_puts(w->out, of_fields ? "\nEvery other field is 0.\n\n" : "\n");
}

void rkre_doc_put_operator(const rkre_doc_writer *w, const rkre_doc_operator *op)
{
    char path[64];
    snprintf(path, sizeof path, "dict/doc/%s.md", op->name);
    rkre_text_printf(w->out, "%s\n", rkre_asset(path, NULL));
    put_entries(w, op->formulas, false);
    put_entries(w, op->formulas, true);
    for (size_t i = 0; i < RKRE_COUNT(op->examples); i++)
        if (op->examples[i].words)
            rkre_doc_put_short_example(w, &op->examples[i]);
}

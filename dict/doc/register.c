/* The section of one register in the reference. */
#include <inttypes.h>
#include <string.h>

#include "core/json.h"
#include "dict/doc/writer.h"
#include "dict/spell.h"

/* The letter that stands for a field in the bit diagram. A register has at most 32 fields. */
static char key_of(const rkre_field *field)
{
    return "abcdefghijklmnopqrstuvwxyzABCDEF"[(field - field->reg->fields) % 32];
}

static void put_diagram(const rkre_doc_writer *w, const rkre_register *reg)
{
    char row[] = "........ ........ ........ ........";
    for (const rkre_field *field = reg->fields; field < reg->fields + reg->field_count; field++)
        for (unsigned bit = field->low; bit < field->low + field->width; bit++)
            row[31 - bit + (31 - bit) / 8] = key_of(field);
    rkre_text_printf(w->out, "```bits\n31    24 23    16 15     8 7      0\n%s\n```\n\n", row);
}

static void put_number(const rkre_doc_writer *w, const json_t *number, bool hex)
{
    json_int_t value = json_integer_value(number);
    if (hex && value > 9)
        rkre_text_printf(w->out, "0x%" PRIx64, (uint64_t)value);
    else
        rkre_text_int(w->out, value);
}

static void put_seen(const rkre_doc_writer *w, const json_t *entry, bool hex)
{
    const json_t *commonest = json_object_get(entry, "commonest");
    for (size_t i = 0; i < json_array_size(commonest); i++) {
        rkre_text_puts(w->out, i ? ", " : "");
        put_number(w, json_array_get(commonest, i), hex);
    }
    if (rkre_json_integer(entry, "distinct") <= (json_int_t)json_array_size(commonest))
        return;
    rkre_text_puts(w->out, ", ... (");
    put_number(w, json_object_get(entry, "min"), hex);
    rkre_text_puts(w->out, " to ");
    put_number(w, json_object_get(entry, "max"), hex);
    rkre_text_puts(w->out, ")");
}

static void put_field_meaning(const rkre_doc_writer *w, const rkre_field *field)
{
    rkre_text line = {0};
    rkre_text_puts(&line, field->meaning);
    for (size_t i = 0; i < field->value_count; i++)
        rkre_text_printf(&line, " %" PRIu32 " %s%s", field->values[i].value, field->values[i].name,
                         i + 1 < field->value_count ? "," : ".");
    if (field->scale != 1)
        rkre_text_printf(&line, " Stored in units of %" PRIu32 ".", field->scale);
    rkre_doc_put_built(w, &line);
    if (field->inferred && !field->reg->inferred)
        rkre_text_puts(w->out, " **Inferred.**");
    else if (rkre_evidence_is_weak(field->evidence, field->evidence_count))
        rkre_text_puts(w->out, " **Unproven.**");
}

static void put_fields(const rkre_doc_writer *w, const rkre_register *reg)
{
    rkre_text_puts(w->out, "| | Bits | Field | Kind | Meaning | Values seen |\n"
                           "|---|---|---|---|---|---|\n");
    for (const rkre_field *field = reg->fields; field < reg->fields + reg->field_count; field++) {
        rkre_text_printf(w->out, "| %c | ", key_of(field));
        rkre_spell_bits(field, w->out);
        rkre_text_printf(w->out, " | `%s` | %s%s | ", field->name,
                         rkre_field_kind_name(field->kind), field->written ? ", written" : "");
        put_field_meaning(w, field);
        rkre_text_puts(w->out, " | ");
        put_seen(w, json_object_get(w->seen, field->full_name), field->kind == RKRE_FIELD_BITS);
        rkre_text_puts(w->out, " |\n");
    }
    rkre_text_puts(w->out, "\n");
}

/* The bounds of each variable, within which a formula was confirmed. */
static void spell_range(const json_t *range, rkre_text *line)
{
    const char *name, *before = " for ";
    json_t *bounds;
    json_object_foreach ((json_t *)range, name, bounds) {
        json_int_t low = json_integer_value(json_array_get(bounds, 0));
        json_int_t high = json_integer_value(json_array_get(bounds, 1));
        rkre_text_printf(line, "%s%s %" JSON_INTEGER_FORMAT, before, name, low);
        if (high != low)
            rkre_text_printf(line, " to %" JSON_INTEGER_FORMAT, high);
        before = ", ";
    }
}

static void put_formula(const rkre_doc_writer *w, const rkre_formula_entry *entry)
{
    rkre_text_printf(w->out, "- **GEMM:** `%s` ", entry->field->name);
    if (!entry->formula) {
        rkre_text_puts(w->out, "varies, and no formula fits.\n");
        return;
    }
    rkre_text_puts(w->out, "= ");
    if (entry->operand != RKRE_NO_OPERAND)
        rkre_text_printf(w->out, "buffer %s + ", rkre_operand_id_name(entry->operand));
    rkre_doc_put_code(w, entry->text);
    if (entry->when) {
        rkre_text_puts(w->out, " when ");
        rkre_doc_put_code(w, entry->when_text);
    }
    rkre_text line = {0};
    rkre_text_puts(&line, entry->learned ? ". Learned" : ". Written");
    if (json_is_true(json_object_get(entry->json, "curve_fit")))
        rkre_text_puts(&line, " as a curve fit");
    spell_range(json_object_get(entry->json, "range"), &line);
    if (entry->evidence.source[0]) {
        rkre_text_puts(&line, "; ");
        rkre_spell_evidence(&entry->evidence, &line);
    }
    rkre_doc_put_built(w, &line);
    rkre_text_puts(w->out, ".\n");
}

static void put_formulas(const rkre_doc_writer *w, const rkre_register *reg)
{
    const rkre_formulas *gemm = w->doc->gemm;
    for (size_t i = 0; gemm && i < gemm->entry_count; i++) {
        const rkre_formula_entry *entry = &gemm->entries[i];
        bool plain_zero =
            strcmp(entry->text, "0") == 0 && !entry->when && entry->operand == RKRE_NO_OPERAND;
        if (entry->field && entry->field->reg == reg && !plain_zero)
            put_formula(w, entry);
    }
}

static void put_hazards(const rkre_doc_writer *w, const rkre_register *reg)
{
    for (size_t i = 0; i < w->doc->hazard_count; i++) {
        const rkre_doc_hazard *hazard = &w->doc->hazards[i];
        size_t at = 0;
        while (at < hazard->register_count && hazard->registers[at] != reg)
            at++;
        if (at == hazard->register_count)
            continue;
        rkre_text_printf(w->out, "- **Hazard** [%s](#hazards): ", hazard->name);
        rkre_doc_put_text(w, hazard->rule);
        rkre_text_puts(w->out, "\n");
    }
}

static void put_dispute(const rkre_doc_writer *w, const rkre_field *field, const char *dispute)
{
    if (!dispute[0])
        return;
    if (field)
        rkre_text_printf(w->out, "- **Disputed,** `%s`: ", field->name);
    else
        rkre_text_puts(w->out, "- **Disputed:** ");
    rkre_doc_put_text(w, dispute);
    rkre_text_puts(w->out, "\n");
}

static void put_evidence(const rkre_doc_writer *w, const rkre_evidence *evidence, size_t count)
{
    rkre_text line = {0};
    for (size_t i = 0; i < count; i++) {
        rkre_text_puts(&line, i ? "; " : "");
        rkre_spell_evidence(&evidence[i], &line);
    }
    rkre_doc_put_built(w, &line);
    rkre_text_puts(w->out, count ? ".\n" : "none.\n");
}

static bool same_evidence(const rkre_field *a, const rkre_field *b)
{
    if (a->evidence_count != b->evidence_count)
        return false;
    for (size_t i = 0; i < a->evidence_count; i++) {
        const rkre_evidence *x = &a->evidence[i], *y = &b->evidence[i];
        if (strcmp(x->source, y->source) != 0 || strcmp(x->oracle, y->oracle) != 0 ||
            strcmp(x->confidence, y->confidence) != 0 || strcmp(x->note, y->note) != 0)
            return false;
    }
    return true;
}

/* One line for each set of fields that have the same evidence of their own. */
static void put_field_evidence(const rkre_doc_writer *w, const rkre_register *reg)
{
    bool told[32] = {false};
    for (size_t i = 0; i < reg->field_count; i++) {
        const rkre_field *field = &reg->fields[i];
        if (told[i] || field->evidence == reg->evidence)
            continue;
        rkre_text_puts(w->out, "- **Evidence** for");
        for (size_t j = i; j < reg->field_count; j++) {
            if (!same_evidence(field, &reg->fields[j]))
                continue;
            rkre_text_printf(w->out, "%s `%s`", j > i ? "," : "", reg->fields[j].name);
            told[j] = true;
        }
        rkre_text_puts(w->out, ": ");
        put_evidence(w, field->evidence, field->evidence_count);
    }
}

void rkre_doc_put_register(const rkre_doc_writer *w, const rkre_register *reg)
{
    rkre_text_printf(w->out, "### %s\n\n`0x%04x` ", reg->name, reg->offset);
    rkre_doc_put_text(w, reg->meaning);
    if (reg->reset)
        rkre_text_printf(w->out, " It resets to `0x%08" PRIx32 "`.", reg->reset);
    rkre_text_puts(w->out, reg->inferred ? " **Inferred.**\n\n" : "\n\n");
    if (reg->field_count) {
        put_diagram(w, reg);
        put_fields(w, reg);
    }
    const json_t *seen = json_object_get(w->seen, reg->name);
    if (seen) {
        rkre_text_printf(w->out, "- **Values seen%s:** ", reg->field_count ? " in other bits" : "");
        put_seen(w, seen, true);
        rkre_text_puts(w->out, "\n");
    }
    put_formulas(w, reg);
    put_hazards(w, reg);
    put_dispute(w, NULL, reg->dispute);
    for (size_t i = 0; i < reg->field_count; i++)
        put_dispute(w, &reg->fields[i], reg->fields[i].dispute);
    rkre_text_puts(w->out, "- **Evidence:** ");
    put_evidence(w, reg->evidence, reg->evidence_count);
    put_field_evidence(w, reg);
    rkre_text_puts(w->out, "\n");
}

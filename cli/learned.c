#include "cli/learned.h"

#include <inttypes.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "core/util.h"
#include "learn/proposal.h"

static void note_omissions(const rkre_frame *frame)
{
    const rkre_samples *samples = frame->samples;
    for (size_t i = 0; i < samples->label_count; i++) {
        if (!(frame->unusable >> i & 1))
            continue;
        size_t c = 0;
        while (c < samples->capture_count && samples->captures[c].has >> i & 1)
            c++;
        if (c < samples->capture_count)
            cli_note("label %s is left out, as %s lacks it", samples->label_names[i],
                     samples->captures[c].name);
        else
            cli_note("label %s is left out, as a formula cannot hold its name",
                     samples->label_names[i]);
    }
    if (!samples->label_count)
        cli_note("the captures have no labels; give them some with rkre trace --label NAME=INT");
    if (samples->from_several)
        cli_note("the captures come from different runtimes, whose formulas may differ");
}

static void write_ranges(const rkre_table *table, uint64_t variables, rkre_text *text)
{
    const char *separator = "";
    for (size_t v = 0; v < table->variable_count; v++) {
        const rkre_variable *variable = &table->variables[v];
        if (!(variables >> v & 1))
            continue;
        rkre_text_printf(text, "%s%s %" PRId64, separator, variable->name, variable->min);
        if (variable->max != variable->min)
            rkre_text_printf(text, "..%" PRId64, variable->max);
        separator = ", ";
    }
}

static void write_layer_counts(const rkre_frame *frame, rkre_text *text)
{
    const rkre_samples *samples = frame->samples;
    rkre_text_printf(text,
                     "%zu task%s of %zu layer%s of %zu model%s; %zu held back from the search",
                     samples->task_count, rkre_plural(samples->task_count), samples->capture_count,
                     rkre_plural(samples->capture_count), samples->network_count,
                     rkre_plural(samples->network_count), rkre_rows_count(frame->held_back));
    if (samples->empty_captures)
        rkre_text_printf(text, "; %zu more had no %s", samples->empty_captures,
                         frame->signature->title);
}

static void write_capture_counts(const rkre_frame *frame, rkre_text *text)
{
    const rkre_samples *samples = frame->samples;
    rkre_text_printf(text, "%zu task%s of %zu capture%s; %zu held back from the search",
                     samples->task_count, rkre_plural(samples->task_count), samples->capture_count,
                     rkre_plural(samples->capture_count), rkre_rows_count(frame->held_back));
    if (samples->empty_captures)
        rkre_text_printf(text, "; %zu more ran no task", samples->empty_captures);
}

static void write_heading(const rkre_learner *learner, rkre_text *text)
{
    const rkre_frame *frame = rkre_learner_frame(learner);
    (frame->samples->network_count ? write_layer_counts : write_capture_counts)(frame, text);
    uint64_t labels = 0;
    for (size_t v = 0; v < frame->own_count; v++)
        labels |= (uint64_t)(frame->table.variables[v].kind == RKRE_VARIABLE_LABEL) << v;
    rkre_text_puts(text, labels ? "\nlabels: " : "");
    write_ranges(&frame->table, labels, text);
    uint64_t read = frame->useful & ~labels & ~frame->named;
    rkre_text_puts(text, read ? "\nread from the tasks: " : "");
    write_ranges(&frame->table, read, text);
    rkre_text_puts(text, frame->named ? "\nnamed values:" : "");
    for (size_t v = 0; v < frame->own_count; v++) {
        const char *name = frame->table.variables[v].name;
        if (frame->named >> v & 1)
            rkre_text_printf(text, "\n  %s = %s", name,
                             rkre_formulas_value(rkre_learner_formulas(learner), name)->text);
    }
    rkre_text_puts(text, "\n\n");
}

/* The first task of each layer, for the first few layers. */
static void write_outliers(const rkre_frame *frame, const rkre_fit *fit, rkre_text *text)
{
    const rkre_sampled_capture *shown[3];
    size_t count = 0;
    RKRE_EACH_ROW (row, fit->outliers) {
        const rkre_sampled_capture *layer = rkre_frame_capture(frame, row);
        size_t i = 0;
        while (i < count && shown[i] != layer)
            i++;
        if (i < count || count == RKRE_COUNT(shown))
            continue;
        shown[count++] = layer;
        rkre_text_puts(text, "         outlier: ");
        rkre_text_safe(text, layer->name);
        rkre_text_printf(text, " has %" PRId64 ", not %" PRId64 "\n", rkre_fit_target(fit)[row],
                         fit->predicted[row]);
    }
    if (rkre_rows_count(fit->outliers) > count)
        rkre_text_printf(text, "         it misses %zu of %zu tasks; --json lists them\n",
                         rkre_rows_count(fit->outliers), rkre_rows_count(fit->rows));
}

static void write_evidence(const rkre_frame *frame, const rkre_learned *learned, rkre_text *text)
{
    const rkre_fit *fit = learned->fit;
    if (learned->defines && learned->variables >> rkre_frame_variable(frame, learned->defines) & 1)
        rkre_text_printf(text, "         %s is read from this field\n", learned->defines);
    if (learned->is_curve_fit)
        rkre_text_puts(
            text,
            "         a curve fit: it holds on the samples, but is unlikely to be the rule\n");
    if (learned->is_general)
        rkre_text_puts(text, "         the written formula; the search found only a curve fit\n");
    write_outliers(frame, fit, text);
    if (fit->held_right < fit->held_back && !fit->outliers.bits)
        rkre_text_printf(text,
                         "         found with all samples; a first formula got %zu of the %zu held "
                         "back\n",
                         fit->held_right, fit->held_back);
    else if (!fit->held_back)
        rkre_text_puts(text, "         untested: no sample was held back\n");
    for (size_t i = 0; i < learned->rival_count; i++)
        rkre_text_printf(text, "         or %s\n", learned->rivals[i]);
}

static void write_field(const rkre_frame *frame, const rkre_learned *learned, rkre_text *text)
{
    const rkre_field *field = learned->field;
    const rkre_fit *fit = learned->fit;
    rkre_text_printf(text, "0x%04x %s", field->offset, field->full_name);
    if (learned->proposed)
        rkre_text_printf(text, " (inferred, %u:%u)", field->low + field->width - 1, field->low);
    if (!learned->formula) {
        rkre_text_printf(text, " = ?\n         %s\n", rkre_learned_trouble(learned));
        return;
    }
    rkre_text_puts(text, " = ");
    if (learned->buffer) {
        rkre_text_puts(text, "[");
        rkre_text_safe(text, learned->buffer);
        rkre_text_puts(text, "] + ");
    }
    rkre_text_printf(text, "%s%s", learned->formula, fit->is_signed ? "  (signed)" : "");
    if (fit->held_back && (fit->held_right == fit->held_back || fit->outliers.bits))
        rkre_text_printf(text, "  (%zu/%zu)", fit->held_right, fit->held_back);
    rkre_text_puts(text, "\n");
    if (fit->state == RKRE_FIT_SOLVED)
        write_evidence(frame, learned, text);
}

static void write_text(const rkre_learner *learner, bool all, rkre_text *text)
{
    const rkre_frame *frame = rkre_learner_frame(learner);
    size_t count, varying = 0, solved = 0, rivalled = 0;
    const rkre_learned *fields = rkre_learner_fields(learner, &count);
    write_heading(learner, text);
    for (const rkre_learned *f = fields; f < fields + count; f++) {
        bool varies = f->fit->state != RKRE_FIT_CONSTANT;
        varying += varies;
        solved += f->fit->state == RKRE_FIT_SOLVED;
        rivalled += f->rival_count > 0;
        if (all || varies || f->buffer)
            write_field(frame, f, text);
    }
    rkre_text_printf(text,
                     "\n%zu of %zu varying fields have a formula, %zu with rivals; %zu are "
                     "constant\n",
                     solved, varying, rivalled, count - varying);
}

static void write_json(const rkre_learner *learner, rkre_text *text)
{
    size_t count;
    const rkre_learned *fields = rkre_learner_fields(learner, &count);
    for (size_t i = 0; i < count; i++) {
        json_t *object = rkre_learned_json(learner, &fields[i]);
        char *line = json_dumps(object, JSON_COMPACT);
        text->failed |= !line;
        rkre_text_printf(text, "%s\n", line ? line : "");
        free(line);
        json_decref(object);
    }
}

int cli_print_learned(const rkre_learner *learner, bool json, bool all, rkre_error *err)
{
    note_omissions(rkre_learner_frame(learner));
    rkre_text text = {0};
    if (json)
        write_json(learner, &text);
    else
        write_text(learner, all, &text);
    return cli_print_last(&text, err);
}

static void write_layout(const rkre_learned_layout *layout, bool json, rkre_text *text)
{
    const char *type = rkre_dtype_name(layout->dtype);
    if (json) {
        rkre_put_line(text, "operand", "b", "dtype", type, "formula", layout->formula, "captures",
                      layout->packing_count, "elements", layout->elements, "high_nibble_first",
                      layout->high_nibble_first);
        return;
    }
    rkre_text_printf(text, "%s: B[row][col] is packed at element %s\n", type,
                     layout->formula ? layout->formula : "? (no formula fits)");
    rkre_text_printf(text, "      from all %zu elements of %zu capture%s%s\n", layout->elements,
                     layout->packing_count, rkre_plural(layout->packing_count),
                     layout->high_nibble_first ? "; even elements are in the high nibble" : "");
}

int cli_print_layouts(const rkre_layouts *layouts, bool json, rkre_error *err)
{
    if (layouts->skipped)
        cli_note("%zu capture%s had no packed B with marked elements", layouts->skipped,
                 rkre_plural(layouts->skipped));
    rkre_text text = {0};
    for (size_t i = 0; i < RKRE_COUNT(layouts->of_type); i++)
        if (layouts->of_type[i].packing_count)
            write_layout(&layouts->of_type[i], json, &text);
    return cli_print_last(&text, err);
}

/* The rows of a sweep: each field with its formula, and a sample for each task. */
#include <stdlib.h>
#include <string.h>

#include "core/util.h"
#include "learn/proposal.h"
#include "report/rows.h"

enum {
    MOST_SAMPLES = 20000 /* that a page plots; the first rows of a frame are varied */
};

/* A variable, or a field that varies. */
typedef struct column {
    const char *name;
    const int64_t *values;
    const rkre_rows *present; /* NULL for every row */
} column;

typedef struct teller {
    rkre_report_rows rows;
    const rkre_frame *frame;
    const rkre_learned *fields;
    size_t field_count;
    column *columns;
    size_t column_count;
    rkre_text text;
} teller;

static const int64_t *values_of(const rkre_fit *fit)
{
    return fit->is_signed ? fit->as_signed : fit->values;
}

/* A label must not take the name of a member that every sample has. */
static const char *column_name(const char *variable)
{
    if (strcmp(variable, "row") == 0)
        return "label.row";
    return strcmp(variable, "capture") == 0 ? "label.capture" : variable;
}

static void choose_columns(teller *t)
{
    const rkre_variable *variables = t->frame->table.variables;
    for (size_t v = 0; v < t->frame->own_count; v++)
        t->columns[t->column_count++] =
            (column){column_name(variables[v].name), variables[v].values, NULL};
    for (const rkre_learned *f = t->fields; f < t->fields + t->field_count; f++)
        if (f->fit->state != RKRE_FIT_CONSTANT)
            t->columns[t->column_count++] =
                (column){f->field->full_name, values_of(f->fit), &f->fit->rows};
}

static void put_variables(teller *t, uint64_t variables)
{
    for (size_t v = 0; v < t->frame->own_count; v++)
        if (variables >> v & 1)
            rkre_text_printf(&t->text, "%s%s", t->text.length ? " " : "", t->columns[v].name);
    rkre_row_built(&t->rows, "variables", &t->text);
}

static void tell_field(teller *t, const rkre_learned *learned)
{
    rkre_report_rows *rows = &t->rows;
    rkre_row_start(rows, "field");
    rkre_row_put(rows, "name", learned->field->full_name, "formula",
                 learned->formula ? learned->formula : "", "trouble",
                 learned->formula ? "" : rkre_learned_trouble(learned), "buffer",
                 learned->buffer ? learned->buffer : "");
    put_variables(t, learned->variables);
    for (size_t i = 0; i < learned->rival_count; i++)
        rkre_text_printf(&t->text, "%s%s", i ? "; " : "", learned->rivals[i]);
    rkre_row_built(rows, "rivals", &t->text);
    rkre_row_put(rows, "held_back", learned->fit->held_back, "held_right",
                 learned->fit->held_right);
    rkre_row_end(rows);
}

static void tell_sample(teller *t, size_t row)
{
    const rkre_samples *samples = t->frame->samples;
    const rkre_sampled_job *job = &samples->jobs[samples->tasks[t->frame->task_of[row]].job];
    rkre_row_start(&t->rows, "sample");
    rkre_row_put(&t->rows, "capture", samples->captures[job->capture].name);
    /* A page gets the values without their names, in the order of the sweep's "columns". */
    bool listed = t->rows.report->form == RKRE_REPORT_PAGE;
    if (listed)
        rkre_begin_array(&t->rows.line, "values");
    for (const column *c = t->columns; c < t->columns + t->column_count; c++)
        rkre_row_put(&t->rows, listed ? NULL : c->name,
                     RKRE_OR_NULL(!c->present || rkre_rows_has(*c->present, row), c->values[row]));
    if (listed)
        rkre_end_array(&t->rows.line);
    rkre_row_end(&t->rows);
}

static void tell(teller *t, const char *title)
{
    rkre_report_rows *rows = &t->rows;
    size_t count = t->frame->table.row_count;
    rkre_row_start(rows, "sweep");
    rkre_row_put(rows, "name", title, "soc", rkre_dict_soc(rows->dict)->name, "source",
                 t->frame->samples->source, "captures", t->frame->samples->capture_count, "tasks",
                 count);
    put_variables(t, t->frame->useful);
    rkre_row_put(rows, "columns", rows->columns);
    rkre_row_end(rows);
    for (size_t i = 0; i < t->field_count; i++)
        tell_field(t, &t->fields[i]);
    if (rows->report->form == RKRE_REPORT_PAGE)
        count = RKRE_MIN(count, MOST_SAMPLES);
    for (size_t row = 0; row < count; row++)
        tell_sample(t, row);
}

int rkre_report_sweep(const rkre_report *report, const rkre_dict *dict, const rkre_learner *learner,
                      const char *title, const char *note, rkre_error *err)
{
    teller t = {
        .rows = {report, dict, .scripts = {"report/page/sweep.js"}, .table = "sample"},
        .frame = rkre_learner_frame(learner),
    };
    t.fields = rkre_learner_fields(learner, &t.field_count);
    t.columns = calloc(t.frame->own_count + t.field_count + 1, sizeof *t.columns);
    if (!t.columns)
        return rkre_fail_memory(err);
    choose_columns(&t);
    rkre_text names = {0};
    rkre_text_puts(&names, "capture");
    for (size_t i = 0; i < t.column_count; i++)
        rkre_text_printf(&names, ",%s", t.columns[i].name);
    t.rows.columns = rkre_text_string(&names);
    t.rows.failed = names.failed;

    rkre_report_rows_start(&t.rows, title);
    tell(&t, title);
    rkre_row_note(&t.rows, "", note);
    rkre_text_free(&names);
    rkre_text_free(&t.text);
    free(t.columns);
    return rkre_report_rows_finish(&t.rows, 0, err);
}

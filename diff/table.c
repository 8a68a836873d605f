#include "diff/table.h"

#include <stdlib.h>
#include <string.h>

#include "core/output.h"
#include "core/util.h"
#include "diff/compare/outline.h"

enum {
    MAX_LABELS = 256
};

typedef enum column_kind {
    COLUMN_FILE,
    COLUMN_LABEL,
    COLUMN_SUBMIT,
    COLUMN_CORE,
    COLUMN_TASK,
    COLUMN_FIELD,
} column_kind;

typedef struct column {
    column_kind kind;
    const char *name;
    const rkre_field *field;
    size_t width;
} column;

typedef struct source {
    char *name;
    rkre_header header;
    rkre_outline outline;
} source;

struct rkre_field_table {
    const rkre_dict *dict;
    source *sources;
    size_t count, capacity;
    const char *labels[MAX_LABELS]; /* in the sources' headers */
    size_t label_count;
};

typedef struct row {
    const source *source;
    const rkre_outline_task *task;
    rkre_state state;
} row;

typedef struct printer {
    const rkre_field_table *table;
    const rkre_filter *filter;
    rkre_field_table_style style;
    column *columns;
    size_t count;
    rkre_text cell, line;
} printer;

rkre_field_table *rkre_field_table_create(rkre_error *err)
{
    rkre_field_table *table = calloc(1, sizeof *table);
    if (!table)
        rkre_error_set(err, "out of memory");
    return table;
}

void rkre_field_table_free(rkre_field_table *table)
{
    if (!table)
        return;
    for (size_t i = 0; i < table->count; i++) {
        free(table->sources[i].name);
        rkre_header_free(&table->sources[i].header);
        rkre_outline_free(&table->sources[i].outline);
    }
    free(table->sources);
    free(table);
}

static int add_labels(rkre_field_table *table, const source *from, rkre_error *err)
{
    for (size_t i = 0; i < from->header.label_count; i++) {
        const char *name = from->header.labels[i].name;
        size_t at = 0;
        while (at < table->label_count && strcmp(table->labels[at], name) != 0)
            at++;
        if (at == MAX_LABELS)
            return rkre_fail(err, "%s: the table would have over %d labels", from->name,
                             MAX_LABELS);
        if (at == table->label_count)
            table->labels[table->label_count++] = name;
    }
    return 0;
}

int rkre_field_table_add(rkre_field_table *table, rkre_reader *reader, const rkre_dict *dict,
                         rkre_error *err)
{
    const rkre_header *header = rkre_reader_header(reader);
    if (!rkre_soc_same(header->soc, rkre_dict_soc(dict)))
        return rkre_fail(err, "%s: is of the %s, and the table of the %s", rkre_reader_name(reader),
                         header->soc->title, rkre_dict_soc(dict)->title);
    table->dict = dict;
    source *added = RKRE_PUSH(table->sources, table->count, table->capacity);
    if (!added || !(added->name = strdup(rkre_reader_name(reader))))
        return rkre_fail_memory(err);
    if (rkre_header_copy(&added->header, header, err) < 0 || add_labels(table, added, err) < 0)
        return -1;
    return rkre_outline_read(&added->outline, reader, dict, false, NULL, err);
}

static uint32_t submit_id(const row *at)
{
    return at->source->outline.submits[at->task->submit].arguments.id;
}

/* Starts from a zeroed row. */
static bool next_row(const printer *p, row *at)
{
    size_t in_table = at->source ? (size_t)(at->source - p->table->sources) : 0;
    size_t in_source = at->source ? (size_t)(at->task - at->source->outline.tasks) + 1 : 0;
    for (; in_table < p->table->count; in_table++, in_source = 0) {
        at->source = &p->table->sources[in_table];
        for (; in_source < at->source->outline.task_count; in_source++) {
            at->task = &at->source->outline.tasks[in_source];
            if (!rkre_number_set_has(&p->filter->submits, submit_id(at)) ||
                !rkre_number_set_has(&p->filter->tasks, at->task->index))
                continue;
            at->state = rkre_outline_state(&at->source->outline, at->task);
            return true;
        }
    }
    return false;
}

/* What decides whether a field varies: for an address, the offset into its buffer. */
static uint32_t field_bits(const row *at, const rkre_field *field)
{
    if (field->kind == RKRE_FIELD_ADDRESS) {
        const rkre_outline_address *pointer = rkre_state_pointer(&at->state, field->offset);
        return pointer && pointer->buffer != RKRE_NONE ? pointer->place : 0;
    }
    const uint32_t *value = rkre_state_value(&at->state, field->offset);
    return (value ? *value : field->reg->reset) & field->mask;
}

static bool varies(const printer *p, const rkre_field *field)
{
    row at = {0};
    if (field->reg->port || !next_row(p, &at))
        return false;
    for (uint32_t first = field_bits(&at, field); next_row(p, &at);)
        if (field_bits(&at, field) != first)
            return true;
    return false;
}

static bool choose_columns(printer *p)
{
    size_t field_count = 0;
    const rkre_field *fields =
        p->table->dict ? rkre_dict_fields(p->table->dict, &field_count) : NULL;
    if (!(p->columns = calloc(COLUMN_FIELD + MAX_LABELS + field_count, sizeof *p->columns)))
        return false;
    p->columns[p->count++] = (column){COLUMN_FILE, "file", NULL, 0};
    for (size_t i = 0; i < p->table->label_count; i++)
        p->columns[p->count++] = (column){COLUMN_LABEL, p->table->labels[i], NULL, 0};
    p->columns[p->count++] = (column){COLUMN_SUBMIT, "submit", NULL, 0};
    p->columns[p->count++] = (column){COLUMN_CORE, "core", NULL, 0};
    p->columns[p->count++] = (column){COLUMN_TASK, "task", NULL, 0};
    for (size_t i = 0; i < field_count; i++)
        if (p->filter->fields ? p->filter->fields[i] : varies(p, &fields[i]))
            p->columns[p->count++] = (column){COLUMN_FIELD, fields[i].full_name, &fields[i], 0};
    return true;
}

/* Tables are for plotting and fitting, so a field is its stored number and never a name. */
static rkre_value field_cell(const row *at, const rkre_field *field, rkre_text *cell)
{
    const uint32_t *value = rkre_state_value(&at->state, field->offset);
    if (!value || field->reg->port)
        return rkre_null();
    if (field->kind != RKRE_FIELD_ADDRESS)
        return rkre_signed(rkre_field_stored(field, *value));
    rkre_pointer_text(&at->source->outline, rkre_state_pointer(&at->state, field->offset), cell);
    return rkre_built(cell);
}

/* Null where the row has no value. `cell` gets what a terminal shows. */
static rkre_value fill_cell(const row *at, const column *of, rkre_text *cell)
{
    rkre_text_reset(cell);
    if (of->kind == COLUMN_FILE) {
        rkre_text_safe(cell, at->source->name);
        return rkre_built(cell);
    }
    int64_t number = of->kind == COLUMN_SUBMIT ? submit_id(at)
                     : of->kind == COLUMN_CORE ? at->task->core
                                               : at->task->index;
    if (of->kind == COLUMN_LABEL && !rkre_header_label(&at->source->header, of->name, &number))
        return rkre_null();
    rkre_value value = of->field ? field_cell(at, of->field, cell) : rkre_signed(number);
    if (value.kind == RKRE_VALUE_SIGNED)
        rkre_text_int(cell, (int64_t)value.bits);
    return value;
}

/* Labels and fields are objects of their own, so that no label can take a member's name. */
static void json_cell(printer *p, const column *of, rkre_value value)
{
    const char *group = of->kind == COLUMN_LABEL ? "labels" : of->field ? "fields" : NULL;
    if (of == p->columns || (group && of[-1].kind != of->kind))
        rkre_begin_object(&p->line, group);
    rkre_put(&p->line, of->name, value);
    if (group && (of + 1 == p->columns + p->count || of[1].kind != of->kind))
        rkre_end_object(&p->line);
    if (of + 1 == p->columns + p->count)
        rkre_end_line(&p->line);
}

static void add_cell(printer *p, const column *of, rkre_value value)
{
    const char *cell = rkre_text_string(&p->cell);
    if (p->style == RKRE_FIELD_TABLE_CSV)
        rkre_put_cell(&p->line, (size_t)(of - p->columns), value);
    else
        rkre_text_printf(&p->line, of == p->columns ? "%-*s" : "  %*s", (int)of->width,
                         *cell ? cell : "-");
    if (of + 1 == p->columns + p->count)
        rkre_text_puts(&p->line, "\n");
}

/* On a terminal a field goes by its short name, if that is its alone. */
static void fill_heading(printer *p, const column *of)
{
    bool brief = p->style == RKRE_FIELD_TABLE_TEXT && of->field &&
                 rkre_dict_field(p->table->dict, of->field->name, NULL) == of->field;
    rkre_text_reset(&p->cell);
    rkre_text_safe(&p->cell, brief ? of->field->name : of->name);
}

static void measure(printer *p)
{
    for (column *of = p->columns; of < p->columns + p->count; of++) {
        fill_heading(p, of);
        of->width = p->cell.length;
        for (row at = {0}; next_row(p, &at);) {
            fill_cell(&at, of, &p->cell);
            of->width = RKRE_MAX(of->width, p->cell.length);
        }
    }
}

static int print_rows(printer *p, int (*print)(rkre_text *, rkre_error *), rkre_error *err)
{
    if (p->style == RKRE_FIELD_TABLE_TEXT)
        measure(p);
    for (size_t i = 0; i < p->count && p->style != RKRE_FIELD_TABLE_JSON; i++) {
        fill_heading(p, &p->columns[i]);
        add_cell(p, &p->columns[i], rkre_built(&p->cell));
    }
    int status = print(&p->line, err);
    for (row at = {0}; status == 0 && next_row(p, &at);) {
        for (const column *of = p->columns; of < p->columns + p->count; of++)
            (p->style == RKRE_FIELD_TABLE_JSON ? json_cell
                                               : add_cell)(p, of, fill_cell(&at, of, &p->cell));
        status = p->cell.failed ? rkre_fail_memory(err) : print(&p->line, err);
    }
    return status;
}

int rkre_field_table_print(const rkre_field_table *table, const rkre_filter *filter,
                           rkre_field_table_style style,
                           int (*print)(rkre_text *text, rkre_error *err), rkre_error *err)
{
    printer p = {.table = table, .filter = filter, .style = style};
    int status = choose_columns(&p) ? print_rows(&p, print, err) : rkre_fail_memory(err);
    free(p.columns);
    rkre_text_free(&p.cell);
    rkre_text_free(&p.line);
    return status;
}

/* The rows of a capture: its buffers, submits, tasks and lint findings. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/map.h"
#include "core/util.h"
#include "decode/address.h"
#include "decode/description.h"
#include "decode/layers.h"
#include "lint/lint.h"
#include "report/rows.h"

#define TASK_COLUMNS "submit,core,task,summary,word_count,input,weights,output"

enum {
    MOST_FINDINGS = 20000 /* that a page lists; the rest are only counted */
};

typedef struct teller {
    rkre_report_rows rows;
    rkre_reader *reader;
    rkre_cursor *cursor;
    rkre_linter *linter; /* NULL once it cannot go on, for the reason in `unlinted` */
    rkre_error unlinted;
    rkre_text text;
    size_t errors, warnings;
    rkre_map word_numbers; /* of the words that the page has been told */
    /* For each length of task, the words of the last one: where they start in `recent`. */
    rkre_map last_of_length;
    uint64_t *recent;
    size_t recent_count, recent_capacity;
} teller;

/* NULL when out of memory. */
static uint64_t *last_words(teller *t, uint32_t length)
{
    const uint64_t *start = rkre_map_get(&t->last_of_length, length);
    if (start)
        return t->recent + *start;
    if (!RKRE_RESERVE(t->recent, t->recent_capacity, t->recent_count + length + 1) ||
        !rkre_map_put(&t->last_of_length, length, t->recent_count))
        return NULL;
    uint64_t *words = memset(t->recent + t->recent_count, 0, length * sizeof *words);
    t->recent_count += length;
    return words;
}

/* Tasks are nearly alike, so a page gets only how one differs from the last of its length, as pairs
 * of position and word. A word is spelled once, and then goes by its number, counted from 1. */
static void put_changes(teller *t, const rkre_task *task, rkre_text *json)
{
    uint64_t *last = last_words(t, task->word_count);
    json->failed |= !last;
    rkre_begin_array(json, "changes");
    for (uint32_t i = 0; last && i < task->word_count; i++) {
        uint64_t word = task->words[i];
        if (word == last[i])
            continue;
        const uint64_t *number = rkre_map_get(&t->word_numbers, word);
        rkre_put_item(json, i);
        rkre_put_item(json, number ? rkre_unsigned(*number) : rkre_hex_words(&word, 1));
        json->failed |= !number && !rkre_map_put(&t->word_numbers, word, t->word_numbers.count + 1);
        last[i] = word;
    }
    rkre_end_array(json);
}

/* Each operand as [role, first address, bytes]. */
static void put_extents(const rkre_step *step, rkre_text *json)
{
    rkre_begin_array(json, "extents");
    for (size_t i = 0; i < step->access_count; i++) {
        const rkre_access *access = &step->accesses[i];
        rkre_begin_array(json, NULL);
        rkre_put_item(json, rkre_operand_name(access->role));
        rkre_put_item(json, access->span.start);
        rkre_put_item(json, access->operand->end - access->operand->first);
        rkre_end_array(json);
    }
    rkre_end_array(json);
}

static void tell_task(teller *t, const rkre_step *step)
{
    static const rkre_operand_role listed[] = {RKRE_OPERAND_INPUT, RKRE_OPERAND_WEIGHTS,
                                               RKRE_OPERAND_OUTPUT};
    rkre_report_rows *rows = &t->rows;
    const rkre_operation *op = &step->op;
    rkre_row_start(rows, "task");
    rkre_row_put(rows, "submit", step->submit->id, "core", step->core, "task", step->task->index);
    rkre_step_summary(step, &t->text);
    rkre_row_built(rows, "summary", &t->text);
    rkre_row_put(rows, "word_count", step->task->word_count);
    for (size_t i = 0; i < RKRE_COUNT(listed); i++) {
        if (op->operands[listed[i]].used)
            rkre_address_text(step->memory, step->submit->domain, op->operands[listed[i]].address,
                              &t->text);
        rkre_row_built(rows, rkre_operand_name(listed[i]), &t->text);
    }
    const rkre_layer *layer = step->layer;
    if (rkre_reader_header(t->reader)->graph)
        rkre_row_put(rows, "layer", RKRE_IF(layer, layer->index));
    if (rkre_reader_header(t->reader)->graph && rows->report->form == RKRE_REPORT_CSV)
        rkre_row_put(rows, "op", RKRE_IF(layer, layer->op), "layer_name",
                     RKRE_IF(layer, layer->name));
    if (rows->report->form == RKRE_REPORT_PAGE) {
        if (rkre_step_pipeline(step, &t->text))
            rkre_row_built(rows, "pipeline", &t->text);
        rkre_row_put(rows, "kind", op->kind);
        put_extents(step, &rows->line);
        put_changes(t, step->task, &rows->line);
    }
    rkre_row_end(rows);
}

static void tell_submit(teller *t, const rkre_event *event)
{
    rkre_row(&t->rows, "submit", "submit", event->submit.id, "t", event->time_ns, "domain",
             event->submit.domain, "base", rkre_hex(event->submit.base, 1));
    rkre_cursor_start(t->cursor, &event->submit, rkre_reader_memory(t->reader));
    for (const rkre_step *step; (step = rkre_cursor_next(t->cursor));)
        tell_task(t, step);
}

static void tell_done(teller *t, const rkre_event *event)
{
    rkre_row(&t->rows, "done", "submit", event->done.submit, "t", event->time_ns, "error",
             event->done.error ? strerror(event->done.error) : "", "task_counter",
             event->done.task_counter);
}

static void tell_buffer(teller *t, const rkre_event *event)
{
    const rkre_buffer *buffer = &event->buffer;
    rkre_row_start(&t->rows, event->kind == RKRE_EVENT_BUFFER ? "buffer" : "free");
    rkre_row_put(&t->rows, "buffer", buffer->id);
    if (event->kind == RKRE_EVENT_BUFFER) {
        rkre_row_put(&t->rows, "role", buffer->role, "domain", buffer->domain, "address",
                     rkre_hex(buffer->address, 1), "size", buffer->size);
    }
    rkre_row_end(&t->rows);
}

static void tell_finding(void *context, const rkre_finding *finding)
{
    teller *t = context;
    ++*(finding->severity == RKRE_ERROR ? &t->errors : &t->warnings);
    if (t->rows.report->form == RKRE_REPORT_PAGE && t->errors + t->warnings > MOST_FINDINGS)
        return;
    rkre_row(&t->rows, "finding", "submit", finding->submit, "core", finding->core, "task",
             finding->task, "severity", rkre_severity_name(finding->severity), "rule",
             finding->rule, "field", finding->field, "message", finding->message, "fix",
             finding->fix);
}

static void tell_notes(teller *t)
{
    rkre_row_notes(&t->rows, "", t->reader);
    if (t->linter)
        rkre_lint_unchecked(rkre_reader_header(t->reader)->unknown, "lint: ", &t->text);
    else
        rkre_text_printf(&t->text, "lint: %s", t->unlinted.text);
    rkre_row_note(&t->rows, "", t->text.bytes);
    rkre_text_reset(&t->text);
    if (t->rows.report->form == RKRE_REPORT_PAGE && t->errors + t->warnings > MOST_FINDINGS)
        rkre_text_printf(&t->text, "only the first %d findings are listed", MOST_FINDINGS);
    rkre_row_note(&t->rows, "", t->text.bytes);
}

static int tell_layers(teller *t, rkre_error *err)
{
    if (!rkre_reader_header(t->reader)->graph || t->rows.report->form == RKRE_REPORT_CSV)
        return 0;
    rkre_layer_table table;
    int status = rkre_layer_table_read(&table, t->reader, t->rows.dict, err);
    for (size_t i = 0; status == 0 && i < table.graph->layer_count; i++) {
        rkre_row_start(&t->rows, "layer");
        rkre_layer_table_put(&table, i, &t->rows.line);
        rkre_row_end(&t->rows);
    }
    if (table.inferences > 1)
        rkre_text_printf(&t->text, "the layers' figures are the sums of %" PRIu64 " inferences",
                         table.inferences);
    rkre_row_note(&t->rows, "", t->text.bytes);
    rkre_text_reset(&t->text);
    rkre_layer_table_free(&table);
    return status < 0 ? -1 : rkre_reader_rewind(t->reader, err);
}

static int tell_events(teller *t, rkre_error *err)
{
    const rkre_event *event;
    int more;
    rkre_row_capture(&t->rows, t->reader);
    rkre_cursor_set_graph(t->cursor, rkre_reader_header(t->reader)->graph);
    if (tell_layers(t, err) < 0)
        return -1;
    while ((more = rkre_reader_next(t->reader, &event, err)) > 0) {
        if (event->kind == RKRE_EVENT_BUFFER || event->kind == RKRE_EVENT_FREE)
            tell_buffer(t, event);
        else if (event->kind == RKRE_EVENT_SUBMIT)
            tell_submit(t, event);
        else if (event->kind == RKRE_EVENT_DONE)
            tell_done(t, event);
        if (t->linter &&
            rkre_linter_event(t->linter, rkre_reader_memory(t->reader), event, &t->unlinted) < 0) {
            rkre_linter_free(t->linter);
            t->linter = NULL;
        }
        if (rkre_report_rows_check(&t->rows, rkre_reader_name(t->reader), err) < 0)
            return -1;
    }
    if (more < 0)
        return -1;
    const char *cut = rkre_reader_cut(t->reader);
    if (t->linter && !cut)
        rkre_linter_end(t->linter);
    tell_notes(t);
    rkre_row(&t->rows, "end", "errors", t->errors, "warnings", t->warnings, "cut", cut ? cut : "");
    return 0;
}

int rkre_report_capture(const rkre_report *report, const rkre_dict *dict, rkre_reader *reader,
                        rkre_error *err)
{
    const rkre_graph *graph = rkre_reader_header(reader)->graph;
    teller t = {
        .rows = {report, dict, .scripts = {"report/page/network.js", "report/page/capture.js"},
                 .table = "task",
                 .columns = graph ? TASK_COLUMNS ",layer,op,layer_name" : TASK_COLUMNS},
        .reader = reader,
    };
    rkre_report_rows_start(&t.rows, rkre_reader_name(reader));
    t.cursor = rkre_cursor_create(dict, err);
    t.linter = rkre_linter_create(dict, rkre_reader_header(reader), tell_finding, &t, &t.unlinted);
    int status = t.cursor ? tell_events(&t, err) : -1;
    rkre_linter_free(t.linter);
    rkre_cursor_free(t.cursor);
    rkre_map_free(&t.word_numbers);
    rkre_map_free(&t.last_of_length);
    rkre_text_free(&t.text);
    free(t.recent);
    return rkre_report_rows_finish(&t.rows, status, err);
}

/* The rows of a capture: its buffers, submits, tasks and lint findings. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/map.h"
#include "core/util.h"
#include "decode/address.h"
#include "decode/cursor.h"
#include "lint/lint.h"
#include "report/rows.h"

enum {
    MOST_FINDINGS = 20000 /* that a page lists; the rest are only counted */
};

typedef struct teller {
    rkre_report_rows rows;
    rkre_reader *reader;
    rkre_cursor *cursor;
    rkre_linter *linter;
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
    const char *separator = "";
    json->failed |= !last;
    rkre_text_puts(json, "[");
    for (uint32_t i = 0; last && i < task->word_count; i++) {
        uint64_t word = task->words[i];
        if (word == last[i])
            continue;
        const uint64_t *number = rkre_map_get(&t->word_numbers, word);
        rkre_text_printf(json, "%s%" PRIu32 ",", separator, i);
        if (number) {
            rkre_text_int(json, (int64_t)*number);
        } else {
            rkre_text_printf(json, "\"%016" PRIx64 "\"", word);
            json->failed |= !rkre_map_put(&t->word_numbers, word, t->word_numbers.count + 1);
        }
        last[i] = word;
        separator = ",";
    }
    rkre_text_puts(json, "]");
}

/* Each operand as [role, first address, bytes]. */
static void put_extents(const rkre_step *step, rkre_text *json)
{
    rkre_text_puts(json, "[");
    for (size_t i = 0; i < step->access_count; i++) {
        const rkre_access *access = &step->accesses[i];
        rkre_text_printf(json, "%s[\"%s\",%" PRIu64 ",%" PRId64 "]", i ? "," : "",
                         rkre_operand_name(access->role), access->span.start,
                         access->operand->end - access->operand->first);
    }
    rkre_text_puts(json, "]");
}

static void tell_task(teller *t, const rkre_step *step)
{
    static const rkre_operand_role listed[] = {RKRE_OPERAND_INPUT, RKRE_OPERAND_WEIGHTS,
                                               RKRE_OPERAND_OUTPUT};
    rkre_report_rows *rows = &t->rows;
    const rkre_operation *op = &step->op;
    rkre_row_start(rows, "task");
    rkre_row_int(rows, "submit", step->submit->id);
    rkre_row_int(rows, "core", step->core);
    rkre_row_int(rows, "task", step->task->index);
    rkre_operation_summary(op, &t->text);
    rkre_row_built(rows, "summary", &t->text);
    rkre_row_int(rows, "word_count", step->task->word_count);
    for (size_t i = 0; i < RKRE_COUNT(listed); i++) {
        if (op->operands[listed[i]].used)
            rkre_address_text(step->memory, step->submit->domain, op->operands[listed[i]].address,
                              &t->text);
        rkre_row_built(rows, rkre_operand_name(listed[i]), &t->text);
    }
    if (rows->report->form == RKRE_REPORT_PAGE) {
        rkre_row_int(rows, "kind", op->kind);
        put_extents(step, rkre_row_private(rows, "extents"));
        put_changes(t, step->task, rkre_row_private(rows, "changes"));
    }
    rkre_row_end(rows);
}

static void put_hex(teller *t, const char *key, uint64_t value)
{
    rkre_text_printf(&t->text, "0x%" PRIx64, value);
    rkre_row_built(&t->rows, key, &t->text);
}

static void tell_submit(teller *t, const rkre_event *event)
{
    rkre_row_start(&t->rows, "submit");
    rkre_row_int(&t->rows, "submit", event->submit.id);
    rkre_row_int(&t->rows, "t", (int64_t)event->time_ns);
    rkre_row_int(&t->rows, "domain", event->submit.domain);
    put_hex(t, "base", event->submit.base);
    rkre_row_end(&t->rows);
    rkre_cursor_start(t->cursor, &event->submit, rkre_reader_memory(t->reader));
    for (const rkre_step *step; (step = rkre_cursor_next(t->cursor));)
        tell_task(t, step);
}

static void tell_done(teller *t, const rkre_event *event)
{
    rkre_row_start(&t->rows, "done");
    rkre_row_int(&t->rows, "submit", event->done.submit);
    rkre_row_int(&t->rows, "t", (int64_t)event->time_ns);
    rkre_row_text(&t->rows, "error", event->done.error ? strerror(event->done.error) : "");
    rkre_row_end(&t->rows);
}

static void tell_buffer(teller *t, const rkre_event *event)
{
    const rkre_buffer *buffer = &event->buffer;
    rkre_row_start(&t->rows, event->kind == RKRE_EVENT_BUFFER ? "buffer" : "free");
    rkre_row_int(&t->rows, "buffer", buffer->id);
    if (event->kind == RKRE_EVENT_BUFFER) {
        rkre_row_text(&t->rows, "role", buffer->role);
        rkre_row_int(&t->rows, "domain", buffer->domain);
        put_hex(t, "address", buffer->address);
        rkre_row_int(&t->rows, "size", (int64_t)buffer->size);
    }
    rkre_row_end(&t->rows);
}

static void tell_finding(void *context, const rkre_finding *finding)
{
    teller *t = context;
    ++*(finding->severity == RKRE_ERROR ? &t->errors : &t->warnings);
    if (t->rows.report->form == RKRE_REPORT_PAGE && t->errors + t->warnings > MOST_FINDINGS)
        return;
    rkre_row_start(&t->rows, "finding");
    rkre_row_int(&t->rows, "submit", finding->submit);
    rkre_row_int(&t->rows, "core", finding->core);
    rkre_row_int(&t->rows, "task", finding->task);
    rkre_row_text(&t->rows, "severity", rkre_severity_name(finding->severity));
    rkre_row_text(&t->rows, "rule", finding->rule);
    rkre_row_text(&t->rows, "field", finding->field);
    rkre_row_text(&t->rows, "message", finding->message);
    rkre_row_text(&t->rows, "fix", finding->fix);
    rkre_row_end(&t->rows);
}

static int tell_events(teller *t, rkre_error *err)
{
    const rkre_event *event;
    int more;
    rkre_row_capture(&t->rows, t->reader);
    while ((more = rkre_reader_next(t->reader, &event, err)) > 0) {
        if (event->kind == RKRE_EVENT_BUFFER || event->kind == RKRE_EVENT_FREE)
            tell_buffer(t, event);
        else if (event->kind == RKRE_EVENT_SUBMIT)
            tell_submit(t, event);
        else if (event->kind == RKRE_EVENT_DONE)
            tell_done(t, event);
        if (rkre_linter_event(t->linter, rkre_reader_memory(t->reader), event, err) < 0 ||
            rkre_report_rows_check(&t->rows, rkre_reader_name(t->reader), err) < 0)
            return -1;
    }
    if (more < 0)
        return -1;
    const char *cut = rkre_reader_cut(t->reader);
    rkre_row_start(&t->rows, "end");
    rkre_row_int(&t->rows, "errors", (int64_t)t->errors);
    rkre_row_int(&t->rows, "warnings", (int64_t)t->warnings);
    rkre_row_text(&t->rows, "cut", cut ? cut : "");
    rkre_row_end(&t->rows);
    return 0;
}

int rkre_report_capture(const rkre_report *report, const rkre_dict *dict, rkre_reader *reader,
                        rkre_error *err)
{
    teller t = {
        .rows = {report, dict, .script = "report/page/capture.js", .table = "task",
                 .columns = "submit,core,task,summary,word_count,input,weights,output"},
        .reader = reader,
    };
    rkre_report_rows_start(&t.rows, rkre_reader_name(reader));
    t.cursor = rkre_cursor_create(dict, err);
    t.linter = rkre_linter_create(dict, rkre_reader_header(reader), tell_finding, &t, err);
    int status = t.cursor && t.linter ? tell_events(&t, err) : -1;
    rkre_linter_free(t.linter);
    rkre_cursor_free(t.cursor);
    rkre_map_free(&t.word_numbers);
    rkre_map_free(&t.last_of_length);
    rkre_text_free(&t.text);
    free(t.recent);
    return rkre_report_rows_finish(&t.rows, status, err);
}

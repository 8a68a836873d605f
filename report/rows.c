#include "report/rows.h"

#include <inttypes.h>
#include <string.h>

#include "core/util.h"
#include "dict/doc/html.h"
#include "report/reference.h"

static void flush(rkre_report_rows *rows)
{
    rows->failed |= rows->line.failed;
    fwrite(rkre_text_string(&rows->line), 1, rows->line.length, rows->report->stream);
    rkre_text_reset(&rows->line);
}

static bool is_csv(const rkre_report_rows *rows)
{
    return rows->report->form == RKRE_REPORT_CSV;
}

static bool is_page(const rkre_report_rows *rows)
{
    return rows->report->form == RKRE_REPORT_PAGE;
}

void rkre_row_start(rkre_report_rows *rows, const char *kind)
{
    rows->cells = 0;
    rows->skipping = is_csv(rows) && strcmp(kind, rows->table) != 0;
    if (!is_csv(rows))
        rkre_text_printf(&rows->line, "{\"row\":\"%s\"", kind);
}

static void start_cell(rkre_report_rows *rows, const char *key)
{
    if (!is_csv(rows))
        rkre_text_printf(&rows->line, ",\"%s\":", key);
    else if (rows->cells++)
        rkre_text_puts(&rows->line, ",");
}

void rkre_row_int(rkre_report_rows *rows, const char *key, int64_t value)
{
    start_cell(rows, key);
    rkre_text_int(&rows->line, value);
}

void rkre_row_null(rkre_report_rows *rows, const char *key)
{
    start_cell(rows, key);
    rkre_text_puts(&rows->line, is_csv(rows) ? "" : "null");
}

static void put_csv_text(rkre_text *line, const char *text)
{
    rkre_text safe = {0};
    rkre_text_safe(&safe, text);
    const char *at = rkre_text_string(&safe);
    /* A spreadsheet would run a cell that starts like a formula, even in quotes. */
    char first = at[strspn(at, " ")];
    int64_t number;
    bool formula = first && strchr("=+-@", first) && !rkre_parse_int(at, &number);
    rkre_text_puts(line, formula ? "\"'" : "\"");
    for (; *at; at++)
        rkre_text_add(line, *at == '"' ? "\"\"" : at, *at == '"' ? 2 : 1);
    rkre_text_puts(line, "\"");
    line->failed |= safe.failed;
    rkre_text_free(&safe);
}

void rkre_row_text(rkre_report_rows *rows, const char *key, const char *text)
{
    start_cell(rows, key);
    if (is_csv(rows))
        put_csv_text(&rows->line, text);
    else
        rkre_text_json(&rows->line, text);
}

void rkre_row_built(rkre_report_rows *rows, const char *key, rkre_text *text)
{
    rkre_row_text(rows, key, rkre_text_string(text));
    rows->failed |= text->failed;
    rkre_text_reset(text);
}

rkre_text *rkre_row_private(rkre_report_rows *rows, const char *key)
{
    if (!is_page(rows))
        return NULL;
    start_cell(rows, key);
    return &rows->line;
}

/* In JSON a '<' can only be in a string, where its escape keeps it from ending the element. */
static void flush_into_page(rkre_report_rows *rows)
{
    const char *rest = rkre_text_string(&rows->line), *bracket;
    for (; (bracket = strchr(rest, '<')); rest = bracket + 1) {
        fwrite(rest, 1, (size_t)(bracket - rest), rows->report->stream);
        fputs("\\u003c", rows->report->stream);
    }
    fputs(rest, rows->report->stream);
    rows->failed |= rows->line.failed;
    rkre_text_reset(&rows->line);
}

void rkre_row_end(rkre_report_rows *rows)
{
    rkre_text_puts(&rows->line, is_csv(rows) ? "\n" : "}\n");
    rows->count++;
    if (rows->skipping)
        rkre_text_reset(&rows->line);
    else if (is_page(rows))
        flush_into_page(rows);
    else
        flush(rows);
}

void rkre_row_capture(rkre_report_rows *rows, const rkre_reader *reader)
{
    const rkre_header *header = rkre_reader_header(reader);
    const char *driver = header->driver == RKRE_DRIVER_ROCKET ? "rocket" : "rknpu";
    rkre_text labels = {0};
    for (size_t i = 0; i < header->label_count; i++)
        rkre_text_printf(&labels, "%s%s=%" PRId64, i ? " " : "", header->labels[i].name,
                         header->labels[i].value);
    rkre_row_start(rows, "capture");
    rkre_row_text(rows, "name", rkre_reader_name(reader));
    rkre_row_text(rows, "soc", header->soc->name);
    rkre_row_text(rows, "driver", header->unknown & RKRE_UNKNOWN_DRIVER ? "" : driver);
    rkre_row_text(rows, "device", header->device);
    rkre_row_text(rows, "source", header->source);
    rkre_row_text(rows, "runtime", header->runtime_version);
    rkre_row_built(rows, "labels", &labels);
    rkre_row_end(rows);
    rkre_text_free(&labels);
}

static void put_field(const rkre_field *field, rkre_text *json)
{
    rkre_text_printf(json,
                     "{\"name\":\"%s\",\"low\":%u,\"width\":%u,\"kind\":\"%s\",\"scale\":%" PRIu32
                     ",\"values\":{",
                     field->name, field->low, field->width, rkre_field_kind_name(field->kind),
                     field->scale);
    for (size_t i = 0; i < field->value_count; i++) {
        rkre_text_printf(json, "%s\"%" PRIu32 "\":", i ? "," : "", field->values[i].value);
        rkre_text_json(json, field->values[i].name);
    }
    rkre_text_puts(json, "},\"meaning\":");
    rkre_text_json(json, field->meaning);
    rkre_text_puts(json, "}");
}

static void put_registers(rkre_report_rows *rows)
{
    size_t count;
    const rkre_register *registers = rkre_dict_registers(rows->dict, &count);
    for (const rkre_register *reg = registers; reg < registers + count; reg++) {
        rkre_row_start(rows, "register");
        rkre_row_int(rows, "offset", reg->offset);
        rkre_row_text(rows, "name", reg->name);
        rkre_row_text(rows, "meaning", reg->meaning);
        rkre_row_int(rows, "port", reg->port);
        rkre_text *json = rkre_row_private(rows, "fields");
        rkre_text_puts(json, "[");
        for (size_t i = 0; i < reg->field_count; i++) {
            rkre_text_puts(json, i ? "," : "");
            put_field(&reg->fields[i], json);
        }
        rkre_text_puts(json, "]");
        rkre_row_end(rows);
    }
}

void rkre_report_rows_start(rkre_report_rows *rows, const char *title)
{
    if (is_csv(rows))
        rkre_text_printf(&rows->line, "%s\n", rows->columns);
    if (is_page(rows)) {
        rkre_html_start(&rows->line, title);
        rkre_html_asset(&rows->line, "report/page/report.css");
        rkre_html_asset(&rows->line, "report/page/frame.html");
        rkre_text_puts(&rows->line, "<script id=\"rows\" type=\"application/jsonl\">\n");
    }
    flush(rows);
    if (is_page(rows))
        put_registers(rows);
}

int rkre_report_rows_check(const rkre_report_rows *rows, const char *name, rkre_error *err)
{
    if (rows->failed)
        return rkre_fail_memory(err);
    if (is_page(rows) && rows->count > RKRE_REPORT_MAX_ROWS)
        return rkre_fail(err, "%s: a page holds at most %d rows; --json and --csv have no limit",
                         name, RKRE_REPORT_MAX_ROWS);
    return 0;
}

/* The reference is part of the page, so that its links work offline. */
static int end_page(rkre_report_rows *rows, rkre_error *err)
{
    rkre_reference *reference = rkre_reference_open(rows->dict, NULL, err);
    if (!reference)
        return -1;
    rkre_text_puts(&rows->line, "</script>\n");
    rkre_html_asset(&rows->line, "report/page/report.js");
    rkre_html_asset(&rows->line, rows->script);
    rkre_doc_html_part(rkre_reference_doc(reference), &rows->line);
    rkre_html_end(&rows->line);
    flush(rows);
    rkre_reference_free(reference);
    return 0;
}

int rkre_report_rows_finish(rkre_report_rows *rows, int status, rkre_error *err)
{
    if (status >= 0 && is_page(rows) && end_page(rows, err) < 0)
        status = -1;
    if (status >= 0 && rows->failed)
        status = rkre_fail_memory(err);
    rkre_text_free(&rows->line);
    return status;
}

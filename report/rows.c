#include "report/rows.h"

#include <inttypes.h>
#include <string.h>

#include "core/util.h"
#include "dict/doc/html.h"
#include "report/reference.h"

static void flush(rkre_sheet *sheet)
{
    sheet->failed |= sheet->line.failed;
    fwrite(rkre_text_string(&sheet->line), 1, sheet->line.length, sheet->report->stream);
    rkre_text_reset(&sheet->line);
}

static bool is_csv(const rkre_sheet *sheet)
{
    return sheet->report->form == RKRE_REPORT_CSV;
}

static bool is_page(const rkre_sheet *sheet)
{
    return sheet->report->form == RKRE_REPORT_PAGE;
}

void rkre_row_start(rkre_sheet *sheet, const char *kind)
{
    sheet->cells = 0;
    sheet->skipping = is_csv(sheet) && strcmp(kind, sheet->table) != 0;
    if (!is_csv(sheet))
        rkre_text_printf(&sheet->line, "{\"row\":\"%s\"", kind);
}

static void start_cell(rkre_sheet *sheet, const char *key)
{
    if (!is_csv(sheet))
        rkre_text_printf(&sheet->line, ",\"%s\":", key);
    else if (sheet->cells++)
        rkre_text_puts(&sheet->line, ",");
}

void rkre_row_int(rkre_sheet *sheet, const char *key, int64_t value)
{
    start_cell(sheet, key);
    rkre_text_int(&sheet->line, value);
}

void rkre_row_null(rkre_sheet *sheet, const char *key)
{
    start_cell(sheet, key);
    rkre_text_puts(&sheet->line, is_csv(sheet) ? "" : "null");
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

void rkre_row_text(rkre_sheet *sheet, const char *key, const char *text)
{
    start_cell(sheet, key);
    if (is_csv(sheet))
        put_csv_text(&sheet->line, text);
    else
        rkre_text_json(&sheet->line, text);
}

void rkre_row_built(rkre_sheet *sheet, const char *key, rkre_text *text)
{
    rkre_row_text(sheet, key, rkre_text_string(text));
    sheet->failed |= text->failed;
    rkre_text_reset(text);
}

rkre_text *rkre_row_private(rkre_sheet *sheet, const char *key)
{
    if (!is_page(sheet))
        return NULL;
    start_cell(sheet, key);
    return &sheet->line;
}

/* In JSON a '<' can only be in a string, where its escape keeps it from ending the element. */
static void flush_into_page(rkre_sheet *sheet)
{
    const char *rest = rkre_text_string(&sheet->line), *bracket;
    for (; (bracket = strchr(rest, '<')); rest = bracket + 1) {
        fwrite(rest, 1, (size_t)(bracket - rest), sheet->report->stream);
        fputs("\\u003c", sheet->report->stream);
    }
    fputs(rest, sheet->report->stream);
    sheet->failed |= sheet->line.failed;
    rkre_text_reset(&sheet->line);
}

void rkre_row_end(rkre_sheet *sheet)
{
    rkre_text_puts(&sheet->line, is_csv(sheet) ? "\n" : "}\n");
    sheet->count++;
    if (sheet->skipping)
        rkre_text_reset(&sheet->line);
    else if (is_page(sheet))
        flush_into_page(sheet);
    else
        flush(sheet);
}

void rkre_row_capture(rkre_sheet *sheet, const rkre_reader *reader)
{
    const rkre_header *header = rkre_reader_header(reader);
    const char *driver = header->driver == RKRE_DRIVER_ROCKET ? "rocket" : "rknpu";
    rkre_text labels = {0};
    for (size_t i = 0; i < header->label_count; i++)
        rkre_text_printf(&labels, "%s%s=%" PRId64, i ? " " : "", header->labels[i].name,
                         header->labels[i].value);
    rkre_row_start(sheet, "capture");
    rkre_row_text(sheet, "name", rkre_reader_name(reader));
    rkre_row_text(sheet, "soc", header->soc->name);
    rkre_row_text(sheet, "driver", header->unknown & RKRE_UNKNOWN_DRIVER ? "" : driver);
    rkre_row_text(sheet, "device", header->device);
    rkre_row_text(sheet, "source", header->source);
    rkre_row_text(sheet, "runtime", header->runtime_version);
    rkre_row_built(sheet, "labels", &labels);
    rkre_row_end(sheet);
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

static void put_registers(rkre_sheet *sheet)
{
    size_t count;
    const rkre_register *registers = rkre_dict_registers(sheet->dict, &count);
    for (const rkre_register *reg = registers; reg < registers + count; reg++) {
        rkre_row_start(sheet, "register");
        rkre_row_int(sheet, "offset", reg->offset);
        rkre_row_text(sheet, "name", reg->name);
        rkre_row_text(sheet, "meaning", reg->meaning);
        rkre_row_int(sheet, "port", reg->port);
        rkre_text *json = rkre_row_private(sheet, "fields");
        rkre_text_puts(json, "[");
        for (size_t i = 0; i < reg->field_count; i++) {
            rkre_text_puts(json, i ? "," : "");
            put_field(&reg->fields[i], json);
        }
        rkre_text_puts(json, "]");
        rkre_row_end(sheet);
    }
}

void rkre_sheet_start(rkre_sheet *sheet, const char *title)
{
    if (is_csv(sheet))
        rkre_text_printf(&sheet->line, "%s\n", sheet->columns);
    if (is_page(sheet)) {
        rkre_html_start(&sheet->line, title);
        rkre_html_asset(&sheet->line, "report/page/report.css");
        rkre_html_asset(&sheet->line, "report/page/frame.html");
        rkre_text_puts(&sheet->line, "<script id=\"rows\" type=\"application/jsonl\">\n");
    }
    flush(sheet);
    if (is_page(sheet))
        put_registers(sheet);
}

int rkre_sheet_check(const rkre_sheet *sheet, const char *name, rkre_error *err)
{
    if (sheet->failed)
        return rkre_fail_memory(err);
    if (is_page(sheet) && sheet->count > RKRE_REPORT_MAX_ROWS)
        return rkre_fail(err, "%s: a page holds at most %d rows; --json and --csv have no limit",
                         name, RKRE_REPORT_MAX_ROWS);
    return 0;
}

/* The reference is part of the page, so that its links work offline. */
static int end_page(rkre_sheet *sheet, rkre_error *err)
{
    rkre_reference *reference = rkre_reference_open(sheet->dict, NULL, err);
    if (!reference)
        return -1;
    rkre_text_puts(&sheet->line, "</script>\n");
    rkre_html_asset(&sheet->line, "report/page/report.js");
    rkre_html_asset(&sheet->line, sheet->script);
    rkre_doc_html_part(rkre_reference_doc(reference), &sheet->line);
    rkre_html_end(&sheet->line);
    flush(sheet);
    rkre_reference_close(reference);
    return 0;
}

int rkre_sheet_finish(rkre_sheet *sheet, int status, rkre_error *err)
{
    if (status >= 0 && is_page(sheet) && end_page(sheet, err) < 0)
        status = -1;
    if (status >= 0 && sheet->failed)
        status = rkre_fail_memory(err);
    rkre_text_free(&sheet->line);
    return status;
}

#include "report/rows.h"

#include <inttypes.h>
#include <string.h>

#include "core/util.h"
#include "dict/doc/html.h"
#include "formats/open.h"
#include "report/reference.h"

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
    if (is_csv(rows))
        return;
    rkre_begin_object(&rows->line, NULL);
    rkre_put(&rows->line, "row", kind);
}

void rkre_row_pairs(rkre_report_rows *rows, const rkre_value *values, size_t count)
{
    if (!is_csv(rows))
        rkre_put_pairs(&rows->line, values, count);
    for (size_t i = 1; is_csv(rows) && i < count; i += 2)
        rkre_put_cell(&rows->line, rows->cells++, values[i]);
}

void rkre_row_built(rkre_report_rows *rows, const char *key, rkre_text *text)
{
    rkre_row_put(rows, key, text);
    rkre_text_reset(text);
}

static void flush(rkre_report_rows *rows, bool into_script)
{
    if (into_script)
        rkre_html_guard_json(&rows->line, 0);
    fputs(rkre_text_string(&rows->line), rows->report->stream);
    rows->failed |= rows->line.failed;
    rkre_text_reset(&rows->line);
}

void rkre_row_end(rkre_report_rows *rows)
{
    if (!is_csv(rows))
        rkre_end_object(&rows->line);
    rkre_text_puts(&rows->line, "\n");
    rows->count++;
    if (rows->skipping)
        rkre_text_reset(&rows->line);
    flush(rows, is_page(rows));
}

void rkre_row_capture(rkre_report_rows *rows, const rkre_reader *reader)
{
    const rkre_header *header = rkre_reader_header(reader);
    const char *driver = header->driver == RKRE_DRIVER_ROCKET ? "rocket" : "rknpu";
    rkre_text labels = {0};
    for (size_t i = 0; i < header->label_count; i++)
        rkre_text_printf(&labels, "%s%s=%" PRId64, i ? " " : "", header->labels[i].name,
                         header->labels[i].value);
    rkre_row(rows, "capture", "name", rkre_reader_name(reader), "soc", header->soc->name, "driver",
             header->unknown & RKRE_UNKNOWN_DRIVER ? "" : driver, "device", header->device,
             "source", header->source, "runtime", header->runtime_version, "labels", &labels);
    rkre_text_free(&labels);
}

void rkre_row_note(rkre_report_rows *rows, const char *about, const char *text)
{
    if (text && *text)
        rkre_row(rows, "note", "about", about, "text", text);
}

void rkre_row_notes(rkre_report_rows *rows, const char *about, const rkre_reader *reader)
{
    rkre_text notes = {0};
    rkre_import_notes(rkre_reader_header(reader), "\n", &notes);
    for (char *rest = notes.bytes; rest;)
        rkre_row_note(rows, about, strsep(&rest, "\n"));
    rkre_text_free(&notes);
    rkre_row_note(rows, about, rkre_reader_data_trouble(reader));
}

void rkre_report_rows_start(rkre_report_rows *rows, const char *title)
{
    if (is_csv(rows))
        rkre_text_printf(&rows->line, "%s\n", rows->columns);
    if (is_page(rows)) {
        rkre_html_start(&rows->line, title);
        rkre_html_dictionary(&rows->line, rows->dict);
        rkre_html_asset(&rows->line, "report/page/report.css");
        rkre_html_asset(&rows->line, "report/page/frame.html");
        rkre_text_puts(&rows->line, "<script id=\"rows\" type=\"application/jsonl\">\n");
    }
    flush(rows, false);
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
    for (size_t i = 0; i < RKRE_COUNT(rows->scripts) && rows->scripts[i]; i++)
        rkre_html_asset(&rows->line, rows->scripts[i]);
    rkre_doc_html_part(rkre_reference_doc(reference), &rows->line);
    rkre_html_end(&rows->line);
    flush(rows, false);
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

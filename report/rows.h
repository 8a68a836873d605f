/* A report is a stream of rows. A page embeds them as JSON Lines for its script to draw, --json
 * gives the same lines, and CSV has the rows of one kind. */
#ifndef RKRE_REPORT_ROWS_H
#define RKRE_REPORT_ROWS_H

#include "core/output.h"
#include "report/report.h"

typedef struct rkre_report_rows {
    const rkre_report *report;
    const rkre_dict *dict;
    const char *scripts[2]; /* the assets that draw the page */
    const char *table;      /* the kind of row that CSV holds */
    const char *columns;    /* the heading line of that CSV */
    rkre_text line;
    size_t cells, count;
    bool skipping, failed;
} rkre_report_rows;

/* Set the members up to `columns` first. Call rkre_report_rows_finish afterwards, whatever happens.
 */
void rkre_report_rows_start(rkre_report_rows *rows, const char *title);
/* Ends the output if `status` is not -1, releases `rows`, and returns the final status. */
int rkre_report_rows_finish(rkre_report_rows *rows, int status, rkre_error *err);
/* Fails once memory has run out, or a page has too many rows. `name` is for the message. */
int rkre_report_rows_check(const rkre_report_rows *rows, const char *name, rkre_error *err);

/* A whole row, and one in parts. A page's script may get more, through the writer and `line`. */
#define rkre_row(rows, kind, ...)                                                                  \
    (rkre_row_start(rows, kind), rkre_row_put(rows, __VA_ARGS__), rkre_row_end(rows))
#define rkre_row_put(rows, ...) rkre_row_pairs(rows, RKRE_PAIRS(__VA_ARGS__))
void rkre_row_start(rkre_report_rows *rows, const char *kind);
void rkre_row_pairs(rkre_report_rows *rows, const rkre_value *values, size_t count);
/* A member whose value is `text`, which this empties. */
void rkre_row_built(rkre_report_rows *rows, const char *key, rkre_text *text);
void rkre_row_end(rkre_report_rows *rows);

/* A whole row that says what a capture is. */
void rkre_row_capture(rkre_report_rows *rows, const rkre_reader *reader);
/* A row for what the command line would remark; none for an empty or NULL `text`. `about` is "A" or
 * "B" in a diff, and otherwise "". */
void rkre_row_note(rkre_report_rows *rows, const char *about, const char *text);
/* Those for what the reader inferred, or could not find. */
void rkre_row_notes(rkre_report_rows *rows, const char *about, const rkre_reader *reader);

#endif

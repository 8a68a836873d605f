/* Chosen fields across many captures: a row per task, and a column per label and field. */
#ifndef RKRE_DIFF_TABLE_H
#define RKRE_DIFF_TABLE_H

#include "core/reader.h"
#include "core/text.h"
#include "decode/filter.h"

typedef enum rkre_sheet_style {
    RKRE_SHEET_TEXT,
    RKRE_SHEET_CSV,
    RKRE_SHEET_JSON,
} rkre_sheet_style;

typedef struct rkre_sheet rkre_sheet;

rkre_sheet *rkre_sheet_create(rkre_error *err);
void rkre_sheet_destroy(rkre_sheet *table);

/* Every capture must be of the SoC of `dict`, which must outlive the table. */
int rkre_sheet_add(rkre_sheet *table, rkre_reader *reader, const rkre_dict *dict, rkre_error *err);
/* Shows the filter's tasks and fields; with no fields, those that vary among these tasks. `print`
 * writes a text out and empties it. */
int rkre_sheet_print(const rkre_sheet *table, const rkre_filter *filter, rkre_sheet_style style,
                     int (*print)(rkre_text *text, rkre_error *err), rkre_error *err);

#endif

/* Chosen fields across many captures: a row per task, and a column per label and field. */
#ifndef RKRE_DIFF_TABLE_H
#define RKRE_DIFF_TABLE_H

#include "core/reader.h"
#include "core/text.h"
#include "decode/filter.h"

typedef enum rkre_field_table_style {
    RKRE_FIELD_TABLE_TEXT,
    RKRE_FIELD_TABLE_CSV,
    RKRE_FIELD_TABLE_JSON,
} rkre_field_table_style;

typedef struct rkre_field_table rkre_field_table;

rkre_field_table *rkre_field_table_create(rkre_error *err);
void rkre_field_table_free(rkre_field_table *table);

/* Every capture must be of the SoC of `dict`, which must outlive the table. */
int rkre_field_table_add(rkre_field_table *table, rkre_reader *reader, const rkre_dict *dict,
                         rkre_error *err);
/* Shows the filter's tasks and fields; with no fields, those that vary among these tasks. `print`
 * writes a text out and empties it. */
int rkre_field_table_print(const rkre_field_table *table, const rkre_filter *filter,
                           rkre_field_table_style style,
                           int (*print)(rkre_text *text, rkre_error *err), rkre_error *err);

#endif

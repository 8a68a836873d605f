/* Rows of a table as spreadsheets, scripts and people write them, read with libcsv. */
#ifndef RKRE_CORE_TABLE_H
#define RKRE_CORE_TABLE_H

#include "core/lines.h"

enum {
    /* As a separator: two spaces or more, as in columns that are lined up. */
    RKRE_TABLE_GAP = '\x1f'
};

/* A zeroed row is empty. */
typedef struct rkre_cells {
    char **items; /* without quotes and outer spaces */
    size_t count, capacity;
    bool ended, failed;
} rkre_cells;

/* Cuts `line` into cells. A quoted cell that holds line breaks goes on in `more`, which may be
 * NULL. A run of spaces is one separator; of any other, each counts. */
int rkre_cells_read(rkre_cells *cells, const char *line, char separator, rkre_lines *more,
                    rkre_error *err);
void rkre_cells_free(rkre_cells *cells);

#endif

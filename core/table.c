#include "core/table.h"

#include <csv.h>
#include <stdlib.h>
#include <string.h>

#include "core/util.h"

static void take_cell(void *text, size_t length, void *context)
{
    rkre_cells *cells = context;
    char *copy = strndup(text ? text : "", length);
    char **item = copy ? RKRE_PUSH(cells->items, cells->count, cells->capacity) : NULL;
    if (!item) {
        free(copy);
        cells->failed = true;
        return;
    }
    while (length && copy[length - 1] == ' ')
        copy[--length] = '\0';
    size_t indent = strspn(copy, " ");
    *item = memmove(copy, copy + indent, length - indent + 1);
}

static void end_row(int terminator, void *context)
{
    (void)terminator;
    ((rkre_cells *)context)->ended = true;
}

static void feed(struct csv_parser *parser, const char *text, size_t length, rkre_cells *cells)
{
    cells->failed |= csv_parse(parser, text, length, take_cell, end_row, cells) != length;
}

static void feed_line(struct csv_parser *parser, const char *line, char separator,
                      rkre_cells *cells)
{
    const char *blanks = separator == ' ' || separator == RKRE_TABLE_GAP ? " \t" : "";
    for (line += strspn(line, blanks); *line;) {
        size_t text = strcspn(line, blanks), gap = strspn(line + text, blanks);
        bool separates = gap && (separator == ' ' || gap > 1 || line[text] == '\t');
        feed(parser, line, separates ? text : text + gap, cells);
        line += text + gap;
        if (separates && *line)
            feed(parser, &separator, 1, cells);
    }
    feed(parser, "\n", 1, cells);
}

int rkre_cells_read(rkre_cells *cells, const char *line, char separator, rkre_lines *more,
                    rkre_error *err)
{
    struct csv_parser parser;
    uint64_t first = more ? more->number : 0;
    rkre_cells_free(cells);
    if (csv_init(&parser, CSV_REPALL_NL) != 0)
        return rkre_fail_memory(err);
    csv_set_delim(&parser, (unsigned char)separator);
    do
        feed_line(&parser, line, separator, cells);
    while (!cells->ended && !cells->failed && more && (line = rkre_lines_next(more)));
    csv_free(&parser);
    if (cells->failed)
        return rkre_fail_memory(err);
    if (!cells->ended && more)
        more->number = first;
    return cells->ended ? 0 : rkre_fail(err, "a quote is never closed");
}

void rkre_cells_free(rkre_cells *cells)
{
    for (size_t i = 0; i < cells->count; i++)
        free(cells->items[i]);
    free((void *)cells->items);
    *cells = (rkre_cells){0};
}

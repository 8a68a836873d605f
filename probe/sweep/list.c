/* A list of points, one a line, in whichever of these forms its author had at hand:
 *
 *   int8 native 4x32x32        m=4 k=32 n=32        {"dtype":"int8","m":4,"k":32,"n":32}
 *
 * or a table with a row that names its columns. */
#include <ctype.h>
#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdio.h>

#include "core/table.h"
#include "core/util.h"
#include "probe/sweep/plan.h"

enum {
    MAX_COLUMNS = 1024,
    TITLE_LINES = 32, /* searched for the header */
    IGNORED = -1,
};

typedef struct header {
    uint64_t line; /* 0 for none */
    char separator;
    size_t names; /* of variables */
} header;

typedef struct list {
    rkre_sweep_plan *plan;
    rkre_lines lines;
    rkre_cells cells;
    header header;
    int columns[MAX_COLUMNS]; /* the variable of each, once the header was read */
    size_t column_count;
    rkre_point point;
    uint32_t given;
    rkre_error *err;
} list;

static int set_value(list *in, int variable, const char *text)
{
    if (variable < 0)
        return -1;
    const char *name = in->plan->variables[variable].name;
    if (in->given >> variable & 1)
        return rkre_fail(in->err, "%s is given twice", name);
    in->given |= 1U << variable;
    if (rkre_sweep_parse_value(in->plan, (size_t)variable, text, &in->point.values[variable],
                               in->err) < 0)
        return rkre_fail_in(in->err, "%s", name);
    return 0;
}

static int set_named(list *in, const char *name, const char *text)
{
    return set_value(in, rkre_sweep_declare(in->plan, name, in->err), text);
}

/* Other members are skipped for a matmul, so that any records of shapes can serve as a list. */
static int read_member(list *in, const char *name, const json_t *value)
{
    char number[24];
    if (in->plan->is_matmul && rkre_sweep_find(in->plan, name, strlen(name)) < 0)
        return 0;
    if (json_is_string(value))
        return set_named(in, name, json_string_value(value));
    double real = json_real_value(value);
    bool whole = json_is_real(value) && fabs(real) < 0x1p53 && real == floor(real);
    if (!json_is_integer(value) && !whole)
        return rkre_fail(in->err, "%.40s is neither an integer nor a string", name);
    snprintf(number, sizeof number, "%" PRId64,
             whole ? (int64_t)real : (int64_t)json_integer_value(value));
    return set_named(in, name, number);
}

static int read_object(list *in, const char *line)
{
    json_error_t trouble;
    json_t *object = json_loads(line, JSON_REJECT_DUPLICATES, &trouble);
    if (!object)
        return rkre_fail(in->err, "%s", trouble.text);
    int status = 0;
    for (void *at = json_object_iter(object); at && status == 0;
         at = json_object_iter_next(object, at))
        status = read_member(in, json_object_iter_key(at), json_object_iter_value(at));
    json_decref(object);
    return status;
}

/* A table of floats writes 32 as 32.0, 32.00 or 32,0. With three zeros it could be thousands. */
static char *without_fraction(char *cell)
{
    char *point = cell + strspn(cell, "-0123456789");
    size_t zeros = point > cell && (*point == '.' || *point == ',') ? strspn(point + 1, "0") : 0;
    if (zeros && zeros != 3 && !point[1 + zeros])
        *point = '\0';
    return cell;
}

static bool is_name(const char *cell)
{
    size_t length = 0;
    while (isalnum((unsigned char)cell[length]) || cell[length] == '_')
        length++;
    return length && !cell[length] && !isdigit((unsigned char)*cell);
}

/* How many cells name a variable, if the row can be a header. A command's may be any names. */
static size_t count_names(const list *in)
{
    size_t names = 0;
    for (size_t i = 0; i < in->cells.count; i++) {
        const char *cell = in->cells.items[i];
        if (!in->plan->is_matmul && *cell && !is_name(cell))
            return 0;
        names += in->plan->is_matmul ? rkre_sweep_find(in->plan, cell, strlen(cell)) >= 0 : !!*cell;
    }
    return names;
}

static bool is_comment(const char *line)
{
    return *line == '#' || strncmp(line, "```", 3) == 0 || strncasecmp(line, "sep=", 4) == 0;
}

static bool starts_with_number(const list *in)
{
    for (size_t i = 0; i < in->cells.count; i++)
        if (*in->cells.items[i])
            return isdigit((unsigned char)*in->cells.items[i]);
    return false;
}

/* The header is the row, and the separator, with the most names. A title may have some too, so a
 * row with a true separator goes before one that only spaces divide. */
static void find_header(list *in)
{
    static const char separators[] = {'\t', ';', ',', '|', RKRE_TABLE_GAP, ' '};
    size_t best = 0;
    bool in_rows = false;
    for (const char *line;
         !in_rows && in->lines.number < TITLE_LINES && (line = rkre_lines_next(&in->lines));) {
        for (size_t i = 0; !is_comment(line) && *line != '{' && i < sizeof separators; i++) {
            if (rkre_cells_read(&in->cells, line, separators[i], NULL, NULL) < 0)
                continue;
            size_t names = count_names(in), filled = 0;
            for (size_t cell = 0; cell < in->cells.count; cell++)
                filled += *in->cells.items[cell] != '\0';
            size_t score = names * (separators[i] != ' ' && filled > 1 ? MAX_COLUMNS : 1);
            in_rows |= in->header.line && separators[i] == in->header.separator &&
                       starts_with_number(in) && in->header.names > 1 && filled >= in->header.names;
            if (score > best) {
                best = score;
                in->header = (header){in->lines.number, separators[i], names};
            }
        }
    }
}

static int read_header(list *in, const char *line)
{
    if (rkre_cells_read(&in->cells, line, in->header.separator, NULL, in->err) < 0)
        return -1;
    if (in->cells.count > MAX_COLUMNS)
        return rkre_fail(in->err, "more than %d columns", MAX_COLUMNS);
    for (size_t i = 0; i < in->cells.count; i++) {
        const char *name = in->cells.items[i];
        if (in->plan->is_matmul || !*name)
            in->columns[i] = rkre_sweep_find(in->plan, name, strlen(name));
        else if ((in->columns[i] = rkre_sweep_declare(in->plan, name, in->err)) < 0)
            return -1;
    }
    in->column_count = in->cells.count;
    return 0;
}

/* A Markdown table's rule, or the header again, where two files were joined. */
static bool is_decoration(const list *in, size_t column)
{
    const char *cell = in->cells.items[column];
    return (strchr(cell, '-') && !cell[strspn(cell, "-:")]) ||
           rkre_sweep_find(in->plan, cell, strlen(cell)) == in->columns[column];
}

/* Spaces cannot show an empty cell, or tell a name of two words from two cells. So unless all
 * columns are variables, whose values are checked, a row must be divided as the header is. */
static int cut_row(list *in, char *line)
{
    char separator = in->header.separator;
    bool spaced = separator == ' ' || separator == RKRE_TABLE_GAP;
    char *comment = strstr(line, " #");
    if (comment && in->header.names == in->column_count && !strchr(line, '"'))
        *comment = '\0';
    if (spaced && in->header.names == in->column_count && in->plan->is_matmul)
        separator = ' ';
    if (rkre_cells_read(&in->cells, line, separator, &in->lines, in->err) < 0)
        return -1;
    size_t count = in->cells.count;
    while (count && !*in->cells.items[count - 1])
        count--;
    if (count > in->column_count)
        return rkre_fail(in->err, "%zu values under %zu columns", count, in->column_count);
    if (spaced && count && count < in->column_count)
        return rkre_fail(in->err,
                         "%zu values under %zu columns; to leave a cell empty, separate the "
                         "cells with tabs or commas",
                         count, in->column_count);
    return 0;
}

/* A spreadsheet's row of sums is no point. */
static bool is_total(const list *in, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (*in->cells.items[i])
            return in->columns[i] == IGNORED && (!strcasecmp(in->cells.items[i], "total") ||
                                                 !strcasecmp(in->cells.items[i], "totals"));
    return false;
}

/* An empty cell leaves its variable to the command line. */
static int read_row(list *in, char *line)
{
    if (cut_row(in, line) < 0)
        return -1;
    size_t count = RKRE_MIN(in->cells.count, in->column_count);
    if (is_total(in, count))
        return 0;
    bool decoration = true;
    for (size_t i = 0; i < count; i++)
        decoration &= in->columns[i] == IGNORED || !*in->cells.items[i] || is_decoration(in, i);
    for (size_t i = 0; !decoration && i < in->column_count; i++) {
        int variable = in->columns[i];
        const char *cell = i < count ? without_fraction(in->cells.items[i]) : "";
        int64_t usual;
        if (variable == IGNORED ||
            (!*cell && (in->plan->variables[variable].count ||
                        rkre_sweep_default(in->plan, (size_t)variable, &usual))))
            continue;
        if (set_value(in, variable, cell) < 0)
            return -1;
    }
    return 0;
}

/* Bare numbers, alone or as in 4x32x16, are M, K and N in turn. */
static int read_sizes(list *in, char *cell, size_t *taken)
{
    static const char *const names[] = {"m", "k", "n"};
    for (char *rest = cell; rest;) {
        if (*taken == RKRE_COUNT(names))
            return rkre_fail(in->err, "more numbers than M, K and N");
        if (set_named(in, names[(*taken)++], strsep(&rest, "xX")) < 0)
            return -1;
    }
    return 0;
}

static int read_cell(list *in, char *cell, size_t *sizes)
{
    char *value = cell;
    const char *name = strsep(&value, "=");
    if (value)
        return set_named(in, name, value);
    if (!in->plan->is_matmul)
        return rkre_fail(in->err, "'%.40s' is not NAME=VALUE", cell);
    if (isdigit((unsigned char)*cell))
        return read_sizes(in, cell, sizes);
    return set_named(in, tolower((unsigned char)*cell) == 'n' ? "layout" : "dtype", cell);
}

static int read_cells(list *in, char *line)
{
    size_t sizes = 0;
    for (char *at = line; *at; at++)
        if (isblank((unsigned char)at[0]) && at[1] == '#')
            at[1] = '\0';
    const char *separator = strpbrk(line, ";,");
    if (rkre_cells_read(&in->cells, line, separator ? *separator : ' ', NULL, in->err) < 0)
        return -1;
    for (size_t i = 0; i < in->cells.count; i++)
        if (*in->cells.items[i] && read_cell(in, without_fraction(in->cells.items[i]), &sizes) < 0)
            return -1;
    return 0;
}

static int read_any(list *in, char *line)
{
    if (in->lines.number == in->header.line)
        return read_header(in, line);
    if (*line == '{')
        return read_object(in, line) < 0 ? -1
               : in->given               ? 0
                                         : rkre_fail(in->err, "the object names no variable");
    return in->column_count ? read_row(in, line) : read_cells(in, line);
}

/* What stands above the header is a title, unless it is a point. */
static int read_line(list *in, char *line)
{
    in->given = 0;
    if (is_comment(line))
        return 0;
    bool above_header = in->lines.number < in->header.line;
    if (above_header && !in->plan->is_matmul && !strchr(line, '='))
        return 0;
    if (read_any(in, line) < 0)
        return above_header ? 0 : -1;
    if (!in->given || (above_header && __builtin_popcount(in->given) < 3))
        return 0;
    return rkre_sweep_add_grid(in->plan, &in->point, in->given, in->err);
}

static void start_lines(list *in, const void *bytes, size_t size)
{
    rkre_lines_free(&in->lines);
    rkre_lines_start(&in->lines, bytes, size);
    in->lines.keeps_tabs = true;
}

int rkre_sweep_add_list(rkre_sweep_plan *plan, const char *name, const void *bytes, size_t size,
                        rkre_error *err)
{
    list in = {.plan = plan, .err = err};
    size_t before = plan->offered;
    int status = 0;
    if (!rkre_lines_is_text(bytes, size))
        return rkre_fail(err, "%s: is not text; save a spreadsheet as CSV", name);
    start_lines(&in, bytes, size);
    find_header(&in);
    start_lines(&in, bytes, size);
    for (char *line; status == 0 && (line = rkre_lines_next(&in.lines));)
        if (read_line(&in, line) < 0)
            status = rkre_fail_in(err, "%s:%" PRIu64, name, in.lines.number);
    if (in.lines.line.failed)
        status = rkre_fail_memory(err);
    rkre_lines_free(&in.lines);
    rkre_cells_free(&in.cells);
    return status == 0 && plan->offered == before ? rkre_fail(err, "%s: lists no point", name)
                                                  : status;
}

/* A list of points, one a line, in whichever of these forms its author had at hand:
 *
 *   int8 native 4x32x32        m=4 k=32 n=32        {"dtype":"int8","m":4,"k":32,"n":32}
 *
 * or a table whose first row names its columns. */
#include <ctype.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>

#include "core/lines.h"
#include "core/util.h"
#include "probe/sweep/plan.h"

enum {
    MAX_COLUMNS = 64,
    IGNORED = -1,
};

typedef struct list {
    rkre_sweep_plan *plan;
    int columns[MAX_COLUMNS]; /* the variable of each, once a header was read */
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
    if (!json_is_integer(value))
        return rkre_fail(in->err, "%.40s is neither an integer nor a string", name);
    snprintf(number, sizeof number, "%" PRId64, (int64_t)json_integer_value(value));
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

/* Cuts the line into its cells, without their quotes. Spaces separate only where nothing else does.
 * Returns their number, or -1. */
static int split(list *in, char *line, char *cells[MAX_COLUMNS])
{
    const char *separator = strchr(line, ';') ? ";" : strchr(line, ',') ? "," : " ";
    int count = 0;
    for (char *rest = line; rest;) {
        char *cell = strsep(&rest, separator);
        cell += strspn(cell, " \"");
        size_t length = strlen(cell);
        while (length && strchr(" \"", cell[length - 1]))
            cell[--length] = '\0';
        /* As a table of floats writes a whole number. */
        if (length > 2 && strspn(cell, "0123456789") == length - 2 && cell[length - 2] == '.' &&
            cell[length - 1] == '0')
            cell[length - 2] = '\0';
        if (!length && *separator == ' ')
            continue;
        if (count == MAX_COLUMNS)
            return rkre_fail(in->err, "more than %d columns", MAX_COLUMNS);
        cells[count++] = cell;
    }
    while (count && !*cells[count - 1])
        count--;
    return count;
}

static bool is_header(const list *in, char *const *cells, int count)
{
    if (in->column_count || in->plan->point_count)
        return false;
    for (int i = 0; i < count; i++)
        if (in->plan->is_matmul ? rkre_sweep_find(in->plan, cells[i], strlen(cells[i])) >= 0
                                : !strchr(cells[i], '='))
            return true;
    return false;
}

static int read_header(list *in, char *const *cells, int count)
{
    for (int i = 0; i < count; i++) {
        if (in->plan->is_matmul)
            in->columns[i] = rkre_sweep_find(in->plan, cells[i], strlen(cells[i]));
        else if ((in->columns[i] = rkre_sweep_declare(in->plan, cells[i], in->err)) < 0)
            return -1;
    }
    in->column_count = (size_t)count;
    return 0;
}

static int read_row(list *in, char *const *cells, int count)
{
    if ((size_t)count > in->column_count)
        return rkre_fail(in->err, "%d values under %zu columns", count, in->column_count);
    for (size_t i = 0; i < in->column_count; i++)
        if (in->columns[i] != IGNORED &&
            set_value(in, in->columns[i], i < (size_t)count ? cells[i] : "") < 0)
            return -1;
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
    char *cells[MAX_COLUMNS];
    size_t sizes = 0;
    int count = split(in, line, cells);
    if (count <= 0)
        return count;
    if (is_header(in, cells, count))
        return read_header(in, cells, count);
    if (in->column_count)
        return read_row(in, cells, count);
    for (int i = 0; i < count; i++)
        if (read_cell(in, cells[i], &sizes) < 0)
            return -1;
    return 0;
}

static int read_line(list *in, char *line)
{
    in->given = 0;
    if (*line == '#')
        return 0;
    char *comment = strstr(line, " #");
    if (comment && *line != '{')
        *comment = '\0';
    if ((*line == '{' ? read_object(in, line) : read_cells(in, line)) < 0)
        return -1;
    if (!in->given && *line == '{')
        return rkre_fail(in->err, "the object names no variable");
    return in->given ? rkre_sweep_add_grid(in->plan, &in->point, in->given, in->err) : 0;
}

int rkre_sweep_add_list(rkre_sweep_plan *plan, const char *name, const void *bytes, size_t size,
                        rkre_error *err)
{
    list in = {.plan = plan, .err = err};
    rkre_lines lines;
    size_t before = plan->offered;
    int status = 0;
    rkre_lines_start(&lines, bytes, size);
    for (char *line; status == 0 && (line = rkre_lines_next(&lines));)
        if (read_line(&in, line) < 0)
            status = rkre_fail_in(err, "%s:%" PRIu64, name, lines.number);
    if (lines.line.failed)
        status = rkre_fail_memory(err);
    rkre_lines_free(&lines);
    return status == 0 && plan->offered == before ? rkre_fail(err, "%s: lists no point", name)
                                                  : status;
}

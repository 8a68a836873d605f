#include "cli/diff_table.h"

#include "diff/table.h"
#include "formats/open.h"

typedef struct table_run {
    const cli_args *args;
    rkre_field_table *table;
    rkre_dict *dict; /* of the first capture */
    rkre_filter filter;
} table_run;

static int read_fields(table_run *run, rkre_error *err)
{
    const char *list;
    for (size_t i = 0; (list = cli_nth(run->args, "field", i)); i++)
        if (rkre_filter_add_fields(&run->filter, run->dict, list, err) < 0)
            return rkre_fail_in(err, "--field");
    return 0;
}

static int add_capture(void *context, rkre_reader *reader, rkre_error *err)
{
    table_run *run = context;
    if (!run->dict) {
        const rkre_soc *soc = rkre_reader_header(reader)->soc;
        run->dict = rkre_dict_load(soc, cli_value(run->args, "dict"), err);
        if (!run->dict || read_fields(run, err) < 0)
            return -1;
    }
    int status = rkre_field_table_add(run->table, reader, run->dict, err);
    cli_remark(rkre_reader_cut(reader));
    return status;
}

static int fill(table_run *run, rkre_error *err)
{
    const cli_args *args = run->args;
    rkre_open_options options;
    if (cli_open_options(args, &options, err) < 0 ||
        cli_numbers(args, "submit", &run->filter.submits, err) < 0 ||
        cli_numbers(args, "task", &run->filter.tasks, err) < 0)
        return -1;
    for (int i = 0; i < args->operand_count; i++)
        if (rkre_open_each(args->operands[i], &options, add_capture, run, err) < 0)
            return -1;
    return 0;
}

int cli_diff_table(const cli_args *args, rkre_error *err)
{
    rkre_field_table_style style =
        cli_flag(args, "csv") ? RKRE_FIELD_TABLE_CSV : RKRE_FIELD_TABLE_TEXT;
    if (cli_flag(args, "json"))
        style = RKRE_FIELD_TABLE_JSON;
    table_run run = {.args = args, .table = rkre_field_table_create(err)};
    int status = run.table ? fill(&run, err) : -1;
    if (status == 0)
        status = rkre_field_table_print(run.table, &run.filter, style, cli_print, err);
    rkre_field_table_free(run.table);
    rkre_filter_free(&run.filter);
    rkre_dict_free(run.dict);
    return status;
}

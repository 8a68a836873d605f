#include <inttypes.h>
#include <string.h>

#include "cli/diff_table.h"
#include "core/util.h"
#include "diff/compare/digest.h"
#include "diff/options.h"

static const cli_option pair_options[] = {
    {"only", 0, "PARTS", "compare only these parts, as in tasks,fields"},
    {"ignore", 0, "PARTS", "compare all but these"},
    {"allow", 0, "ENTRY", "expect a difference: NAME, NAME=B or NAME=A->B; may be repeated"},
    {"allow-file", 0, "FILE", "the same, an entry per line"},
    {"all", 0, NULL, "a line for every difference, with repeats not gathered"},
    {0},
};

static const cli_option table_options[] = {
    {"table", 0, NULL, "a row per task of any number of captures, packs and folders"},
    {"field", 'f', "NAMES", "the table's fields or registers; by default, all that vary"},
    {"submit", 's', "LIST", "the table's submits, as in 0,4-7,100-"},
    {"task", 't', "LIST", "the table's tasks, by index"},
    {"csv", 0, NULL, "the table as CSV"},
    {0},
};

typedef struct diff_run {
    bool json, all, colour, compares_words;
    rkre_allow_list allow;
    rkre_digest digest;
    uint64_t allowed, in_words;
    rkre_text text;
} diff_run;

static int take_difference(void *context, const rkre_difference *difference, rkre_error *err)
{
    diff_run *run = context;
    const rkre_allowance *allowed = rkre_allow_find(&run->allow, difference);
    run->allowed += allowed != NULL;
    run->in_words += RKRE_DIFF_WORDS >> difference->part & 1;
    if (run->json)
        rkre_difference_json(difference, allowed, &run->text);
    else if (run->all)
        rkre_difference_line(difference, allowed, run->colour, &run->text);
    else
        return rkre_digest_add(&run->digest, difference, allowed, err);
    return cli_print(&run->text, err);
}

static void describe_side(const cli_input *input, int side, const rkre_diff_totals *totals,
                          rkre_text *text)
{
    const rkre_header *header = rkre_reader_header(input->reader);
    rkre_text_puts(text, side ? "B: " : "A: ");
    rkre_text_safe(text, rkre_reader_name(input->reader));
    rkre_text_printf(text, ": %" PRIu64 " task%s in %" PRIu64 " submit%s", totals->tasks[side],
                     rkre_plural(totals->tasks[side]), totals->submits[side],
                     rkre_plural(totals->submits[side]));
    if (header->driver == RKRE_DRIVER_ROCKET)
        rkre_text_puts(text, ", on rocket");
    rkre_text_puts(text, *header->runtime_version ? ", runtime " : "");
    rkre_text_safe(text, header->runtime_version);
    rkre_text_puts(text, "\n");
}

static int print_report(diff_run *run, const cli_input inputs[2], const rkre_diff_totals *totals,
                        rkre_error *err)
{
    uint64_t count = totals->differences - run->allowed;
    describe_side(&inputs[0], 0, totals, &run->text);
    describe_side(&inputs[1], 1, totals, &run->text);
    rkre_digest_text(&run->digest, run->colour, &run->text);
    if (count)
        rkre_text_printf(&run->text, "%" PRIu64 " difference%s", count, rkre_plural(count));
    else
        rkre_text_puts(&run->text, "no differences");
    if (run->allowed)
        rkre_text_printf(&run->text, ", beside %" PRIu64 " allowed", run->allowed);
    if (count && !run->in_words && run->compares_words)
        rkre_text_puts(&run->text, "; the tasks' registers are the same");
    else if (totals->pairs > 1)
        rkre_text_printf(&run->text, "; %" PRIu64 " of %" PRIu64 " pairs of tasks are equal",
                         totals->pairs - totals->differing_pairs, totals->pairs);
    rkre_text_puts(&run->text, "\n");
    return cli_print(&run->text, err);
}

static int compare(const cli_args *args, const cli_input inputs[2], diff_run *run, rkre_error *err)
{
    rkre_diff_options options = {.report = take_difference, .context = run};
    rkre_reader *const readers[] = {inputs[0].reader, inputs[1].reader};
    rkre_diff_totals totals;
    if (rkre_diff_choose_parts(args->options, &options.parts, err) < 0 ||
        rkre_allow_read(args->options, inputs[0].dict, &run->allow, err) < 0 ||
        rkre_diff(readers, (const rkre_dict *const[]){inputs[0].dict, inputs[1].dict}, &options,
                  &totals, err) < 0)
        return -1;
    run->compares_words =
        (options.parts & RKRE_DIFF_WORDS) == RKRE_DIFF_WORDS && !totals.skipped[RKRE_DIFF_FIELDS];
    if (!run->json && print_report(run, inputs, &totals, err) < 0)
        return -1;
    cli_note_guesses(readers[0]);
    cli_note_guesses(readers[1]);
    rkre_diff_notes(readers, &totals, &run->allow, &run->text);
    char *rest = run->text.bytes;
    for (const char *line; (line = strsep(&rest, "\n")) && *line;)
        cli_note("%s", line);
    return totals.differences > run->allowed ? CLI_FINDINGS : CLI_OK;
}

static int check_options(const cli_args *args, bool table, rkre_error *err)
{
    for (const cli_option *option = table ? pair_options : table_options; option->name; option++)
        if (cli_flag(args, option->name))
            return rkre_fail(err, table ? "--%s does not go with --table" : "--%s needs --table",
                             option->name);
    if (cli_flag(args, "csv") && cli_flag(args, "json"))
        return rkre_fail(err, "--csv and --json do not go together");
    if (!table && args->operand_count != 2)
        return rkre_fail(err, "diff needs two files, or --table");
    if (!table && !strcmp(args->operands[0], "-") && !strcmp(args->operands[1], "-"))
        return rkre_fail(err, "only one of the two files can be standard input");
    return 0;
}

static int run(const cli_args *args, rkre_error *err)
{
    if (check_options(args, cli_flag(args, "table"), err) < 0)
        return -1;
    if (cli_flag(args, "table"))
        return cli_diff_table(args, err);
    cli_input inputs[2] = {0};
    diff_run diff = {cli_flag(args, "json"), cli_flag(args, "all"), cli_colour(), .allowed = 0};
    int status = -1;
    if (cli_input_open(args, args->operands[0], &inputs[0], err) == 0 &&
        cli_input_open(args, args->operands[1], &inputs[1], err) == 0)
        status = compare(args, inputs, &diff, err);
    rkre_digest_free(&diff.digest);
    rkre_allow_free(&diff.allow);
    rkre_text_free(&diff.text);
    cli_input_close(&inputs[0]);
    cli_input_close(&inputs[1]);
    return status;
}

const cli_command cmd_diff = {
    .name = "diff",
    .summary = "compare two captures field by field, or tabulate many",
    .usage = "[OPTION]... A B  |  --table [OPTION]... FILE...",
    .description =
        "Aligns the tasks of A and B, pairs their buffers by use and role, and compares the\n"
        "registers in effect, with addresses as buffer and offset. Where buffers lie, and\n"
        "buffers that no job uses, are no difference. Exits with 1 if there is one that is not\n"
        "allowed; those that are allowed are still shown.\n"
        "\n"
        "The parts are tasks, fields, addresses, records, submits, syncs, buffers, inputs and\n"
        "outputs. \"words\" stands for the first three, and \"contents\" for the last two.",
    .example = "rkre diff vendor.jsonl mine.jsonl\n"
               "rkre diff --only words --allow CNA_CBUF_CON0 vendor.jsonl mine.jsonl\n"
               "rkre diff --table --csv --task 0 --field DATA_BANK,WEIGHT_BANK sweep/",
    .common = CLI_JSON | CLI_SOC | CLI_DICT | CLI_CAPTURES,
    .options = {pair_options, table_options},
    .min_operands = 1,
    .max_operands = CLI_MANY,
    .run = run,
};

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/diff_table.h"
#include "core/util.h"
#include "diff/compare/digest.h"
#include "diff/options.h"
#include "replay/divergence.h"

static const cli_option pair_options[] = {
    {"only", 0, "PARTS", "compare only these parts, as in tasks,fields"},
    {"ignore", 0, "PARTS", "compare all but these"},
    {"allow", 0, "ENTRY", "expect a difference: NAME, NAME=B or NAME=A->B; may be repeated"},
    {"allow-file", 0, "FILE", "the same, an entry per line"},
    {"all", 0, NULL, "a line for every difference, with repeats not gathered"},
    {"run", 0, NULL,
     "run two networks, also .rknn models, and list each layer whose output differs"},
    {0},
};

static const cli_option run_options[] = {
    {"input", 0, "FILE", "with --run: a model's next input, as .npy; random if left out"},
    {"nhwc", 0, NULL, "with --run: input images are NHWC, not NCHW"},
    {"seed", 0, "N", "with --run: of a model's random inputs; 1 by default"},
    {"set", 0, "FIELD=VALUE", "with --run: change a field in B, as replay does; may be repeated"},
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
    uint64_t allowed, in_words, in_outputs;
    bool *layers[2];
    rkre_text text;
} diff_run;

static int take_difference(void *context, const rkre_difference *difference, rkre_error *err)
{
    diff_run *run = context;
    const rkre_allowance *allowed = rkre_allow_find(&run->allow, difference);
    run->allowed += allowed != NULL;
    run->in_words += RKRE_DIFF_WORDS >> difference->part & 1;
    run->in_outputs += difference->part == RKRE_DIFF_OUTPUTS;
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
    if (totals->traffic[side].tasks == totals->traffic[side].uncounted)
        return;
    rkre_text_printf(text, "   %" PRIu64 " multiply-adds; ", totals->traffic[side].macs);
    rkre_traffic_text(&totals->traffic[side], text);
    rkre_text_puts(text, "\n");
}

/* 1 when a layer's output differs, 0 when none does. */
static int compare_layers(const cli_args *args, const cli_input inputs[2], rkre_error *err)
{
    rkre_divergence found;
    rkre_text text = {0};
    int status = rkre_divergence_find(
        &found, (rkre_reader *const[]){inputs[0].reader, inputs[1].reader},
        (const rkre_dict *const[]){inputs[0].dict, inputs[1].dict}, args->options, err);
    if (status == 0 && cli_flag(args, "json"))
        rkre_divergence_json(&found, &text);
    else if (status == 0)
        rkre_divergence_text(&found, cli_flag(args, "run") || cli_flag(args, "all"), &text);
    if (status == 0 && (status = cli_print_last(&text, err)) == 0) {
        cli_note_lines(&found.notes);
        status = found.count || found.notes.length;
    }
    rkre_divergence_free(&found);
    return status;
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
    if (rkre_diff_choose_layers(args->options, readers, run->layers, err) < 0)
        return -1;
    memcpy(options.layers, run->layers, sizeof options.layers);
    if (rkre_diff_choose_parts(args->options, &options.parts, err) < 0 ||
        rkre_allow_read(args->options, inputs[0].dict, &run->allow, err) < 0 ||
        rkre_diff(readers, (const rkre_dict *const[]){inputs[0].dict, inputs[1].dict}, &options,
                  &totals, err) < 0)
        return -1;
    run->compares_words =
        (options.parts & RKRE_DIFF_WORDS) == RKRE_DIFF_WORDS && !totals.skipped[RKRE_DIFF_FIELDS];
    if (!run->json && print_report(run, inputs, &totals, err) < 0)
        return -1;
    rkre_error why;
    if (run->in_outputs && rkre_reader_header(readers[0])->graph &&
        rkre_reader_header(readers[1])->graph && compare_layers(args, inputs, &why) < 0)
        cli_note("the layers' outputs were not compared: %s", why.text);
    cli_note_guesses(readers[0]);
    cli_note_guesses(readers[1]);
    rkre_diff_notes(readers, &totals, &run->allow, &run->text);
    cli_note_lines(&run->text);
    return totals.differences > run->allowed ? CLI_FINDINGS : CLI_OK;
}

static int check_options(const cli_args *args, bool table, rkre_error *err)
{
    for (const cli_option *option = table ? pair_options : table_options; option->name; option++)
        if (cli_flag(args, option->name))
            return rkre_fail(err, table ? "--%s does not go with --table" : "--%s needs --table",
                             option->name);
    for (const cli_option *option = run_options; option->name; option++)
        if (cli_flag(args, option->name) && !cli_flag(args, "run"))
            return rkre_fail(err, "--%s needs --run", option->name);
    for (const cli_option *option = pair_options; cli_flag(args, "run") && option->value; option++)
        if (cli_flag(args, option->name))
            return rkre_fail(err, "--%s does not go with --run", option->name);
    if (table && cli_flag(args, "layer"))
        return rkre_fail(err, "--layer does not go with --table");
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
    if (cli_pair_open(args, false, inputs, err) == 0)
        status = cli_flag(args, "run") ? compare_layers(args, inputs, err)
                                       : compare(args, inputs, &diff, err);
    free(diff.layers[0]);
    free(diff.layers[1]);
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
        "outputs. \"words\" stands for the first three, and \"contents\" for the last two.\n"
        "\n"
        "Where two runs of a network give other outputs, it replays both, and names the first\n"
        "layer whose output differs.",
    .example = "rkre diff vendor.jsonl mine.jsonl\n"
               "rkre diff --only words --allow CNA_CBUF_CON0 vendor.jsonl mine.jsonl\n"
               "rkre diff --only fields --layer 7 model.rknn mine.jsonl\n"
               "rkre diff --run --input image.npy fp16.rknn int8.rknn\n"
               "rkre diff --table --csv --task 0 --field DATA_BANK,WEIGHT_BANK sweep/",
    .common = CLI_JSON | CLI_SOC | CLI_DICT | CLI_CAPTURES | CLI_NETWORK | CLI_LAYER,
    .options = {pair_options, run_options, table_options},
    .min_operands = 1,
    .max_operands = CLI_MANY,
    .run = run,
};

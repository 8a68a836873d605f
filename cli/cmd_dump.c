#include <string.h>

#include "cli/cli.h"
#include "decode/layers.h"
#include "dump/ioctls.h"
#include "dump/listing.h"
#include "dump/summary.h"

static const cli_option options[] = {
    {"brief", 'b', NULL, "one line per task"},
    {"asm", 0, NULL, "a listing to edit and give to `rkre asm`"},
    {"submit", 's', "LIST", "only these submits, as in 0,4-7,100-"},
    {"task", 't', "LIST", "only the tasks with these indices"},
    {"core", 0, "LIST", "only what these cores run"},
    {"block", 0, "NAMES", "only these blocks, as in CNA,DPU"},
    {"field", 'f', "NAMES", "only these fields or registers"},
    {"changed", 'c', NULL, "only the fields that differ from the task listed before"},
    {"zeros", 0, NULL, "also the fields that are 0"},
    {"unfold", 0, NULL, "a line for every entry of a LUT upload"},
    {"summary", 0, NULL, "figures instead: work, traffic, time, memory, leaks and syncs"},
    {"ioctls", 0, NULL, "the calls instead, in the manner of strace"},
    {0},
};

static int read_filter(const cli_args *args, const rkre_dict *dict, rkre_filter *filter,
                       rkre_error *err)
{
    const char *list = NULL;
    for (size_t i = 0; (list = cli_nth(args, "block", i)); i++)
        if (rkre_filter_add_blocks(filter, dict, list, err) < 0)
            return rkre_fail_in(err, "--block");
    for (size_t i = 0; (list = cli_nth(args, "field", i)); i++)
        if (rkre_filter_add_fields(filter, dict, list, err) < 0)
            return rkre_fail_in(err, "--field");
    if (cli_numbers(args, "submit", &filter->submits, err) < 0 ||
        cli_numbers(args, "task", &filter->tasks, err) < 0)
        return -1;
    return cli_numbers(args, "core", &filter->cores, err);
}

static int check_conflicts(const cli_args *args, rkre_error *err)
{
    static const char *const conflicts[][2] = {
        {"asm", "json"},     {"asm", "brief"},     {"asm", "core"},
        {"asm", "block"},    {"asm", "field"},     {"asm", "changed"},
        {"json", "changed"}, {"summary", "layer"}, {"ioctls", "layer"},
    };
    for (size_t i = 0; i < sizeof conflicts / sizeof *conflicts; i++)
        if (cli_flag(args, conflicts[i][0]) && cli_flag(args, conflicts[i][1]))
            return rkre_fail(err, "--%s and --%s do not go together", conflicts[i][0],
                             conflicts[i][1]);
    const char *view = cli_flag(args, "summary") ? "summary" : "ioctls";
    for (const cli_option *option = options; option->name && cli_flag(args, view); option++)
        if (strcmp(option->name, view) != 0 && cli_flag(args, option->name))
            return rkre_fail(err, "--%s and --%s do not go together", view, option->name);
    return 0;
}

static rkre_listing_style style_of(const cli_args *args)
{
    if (cli_flag(args, "json"))
        return RKRE_LISTING_JSON;
    if (cli_flag(args, "asm"))
        return RKRE_LISTING_ASM;
    return cli_flag(args, "brief") ? RKRE_LISTING_BRIEF : RKRE_LISTING_NAMED;
}

/* An empty listing says why, on standard error if a program reads the output. */
static int explain_absence(const cli_input *input, rkre_listing_style style,
                           const rkre_listing_totals *totals, rkre_error *err)
{
    const rkre_header *header = rkre_reader_header(input->reader);
    const char *why = "no NPU work: the file holds no tasks";
    if ((header->unknown & (RKRE_UNKNOWN_RECORDS | RKRE_UNKNOWN_HISTORY)) && header->device[0])
        why = "no tasks: this log does not show the words that the NPU ran";
    if (totals->tasks > 0)
        why = "no task that runs matches";
    else if (totals->submits > 0)
        why = "the file has submits, but not their tasks";
    if (style == RKRE_LISTING_JSON || style == RKRE_LISTING_ASM) {
        cli_note("%s: %s", rkre_reader_name(input->reader), why);
        return 0;
    }
    rkre_text text = {0};
    rkre_text_printf(&text, "%s\n", why);
    return cli_print_last(&text, err);
}

static int list(const cli_args *args, const cli_input *input, rkre_error *err)
{
    rkre_listing_options listing = {
        .style = style_of(args),
        .changed = cli_flag(args, "changed"),
        .zeros = cli_flag(args, "zeros"),
        .unfold = cli_flag(args, "unfold"),
        .described = cli_flag(args, "brief"),
        .colour = cli_colour(),
        .print = cli_print,
    };
    rkre_listing_totals totals = {0};
    int status = read_filter(args, input->dict, &listing.filter, err);
    if (status == 0)
        status = rkre_layers_choose(args->options, input->reader, &listing.filter.layers, err);
    if (status == 0)
        status = rkre_list(input->reader, input->dict, &listing, &totals, err);
    if (status == 0 && totals.listed == 0)
        status = explain_absence(input, listing.style, &totals, err);
    rkre_filter_free(&listing.filter);
    return status;
}

static int summarize(const cli_input *input, bool json, rkre_error *err)
{
    rkre_reader *reader = input->reader;
    rkre_summary summary;
    rkre_text text = {0};
    int status = rkre_summarize(reader, input->dict, &summary, err);
    if (status == 0) {
        (json ? rkre_summary_json : rkre_summary_text)(&summary, reader, &text);
        status = cli_print(&text, err);
    }
    rkre_summary_free(&summary);
    rkre_text_free(&text);
    return status;
}

static int show(const cli_args *args, const cli_input *input, rkre_error *err)
{
    if (cli_flag(args, "summary"))
        return summarize(input, cli_flag(args, "json"), err);
    if (!cli_flag(args, "ioctls"))
        return list(args, input, err);
    int64_t calls = rkre_list_ioctls(input->reader, cli_flag(args, "json"), cli_print, err);
    if (calls == 0)
        cli_note("%s: the file holds no calls", rkre_reader_name(input->reader));
    return calls < 0 ? -1 : 0;
}

static int run(const cli_args *args, rkre_error *err)
{
    cli_input input;
    if (check_conflicts(args, err) < 0 || cli_input_open(args, args->operands[0], &input, err) < 0)
        return -1;
    int status = show(args, &input, err);
    cli_input_close(&input);
    return status;
}

const cli_command cmd_dump = {
    .name = "dump",
    .summary = "list submits, tasks and fields by name",
    .usage = "[OPTION]... FILE",
    .description =
        "FILE is a capture, a pack, a .rknn model, another project's dump or pasted hex.\n"
        "Each task gets a summary and a line per word. A field shows the number stored and,\n"
        "in brackets, what that stands for; addresses show as buffer+offset. Where a task\n"
        "writes a register twice, the listing marks the write that is in effect.\n"
        "\n"
        "--json prints an object per task that runs: submit, core, task and words. With\n"
        "--block or --field it adds the values that the task runs with, as fields; with\n"
        "--brief, its summary, pipeline and traffic.",
    .example = "rkre dump matmul.jsonl\n"
               "rkre dump --brief model.rknn\n"
               "rkre dump --task 0-3 --field DATA_BANK,0x4020 matmul.jsonl",
    .common = CLI_JSON | CLI_SOC | CLI_DICT | CLI_NETWORK | CLI_LAYER,
    .options = {options},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};

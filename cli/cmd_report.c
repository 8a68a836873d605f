#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/learning.h"
#include "core/file.h"
#include "core/util.h"
#include "formats/open.h"
#include "report/report.h"

static const cli_option options[] = {
    {"output", 'o', "OUT", "where to write; by default, standard output"},
    {"sweep", 0, NULL, "take the FILEs for a sweep, however few they are"},
    {"csv", 0, NULL, "the tasks, differences or samples as a table, in place of the page"},
    {0},
};

static int report_capture(const cli_args *args, const rkre_report *report, rkre_error *err)
{
    cli_input input;
    if (cli_program_open(args, args->operands[0], false, &input, err) < 0)
        return -1;
    int status = rkre_report_capture(report, input.dict, input.reader, err);
    cli_input_close(&input);
    return status;
}

static int report_diff(const cli_args *args, const rkre_report *report, rkre_error *err)
{
    cli_input inputs[2];
    int status = cli_pair_open(args, true, inputs, err);
    if (status == 0)
        status = rkre_report_diff(report, (const rkre_dict *[]){inputs[0].dict, inputs[1].dict},
                                  (rkre_reader *[]){inputs[0].reader, inputs[1].reader}, err);
    cli_input_close(&inputs[0]);
    cli_input_close(&inputs[1]);
    return status;
}

static int report_sweep(const cli_args *args, const rkre_report *report, rkre_error *err)
{
    cli_learning learning;
    int status = cli_learn(args, &learning, err);
    if (status == 0)
        status = rkre_report_sweep(report, learning.dict, learning.learner, args->operands[0],
                                   rkre_text_string(&learning.cuts), err);
    cli_learning_clear(&learning);
    return status;
}

static int stop_at_the_second(void *context, rkre_reader *reader, rkre_error *err)
{
    (void)reader;
    (void)err;
    return ++*(int *)context < 2 ? 0 : -1;
}

/* A pipe can be read only once, so it is taken for one capture. */
static bool holds_several(const cli_args *args, const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || !(S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)))
        return false;
    int count = 0;
    const rkre_open_options how = {.dict_folder = cli_value(args, "dict")};
    rkre_open_each(path, &how, stop_at_the_second, &count, NULL);
    return count > 1;
}

static int write_report(const cli_args *args, const rkre_report *report, rkre_error *err)
{
    if (cli_flag(args, "sweep") || args->operand_count > 2 ||
        (args->operand_count == 1 && holds_several(args, args->operands[0])))
        return report_sweep(args, report, err);
    return (args->operand_count == 2 ? report_diff : report_capture)(args, report, err);
}

static int choose_form(const cli_args *args, const char *path, rkre_error *err)
{
    if (cli_flag(args, "json") && cli_flag(args, "csv"))
        return rkre_fail(err, "--json and --csv do not go together");
    if (cli_flag(args, "json"))
        return RKRE_REPORT_JSON;
    if (cli_flag(args, "csv") || rkre_has_ending(path, ".csv"))
        return RKRE_REPORT_CSV;
    if (strcmp(path, "-") == 0 && isatty(STDOUT_FILENO))
        return rkre_fail(err, "the report is a web page: name a file for it, as in -o report.html");
    return RKRE_REPORT_PAGE;
}

static int run(const cli_args *args, rkre_error *err)
{
    const char *path = cli_value(args, "output") ? cli_value(args, "output") : "-";
    int form = choose_form(args, path, err);
    rkre_outfile out;
    if (form < 0 || rkre_outfile_open(&out, path, err) < 0)
        return -1;
    const rkre_report report = {(rkre_report_form)form, out.stream};
    if (write_report(args, &report, err) < 0) {
        rkre_outfile_abort(&out);
        return -1;
    }
    return rkre_outfile_commit(&out, err);
}

const cli_command cmd_report = {
    .name = "report",
    .summary = "make one web page for a capture, a diff or a sweep",
    .usage = "FILE... -o OUT.html",
    .description =
        "Writes a page that needs no other file, with every register linked to the reference.\n"
        "One FILE gives its timeline, memory map, tasks and lint findings. Two give their diff. A\n"
        "folder, a pack of several or more FILEs give a sweep: each field plotted against its\n"
        "variables, with the formula that `rkre learn` finds. A network's page also has its "
        "layers,\n"
        "its graph and their traffic; of a .rknn it shows the program for one core, or for "
        "--cores.",
    .example = "rkre report run.jsonl -o run.html\n"
               "rkre report vendor.jsonl mine.jsonl -o diff.html\n"
               "rkre report sweep/ -o sweep.html",
    .common = CLI_JSON | CLI_SOC | CLI_DICT | CLI_CAPTURES | CLI_NETWORK,
    .options = {options},
    .min_operands = 1,
    .max_operands = CLI_MANY,
    .run = run,
};

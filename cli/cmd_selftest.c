#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "core/file.h"
#include "core/json.h"
#include "dict/save.h"
#include "synth/selftest/selftest.h"

typedef struct selftest_run {
    bool json;
    rkre_outfile out;
    size_t agreeing, failing, skipped;
} selftest_run;

static int print_now(rkre_text *text, rkre_error *err)
{
    return cli_print_last(text, err) < 0 ? -1 : cli_flush(err);
}

static int write_line(selftest_run *run, const json_t *object, rkre_error *err)
{
    char *line = json_dumps(object, JSON_COMPACT);
    if (!line)
        return rkre_fail_memory(err);
    fprintf(run->out.stream, "%s\n", line);
    rkre_text text = {0};
    if (run->json)
        rkre_text_printf(&text, "%s\n", line);
    free(line);
    return print_now(&text, err);
}

/* Each case is shown at once, so that the last line tells where a board died. */
static int take_result(void *context, const json_t *result, rkre_error *err)
{
    selftest_run *run = context;
    const char *verdict = rkre_json_string(result, "verdict");
    const char *reason = rkre_json_string(result, "reason");
    if (!verdict)
        return rkre_fail_memory(err);
    if (strcmp(verdict, "agree") == 0)
        run->agreeing++;
    else if (strcmp(verdict, "skipped") == 0)
        run->skipped++;
    else
        run->failing++;
    rkre_text text = {0};
    if (!run->json) {
        rkre_text_printf(&text, "%-8s", verdict);
        rkre_text_safe(&text, rkre_json_string(result, "case"));
        rkre_text_printf(&text, "%s%s\n", reason ? ": " : "", reason ? reason : "");
    }
    return print_now(&text, err) < 0 ? -1 : write_line(run, result, err);
}

static int run_cases(const cli_args *args, rkre_selftest *test, selftest_run *run, rkre_error *err)
{
    json_t *heading = rkre_selftest_heading(test);
    int result = heading ? write_line(run, heading, err) : rkre_fail_memory(err);
    json_decref(heading);
    if (result == 0)
        result = rkre_selftest_run(test, err);
    for (int i = 0; result == 0 && i < args->operand_count; i++) {
        cli_input input;
        const char *slash = strrchr(args->operands[i], '/');
        if (cli_input_open(args, args->operands[i], &input, err) < 0)
            return -1;
        result = rkre_selftest_case(test, slash ? slash + 1 : args->operands[i], input.reader, NULL,
                                    err);
        cli_input_close(&input);
    }
    return result;
}

static int conclude(const selftest_run *run, const rkre_device_info *info, const char *path,
                    rkre_error *err)
{
    rkre_text text = {0};
    if (!run->json) {
        rkre_text_printf(
            &text,
            "%zu agree with the model, %zu do not, %zu skipped\noracle: %s, on %s\nresults: ",
            run->agreeing, run->failing, run->skipped, rkre_oracle_name(info->oracle), info->name);
        rkre_text_safe(&text, path);
        rkre_text_puts(&text, "\n");
    }
    return print_now(&text, err) < 0 ? -1 : run->failing ? CLI_FINDINGS : CLI_OK;
}

static int test_device(const cli_args *args, rkre_device *device, rkre_error *err)
{
    const char *path = cli_flag(args, "output") ? cli_value(args, "output") : "selftest.jsonl";
    selftest_run run = {.json = cli_flag(args, "json")};
    if (rkre_outfile_open(&run.out, path, err) < 0)
        return -1;
    rkre_selftest *test = rkre_selftest_create(device, take_result, &run, err);
    int status = test ? run_cases(args, test, &run, err) : -1;
    if (status == 0 && run.agreeing + run.failing + run.skipped == 0)
        status = rkre_fail(err, "there are no built-in cases for the %s; give captures as FILE",
                           rkre_device_about(device)->soc->title);
    if (status == 0 && (status = rkre_outfile_commit(&run.out, err)) == 0)
        status = conclude(&run, rkre_device_about(device), path, err);
    rkre_outfile_abort(&run.out);
    rkre_selftest_free(test);
    return status;
}

static int import_results(const cli_args *args, rkre_error *err)
{
    const char *folder = cli_value(args, "dict"), *output = cli_value(args, "output");
    if (!output && !(output = folder))
        return rkre_fail(err, "selftest: --import needs --dict DIR to change, or -o DIR to write");
    rkre_selftest_tally tally;
    json_t *file = rkre_selftest_import(cli_value(args, "import"), folder, &tally, err);
    int result = file ? rkre_dict_save_registers(file, tally.soc, folder, output, err) : -1;
    json_decref(file);
    if (result < 0)
        return -1;
    rkre_text text = {0};
    if (cli_flag(args, "json"))
        rkre_put_line(&text, "agree", tally.agreeing, "cases", tally.cases, "fields_changed",
                      tally.fields_changed, "oracle", rkre_oracle_name(tally.oracle));
    else
        rkre_text_printf(
            &text, "%zu of %zu cases agree; %zu fields have new evidence (oracle: %s)\n",
            tally.agreeing, tally.cases, tally.fields_changed, rkre_oracle_name(tally.oracle));
    return print_now(&text, err);
}

static int run(const cli_args *args, rkre_error *err)
{
    if (cli_flag(args, "import"))
        return import_results(args, err);
    rkre_device_options options = {.path = cli_required(args, "device", err),
                                   .dict_folder = cli_value(args, "dict")};
    if (!options.path || (cli_flag(args, "soc") && !(options.soc = cli_soc(args, err))))
        return -1;
    rkre_device *device = rkre_device_open(&options, err);
    int status = device ? test_device(args, device, err) : -1;
    rkre_device_free(device);
    return status;
}

static const cli_option options[] = {
    {"device", 0, "PATH", "a board's node, auto to find it, or virtual"},
    {"output", 'o', "PATH",
     "the results (default: selftest.jsonl); with --import, the folder to write (default: that of "
     "--dict)"},
    {"import", 0, "RESULTS", "add a file of results to the dictionary, as evidence"},
    {0},
};

const cli_command cmd_selftest = {
    .name = "selftest",
    .summary = "run a conformance set on a board and on the model",
    .usage =
        "--device PATH [-o RESULTS] [FILE]...\n       rkre selftest --import RESULTS --dict DIR",
    .description = "Runs products of every type and layout, the stages after them and the other "
                   "operators, on the "
                   "device and on the software NPU, "
                   "and writes one file of results. Each FILE is a further case. Exits with 1 if "
                   "the two disagree.",
    .example = "rkre selftest --device auto -o board.jsonl\n"
               "rkre selftest --import board.jsonl --dict dict",
    .common = CLI_JSON | CLI_SOC | CLI_DICT,
    .options = {options},
    .max_operands = CLI_MANY,
    .run = run,
};

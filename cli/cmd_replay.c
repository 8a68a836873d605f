#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/findings.h"
#include "cli/verdicts.h"
#include "core/members.h"
#include "decode/filter.h"
#include "replay/patch.h"

typedef struct replay_run {
    const cli_args *args;
    cli_input input;
    rkre_device *device;
    rkre_replay_options options;
    rkre_patch *patches;
    rkre_number_set submits, tasks, skipped_submits, skipped_tasks;
} replay_run;

static bool is_skipped(const rkre_number_set *set, uint32_t number)
{
    return set->count && rkre_number_set_has(set, number);
}

static bool select_task(void *context, uint32_t submit, uint32_t task)
{
    const replay_run *run = context;
    return rkre_number_set_has(&run->submits, submit) && rkre_number_set_has(&run->tasks, task) &&
           !is_skipped(&run->skipped_submits, submit) && !is_skipped(&run->skipped_tasks, task);
}

static int read_set(replay_run *run, const char *name, rkre_number_set *set, rkre_error *err)
{
    if (cli_flag(run->args, name))
        run->options.select = select_task;
    return cli_numbers(run->args, name, set, err);
}

static int read_options(replay_run *run, rkre_error *err)
{
    int64_t timeout = 0;
    if (cli_int(run->args, "timeout", 1, 3600000, &timeout, err) < 0 ||
        read_set(run, "submit", &run->submits, err) < 0 ||
        read_set(run, "task", &run->tasks, err) < 0 ||
        read_set(run, "skip-submit", &run->skipped_submits, err) < 0 ||
        read_set(run, "skip-task", &run->skipped_tasks, err) < 0)
        return -1;
    run->options.timeout_ms = (uint32_t)timeout;
    run->options.context = run;
    if (!(run->options.patches = run->patches =
              calloc(run->args->given_count + 1, sizeof(rkre_patch))))
        return rkre_fail_memory(err);
    size_t *count = &run->options.patch_count;
    for (const char *text; (text = cli_nth(run->args, "set", *count)); ++*count)
        if (rkre_patch_parse(run->input.dict, text, &run->patches[*count], err) < 0)
            return rkre_fail_in(err, "--set");
    return rkre_patches_check(run->input.reader, &run->options, err);
}

static int open_device(replay_run *run, rkre_error *err)
{
    const rkre_header *header = rkre_reader_header(run->input.reader);
    int driver = cli_choice(run->args, "driver", rkre_driver_names, err);
    rkre_device_options options = {
        .path = cli_value(run->args, "device"),
        .soc = header->soc,
        .dict_folder = cli_value(run->args, "dict"),
        .driver = cli_flag(run->args, "driver") ? (rkre_driver)driver : header->driver,
    };
    if (driver < 0 || !(run->device = rkre_device_open(&options, err)))
        return -1;
    rkre_assumed *assumed = rkre_device_about(run->device)->assumed;
    if (!cli_flag(run->args, "strict-model"))
        return 0;
    if (!assumed)
        return rkre_fail(err, "--strict-model is for the virtual NPU, not %s", options.path);
    rkre_assumed_forbid_rest(assumed);
    return 0;
}

static void show_error(void *context, const rkre_finding *finding)
{
    if (finding->severity == RKRE_ERROR)
        cli_findings_add(context, finding);
}

/* A bad job costs a board a timeout or a power cycle, and costs the virtual NPU nothing. */
static int lint_for_hardware(replay_run *run, rkre_error *err)
{
    const char *path = cli_value(run->args, "device");
    if (!path || strcmp(path, "virtual") == 0 || cli_flag(run->args, "force"))
        return CLI_OK;
    cli_findings findings = {.file = run->args->operands[0], .json = cli_flag(run->args, "json")};
    long errors =
        rkre_replay_lint(run->device, run->input.reader, &run->options, show_error, &findings, err);
    cli_findings_free(&findings);
    if (errors > 0)
        cli_note("%s: lint found %ld error%s, so nothing was run; --force runs it anyway",
                 run->args->operands[0], errors, errors == 1 ? "" : "s");
    return errors < 0 ? -1 : errors ? CLI_FINDINGS : CLI_OK;
}

static int report(const replay_run *run, const rkre_verdicts *verdicts, rkre_error *err)
{
    if (!verdicts->count)
        return rkre_fail(err, "%s: %s", run->args->operands[0],
                         run->options.select ? "none of its tasks is chosen"
                                             : "it has no job to replay");
    const rkre_device_info *device = rkre_device_about(run->device);
    rkre_text text = {0};
    if (cli_flag(run->args, "json"))
        cli_verdicts_json(verdicts, device, &text);
    else
        cli_verdicts_text(verdicts, rkre_reader_header(run->input.reader), device, &text);
    int result = cli_print_last(&text, err);
    return result < 0 ? -1 : cli_verdicts_pass(verdicts) ? CLI_OK : CLI_FINDINGS;
}

static int replay(replay_run *run, rkre_error *err)
{
    if (read_options(run, err) < 0 || open_device(run, err) < 0)
        return -1;
    int status = lint_for_hardware(run, err);
    if (status != CLI_OK)
        return status;
    rkre_verdicts verdicts = {0};
    status = rkre_replay_judge(run->device, run->input.reader, &run->options, &verdicts, err);
    if (status == 0)
        status = report(run, &verdicts, err);
    rkre_verdicts_free(&verdicts);
    return status;
}

static int run_command(const cli_args *args, rkre_error *err)
{
    replay_run run = {.args = args};
    if (cli_input_open(args, args->operands[0], &run.input, err) < 0)
        return -1;
    int status = replay(&run, err);
    rkre_device_free(run.device);
    cli_input_close(&run.input);
    free(run.patches);
    free(run.submits.ranges);
    free(run.tasks.ranges);
    free(run.skipped_submits.ranges);
    free(run.skipped_tasks.ranges);
    return status;
}

static const cli_option options[] = {
    {"device", 0, "PATH", "virtual (the default), a board's node, or auto to find it"},
    {"driver", 0, "NAME", "of the virtual NPU: rknpu or rocket (default: the capture's)"},
    {"submit", 0, "LIST", "run only these submits, as in 0,4-7,100-"},
    {"task", 0, "LIST", "run only these tasks of each submit"},
    {"skip-submit", 0, "LIST", "leave these submits out; their recorded outputs stand in"},
    {"skip-task", 0, "LIST", "leave these tasks out, and link the chain around them"},
    {"set", 0, "FIELD=VALUE",
     "store VALUE in a field or register; add @TASK or @SUBMIT.TASK for one task; may be repeated"},
    {"timeout", 0, "MS", "for each job (default: the capture's)"},
    {"strict-model", 0, NULL, "refuse a task that needs an assumption"},
    {"force", 0, NULL, "run on a board even if lint finds errors"},
    {0},
};

const cli_command cmd_replay = {
    .name = "replay",
    .summary = "run a capture again and compare its outputs",
    .usage = "[OPTION]... FILE",
    .description = "Runs the capture's jobs again at new addresses, and compares what they write "
                   "with the recorded outputs, bit for bit. "
                   "Exits with 1 if an output differs or was never written, or a job hangs. A "
                   "capture from either driver runs on both. "
                   "Before a board is touched, the jobs are linted.",
    .example = "rkre replay job.jsonl\n"
               "rkre replay job.jsonl --device auto --task 0-3 --set CNA_CBUF_CON0.DATA_BANK=2",
    .common = CLI_JSON | CLI_SOC | CLI_DICT,
    .options = {options},
    .min_operands = 1,
    .max_operands = 1,
    .run = run_command,
};

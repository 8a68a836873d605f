#include "cli/cli.h"
#include "cli/findings.h"
#include "replay/divergence.h"
#include "replay/setup.h"

static void show_error(void *context, const rkre_finding *finding)
{
    if (finding->severity == RKRE_ERROR)
        cli_findings_add(context, finding);
}

static int lint_for_hardware(const cli_args *args, const rkre_replay_setup *run, rkre_error *err)
{
    cli_findings findings = {.file = args->operands[0], .json = cli_flag(args, "json")};
    long errors =
        rkre_replay_lint(run->device, run->reader, &run->options, show_error, &findings, err);
    cli_findings_free(&findings);
    if (errors > 0)
        cli_note("%s: lint found %ld error%s, so nothing was run; --force runs it anyway",
                 args->operands[0], errors, rkre_plural(errors));
    return errors < 0 ? -1 : errors ? CLI_FINDINGS : CLI_OK;
}

static int replay(const cli_args *args, rkre_replay_setup *run, rkre_error *err)
{
    int status = run->needs_lint ? lint_for_hardware(args, run, err) : CLI_OK;
    if (status != CLI_OK)
        return status;
    if (rkre_replay_run(run, err) < 0)
        return -1;
    const rkre_device_info *device = rkre_device_about(run->device);
    rkre_text text = {0};
    if (cli_flag(args, "json"))
        rkre_verdicts_json(&run->verdicts, device, &text);
    else
        rkre_verdicts_text(&run->verdicts, rkre_reader_header(run->reader), device, &text);
    if (cli_print_last(&text, err) < 0)
        return -1;
    if (run->verdicts.count &&
        run->verdicts.items[run->verdicts.count - 1].kind == RKRE_VERDICT_UNSUPPORTED)
        cli_note_gaps(run->reader, device->dict);
    return rkre_verdicts_pass(&run->verdicts) ? CLI_OK : CLI_FINDINGS;
}

static bool has_changed_a_network(const rkre_replay_setup *run)
{
    for (size_t i = 0; i < run->verdicts.count; i++)
        if (run->verdicts.items[i].reason)
            return false;
    return run->options.patch_count && rkre_reader_header(run->reader)->graph &&
           !run->options.select && !run->options.layers;
}

/* Later layers overwrite earlier outputs, so a job's end does not show where a change began. */
static int name_first_layer(const cli_args *args, const cli_input *input, bool on_model,
                            rkre_error *err)
{
    rkre_divergence found = {0};
    rkre_text text = {0};
    if (on_model && !cli_flag(args, "json") &&
        rkre_divergence_find(&found, (rkre_reader *const[]){input->reader, input->reader},
                             (const rkre_dict *const[]){input->dict, input->dict}, args->options,
                             NULL) == 0) {
        rkre_text_puts(&text, "against a run without --set:\n");
        rkre_divergence_text(&found, false, &text);
    } else {
        cli_note("`rkre diff --run --set ... FILE FILE` names the first layer that --set changes");
    }
    int status = cli_print_last(&text, err);
    cli_note_lines(&found.notes);
    rkre_divergence_free(&found);
    return status;
}

static int run_command(const cli_args *args, rkre_error *err)
{
    cli_input input;
    if (cli_input_open(args, args->operands[0], &input, err) < 0)
        return -1;
    rkre_replay_setup run;
    int status = rkre_replay_set_up(&run, input.reader, input.dict, args->options, err);
    if (status == 0)
        status = replay(args, &run, err);
    if (status >= 0 && run.verdicts.count && has_changed_a_network(&run) &&
        name_first_layer(args, &input, rkre_device_about(run.device)->assumed, err) < 0)
        status = -1;
    rkre_replay_setup_free(&run);
    cli_input_close(&input);
    return status;
}

static const cli_option options[] = {
    {"device", 0, "PATH", "virtual (the default), a board's node, or auto to find it"},
    {"driver", 0, "NAME", "of the virtual NPU: rknpu or rocket (default: the capture's)"},
    {"driver-version", 0, "X.Y.Z", "of that driver; 1.1 to 1.5 for a patched rocket"},
    {"submit", 0, "LIST", "run only these submits, as in 0,4-7,100-"},
    {"task", 0, "LIST", "run only these tasks of each submit"},
    {"skip-submit", 0, "LIST", "leave these submits out; their recorded outputs stand in"},
    {"skip-task", 0, "LIST", "leave these tasks out, and link the chain around them"},
    {"set", 0, "FIELD=VALUE",
     "store VALUE in a field or register; add @TASK or @SUBMIT.TASK for one task; may be repeated"},
    {"timeout", 0, "MS", "for each job (default: the capture's)"},
    {"strict-model", 0, NULL, "refuse a task that needs an assumption"},
    {"force", 0, NULL, "run on a board even if lint finds errors"},
    {"input", 0, "FILE", "a model's next input, as .npy; random if left out"},
    {"nhwc", 0, NULL, "input images are NHWC, not NCHW"},
    {"seed", 0, "N", "of a model's random inputs; 1 by default"},
    {"tensors", 0, "DIR", "write a model's inputN.npy and outputN.npy here"},
    {0},
};

const cli_command cmd_replay = {
    .name = "replay",
    .summary = "run a capture again and compare its outputs, or run a model",
    .usage = "[OPTION]... FILE\n"
             "[OPTION]... MODEL.rknn [--input FILE]... [--tensors DIR]",
    .description = "Runs the capture's jobs again at new addresses, and compares what they write "
                   "with the recorded outputs, bit for bit. "
                   "Exits with 1 if an output differs or was never written, or a job hangs. A "
                   "capture from either driver runs on both. "
                   "Before a board is touched, the jobs are linted. "
                   "A .rknn model runs with no vendor library: rkre relocates it, converts its "
                   "inputs and outputs, and does the CPU's layers that only copy or reshape.",
    .example = "rkre replay job.jsonl\n"
               "rkre replay job.jsonl --device auto --task 0-3 --set CNA_CBUF_CON0.DATA_BANK=2\n"
               "rkre replay yolov5n.rknn --input bus.npy --tensors out",
    .common = CLI_JSON | CLI_SOC | CLI_DICT | CLI_NETWORK | CLI_LAYER,
    .options = {options},
    .min_operands = 1,
    .max_operands = 1,
    .run = run_command,
};

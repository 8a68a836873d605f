#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/synth_report.h"
#include "cli/synth_request.h"
#include "core/file.h"
#include "core/npy.h"
#include "core/writer.h"
#include "synth/print.h"

enum {
    FORMAT_CAPTURE,
    FORMAT_REGCMD,
    FORMAT_C,
};

typedef struct synth_run {
    const cli_args *args;
    const char *output;
    int format;
    bool checks;
    cli_synth_request asked;
    rkre_activation_inputs inputs;
    rkre_device *device;
    rkre_dict *dict;
    rkre_synth synth;
    rkre_capture capture;
    rkre_check check;
    rkre_text text;
} synth_run;

static int read_outputs(synth_run *run, rkre_error *err)
{
    static const char *const formats[] = {"capture", "regcmd", "c", NULL};
    const cli_args *args = run->args;
    run->output = cli_value(args, "output");
    run->checks = cli_flag(args, "check");
    if (!run->output && !run->checks && !cli_flag(args, "explain"))
        return rkre_fail(err, "synth needs -o OUT, --check or --explain");
    if (!run->checks && (cli_value(args, "device") || cli_value(args, "c-file")))
        return rkre_fail(err, "--device and --c-file need --check");
    if (!cli_flag(args, "explain") && cli_value(args, "task"))
        return rkre_fail(err, "--task needs --explain");
    if (run->output && strcmp(run->output, "-") == 0 &&
        (cli_flag(args, "explain") || cli_flag(args, "json")))
        return rkre_fail(err, "-o - leaves no room on standard output for --explain or --json");
    run->format = cli_choice(args, "format", formats, err);
    return run->format;
}

/* A board tells its SoC, so --soc is needed only to insist on one. */
static int open_device(synth_run *run, rkre_error *err)
{
    rkre_device_options options = {
        .path = cli_value(run->args, "device"),
        .soc = cli_value(run->args, "soc") ? run->asked.request.soc : NULL,
        .dict_folder = cli_value(run->args, "dict"),
    };
    if (!(run->device = rkre_device_open(&options, err)))
        return -1;
    run->asked.request.soc = rkre_device_about(run->device)->soc;
    return 0;
}

static void show_finding(void *context, const rkre_finding *finding)
{
    enum {
        MAX_SHOWN = 10
    };
    unsigned *count = context;
    /* The report has its own word on saturation. */
    if (strcmp(finding->rule, "int4-saturation") == 0 || ++*count > MAX_SHOWN)
        return;
    rkre_text line = {0};
    rkre_finding_line(finding, &line);
    cli_note("lint: %s", rkre_text_string(&line));
    rkre_text_free(&line);
}

static bool needs_capture(const synth_run *run)
{
    return run->checks || (run->output && run->format == FORMAT_CAPTURE);
}

/* A function that does not level off gets a range that suits the operands. */
static int survey_inputs(synth_run *run, rkre_error *err)
{
    rkre_activation *activation = &run->asked.request.fused.activation;
    double low, high;
    if (!activation->function || !rkre_activation_range(activation, &low, &high))
        return 0;
    if (rkre_reference_inputs(&run->asked.operands, &run->asked.request, &run->inputs, err) < 0)
        return -1;
    if (!rkre_activation_cover(activation, run->inputs.least, run->inputs.most))
        return 0;
    return rkre_reference_inputs(&run->asked.operands, &run->asked.request, &run->inputs, err);
}

/* The request is planned first, with a ReLU for any tables, so that no operands are made for one
 * that cannot be done. */
static int make_operands(synth_run *run, rkre_error *err)
{
    int64_t seed = 1;
    bool given = cli_flag(run->args, "seed") || run->asked.request.fused.bias ||
                 run->asked.request.fused.residual;
    for (int operand = 0; operand < RKRE_OPERANDS; operand++)
        given |= run->asked.operands.dense[operand] != NULL;
    if (cli_int(run->args, "seed", 0, INT64_MAX, &seed, err) < 0)
        return -1;
    if (!run->checks &&
        !(given && (needs_capture(run) || run->asked.request.fused.activation.function)))
        return 0;
    rkre_request plain = run->asked.request;
    if (plain.fused.activation.function)
        plain.fused.activation = (rkre_activation){.function = rkre_function_by_name("relu", NULL)};
    if (rkre_plan_make(&run->synth.plan, &plain, err) < 0 ||
        rkre_operands_seed(&run->asked.operands, &run->asked.request, (uint64_t)seed, err) < 0)
        return -1;
    return survey_inputs(run, err);
}

static int make_capture(synth_run *run, rkre_error *err)
{
    if (rkre_synth_capture(&run->synth, &run->asked.operands, &run->capture, err) < 0)
        return -1;
    if (!run->checks)
        return rkre_synth_expect(&run->synth, &run->asked.operands, &run->capture, err);
    unsigned findings = 0;
    return rkre_synth_check(&run->synth, &run->asked.operands, &run->capture, run->device,
                            show_finding, &findings, &run->check, err);
}

static int write_program(synth_run *run, rkre_error *err)
{
    const rkre_synth *synth = &run->synth;
    if (run->format == FORMAT_CAPTURE)
        return rkre_capture_save(&run->capture, run->output, err);
    if (run->format == FORMAT_REGCMD)
        return rkre_file_write(run->output, synth->words, synth->word_count * sizeof *synth->words,
                               err);
    rkre_text text = {0};
    rkre_synth_c_array(synth, &text);
    int result = text.failed ? rkre_fail_memory(err)
                             : rkre_file_write(run->output, text.bytes, text.length, err);
    rkre_text_free(&text);
    return result;
}

static int write_result(const synth_run *run, rkre_error *err)
{
    const char *path = cli_value(run->args, "c-file");
    rkre_dense_shape shape = rkre_operand_shape(&run->asked.request, RKRE_OPERAND_C);
    if (!path || !run->check.c)
        return 0;
    return rkre_npy_write(path, run->asked.request.out, shape.sizes, shape.rank, run->check.c, err);
}

static int report(synth_run *run, rkre_error *err)
{
    cli_synth_report about = {.synth = &run->synth, .clamped = run->inputs.clamped};
    bool json = cli_flag(run->args, "json");
    int64_t task = 0;
    if (run->checks) {
        about.check = &run->check;
        about.check_oracle = rkre_device_about(run->device)->oracle;
    }
    if (!json && cli_synth_warning(&about, &run->text))
        cli_note("warning: %s", rkre_text_string(&run->text));
    rkre_text_reset(&run->text);
    if (json)
        cli_synth_report_json(&about, &run->text);
    else
        cli_synth_report_text(&about, &run->text);
    if (!cli_flag(run->args, "explain"))
        return 0;
    if (cli_int(run->args, "task", 0, (int64_t)run->synth.plan.tile_count - 1, &task, err) < 0)
        return -1;
    return rkre_synth_explain(&run->synth, (size_t)task, json, &run->text, err);
}

static int print_report(synth_run *run, rkre_error *err)
{
    if (!run->output || strcmp(run->output, "-") != 0)
        return cli_print(&run->text, err);
    char *rest = run->text.bytes;
    for (const char *line; (line = strsep(&rest, "\n")) && *line;)
        cli_note("%s", line);
    return 0;
}

static int synthesize(synth_run *run, rkre_error *err)
{
    const cli_args *args = run->args;
    if (cli_synth_request_read(args, &run->asked, err) < 0 || read_outputs(run, err) < 0 ||
        (run->checks && open_device(run, err) < 0) ||
        !(run->dict = rkre_dict_load(run->asked.request.soc, cli_value(args, "dict"), err)) ||
        make_operands(run, err) < 0 ||
        rkre_synth_make(&run->synth, run->dict, &run->asked.request, err) < 0)
        return -1;
    if ((needs_capture(run) && make_capture(run, err) < 0) || report(run, err) < 0 ||
        (run->output && write_program(run, err) < 0) || write_result(run, err) < 0 ||
        print_report(run, err) < 0)
        return -1;
    return run->checks && !run->check.passed ? CLI_FINDINGS : CLI_OK;
}

static int run_synth(const cli_args *args, rkre_error *err)
{
    synth_run run = {.args = args};
    int status = synthesize(&run, err);
    rkre_text_free(&run.text);
    free(run.check.c);
    rkre_capture_free(&run.capture);
    rkre_synth_free(&run.synth);
    cli_synth_request_free(&run.asked);
    rkre_dict_free(run.dict);
    rkre_device_free(run.device);
    return status;
}

static const cli_option options[] = {
    {"seed", 0, "N", "make the other operands from this seed; default 1"},
    {"output", 'o', "OUT", "where to write the program"},
    {"format", 0, "FORMAT", "capture (default), regcmd (the raw words) or c (an array)"},
    {"check", 0, NULL, "lint it, run it, and compare with the CPU's result"},
    {"device", 0, "DEVICE", "where --check runs: virtual (default), auto, or a board's node"},
    {"c-file", 'c', "FILE", "write the result of --check as a .npy"},
    {"explain", 0, NULL, "show the plan, and the formula behind each field"},
    {"task", 0, "N", "the task whose fields --explain shows; default 0"},
    {0},
};

const cli_command cmd_synth = {
    .name = "synth",
    .summary = "write a GEMM, a convolution or another operator from the formulas",
    .usage =
        "[--dtype TYPE] -m M -k K -n N [-o OUT] [--check]\n"
        "       rkre synth --op OP --input CxHxW [--kernels N] [--kernel HxW] [-o OUT] [--check]",
    .description =
        "Plans an operator of any size, and emits its tasks. For a GEMM, wherever librknnrt\n"
        "1.6.0 gives a right program, this is the same one, addresses aside. A bias, a\n"
        "residual and an activation can be fused into the result. Operands are zeros\n"
        "unless a file, --seed or --check asks for others. A check that fails gives\n"
        "status 1.",
    .example = "rkre synth --dtype int8 -m 64 -k 256 -n 64 -o gemm.jsonl\n"
               "rkre synth --dtype bf16 -m 37 -k 11008 -n 100 --cores 3 --check\n"
               "rkre synth -a a.npy -b b.npy --activation silu --check -c c.npy\n"
               "rkre synth --op conv --input 16x28x28 --kernels 32 --kernel 3x3 --pad 1 --explain\n"
               "rkre synth --op maxpool --input 32x56x56 --kernel 2x2 --stride 2x2 --check",
    .common = CLI_JSON | CLI_SOC | CLI_DICT,
    .options = {cli_synth_shape_options, cli_synth_stage_options, options},
    .run = run_synth,
};

#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/synth_report.h"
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
    rkre_request request;
    rkre_operands operands;
    rkre_device *device;
    rkre_dict *dict;
    rkre_synth synth;
    rkre_capture capture;
    rkre_check check;
    rkre_text text;
} synth_run;

static int read_number(const cli_args *args, const char *name, int64_t min, int64_t max,
                       int32_t *number, rkre_error *err)
{
    int64_t value = *number;
    int result = cli_int(args, name, min, max, &value, err);
    *number = (int32_t)value;
    return result;
}

static int read_types(const cli_args *args, rkre_request *request, rkre_error *err)
{
    const char *in = cli_value(args, "dtype"), *out = cli_value(args, "out-dtype");
    if (rkre_dtype_parse(in ? in : "fp16", &request->in, err) < 0)
        return rkre_fail_in(err, "--dtype");
    request->out = rkre_sum_type(request->in);
    if (out && rkre_dtype_parse(out, &request->out, err) < 0)
        return rkre_fail_in(err, "--out-dtype");
    if (request->out != RKRE_INT8 &&
        (cli_value(args, "scale") || cli_value(args, "shift") || cli_value(args, "zero-point")))
        return rkre_fail(err, "--scale, --shift and --zero-point need --out-dtype int8");
    request->scale = 1;
    if (read_number(args, "scale", 1, RKRE_REQUEST_MAX_SCALE, &request->scale, err) < 0 ||
        read_number(args, "shift", 0, RKRE_REQUEST_MAX_SHIFT, &request->shift, err) < 0)
        return -1;
    return read_number(args, "zero-point", INT8_MIN, INT8_MAX, &request->offset, err);
}

static int read_layouts(const cli_args *args, rkre_request *request, rkre_error *err)
{
    static const char *const layouts[] = {"normal", "native", NULL};
    int both = cli_choice(args, "layout", layouts, err);
    int ac = cli_value(args, "ac-layout") ? cli_choice(args, "ac-layout", layouts, err) : both;
    int b = cli_value(args, "b-layout") ? cli_choice(args, "b-layout", layouts, err) : both;
    request->ac_native = ac > 0;
    request->b_native = b > 0;
    return both < 0 || ac < 0 || b < 0 ? -1 : 0;
}

static int read_sizes(synth_run *run, rkre_error *err)
{
    const cli_args *args = run->args;
    rkre_request *request = &run->request;
    int32_t m = 0, k = 0, n = 0, cores = 1;
    if (read_number(args, "m", 1, RKRE_REQUEST_MAX_SIZE, &m, err) < 0 ||
        read_number(args, "k", 1, RKRE_REQUEST_MAX_SIZE, &k, err) < 0 ||
        read_number(args, "n", 1, RKRE_REQUEST_MAX_SIZE, &n, err) < 0 ||
        read_number(args, "cores", 1, RKRE_MAX_CORES, &cores, err) < 0)
        return -1;
    request->m = m;
    request->k = k;
    request->n = n;
    request->cores = cores;
    const char *a = cli_value(args, "a-file"), *b = cli_value(args, "b-file");
    if ((a && rkre_operands_read(&run->operands, request, RKRE_OPERAND_A, a, err) < 0) ||
        (b && rkre_operands_read(&run->operands, request, RKRE_OPERAND_B, b, err) < 0))
        return -1;
    if (!request->m || !request->k || !request->n)
        return rkre_fail(err, "synth needs -%s, or operands that tell it",
                         !request->m   ? "m"
                         : !request->k ? "k"
                                       : "n");
    return 0;
}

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
        .soc = cli_value(run->args, "soc") ? run->request.soc : NULL,
        .dict_folder = cli_value(run->args, "dict"),
    };
    if (!(run->device = rkre_device_open(&options, err)))
        return -1;
    run->request.soc = rkre_device_about(run->device)->soc;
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

static int make_capture(synth_run *run, rkre_error *err)
{
    int64_t seed = 1;
    bool has_operand = run->operands.dense[RKRE_OPERAND_A] || run->operands.dense[RKRE_OPERAND_B];
    if (cli_int(run->args, "seed", 0, INT64_MAX, &seed, err) < 0)
        return -1;
    if ((run->checks || has_operand || cli_value(run->args, "seed")) &&
        rkre_operands_seed(&run->operands, &run->request, (uint64_t)seed, err) < 0)
        return -1;
    if (rkre_synth_capture(&run->synth, &run->operands, &run->capture, err) < 0)
        return -1;
    if (!run->checks)
        return rkre_synth_expect(&run->synth, &run->operands, &run->capture, err);
    unsigned findings = 0;
    return rkre_synth_check(&run->synth, &run->operands, &run->capture, run->device, show_finding,
                            &findings, &run->check, err);
}

static int write_program(synth_run *run, rkre_error *err)
{
    const rkre_synth *synth = &run->synth;
    if (run->format == FORMAT_CAPTURE)
        return rkre_capture_save(&run->capture, run->output, err);
    if (run->format == FORMAT_REGCMD)
        return rkre_file_write(run->output, synth->words,
                               synth->plan.tile_count * synth->stride * sizeof *synth->words, err);
    rkre_text text = {0};
    rkre_synth_c_array(synth, &text);
    int result = text.failed ? rkre_fail_memory(err)
                             : rkre_file_write(run->output, text.bytes, text.length, err);
    rkre_text_free(&text);
    return result;
}

static int write_product(const synth_run *run, rkre_error *err)
{
    const char *path = cli_value(run->args, "c-file");
    rkre_dense_shape shape = rkre_operand_shape(&run->request, RKRE_OPERAND_C);
    if (!path || !run->check.c)
        return 0;
    return rkre_npy_write(path, run->request.out, shape.sizes, shape.rank, run->check.c, err);
}

static int report(synth_run *run, rkre_error *err)
{
    cli_synth_report about = {.synth = &run->synth};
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
    if (!(run->request.soc = cli_soc(args, err)) || read_types(args, &run->request, err) < 0 ||
        read_layouts(args, &run->request, err) < 0 || read_sizes(run, err) < 0 ||
        read_outputs(run, err) < 0 || (run->checks && open_device(run, err) < 0) ||
        !(run->dict = rkre_dict_load(run->request.soc, cli_value(args, "dict"), err)) ||
        rkre_synth_make(&run->synth, run->dict, &run->request, err) < 0)
        return -1;
    bool needs_capture = run->checks || (run->output && run->format == FORMAT_CAPTURE);
    if ((needs_capture && make_capture(run, err) < 0) || report(run, err) < 0 ||
        (run->output && write_program(run, err) < 0) || write_product(run, err) < 0 ||
        print_report(run, err) < 0)
        return -1;
    return run->checks && !run->check.passed ? CLI_FINDINGS : CLI_OK;
}

static int run_synth(const cli_args *args, rkre_error *err)
{
    synth_run run = {.args = args, .request.op = &rkre_op_gemm};
    int status = synthesize(&run, err);
    rkre_text_free(&run.text);
    free(run.check.c);
    rkre_capture_free(&run.capture);
    rkre_synth_free(&run.synth);
    rkre_operands_free(&run.operands);
    rkre_dict_free(run.dict);
    rkre_device_free(run.device);
    return status;
}

static const cli_option options[] = {
    {"m", 'm', "M", "rows of A and C"},
    {"k", 'k', "K", "columns of A, and rows of B"},
    {"n", 'n', "N", "columns of B and C"},
    {"dtype", 0, "TYPE", "of A and B: fp16 (default), int8, int4, bf16, tf32 or int16"},
    {"layout", 0, "LAYOUT", "normal (row-major, the default) or native"},
    {"ac-layout", 0, "LAYOUT", "the same for A and C alone"},
    {"b-layout", 0, "LAYOUT", "the same for B alone"},
    {"out-dtype", 0, "TYPE", "of C, if narrower than the sums: fp16 from fp16, int8 from int8"},
    {"scale", 0, "N", "int8 C is round(sum * scale / 2^shift) + zero-point; default 1"},
    {"shift", 0, "N", "default 0"},
    {"zero-point", 0, "N", "default 0"},
    {"cores", 0, "N", "share the work among 2 or 3 cores"},
    {"a-file", 'a', "FILE", "A, as an M x K .npy"},
    {"b-file", 'b', "FILE", "B, as a K x N .npy"},
    {"seed", 0, "N", "make the other operands from this seed; default 1"},
    {"output", 'o', "OUT", "where to write the program"},
    {"format", 0, "FORMAT", "capture (default), regcmd (the raw words) or c (an array)"},
    {"check", 0, NULL, "lint it, run it, and compare with the CPU's product"},
    {"device", 0, "DEVICE", "where --check runs: virtual (default), auto, or a board's node"},
    {"c-file", 'c', "FILE", "write the product of --check as a .npy"},
    {"explain", 0, NULL, "show the plan, and the formula behind each field"},
    {"task", 0, "N", "the task whose fields --explain shows; default 0"},
    {0},
};

const cli_command cmd_synth = {
    .name = "synth",
    .summary = "write a GEMM program from the dictionary's formulas",
    .usage = "[--dtype TYPE] [--layout normal|native] -m M -k K -n N [-o OUT] [--check]",
    .description =
        "Plans C = A B for any M, K and N, and emits its tasks. Wherever librknnrt 1.6.0\n"
        "gives a right program, this is the same one, addresses aside. Operands are\n"
        "zeros unless a file, --seed or --check asks for others. A check that fails\n"
        "gives status 1.",
    .example = "rkre synth --dtype int8 -m 64 -k 256 -n 64 -o gemm.jsonl\n"
               "rkre synth --dtype bf16 -m 37 -k 11008 -n 100 --cores 3 --check\n"
               "rkre synth -m 4 -k 32 -n 16 --explain\n"
               "rkre synth -a a.npy -b b.npy --check -c c.npy",
    .common = CLI_JSON | CLI_SOC | CLI_DICT,
    .options = {options},
    .run = run_synth,
};

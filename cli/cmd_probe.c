#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/probing.h"
#include "core/file.h"
#include "core/guard.h"
#include "formats/rknn.h"
#include "synth/op.h"

/* A hidden folder beside the output holds the capture until it is whole. */
typedef struct staging {
    char folder[PATH_MAX], file[PATH_MAX + NAME_MAX + 1];
    const char *capture; /* where to record */
} staging;

/* A board may die under the job, so there the capture is written in place; so is a link or a
 * device. */
static void stage(staging *out, const char *output, bool on_board)
{
    struct stat old;
    *out = (staging){.capture = output};
    if (!output || !*output || on_board || (lstat(output, &old) == 0 && !S_ISREG(old.st_mode)))
        return;
    const char *slash = strrchr(output, '/'), *name = slash ? slash + 1 : output;
    snprintf(out->folder, sizeof out->folder, "%.*s.rkre-XXXXXX", (int)(name - output), output);
    if (!mkdtemp(out->folder))
        return;
    snprintf(out->file, sizeof out->file, "%s/%s", out->folder, name);
    out->capture = out->file;
}

static int unstage(const staging *staged, bool keep, rkre_error *err)
{
    if (staged->capture != staged->file)
        return 0;
    char *hidden = keep ? NULL : strstr(err->text, staged->file);
    if (hidden) { /* the user knows the file by its final name */
        const char *name = hidden + strlen(staged->folder) + 1;
        memmove(hidden + strlen(staged->folder) - strlen(".rkre-XXXXXX"), name, strlen(name) + 1);
    }
    int status = rkre_file_empty_folder(staged->folder, keep, keep ? err : NULL);
    rmdir(staged->folder);
    return status;
}

static int read_layout(const cli_args *args, const char *name, bool *native, rkre_error *err)
{
    const char *given = cli_flag(args, name) ? name : "layout";
    int choice = cli_choice(args, given, (const char *const[]){"normal", "native", NULL}, err);
    *native = choice == 1;
    return choice;
}

/* As for synth, the files tell the sizes that are not given. */
static int read_sizes(const cli_args *args, rkre_matmul_request *matmul, rkre_error *err)
{
    int64_t m = 0, k = 0, n = 0;
    if (cli_int(args, "m", 1, RKRE_MAX_SIDE, &m, err) < 0 ||
        cli_int(args, "k", 1, RKRE_MAX_SIDE, &k, err) < 0 ||
        cli_int(args, "n", 1, RKRE_MAX_SIDE, &n, err) < 0)
        return -1;
    rkre_request gemm = {.op = &rkre_op_gemm, .m = m, .k = k, .n = n, .in = matmul->dtype};
    const char *a = cli_value(args, "a-file"), *b = cli_value(args, "b-file");
    if ((a || b || matmul->c_path) && matmul->fill != RKRE_FILL_RANDOM)
        return rkre_fail(err, "-a, -b and -c leave no room for --fill %s",
                         rkre_fill_names[matmul->fill]);
    if (matmul->c_path && cli_flag(args, "no-compute"))
        return rkre_fail(err, "with --no-compute there is no product for -c");
    if ((a && rkre_operands_read(matmul->given, &gemm, RKRE_OPERAND_A, a, err) < 0) ||
        (b && rkre_operands_read(matmul->given, &gemm, RKRE_OPERAND_B, b, err) < 0))
        return -1;
    matmul->m = gemm.m;
    matmul->k = gemm.k;
    matmul->n = gemm.n;
    const char *missing = !gemm.m ? "m" : !gemm.k ? "k" : !gemm.n ? "n" : NULL;
    return missing && !cli_required(args, missing, err) ? -1 : 0;
}

static int read_shape(const cli_args *args, rkre_matmul_request *matmul, rkre_error *err)
{
    const char *dtype = cli_value(args, "dtype");
    if (cli_flag(args, "input") || cli_flag(args, "tensors") || cli_flag(args, "nhwc"))
        return rkre_fail(err, "--input, --nhwc and --tensors go with --model");
    if (rkre_dtype_parse(dtype ? dtype : "fp16", &matmul->dtype, err) < 0)
        return rkre_fail_in(err, "--dtype");
    bool read = read_layout(args, "ac-layout", &matmul->ac_native, err) >= 0 &&
                read_layout(args, "b-layout", &matmul->b_native, err) >= 0 &&
                read_sizes(args, matmul, err) == 0 &&
                (matmul->c_path || cli_required(args, "output", err));
    return read ? 0 : -1;
}

static int run_matmul(const cli_args *args, const cli_probing *setup, rkre_prober *probing,
                      uint32_t core_mask, const char *capture, rkre_text *subject,
                      rkre_probe_result *result, rkre_error *err)
{
    rkre_operands given = {0};
    rkre_matmul_request matmul = {.core_mask = core_mask,
                                  .fill = setup->fill,
                                  .seed = setup->seed,
                                  .given = &given,
                                  .c_path = cli_value(args, "c-file")};
    int status = read_shape(args, &matmul, err);
    rkre_text_printf(subject, "%s %ux%ux%u", rkre_dtype_name(matmul.dtype), matmul.m, matmul.k,
                     matmul.n);
    if (status == 0)
        status = rkre_prober_matmul(probing, &matmul, capture, result, err);
    rkre_operands_free(&given);
    return status;
}

static int run_model(const cli_args *args, const cli_probing *setup, rkre_prober *probing,
                     uint32_t core_mask, const char *capture, rkre_text *subject,
                     rkre_probe_result *result, rkre_error *err)
{
    if (cli_flag(args, "m") || cli_flag(args, "k") || cli_flag(args, "n"))
        return rkre_fail(err, "give a shape or --model, not both");
    if (cli_flag(args, "a-file") || cli_flag(args, "b-file") || cli_flag(args, "c-file"))
        return rkre_fail(err,
                         "-a, -b and -c are for a matmul; a model takes --input and --tensors");
    if (!cli_flag(args, "tensors") && !cli_required(args, "output", err))
        return -1;
    rkre_inference inference = {.model = cli_value(args, "model"), .core_mask = core_mask};
    if (rkre_tensor_files_options(args->options, setup->seed, &inference.files, err) < 0)
        return -1;
    rkre_text_puts(subject, inference.model);
    return rkre_prober_model(probing, &inference, capture, result, err);
}

static void describe(const rkre_probe_result *result, const char *oracle, rkre_text *text)
{
    if (result->end == RKRE_PROBE_FAILED)
        rkre_text_printf(text, "; the job failed (oracle: %s): ", oracle);
    else if (result->end == RKRE_PROBE_WRONG)
        rkre_text_printf(
            text, "; %" PRIu64 " of %" PRIu64 " results differ from the CPU's (oracle: %s): ",
            result->wrong, result->checked, oracle);
    else if (result->checked)
        rkre_text_printf(text, "; %" PRIu64 " of %" PRIu64 " results match the CPU's (oracle: %s)",
                         result->checked, result->checked, oracle);
    else
        rkre_text_puts(text, "; the result was not checked");
    rkre_text_safe(text, result->detail);
}

static int report(const cli_args *args, const char *subject, const rkre_probe_result *result,
                  rkre_oracle oracle, rkre_error *err)
{
    const char *output = cli_value(args, "output");
    rkre_text text = {0};
    if (cli_flag(args, "json")) {
        rkre_begin_object(&text, NULL);
        rkre_put(&text, "capture", output);
        rkre_probe_result_json(result, oracle, &text);
        rkre_end_object(&text);
    } else {
        rkre_text_safe(&text, subject);
        rkre_text_puts(&text, output ? ": recorded in " : ": ran");
        rkre_text_safe(&text, output ? output : "");
        describe(result, rkre_oracle_name(oracle), &text);
    }
    rkre_text_puts(&text, "\n");
    if (cli_print_last(&text, err) < 0)
        return -1;
    return result->end != RKRE_PROBE_RECORDED && cli_flag(args, "check") ? CLI_FINDINGS : CLI_OK;
}

/* The capture is good without it, so a model that rkre cannot read is no error. */
static void keep_graph(const cli_args *args)
{
    const char *capture = cli_value(args, "output"), *model = cli_value(args, "model");
    struct stat about;
    rkre_error why;
    if (capture && model && stat(capture, &about) == 0 && S_ISREG(about.st_mode) &&
        rkre_rknn_keep_graph(capture, model, &why) < 0)
        cli_note("the capture has no names of layers: %s", why.text);
}

/* The capture ends at the job that failed, and the model's file has the rest. */
static void note_gaps(const cli_args *args)
{
    cli_input input;
    rkre_error why;
    if (cli_program_open(args, cli_value(args, "model"), false, &input, &why) < 0)
        return;
    cli_note_gaps(input.reader, input.dict);
    cli_input_close(&input);
}

static int probe(const cli_args *args, const cli_probing *setup, rkre_prober *probing,
                 rkre_error *err)
{
    static const char *const verbs[RKRE_PROBE_END_COUNT] = {
        [RKRE_PROBE_REFUSED] = "refused",
        [RKRE_PROBE_CRASHED] = "crashed on",
        [RKRE_PROBE_TIMED_OUT] = "stalled on",
    };
    int64_t core_mask = 0;
    if (cli_int(args, "core-mask", 0, UINT16_MAX, &core_mask, err) < 0)
        return -1;
    rkre_probe_result result;
    rkre_text subject = {0};
    staging staged;
    stage(&staged, cli_value(args, "output"), setup->options.on_board);
    int status = (cli_flag(args, "model") ? run_model : run_matmul)(
        args, setup, probing, (uint32_t)core_mask, staged.capture, &subject, &result, err);
    if (status == 0 && verbs[result.end])
        status = rkre_fail(err, "%s %s %s: %s", setup->options.runtime, verbs[result.end],
                           rkre_text_string(&subject), result.detail);
    if (unstage(&staged, status == 0, err) < 0)
        status = -1;
    if (status == 0)
        keep_graph(args);
    if (status == 0)
        status = report(args, rkre_text_string(&subject), &result, setup->oracle, err);
    if (status >= 0 && result.unsupported && cli_flag(args, "model"))
        note_gaps(args);
    rkre_text_free(&subject);
    return status;
}

static int run(const cli_args *args, rkre_error *err)
{
    cli_probing setup;
    const char *output = cli_value(args, "output");
    if (output && strcmp(output, "-") == 0)
        return rkre_fail(err, "-o: the recorder writes a file, not standard output");
    if ((output && rkre_guard_capture(output, err) < 0) || !cli_required(args, "runtime", err) ||
        cli_probing_read(args, !cli_flag(args, "no-compute"), false, &setup, err) < 0)
        return -1;
    rkre_prober *probing = rkre_prober_create(&setup.options, err);
    int status = probing ? probe(args, &setup, probing, err) : -1;
    rkre_prober_free(probing);
    cli_probing_finish(&setup);
    return status;
}

static const cli_option options[] = {
    {"output", 'o', "OUT", "the capture to write"},
    {"dtype", 0, "T", "fp16 (the default), int8 or int4"},
    {"layout", 0, "L", "normal (row-major, the default) or native"},
    {"ac-layout", 0, "L", "the same for A and C alone"},
    {"b-layout", 0, "L", "the same for B alone"},
    {"m", 'm', "M", "rows of A and C"},
    {"k", 'k', "K", "columns of A, rows of B"},
    {"n", 'n', "N", "columns of B and C"},
    {"a-file", 'a', "FILE", "A, as an M x K .npy"},
    {"b-file", 'b', "FILE", "B, as a K x N .npy"},
    {"c-file", 'c', "FILE", "write the runtime's product as a .npy"},
    {"core-mask", 0, "MASK", "the cores to ask the runtime for"},
    {"no-compute", 0, NULL, "complete jobs without executing them"},
    {"check", 0, NULL, "exit with 1 if the job fails or the product is wrong"},
    {"model", 0, "FILE", "run this .rknn model in place of a matmul"},
    {"input", 0, "FILE", "the model's next input, as .npy; random if left out"},
    {"nhwc", 0, NULL, "input images are NHWC, not NCHW"},
    {"tensors", 0, "DIR", "write the model's inputN.npy and outputN.npy here"},
    {0},
};

const cli_command cmd_probe = {
    .name = "probe",
    .summary = "record one matmul or model of the vendor's runtime",
    .usage = "--runtime LIB [--dtype T] [--layout L] -m M -k K -n N -o OUT\n"
             "--runtime LIB [--dtype T] [--layout L] -a FILE -b FILE [-c FILE] [-o OUT]\n"
             "--runtime LIB --model FILE [--input FILE]... [--tensors DIR] [-o OUT]",
    .description =
        "Loads your librknnrt, has it multiply your matrices or seeded ones on the virtual NPU,\n"
        "and records that, labelled with the shape. It compares the product with the CPU's and\n"
        "says so. The vendor's own programs are sometimes wrong, so a wrong product is still\n"
        "status 0 without --check. A shape that the runtime refuses or crashes on is an error.",
    .example = "rkre probe --runtime librknnrt.so --dtype int8 -m 4 -k 32 -n 32 -o small.jsonl\n"
               "rkre probe --runtime librknnrt.so --model conv.rknn --input x.npy --tensors out",
    .common = CLI_JSON | CLI_SOC | CLI_DICT,
    .options = {options, cli_probing_options},
    .run = run,
};

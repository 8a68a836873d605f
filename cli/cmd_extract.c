#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/cli.h"
#include "core/file.h"
#include "core/npy.h"
#include "core/util.h"
#include "decode/layers.h"
#include "dump/constants.h"

/* `layer` may be NULL. */
static int save(const cli_args *args, const char *operand, const rkre_layer *layer,
                const rkre_tensor *tensor, const char *path, rkre_error *err)
{
    if (rkre_npy_write(path, tensor->dtype, tensor->shape, tensor->rank, tensor->items, err) < 0)
        return -1;
    if (strcmp(path, "-") == 0)
        return 0;
    const char *type = rkre_dtype_name(tensor->dtype);
    rkre_text text = {0};
    if (cli_flag(args, "json")) {
        rkre_begin_object(&text, NULL);
        rkre_put(&text, "file", path, "operand", operand, "dtype", type, "shape",
                 rkre_numbers((const int64_t *)tensor->shape, tensor->rank));
        rkre_layer_put(layer, &text);
        rkre_end_line(&text);
        return cli_print_last(&text, err);
    }
    rkre_text_safe(&text, path);
    rkre_text_printf(&text, ": %s, %s [", operand, type);
    for (unsigned axis = 0; axis < tensor->rank; axis++)
        rkre_text_printf(&text, "%s%" PRIu64, axis ? "," : "", tensor->shape[axis]);
    rkre_text_puts(&text, "]\n");
    return cli_print_last(&text, err);
}

/* Everything is read before anything is written. It fails only if no operand can be read. */
static int extract_all(const cli_args *args, const cli_input *input, int64_t submit, int64_t task,
                       const char *folder, rkre_error *err)
{
    rkre_tensor tensors[RKRE_EXTRACT_ROLES] = {{0}};
    rkre_error why[RKRE_EXTRACT_ROLES];
    int results[RKRE_EXTRACT_ROLES], worst = 0, found = 0;
    for (int role = 0; role < RKRE_EXTRACT_ROLES; role++) {
        results[role] = rkre_extract(input->reader, input->dict, submit, task, role, &tensors[role],
                                     &why[role]);
        found += results[role] > 0;
        worst = results[role] < results[worst] ? role : worst;
    }
    int status = found ? rkre_file_make_folder(folder, err) : rkre_fail(err, "%s", why[worst].text);
    for (int role = 0; role < RKRE_EXTRACT_ROLES; role++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s.npy", folder, rkre_extract_name(role));
        if (status == 0 && results[role] < 0)
            cli_note("left out: %s", why[role].text);
        if (status == 0 && results[role] > 0)
            status = save(args, rkre_extract_name(role), NULL, &tensors[role], path, err);
        free(tensors[role].items);
    }
    return status;
}

static bool names_one_file(const char *output)
{
    return strcmp(output, "-") == 0 || rkre_has_ending(output, ".npy");
}

typedef struct layer_run {
    const cli_args *args;
    const char *output, *operand; /* NULL for all */
    bool counting;
    size_t found, missing;
    rkre_error first_missing;
} layer_run;

static int take_constant(void *context, const rkre_constant *constant, rkre_error *err)
{
    layer_run *run = context;
    if (run->operand && strcasecmp(run->operand, constant->name) != 0)
        return 0;
    if (run->counting && constant->missing && !run->missing++)
        rkre_error_set(&run->first_missing, "%s of layer %u: %s", constant->name,
                       constant->layer->index, constant->missing);
    run->found += run->counting && !constant->missing;
    if (run->counting || constant->missing)
        return 0;
    rkre_text path = {0};
    rkre_text_puts(&path, run->output);
    if (!names_one_file(run->output)) {
        rkre_text_puts(&path, "/");
        rkre_layer_file_stem(constant->layer, &path);
        rkre_text_printf(&path, ".%s.npy", constant->name);
    }
    int status = save(run->args, constant->name, constant->layer, &constant->tensor,
                      rkre_text_string(&path), err);
    rkre_text_free(&path);
    return status;
}

static int extract_layers(layer_run *run, const cli_input *input, const bool *chosen,
                          rkre_error *err)
{
    const char *name = rkre_reader_name(input->reader);
    run->counting = true;
    if (rkre_extract_constants(input->reader, input->dict, chosen, take_constant, run, err) < 0)
        return -1;
    if (!run->found && run->missing)
        return rkre_fail(err, "%s: %s", name, run->first_missing.text);
    if (!run->found)
        return rkre_fail(err,
                         "%s: %s has %.40s; --task gives one task's operands, and `rkre layers "
                         "--tensors` the layers' outputs",
                         name, chosen ? "no chosen layer" : "no layer",
                         run->operand ? run->operand : "weights or a LUT");
    if (names_one_file(run->output) && run->found > 1)
        return rkre_fail(
            err, "%s: one file holds one operand, and %zu fit; choose with --layer and --operand",
            run->output, run->found);
    if (!names_one_file(run->output) && rkre_file_make_folder(run->output, err) < 0)
        return -1;
    if (run->missing)
        cli_note("left out %zu, such as the %s", run->missing, run->first_missing.text);
    run->counting = false;
    return rkre_extract_constants(input->reader, input->dict, chosen, take_constant, run, err);
}

static int extract_job(const cli_args *args, const cli_input *input, const char *output,
                       rkre_error *err)
{
    int64_t submit = -1, task = -1;
    const char *name = cli_value(args, "operand");
    if (cli_int(args, "submit", 0, UINT32_MAX, &submit, err) < 0 ||
        cli_int(args, "task", 0, UINT32_MAX, &task, err) < 0)
        return -1;
    if (!name && names_one_file(output))
        return rkre_fail(err, "%s: one file holds one operand; choose it with --operand", output);
    if (!name)
        return extract_all(args, input, submit, task, output, err);
    int role = rkre_operand_named(name, err);
    if (role < 0)
        return rkre_fail_in(err, "--operand");
    rkre_tensor tensor;
    if (rkre_extract(input->reader, input->dict, submit, task, role, &tensor, err) <= 0)
        return -1;
    int result = save(args, rkre_extract_name(role), NULL, &tensor, output, err);
    free(tensor.items);
    return result;
}

static int extract(const cli_args *args, const cli_input *input, rkre_error *err)
{
    layer_run run = {args, cli_required(args, "output", err), cli_value(args, "operand"),
                     .found = 0};
    bool of_job = cli_flag(args, "submit") || cli_flag(args, "task"), *chosen = NULL;
    if (of_job && cli_flag(args, "layer"))
        return rkre_fail(err, "--layer does not go with --submit or --task");
    if (!run.output || rkre_layers_choose(args->options, input->reader, &chosen, err) < 0)
        return -1;
    int status = of_job || !rkre_reader_header(input->reader)->graph
                     ? extract_job(args, input, run.output, err)
                     : extract_layers(&run, input, chosen, err);
    free(chosen);
    return status;
}

static int run(const cli_args *args, rkre_error *err)
{
    cli_input input;
    if (cli_program_open(args, args->operands[0], true, &input, err) < 0)
        return -1;
    int status = extract(args, &input, err);
    cli_input_close(&input);
    return status;
}

static const cli_option options[] = {
    {"output", 'o', "PATH", "the .npy file; without --operand, a folder for all operands"},
    {"operand", 0, "NAME", "input (a), weights (b), output (c), bs, bn, ew or lut"},
    {"submit", 0, "N", "which submit (default: the first that has the task)"},
    {"task", 0, "N", "one task's operand (default: the whole GEMM that the tasks tile)"},
    {0},
};

const cli_command cmd_extract = {
    .name = "extract",
    .summary = "write a job's operands, or a network's weights, as .npy files",
    .usage = "[OPTION]... FILE -o PATH",
    .description = "Reads operands out of the capture's buffers and undoes the NPU's tiling. A "
                   "GEMM gives A [M][K], B [K][N] and C [M][N]. "
                   "Otherwise a cube is [height][width][channels], and weights have [kernels] in "
                   "front. int4 is written as int8, and bf16 and tf32 as float32. "
                   "Of a .rknn model or a run of one, it gives each layer's whole weights as OIHW, "
                   "its bias and its LUT, unless --task or --submit is given.",
    .example = "rkre extract job.jsonl -o operands\n"
               "rkre extract job.jsonl --task 3 --operand weights -o w.npy\n"
               "rkre extract model.rknn --layer 'Conv*' -o weights",
    .common = CLI_JSON | CLI_SOC | CLI_DICT | CLI_NETWORK | CLI_LAYER,
    .options = {options},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};

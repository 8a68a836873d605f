#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "core/file.h"
#include "core/npy.h"
#include "dump/extract.h"

static int save(const cli_args *args, rkre_operand_role role, const rkre_tensor *tensor,
                const char *path, rkre_error *err)
{
    if (rkre_npy_write(path, tensor->dtype, tensor->shape, tensor->rank, tensor->items, err) < 0)
        return -1;
    if (strcmp(path, "-") == 0)
        return 0;
    const char *operand = rkre_operand_name(role), *type = rkre_dtype_name(tensor->dtype);
    rkre_text text = {0};
    if (cli_flag(args, "json")) {
        rkre_put_line(&text, "file", path, "operand", operand, "dtype", type, "shape",
                      rkre_numbers((const int64_t *)tensor->shape, tensor->rank));
        return cli_print_last(&text, err);
    }
    rkre_text_safe(&text, path);
    rkre_text_printf(&text, ": %s, %s [", operand, type);
    for (unsigned axis = 0; axis < tensor->rank; axis++)
        rkre_text_printf(&text, "%s%" PRIu64, axis ? "," : "", tensor->shape[axis]);
    rkre_text_puts(&text, "]\n");
    return cli_print_last(&text, err);
}

/* Everything is read before anything is written. */
static int extract_all(const cli_args *args, const cli_input *input, int64_t submit, int64_t task,
                       const char *folder, rkre_error *err)
{
    rkre_tensor tensors[RKRE_OPERAND_COUNT] = {{0}};
    int result = 0, found = 0;
    for (int role = 0; result >= 0 && role < RKRE_OPERAND_COUNT; role++)
        found += result =
            rkre_extract(input->reader, input->dict, submit, task, role, &tensors[role], err);
    result = result < 0 || !found ? -1 : rkre_file_make_folder(folder, err);
    for (int role = 0; role < RKRE_OPERAND_COUNT; role++) {
        char path[4096];
        snprintf(path, sizeof path, "%s/%s.npy", folder, rkre_operand_name(role));
        if (result == 0 && tensors[role].items)
            result = save(args, role, &tensors[role], path, err);
        free(tensors[role].items);
    }
    return result;
}

static int extract(const cli_args *args, const cli_input *input, rkre_error *err)
{
    int64_t submit = -1, task = -1;
    const char *output = cli_required(args, "output", err), *name = cli_value(args, "operand");
    if (!output || cli_int(args, "submit", 0, UINT32_MAX, &submit, err) < 0 ||
        cli_int(args, "task", 0, UINT32_MAX, &task, err) < 0)
        return -1;
    const char *ending = strrchr(output, '.');
    if (!name && (strcmp(output, "-") == 0 || (ending && strcmp(ending, ".npy") == 0)))
        return rkre_fail(err, "%s: one file holds one operand; choose it with --operand", output);
    if (!name)
        return extract_all(args, input, submit, task, output, err);
    int role = rkre_operand_named(name, err);
    if (role < 0)
        return rkre_fail_in(err, "--operand");
    rkre_tensor tensor;
    if (rkre_extract(input->reader, input->dict, submit, task, role, &tensor, err) <= 0)
        return -1;
    int result = save(args, role, &tensor, output, err);
    free(tensor.items);
    return result;
}

static int run(const cli_args *args, rkre_error *err)
{
    cli_input input;
    if (cli_input_open(args, args->operands[0], &input, err) < 0)
        return -1;
    int status = extract(args, &input, err);
    cli_input_close(&input);
    return status;
}

static const cli_option options[] = {
    {"output", 'o', "PATH", "the .npy file; without --operand, a folder for all operands"},
    {"operand", 0, "NAME", "input (a), weights (b), output (c), bs, bn or ew"},
    {"submit", 0, "N", "which submit (default: the first)"},
    {"task", 0, "N", "one task's operand (default: the whole GEMM that the tasks tile)"},
    {0},
};

const cli_command cmd_extract = {
    .name = "extract",
    .summary = "write a job's operands as .npy files",
    .usage = "[OPTION]... FILE -o PATH",
    .description = "Reads operands out of the capture's buffers and undoes the NPU's tiling. A "
                   "GEMM gives A [M][K], B [K][N] and C [M][N]. "
                   "Otherwise a cube is [height][width][channels], and weights have [kernels] in "
                   "front. int4 is written as int8, and bf16 and tf32 as float32.",
    .example = "rkre extract job.jsonl -o operands\n"
               "rkre extract job.jsonl --task 3 --operand weights -o w.npy",
    .common = CLI_JSON | CLI_SOC | CLI_DICT,
    .options = {options},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};

#include "cli/virtual.h"

static const cli_option options[] = {
    {"device", 0, "PATH", "send the jobs to this rocket node, or to the one that auto finds"},
    {0},
};

static int run(const cli_args *args, rkre_error *err)
{
    rkre_launch launch = {.argv = (const char *const *)args->operands};
    const char *path = cli_value(args, "device");
    if (path && strcmp(path, "virtual") != 0)
        return cli_run_bridged(args, &launch, path, err);
    return cli_run_program(args, &launch, true, err);
}

const cli_command cmd_run = {
    .name = "run",
    .summary = "run a program on the virtual NPU",
    .usage = "[OPTION]... -- PROGRAM [ARGUMENT]...",
    .description =
        "Runs an unmodified program, and those that it starts, with a virtual driver and a\n"
        "software NPU in place of the kernel and the chip. rknpu is /dev/dri/card1 and\n"
        "renderD129; rocket is /dev/accel/accel0. ARM programs go through qemu-user. A job\n"
        "that would hang ends at once, with the reason on standard error. Exits with the\n"
        "program's status.\n"
        "\n"
        "With --device, the program still sees rknpu, and its jobs run on a mainline kernel's\n"
        "rocket.",
    .example = "rkre run -- ./matmul_test\n"
               "rkre run --driver rocket --strict-cache --lint --fail-on-fault -- ctest\n"
               "rkre run --device /dev/accel/accel0 -- ./rknn_demo model.rknn",
    .common = CLI_SOC | CLI_DICT | CLI_PROGRAM,
    .options = {options, cli_virtual_options, cli_watch_options},
    .min_operands = 1,
    .max_operands = CLI_MANY,
    .run = run,
};

#include "cli/virtual.h"

static int run(const cli_args *args, rkre_error *err)
{
    rkre_launch launch = {.argv = (const char *const *)args->operands};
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
        "program's status.",
    .example = "rkre run -- ./matmul_test\n"
               "rkre run --driver rocket --strict-cache --lint --fail-on-fault -- ctest",
    .common = CLI_SOC | CLI_DICT | CLI_PROGRAM,
    .options = {cli_virtual_options, cli_watch_options},
    .min_operands = 1,
    .max_operands = CLI_MANY,
    .run = run,
};

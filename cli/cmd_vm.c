#include <stdlib.h>
#include <string.h>

#include "cli/watch.h"
#include "core/file.h"
#include "core/guard.h"
#include "core/program.h"
#include "vm/vm.h"

enum {
    MIN_MEMORY_GIB = 3, /* to reach the registers, which lie just below 4 GiB */
    DEFAULT_TIMEOUT_S = 600,
};

static const cli_option options[] = {
    {"kernel", 0, "IMAGE", "the arm64 kernel to boot"},
    {"module", 0, "FILE", "load this module, after those that it needs; may be repeated"},
    {"modules", 0, "DIR", "the kernel's lib/modules/RELEASE, if it is not near the image"},
    {"driver", 0, "NAME", "the device tree: rknpu or rocket (default: what the modules match)"},
    {"no-iommu", 0, NULL, "the NPU has no IOMMU"},
    {"overlay", 0, "FILE", "apply this .dtbo to the device tree; may be repeated"},
    {"append", 0, "WORDS", "add to the kernel's command line; MODULE.NAME=VALUE works too"},
    {"sysroot", 0, "DIR", "lay these arm64 files over this machine's; may be repeated"},
    {"share", 0, "DIR", "let the program write here too; may be repeated"},
    {"cpus", 0, "N", "processors (default 1)"},
    {"memory", 0, "GIB", "memory (default 3)"},
    {"timeout", 0, "SECONDS", "end the machine after this long (default 600; 0 for never)"},
    {"console", 0, "FILE", "write the kernel's log here"},
    {"output", 'o', "FILE", "record what the driver kicked, as a capture"},
    {"hang", 0, "LIST", "these kicks never end, counted from 0: 2 or 0,5-7"},
    {"kick-time", 0, "MS", "each kick takes this long (default 0)"},
    {"slow-clock", 0, "N", "for a busy host: the machine's time passes 2, 4 ... 32 times slower"},
    {0},
};

/* Every value of a repeated option. They take no more room than all the options. */
static const char *const *values(const cli_args *args, const char *name, const char ***room)
{
    const char **list = *room;
    for (size_t i = 0; (*(*room)++ = cli_nth(args, name, i)); i++)
        continue;
    return list;
}

static int read_numbers(const cli_args *args, rkre_vm_options *vm, rkre_error *err)
{
    int64_t cpus = 1, memory = MIN_MEMORY_GIB, timeout = DEFAULT_TIMEOUT_S, kick = 0, slow = 1;
    if (cli_int(args, "cpus", 1, 8, &cpus, err) < 0 ||
        cli_int(args, "memory", MIN_MEMORY_GIB, 255, &memory, err) < 0 ||
        cli_int(args, "timeout", 0, INT32_MAX, &timeout, err) < 0 ||
        cli_int(args, "kick-time", 0, INT32_MAX, &kick, err) < 0 ||
        cli_int(args, "slow-clock", 1, 32, &slow, err) < 0)
        return -1;
    if (slow & (slow - 1))
        return rkre_fail(err, "--slow-clock: %d is no power of two", (int)slow);
    vm->slowness = (uint32_t)slow;
    vm->cpus = (uint32_t)cpus;
    vm->memory_gib = (uint32_t)memory;
    vm->timeout_s = (uint32_t)timeout;
    vm->kick_ms = (uint32_t)kick;
    return cli_numbers(args, "hang", &vm->hangs, err);
}

static int choose_driver(const cli_args *args, const rkre_kernel *kernel, rkre_vdriver_options *npu,
                         rkre_error *err)
{
    int driver = cli_choice(args, "driver", (const char *const[]){"rknpu", "rocket", NULL}, err);
    npu->driver = cli_flag(args, "driver") ? (rkre_driver)driver : rkre_kernel_driver(kernel);
    npu->no_iommu = cli_flag(args, "no-iommu");
    if (npu->no_iommu && npu->driver == RKRE_DRIVER_ROCKET)
        return rkre_fail(err, "--no-iommu is for rknpu; rocket cannot work without one");
    return driver < 0 ? -1 : 0;
}

/* A name alone is looked for in the machine, whose programs are not this one's. */
static int check_program(const char *name, rkre_error *err)
{
    rkre_program program;
    if (strchr(name, '/') && rkre_program_find(name, &program, NULL) == 0 && *program.loader &&
        program.arch == RKRE_ARCH_X86_64)
        return rkre_fail(err, "%s is an x86-64 program, and the machine runs ARM ones", name);
    return 0;
}

static int open_outputs(const cli_args *args, rkre_vm_options *vm, rkre_error *err)
{
    const char *console = cli_value(args, "console"), *capture = cli_value(args, "output");
    rkre_header header = {
        .soc = vm->npu.soc,
        .driver = vm->npu.driver,
        .device = "virtual",
        .source = "vm",
        .unknown = vm->npu.unknown,
    };
    if (capture && strcmp(capture, "-") == 0)
        return rkre_fail(err, "--output: standard output is the program's; name a file");
    if (capture && !(vm->capture = rkre_writer_open(capture, &header, err)))
        return -1;
    /* Written as it comes, to be followed while the machine runs. */
    if (console && rkre_guard_output(console, err) < 0)
        return -1;
    if (console && !(vm->console = fopen(console, "ae")))
        return rkre_fail_errno(err, "%s", console);
    return 0;
}

static int boot(const cli_args *args, rkre_kernel *kernel, const rkre_dict *dict,
                rkre_vm_options *vm, rkre_error *err)
{
    vm->npu.soc = rkre_dict_soc(dict);
    if (choose_driver(args, kernel, &vm->npu, err) < 0)
        return -1;
    vm->npu.unknown = rkre_vm_unknown(vm->npu.driver);
    cli_watch *watch = cli_watch_create(args, dict, &vm->npu, err);
    if (!watch)
        return -1;
    rkre_text last_lines = {0};
    int status =
        open_outputs(args, vm, err) < 0 ? -1 : rkre_vm_run(kernel, dict, vm, &last_lines, err);
    fputs(rkre_text_string(&last_lines), stderr);
    /* What led up to a crash is worth keeping. */
    if (vm->capture && status < 0 && !last_lines.length)
        rkre_writer_abort(vm->capture);
    else if (vm->capture && rkre_writer_commit(vm->capture, status < 0 ? NULL : err) < 0)
        status = -1;
    if (vm->console && (ferror(vm->console) | fclose(vm->console)) && status >= 0)
        status = rkre_fail(err, "%s: cannot write the kernel's log", cli_value(args, "console"));
    rkre_text_free(&last_lines);
    return cli_watch_finish(watch, status, err);
}

static int run(const cli_args *args, rkre_error *err)
{
    const char *image = cli_required(args, "kernel", err);
    const char **lists = calloc(args->given_count + 4, sizeof *lists), **room = lists;
    if (!lists)
        return rkre_fail_memory(err);
    rkre_vm_options vm = {.argv = (const char *const *)args->operands};
    vm.append = cli_value(args, "append");
    vm.sysroots = values(args, "sysroot", &room);
    vm.shares = values(args, "share", &room);
    vm.overlays = values(args, "overlay", &room);
    rkre_kernel *kernel = NULL;
    if (image && read_numbers(args, &vm, err) == 0 && check_program(vm.argv[0], err) == 0)
        kernel =
            rkre_kernel_open(image, values(args, "module", &room), cli_value(args, "modules"), err);
    rkre_dict *dict = kernel ? cli_dict(args, err) : NULL;
    int status = dict ? boot(args, kernel, dict, &vm, err) : -1;
    rkre_dict_free(dict);
    rkre_kernel_free(kernel);
    free(vm.hangs.ranges);
    free(lists);
    return status;
}

const cli_command cmd_vm = {
    .name = "vm",
    .summary = "run a program on a real kernel and driver, with no board",
    .usage = "--kernel IMAGE [--module FILE]... [OPTION]... -- PROGRAM [ARGUMENT]...",
    .description =
        "Boots an arm64 kernel under qemu-system-aarch64, with the software NPU behind the\n"
        "registers, loads the driver and runs an arm64 or armhf program. The program sees this\n"
        "machine's files, and can write to the working folder. Exits with its status. After a\n"
        "panic or the timeout, prints the kernel's last lines and exits with 2. The oracle is\n"
        "always the model.",
    .example = "rkre vm --kernel Image --module rocket.ko -- ./matmul_test\n"
               "rkre vm --kernel Image --module rknpu.ko --hang 0 --console log -- ./matmul_test",
    .common = CLI_SOC | CLI_DICT | CLI_PROGRAM,
    .options = {options, cli_watch_options},
    .min_operands = 1,
    .max_operands = CLI_MANY,
    .run = run,
};

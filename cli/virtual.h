/* What `run` and `trace` share: the virtual NPU's options, and running a program in the foreground.
 */
#ifndef RKRE_CLI_VIRTUAL_H
#define RKRE_CLI_VIRTUAL_H

#include "cli/watch.h"
#include "core/launch.h"
#include "npu/driver.h"

/* --driver, --no-compute, --strict-cache and so on. The command also needs cli_watch_options,
 * CLI_SOC and CLI_DICT. */
extern const cli_option cli_virtual_options[];

/* Reads those of them that describe the device, and that the command has. */
int cli_virtual_device(const cli_args *args, rkre_vdriver_options *options, rkre_error *err);

/* Runs `launch` to its end, on a new virtual NPU if `virtual_npu`, and passes signals on to it.
 * Without `virtual_npu`, giving one of the options above is an error. Returns the program's status
 * as a shell would, or -1. */
int cli_run_program(const cli_args *args, const rkre_launch *launch, bool virtual_npu,
                    rkre_error *err);
/* The same on a virtual rknpu that sends its jobs to the rocket device at `path`. */
int cli_run_bridged(const cli_args *args, const rkre_launch *launch, const char *path,
                    rkre_error *err);

#endif

/* Watches a program's jobs on the virtual NPU: lints them, prints each kind of finding and fault
 * once, and gives the verdict.
 *
 *     cli_watch *watch = cli_watch_create(args, dict, &options, err);
 *     status = cli_watch_finish(watch, run_the_program(&options), err);
 */
#ifndef RKRE_CLI_WATCH_H
#define RKRE_CLI_WATCH_H

#include "cli/cli.h"
#include "core/oracle.h"
#include "npu/driver.h"

typedef struct cli_watch cli_watch;

extern const cli_option cli_watch_options[];

/* Reads those options, and sets the callbacks of `options`. `dict` must outlive it, and may be NULL
 * without --lint. */
cli_watch *cli_watch_create(const cli_args *args, const rkre_dict *dict,
                            rkre_vdriver_options *options, rkre_error *err);
/* Where something other than the model ran the jobs. */
void cli_watch_set_oracle(cli_watch *watch, rkre_oracle oracle);
/* Once the driver has stopped: reports, writes the log and frees `watch`. Takes the program's
 * status, or -1, and gives the command's. */
int cli_watch_finish(cli_watch *watch, int status, rkre_error *err);

#endif

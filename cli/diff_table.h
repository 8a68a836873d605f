/* `rkre diff --table`. */
#ifndef RKRE_CLI_DIFF_TABLE_H
#define RKRE_CLI_DIFF_TABLE_H

#include "cli/cli.h"

int cli_diff_table(const cli_args *args, rkre_error *err);

#endif

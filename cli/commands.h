/* The list of commands, and what is made from it. */
#ifndef RKRE_CLI_COMMANDS_H
#define RKRE_CLI_COMMANDS_H

#include "cli/cli.h"

/* By name; ends with NULL. */
extern const cli_command *const cli_commands[];

const cli_command *cli_find_command(const char *name, rkre_error *err);
/* Every option of a command, the common ones and --help too, by `index`; NULL after the last. */
const cli_option *cli_option_at(const cli_command *command, size_t index);

/* The arrays in `args` are the caller's to free, on failure too. */
int cli_parse(const cli_command *command, int argc, char **argv, cli_args *args, rkre_error *err);

void cli_help_overview(rkre_text *text);
void cli_help_command(const cli_command *command, rkre_text *text);
/* The man page, in roff. */
void cli_help_man(rkre_text *text);
/* A completion script for bash, which zsh reads after bashcompinit. */
void cli_help_completion(rkre_text *text);
/* Refuses an output that is also an input or that cannot be written, and starts core/guard.h. */
int cli_check_paths(const cli_args *args, rkre_error *err);

#endif

#include "cli/commands.h"

static int run(const cli_args *args, rkre_error *err)
{
    rkre_text text = {0};
    if (cli_flag(args, "man")) {
        cli_help_man(&text);
    } else if (cli_flag(args, "completion")) {
        cli_help_completion(&text);
    } else if (args->operand_count) {
        const cli_command *command = cli_find_command(args->operands[0], err);
        if (!command)
            return -1;
        cli_help_command(command, &text);
    } else {
        cli_help_overview(&text);
    }
    return cli_print_last(&text, err);
}

static const cli_option options[] = {
    {"man", 0, NULL, "print the man page"},
    {"completion", 0, NULL, "print a completion script for bash"},
    {0},
};

const cli_command cmd_help = {
    .name = "help",
    .summary = "show the commands, or the options of one",
    .usage = "[COMMAND]",
    .description = "Shows the list of commands, or the options of one.",
    .example = "rkre help replay",
    .options = {options},
    .max_operands = 1,
    .run = run,
};

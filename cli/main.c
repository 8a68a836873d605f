#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"

static int show_help(const cli_command *command, rkre_error *err)
{
    rkre_text text = {0};
    if (command)
        cli_help_command(command, &text);
    else
        cli_help_overview(&text);
    return cli_print_last(&text, err);
}

static int dispatch(int argc, char **argv, rkre_error *err)
{
    if (argc < 2)
        return rkre_fail(err, "no command given; `rkre --help` lists them");
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
        return show_help(NULL, err);
    if (strcmp(argv[1], "--version") == 0) {
        puts("rkre " RKRE_VERSION);
        return CLI_OK;
    }
    const cli_command *command = cli_find_command(argv[1], err);
    if (!command)
        return -1;
    cli_args args;
    int status = cli_parse(command, argc - 2, argv + 2, &args, err);
    if (status == 0 && cli_flag(&args, "dict"))
        status = rkre_soc_add_folder(cli_value(&args, "dict"), err);
    if (status == 0 && !cli_flag(&args, "help"))
        status = cli_check_paths(&args, err);
    if (status == 0)
        status = cli_flag(&args, "help") ? show_help(command, err) : command->run(&args, err);
    free(args.operands);
    free(args.given);
    free(args.options);
    return status;
}

int main(int argc, char **argv)
{
    rkre_error err = {"failed with no message"};
    int status = dispatch(argc, argv, &err);
    bool failed = status < 0 || cli_flush(&err) < 0;
    cli_conclude(failed ? err.text : NULL);
    return failed ? CLI_ERROR : status;
}

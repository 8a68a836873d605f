#include "cli/commands.h"

#include <string.h>

#include "core/util.h"

#define COMMAND(name) extern const cli_command cmd_##name;
#include "commands.inc"
#undef COMMAND

const cli_command *const cli_commands[] = {
#define COMMAND(name) &cmd_##name,
#include "commands.inc"
    NULL,
};

static const struct {
    unsigned wanted_by; /* 0: every command */
    cli_option option;
} COMMON_OPTIONS[] = {
    {CLI_SOC,
     {"soc", 0, "SOC", "rk3588 (if the file does not say), rk3576, rk3568, rv1106, rk3562"}},
    {CLI_DICT, {"dict", 0, "DIR", "use this dictionary instead of the built-in one"}},
    {CLI_NETWORK, {"model", 0, "FILE", "the .rknn model that was run, to name its layers"}},
    {CLI_NETWORK, {"cores", 0, "N", "of a .rknn: the program for N cores, as it is submitted"}},
    {CLI_LAYER,
     {"layer", 0, "LIST", "only these layers, by index, name or operator: 3,5-7,Resize"}},
    {CLI_JSON, {"json", 0, NULL, "print one JSON object per line"}},
    {0, {"help", 'h', NULL, "show this help"}},
};

const cli_command *cli_find_command(const char *name, rkre_error *err)
{
    for (size_t i = 0; cli_commands[i]; i++)
        if (strcmp(cli_commands[i]->name, name) == 0)
            return cli_commands[i];
    rkre_error_set(err, "unknown command '%.80s'; `rkre --help` lists them", name);
    return NULL;
}

const cli_option *cli_option_at(const cli_command *command, size_t index)
{
    for (size_t table = 0; table < RKRE_COUNT(command->options); table++)
        for (const cli_option *option = command->options[table]; option && option->name; option++)
            if (index-- == 0)
                return option;
    for (size_t i = 0; i < RKRE_COUNT(COMMON_OPTIONS); i++) {
        unsigned wanted_by = COMMON_OPTIONS[i].wanted_by;
        if ((!wanted_by || command->common & wanted_by) && index-- == 0)
            return &COMMON_OPTIONS[i].option;
    }
    return NULL;
}

/* Parses a command line against a command's tables, and answers questions about it. Options must
 * be spelled in full, so that adding one never breaks a script. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "core/digits.h"
#include "core/util.h"
#include "formats/open.h"

/* The option that `word` names, and the value attached to it, if any. */
static const cli_option *match(const cli_command *command, const char *word, const char **attached)
{
    size_t length = strcspn(word + 2, "=");
    const cli_option *option;
    for (size_t i = 0; (option = cli_option_at(command, i)); i++) {
        if (word[1] == '-' && strlen(option->name) == length &&
            strncmp(word + 2, option->name, length) == 0) {
            *attached = word[2 + length] ? word + 3 + length : NULL;
            return option;
        }
        if (word[1] == option->letter && (option->value || !word[2])) {
            *attached = word[2] ? word + 2 : NULL;
            return option;
        }
    }
    return NULL;
}

/* Returns how many words the option took. */
static int parse_option(cli_args *args, char **words, rkre_error *err)
{
    const char *name = args->command->name, *value;
    const cli_option *option = match(args->command, words[0], &value);
    if (!option)
        return rkre_fail(err, "%s: unknown option '%.80s'; see `rkre %s --help`", name, words[0],
                         name);
    if (!option->value && value)
        return rkre_fail(err, "%s: --%s takes no value", name, option->name);
    bool takes_next = option->value && !value;
    if (takes_next && !words[1])
        return rkre_fail(err, "%s: %s needs a value, %s", name, words[0], option->value);
    value = takes_next ? words[1] : value;
    args->options[args->given_count] = (rkre_option){option->name, value};
    args->given[args->given_count++] = (struct cli_given){option, value};
    return 1 + takes_next;
}

static int check_operands(const cli_args *args, rkre_error *err)
{
    const cli_command *command = args->command;
    if (args->operand_count < command->min_operands)
        return rkre_fail(err, "%s: too few arguments; usage: rkre %s %.*s", command->name,
                         command->name, (int)strcspn(command->usage, "\n"), command->usage);
    if (args->operand_count > command->max_operands)
        return rkre_fail(err, "%s: unexpected argument '%.200s'; see `rkre %s --help`",
                         command->name, args->operands[command->max_operands], command->name);
    return 0;
}

/* So that a pattern can match a whole folder. Named with no capture, they stay, and are refused. */
static void drop_companions(cli_args *args)
{
    int kept = 0;
    for (int i = 0; i < args->operand_count; i++)
        if (!rkre_is_companion(args->operands[i]))
            args->operands[kept++] = args->operands[i];
    if (kept) {
        args->operands[kept] = NULL;
        args->operand_count = kept;
    }
}

int cli_parse(const cli_command *command, int argc, char **argv, cli_args *args, rkre_error *err)
{
    *args = (cli_args){.command = command};
    args->operands = calloc(argc + 1, sizeof *args->operands);
    args->given = calloc(argc + 1, sizeof *args->given);
    args->options = calloc(argc + 1, sizeof *args->options);
    if (!args->operands || !args->given || !args->options)
        return rkre_fail_memory(err);
    bool options_ended = false;
    for (int i = 0, used; i < argc; i += used) {
        const char *word = argv[i];
        used = 1;
        if (options_ended || word[0] != '-' || !word[1] || isdigit((unsigned char)word[1])) {
            args->operands[args->operand_count++] = argv[i];
            options_ended |= (command->common & CLI_PROGRAM) != 0;
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else if ((used = parse_option(args, argv + i, err)) < 0) {
            return -1;
        }
    }
    if (command->common & CLI_CAPTURES)
        drop_companions(args);
    return cli_flag(args, "help") ? 0 : check_operands(args, err);
}

/* "-m" for an option named by one letter, else "--name". */
static const char *dashes(const char *name)
{
    return name[1] ? "--" : "-";
}

const char *cli_required(const cli_args *args, const char *name, rkre_error *err)
{
    const char *value = cli_value(args, name), *command = args->command->name;
    if (!value)
        rkre_error_set(err, "%s: %s%s is required; see `rkre %s --help`", command, dashes(name),
                       name, command);
    return value;
}

int cli_shard(const cli_args *args, unsigned *shard, unsigned *shards, rkre_error *err)
{
    const char *text = cli_value(args, "shard");
    char part[8], whole[8], rest;
    *shard = *shards = 1;
    if (!text)
        return 0;
    if (sscanf(text, "%7[0-9]/%7[0-9]%c", part, whole, &rest) == 2) {
        *shard = (unsigned)rkre_leading_number(part, 10);
        *shards = (unsigned)rkre_leading_number(whole, 10);
        *shard = *shard ? *shard : *shards;
        if (*shards && *shard <= *shards)
            return 0;
    }
    return rkre_fail(err, "--shard: '%.80s' is not I/N, as in 1/4", text);
}

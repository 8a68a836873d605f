/* The text of --help. */
#include <string.h>

#include "cli/commands.h"
#include "core/util.h"

enum {
    WIDTH = 96,
    OPTION_COLUMN = 28,
};

/* Appends `words`, breaking at spaces so that lines fit, and indenting those after the first. */
static void wrap(rkre_text *text, const char *words, size_t indent)
{
    while (*words) {
        size_t length = strcspn(words, "\n");
        const char *space = length + indent > WIDTH ? memrchr(words, ' ', WIDTH - indent) : NULL;
        if (space)
            length = space - words;
        rkre_text_printf(text, "%.*s\n", (int)length, words);
        words += length + (words[length] != '\0');
        if (*words && *words != '\n')
            rkre_text_printf(text, "%*s", (int)indent, "");
    }
}

static void list_option(const cli_option *option, rkre_text *text)
{
    size_t start = text->length;
    if (option->letter)
        rkre_text_printf(text, "  -%c%s", option->letter, option->name[1] ? ", " : "");
    else
        rkre_text_puts(text, "      ");
    if (option->name[1] || !option->letter)
        rkre_text_printf(text, "--%s", option->name);
    if (option->value)
        rkre_text_printf(text, " %s", option->value);
    size_t used = text->length - start;
    if (used + 2 > OPTION_COLUMN) {
        rkre_text_puts(text, "\n");
        used = 0;
    }
    rkre_text_printf(text, "%*s", (int)(OPTION_COLUMN - used), "");
    wrap(text, option->help, OPTION_COLUMN);
}

void cli_help_command(const cli_command *command, rkre_text *text)
{
    rkre_text_printf(text, "usage: rkre %s %s\n\n", command->name, command->usage);
    wrap(text, command->description ? command->description : command->summary, 0);
    rkre_text_puts(text, "\nOptions:\n");
    const cli_option *option;
    for (size_t i = 0; (option = cli_option_at(command, i)); i++)
        list_option(option, text);
    rkre_text_puts(text, "\nExample:\n");
    for (const char *line = command->example; *line;) {
        size_t length = strcspn(line, "\n");
        rkre_text_printf(text, "  %.*s\n", (int)length, line);
        line += length + (line[length] != '\0');
    }
}

/* A test checks that every command is in one of these. */
static const struct {
    const char *task, *commands[8];
} GROUPS[] = {
    {"Record", {"trace", "probe", "sweep", "import", "pack"}},
    {"Read", {"layers", "dump", "reg", "extract", "report"}},
    {"Find what is wrong", {"lint", "diff", "explain", "minimize"}},
    {"Run", {"replay", "run", "vm", "selftest"}},
    {"Work out the hardware", {"fuzz", "learn", "merge", "doc"}},
    {"Write programs", {"synth", "asm"}},
    {"Help", {"help"}},
};

void cli_help_overview(rkre_text *text)
{
    rkre_text_puts(text,
                   "usage: rkre COMMAND [OPTION]... [ARGUMENT]...\n\n"
                   "Records, decodes, checks, generates and replays Rockchip NPU programs.\n");
    for (size_t i = 0; i < RKRE_COUNT(GROUPS); i++) {
        rkre_text_printf(text, "\n%s:\n", GROUPS[i].task);
        for (const char *const *name = GROUPS[i].commands; *name; name++) {
            const cli_command *command = cli_find_command(*name, NULL);
            if (command)
                rkre_text_printf(text, "  %-10s %s\n", *name, command->summary);
        }
    }
    rkre_text_puts(text,
                   "\nExit status: 0 same, clean or done; 1 differences or findings; 2 an error.\n"
                   "`rkre COMMAND --help` tells more, and `rkre --version` the version.\n\n"
                   "Example:\n"
                   "  rkre synth --dtype int8 -m 4 -k 32 -n 32 --check -o gemm.jsonl\n"
                   "  rkre dump gemm.jsonl\n");
}

/* The man page and the completion script, from the commands' own tables. */
#include <string.h>

#include "cli/commands.h"

static void roff(rkre_text *text, const char *words)
{
    for (const char *c = words; *c; c++) {
        bool starts_line = text->length && text->bytes[text->length - 1] == '\n';
        if (starts_line && (*c == '.' || *c == '\''))
            rkre_text_puts(text, "\\&");
        if (*c == '-' || *c == '\\')
            rkre_text_puts(text, *c == '-' ? "\\-" : "\\e");
        else
            rkre_text_add(text, c, 1);
    }
}

static void man_option(const cli_option *option, rkre_text *text)
{
    rkre_text_puts(text, ".TP\n\\fB");
    if (option->letter)
        rkre_text_printf(text, "\\-%c%s", option->letter, option->name[1] ? ", " : "");
    if (option->name[1] || !option->letter) {
        roff(text, "--");
        roff(text, option->name);
    }
    rkre_text_puts(text, "\\fR \\fI");
    roff(text, option->value ? option->value : "");
    rkre_text_puts(text, "\\fR\n");
    roff(text, option->help);
    rkre_text_puts(text, "\n");
}

static void man_command(const cli_command *command, rkre_text *text)
{
    rkre_text_printf(text, ".SS %s\n.nf\nrkre %s ", command->name, command->name);
    roff(text, command->usage);
    rkre_text_puts(text, "\n.fi\n.PP\n");
    roff(text, command->description ? command->description : command->summary);
    rkre_text_puts(text, "\n");
    const cli_option *option;
    for (size_t i = 0; (option = cli_option_at(command, i)); i++)
        if (strcmp(option->name, "help") != 0)
            man_option(option, text);
    rkre_text_puts(text, ".PP\n.EX\n");
    roff(text, command->example);
    rkre_text_puts(text, "\n.EE\n");
}

void cli_help_man(rkre_text *text)
{
    rkre_text_puts(text,
                   ".TH RKRE 1 \"\" \"rkre " RKRE_VERSION "\"\n.ad l\n.nh\n"
                   ".SH NAME\nrkre \\- reverse-engineering toolkit for the Rockchip NPU\n"
                   ".SH SYNOPSIS\n.B rkre\n.I COMMAND\n[\\fIOPTION\\fR]... [\\fIARGUMENT\\fR]...\n"
                   ".SH DESCRIPTION\n"
                   "Records, decodes, checks, generates and replays the register commands of the\n"
                   "RK3588, RK3576 and RK3566/8, on a board or on a software NPU.\n"
                   "FILE is a capture or any format that can be imported; \\- is standard input.\n"
                   ".SH COMMANDS\n");
    for (size_t i = 0; cli_commands[i]; i++)
        man_command(cli_commands[i], text);
    rkre_text_puts(text, ".SH EXIT STATUS\n"
                         "0 same, clean or done; 1 differences or findings; 2 an error.\n"
                         "\\fBrun\\fR and \\fBtrace\\fR pass on their program's status.\n"
                         ".SH SEE ALSO\nThe manual in share/doc/rkre.\n");
}

static void complete_command(const cli_command *command, rkre_text *text)
{
    rkre_text_printf(text, "    %s) words='", command->name);
    const cli_option *option;
    for (size_t i = 0; (option = cli_option_at(command, i)); i++)
        rkre_text_printf(text, "%s%s%s", i ? " " : "", option->name[1] ? "--" : "-", option->name);
    rkre_text_puts(text, "' ;;\n");
}

void cli_help_completion(rkre_text *text)
{
    rkre_text_puts(text, "_rkre() {\n    local word=${COMP_WORDS[COMP_CWORD]} words= commands='");
    for (size_t i = 0; cli_commands[i]; i++)
        rkre_text_printf(text, "%s%s", i ? " " : "", cli_commands[i]->name);
    rkre_text_puts(text, "'\n    [[ $word = -* ]] && case ${COMP_WORDS[1]} in\n");
    for (size_t i = 0; cli_commands[i]; i++)
        complete_command(cli_commands[i], text);
    rkre_text_puts(text, "    esac\n"
                         "    case ${COMP_WORDS[COMP_CWORD - 1]} in\n"
                         "    --soc) words='");
    for (size_t id = 0; rkre_soc_at(id); id++)
        rkre_text_printf(text, "%s%s", id ? " " : "", rkre_soc_at(id)->name);
    rkre_text_puts(text, "' ;;\n"
                         "    --driver) words='rknpu rocket' ;;\n"
                         "    --dtype) words='fp16 int8 int4 int16 bf16 tf32' ;;\n"
                         "    --*layout) words='normal native' ;;\n"
                         "    help) words=$commands ;;\n"
                         "    esac\n"
                         "    [[ $COMP_CWORD = 1 ]] && words=\"$commands --help --version\"\n"
                         "    COMPREPLY=($(compgen -W \"$words\" -- \"$word\"))\n"
                         "}\n"
                         "complete -o default -F _rkre rkre\n");
}

/* What every command is made of. cli/cmd_NAME.c defines `const cli_command cmd_NAME`; the build
 * lists them, and help, the man page and completion all come from these tables. */
#ifndef RKRE_CLI_CLI_H
#define RKRE_CLI_CLI_H

#include "core/output.h"
#include "core/reader.h"
#include "decode/filter.h"
#include "dict/dict.h"
#include "formats/open.h"

enum {
    CLI_OK = 0,       /* same, clean or done */
    CLI_FINDINGS = 1, /* differences or findings */
    CLI_ERROR = 2,
};

typedef struct cli_option {
    const char *name;  /* without the dashes; NULL ends a table */
    char letter;       /* or 0 */
    const char *value; /* "FILE", or NULL for a switch */
    const char *help;
} cli_option;

/* Options that many commands take. */
enum {
    CLI_JSON = 1 << 0,
    CLI_SOC = 1 << 1,
    CLI_DICT = 1 << 2,
    CLI_PROGRAM = 1 << 3,  /* no option: the first operand starts a program's command line */
    CLI_CAPTURES = 1 << 4, /* no option: the operands are captures, maybe from a shell's pattern */
    CLI_NETWORK = 1 << 5,  /* --model and --cores */
    CLI_LAYER = 1 << 6,
};

enum {
    CLI_MANY = 1 << 30
};

typedef struct cli_args cli_args;

typedef struct cli_command {
    const char *name;
    const char *summary; /* one line */
    const char *usage;   /* what follows "rkre NAME " */
    const char *description;
    const char *example; /* whole command lines, one per line */
    unsigned common;
    const cli_option *options[4]; /* tables, so that commands can share some */
    int min_operands, max_operands;
    /* Returns the exit status, or -1 with a message in `err`, which main prints. */
    int (*run)(const cli_args *args, rkre_error *err);
} cli_command;

struct cli_args {
    const cli_command *command;
    char **operands; /* NULL-terminated */
    int operand_count;
    struct cli_given {
        const cli_option *option;
        const char *value;
    } * given;
    size_t given_count;
    rkre_option *options; /* the same, as the library takes them */
};

/* Short forms of core/options.h. */
static inline bool cli_flag(const cli_args *args, const char *name)
{
    return rkre_option_given(args->options, name);
}

#define cli_value(args, ...) rkre_option_value((args)->options, __VA_ARGS__)
#define cli_nth(args, ...) rkre_option_nth((args)->options, __VA_ARGS__)
#define cli_int(args, ...) rkre_option_int((args)->options, __VA_ARGS__)
#define cli_choice(args, ...) rkre_option_choice((args)->options, __VA_ARGS__)
#define cli_numbers(args, ...) rkre_option_numbers((args)->options, __VA_ARGS__)
/* The same as cli_value, but absence is an error. */
const char *cli_required(const cli_args *args, const char *name, rkre_error *err);
/* --shard I/N, or 1/1. I counts from 1, and 0 stands for N, so counting from 0 works too. */
int cli_shard(const cli_args *args, unsigned *shard, unsigned *shards, rkre_error *err);

/* --soc, or the RK3588. */
const rkre_soc *cli_soc(const cli_args *args, rkre_error *err);
/* The dictionary of --soc and --dict. */
rkre_dict *cli_dict(const cli_args *args, rkre_error *err);

/* --soc, --dict, --model and --cores, for rkre_open_each. */
int cli_open_options(const cli_args *args, rkre_open_options *options, rkre_error *err);

/* A FILE with the dictionary that fits it, honouring --soc and --dict. */
typedef struct cli_input {
    rkre_reader *reader;
    rkre_dict *dict;
} cli_input;

int cli_input_open(const cli_args *args, const char *path, cli_input *input, rkre_error *err);
/* The same, but a .rknn gives one program: that of --cores, or for one core. See `placed`. */
int cli_program_open(const cli_args *args, const char *path, bool placed, cli_input *input,
                     rkre_error *err);
/* The first two operands. --model names the layers of each that is a run of it, and one must be.
 * A .rknn gives one program if `one_program`, or if a layer of it stands against a capture. Close
 * both on failure too. */
int cli_pair_open(const cli_args *args, bool one_program, cli_input inputs[2], rkre_error *err);
/* After the software NPU has refused a task, lists every mode of the file that it lacks. */
void cli_note_gaps(rkre_reader *reader, const rkre_dict *dict);
/* For a file of bare words, says what its reader had to guess. */
void cli_note_guesses(const rkre_reader *reader);
/* Also tells the user if the capture was found to stop short. */
void cli_input_close(cli_input *input);

/* Writes `text` to standard output and empties it. A closed pipe is an error with no message. */
int cli_print(rkre_text *text, rkre_error *err);
/* The same, and frees `text`. */
int cli_print_last(rkre_text *text, rkre_error *err);
int cli_flush(rkre_error *err);
/* One line on standard error, after "rkre: ", with control codes made harmless. */
void cli_note(const char *format, ...) RKRE_PRINTF(1, 2);
/* A note for each line. */
void cli_note_lines(const rkre_text *lines);
/* A note that waits for the command's end, so that an error is still one line. NULL is none. */
void cli_remark(const char *remark);
/* Prints the remarks, or `error` with the last of them in brackets. */
void cli_conclude(const char *error);
/* Whether standard output is a terminal that wants colour. */
bool cli_colour(void);

#endif

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/learned.h"
#include "dict/store.h"
#include "diff/learn/proposal.h"
#include "dump/open.h"

typedef struct learn_run {
    const cli_args *args;
    rkre_learn_options options;
    const char *ignored[RKRE_MAX_LABELS + 1];
    rkre_dict *dict, *like;
    rkre_learner *learner;
} learn_run;

static void show_progress(void *context, size_t settled, size_t total)
{
    (void)context;
    fprintf(stderr, "\rlearning: %zu of %zu fields\033[K", settled, total);
}

/* A chip that is being mapped afresh need have no dictionary. */
static rkre_dict *empty_dict(const rkre_soc *soc, rkre_error *err)
{
    char text[128];
    snprintf(text, sizeof text, "{\"format\": %d, \"soc\": \"%s\", \"registers\": []}",
             RKRE_DICT_VERSION, soc->name);
    return rkre_dict_parse(soc, soc->name, text, strlen(text), err);
}

/* The first capture says which chip it is. */
static int start_learner(learn_run *run, const rkre_soc *soc, rkre_error *err)
{
    const char *folder = cli_value(run->args, "dict"), *like = cli_value(run->args, "like");
    if (like) {
        const rkre_soc *other = rkre_soc_by_name(like, err);
        if (!other || !(run->like = rkre_dict_load(other, folder, err)))
            return rkre_fail_in(err, "--like");
    }
    run->options.like = run->like;
    run->dict = like ? empty_dict(soc, err) : rkre_dict_load(soc, folder, err);
    run->learner = run->dict ? rkre_learner_create(run->dict, &run->options, err) : NULL;
    return run->learner ? 0 : -1;
}

static int add_capture(void *context, rkre_reader *reader, rkre_error *err)
{
    learn_run *run = context;
    if (!run->learner && start_learner(run, rkre_reader_header(reader)->soc, err) < 0)
        return -1;
    if (rkre_learner_add(run->learner, reader, err) < 0)
        return -1;
    if (rkre_reader_cut(reader))
        cli_note("%s", rkre_reader_cut(reader));
    return 0;
}

static int learn(learn_run *run, const rkre_open_options *open, rkre_error *err)
{
    const cli_args *args = run->args;
    for (int i = 0; i < args->operand_count; i++)
        if (rkre_open_each(args->operands[i], open, add_capture, run, err) < 0)
            return -1;
    if (!run->learner)
        return rkre_fail(err, "%s: holds no capture", args->operands[0]);
    int status = rkre_learner_solve(run->learner, err);
    if (run->options.progress)
        fputs("\r\033[K", stderr);
    const char *output = cli_value(args, "output");
    if (status < 0 || (output && rkre_proposal_write(run->learner, output, err) < 0))
        return -1;
    return cli_print_learned(run->learner, cli_flag(args, "json"), cli_flag(args, "all"), err);
}

static int run(const cli_args *args, rkre_error *err)
{
    rkre_open_options open = {.dict_folder = cli_value(args, "dict")};
    if (cli_flag(args, "soc") && !(open.soc = cli_soc(args, err)))
        return -1;
    learn_run state = {args, .options.progress = isatty(STDERR_FILENO) ? show_progress : NULL};
    for (size_t i = 0; i < RKRE_MAX_LABELS; i++)
        state.ignored[i] = cli_nth(args, "ignore-label", i);
    state.options.ignored_labels = state.ignored;
    int status = learn(&state, &open, err);
    rkre_learner_destroy(state.learner);
    rkre_dict_free(state.dict);
    rkre_dict_free(state.like);
    return status;
}

static const cli_option options[] = {
    {"output", 'o', "DIR", "write a proposed dictionary, for --dict and for rkre merge"},
    {"like", 0, "SOC", "map the registers afresh, and name them after this chip's"},
    {"ignore-label", 0, "NAME", "keep this label out of formulas; may be repeated"},
    {"all", 0, NULL, "also list the fields that never change"},
    {0},
};

const cli_command cmd_learn = {
    .name = "learn",
    .summary = "find each field's formula over the labels of captures",
    .usage = "[OPTION]... FILE...",
    .description =
        "Finds, for each field, the simplest formula over the captures' labels and tile\n"
        "variables that fits every task. It holds a fifth of the captures back, and reports the\n"
        "score on them, the range covered and any rival that fits as well. Noise gets no\n"
        "formula. Bits that lie in no known field get proposed fields. A FILE may be a pack or a\n"
        "folder of captures.",
    .example = "rkre learn sweep/ -o proposal\n"
               "rkre learn --like rk3588 rk3568-sweep/ -o proposal",
    .common = CLI_JSON | CLI_SOC | CLI_DICT,
    .options = {options},
    .min_operands = 1,
    .max_operands = CLI_MANY,
    .run = run,
};

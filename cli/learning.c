#include "cli/learning.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "dict/store.h"
#include "formats/open.h"
#include "synth/op.h"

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
static int start_learner(cli_learning *run, const rkre_soc *soc, rkre_error *err)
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
    cli_learning *run = context;
    const rkre_signature *of_layers = run->options.signature->of_layers;
    if (!run->learner && of_layers && cli_flag(run->args, "op") && !cli_flag(run->args, "like") &&
        rkre_reader_header(reader)->graph)
        run->options.signature = of_layers;
    if (run->holding_back && !run->options.signature->label)
        return rkre_fail(err, "--hold-back is for learning from .rknn models");
    if (!run->learner && start_learner(run, rkre_reader_header(reader)->soc, err) < 0)
        return -1;
    if ((run->holding_back ? rkre_learner_hold_back : rkre_learner_add)(run->learner, reader, err) <
        0)
        return -1;
    const char *cut = rkre_reader_cut(reader);
    if (cut)
        rkre_text_printf(&run->cuts, "%s%s", run->cuts.length ? "; " : "", cut);
    cli_remark(cut);
    return 0;
}

static const rkre_signature *find_signature(const char *name, rkre_error *err)
{
    rkre_text known = {0};
    for (const rkre_signature *const *signature = rkre_signatures; *signature; signature++) {
        if ((*signature)->labels && (!name || strcmp((*signature)->name, name) == 0)) {
            rkre_text_free(&known);
            return *signature;
        }
        if ((*signature)->labels)
            rkre_text_printf(&known, "%s%s", known.length ? ", " : "", (*signature)->name);
    }
    rkre_error_set(err, "--op: cannot learn '%s'; the operators are %s", name,
                   rkre_text_string(&known));
    rkre_text_free(&known);
    return NULL;
}

int cli_learn(const cli_args *args, cli_learning *run, rkre_error *err)
{
    *run = (cli_learning){args, .options.progress = isatty(STDERR_FILENO) ? show_progress : NULL};
    for (size_t i = 0; i < RKRE_MAX_LABELS; i++)
        run->ignored[i] = cli_nth(args, "ignore-label", i);
    if (!(run->options.signature = find_signature(cli_value(args, "op"), err)))
        return -1;
    bool of_layers = run->options.signature->label;
    if (of_layers && cli_flag(args, "like"))
        return rkre_fail(err, "--like learns from captures of GEMMs, and takes no --op");
    if (!cli_flag(args, "op") && cli_flag(args, "hold-back"))
        return rkre_fail(err, "--hold-back takes a model, and needs --op conv or --op gemm");
    run->options.ignored_labels = run->ignored;
    rkre_open_options open;
    if (cli_open_options(args, &open, err) < 0)
        return -1;
    open.cores = cli_flag(args, "op");
    for (int i = 0; i < args->operand_count; i++)
        if (rkre_open_each(args->operands[i], &open, add_capture, run, err) < 0)
            return -1;
    run->holding_back = true;
    for (size_t i = 0; cli_nth(args, "hold-back", i); i++)
        if (rkre_open_each(cli_nth(args, "hold-back", i), &open, add_capture, run, err) < 0)
            return -1;
    if (!run->learner)
        return rkre_fail(err, "%s: holds no capture", args->operands[0]);
    int status = rkre_learner_solve(run->learner, err);
    if (run->options.progress)
        fputs("\r\033[K", stderr);
    return status;
}

void cli_learning_clear(cli_learning *run)
{
    rkre_text_free(&run->cuts);
    rkre_learner_free(run->learner);
    rkre_dict_free(run->dict);
    rkre_dict_free(run->like);
}

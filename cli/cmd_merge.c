#include <unistd.h>

#include "cli/cli.h"
#include "core/output.h"
#include "learn/merge.h"
#include "synth/op.h"

typedef struct merge_run {
    const rkre_soc *soc;
    bool json;
    size_t changes, conflicts;
    rkre_text text;
} merge_run;

static void write_json(merge_run *run, const rkre_change *change)
{
    rkre_put_line(&run->text, "soc", run->soc->name, "file", change->file, "change",
                  rkre_change_name(change->kind), "name", change->name, "before", change->before,
                  "after", change->after, "why", change->why);
}

static void write_detail(rkre_text *text, const char *mark, const char *detail)
{
    if (!*detail)
        return;
    rkre_text_printf(text, "    %s ", mark);
    rkre_text_safe(text, detail);
    rkre_text_puts(text, "\n");
}

static void take_change(void *context, const rkre_change *change)
{
    merge_run *run = context;
    *(change->kind == RKRE_CHANGE_CONFLICT ? &run->conflicts : &run->changes) += 1;
    if (run->json) {
        write_json(run, change);
        return;
    }
    rkre_text_printf(&run->text, "%s/%s: %s ", run->soc->name, change->file,
                     rkre_change_name(change->kind));
    rkre_text_safe(&run->text, change->name);
    rkre_text_printf(&run->text, "%s%s\n", *change->why ? ": " : "", change->why);
    if (change->kind == RKRE_CHANGE_EVIDENCE)
        return;
    write_detail(&run->text, "-", change->before);
    write_detail(&run->text, "+", change->after);
}

static bool has_folder(const char *proposal, const rkre_soc *soc)
{
    rkre_text path = {0};
    rkre_text_printf(&path, "%s/%s", proposal, soc->name);
    bool has = access(rkre_text_string(&path), F_OK) == 0;
    rkre_text_free(&path);
    return has;
}

/* Every SoC that the proposal has a folder for, unless --soc picks one. */
static int merge_socs(const cli_args *args, merge_run *run, rkre_error *err)
{
    const char *proposal = args->operands[0], *folder = args->operands[1];
    rkre_merge_options options = {cli_flag(args, "dry-run"), cli_flag(args, "force"), take_change,
                                  run, rkre_signatures};
    if (rkre_soc_add_folder(folder, err) < 0)
        return -1;
    for (size_t id = 0; rkre_soc_at(id) && !cli_flag(args, "soc"); id++) {
        if (!has_folder(proposal, rkre_soc_at(id)))
            continue;
        run->soc = rkre_soc_at(id);
        if (rkre_merge(run->soc, proposal, folder, &options, err) < 0)
            return -1;
    }
    if (run->soc)
        return 0;
    run->soc = cli_soc(args, err);
    return run->soc ? rkre_merge(run->soc, proposal, folder, &options, err) : -1;
}

static int run(const cli_args *args, rkre_error *err)
{
    merge_run state = {.json = cli_flag(args, "json")};
    bool dry_run = cli_flag(args, "dry-run");
    int status = merge_socs(args, &state, err);
    if (!state.json)
        rkre_text_printf(&state.text, "%zu change%s%s, %zu conflict%s\n", state.changes,
                         rkre_plural(state.changes), dry_run ? " to make" : "", state.conflicts,
                         rkre_plural(state.conflicts));
    if (status == 0)
        status = cli_print(&state.text, err);
    rkre_text_free(&state.text);
    if (status < 0)
        return -1;
    return state.conflicts || (dry_run && state.changes) ? CLI_FINDINGS : CLI_OK;
}

static const cli_option options[] = {
    {"dry-run", 0, NULL, "write nothing, and exit with 1 if anything would change"},
    {"force", 0, NULL, "take formulas even if learned from a narrower range of labels"},
    {0},
};

const cli_command cmd_merge = {
    .name = "merge",
    .summary = "fold what learn proposed into a dictionary",
    .usage = "[OPTION]... PROPOSAL DICTIONARY",
    .description =
        "Adds the registers, fields, formulas and evidence of the folder that rkre learn -o\n"
        "wrote, and lists each change. Names, meanings and notes in DICTIONARY stay. A new folder\n"
        "starts as a copy of the built-in dictionary. Exits with 1 if something was left out\n"
        "because it conflicts.",
    .example = "rkre merge --dry-run proposal dict\n"
               "rkre merge proposal dict",
    .common = CLI_JSON | CLI_SOC,
    .options = {options},
    .min_operands = 2,
    .max_operands = 2,
    .run = run,
};

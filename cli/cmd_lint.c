#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/findings.h"
#include "core/members.h"
#include "decode/layers.h"
#include "formats/open.h"
#include "npu/assumptions.h"
#include "replay/baseline.h"

typedef struct lint_run {
    const cli_args *args;
    int status;
    rkre_dict *dicts[RKRE_MAX_SOCS];
    rkre_baseline baseline;
    cli_findings findings;
    bool *layers;
} lint_run;

static void list_rule(const rkre_rule *rule, rkre_text *text)
{
    rkre_text_printf(text, "%s (%s", rule->name, rkre_severity_name(rule->severity));
    for (int id = 0, shown = 0; rkre_soc_at(id); id++)
        if (rkre_rule_holds_on(rule, rkre_soc_at(id)))
            rkre_text_printf(text, "%s %s", shown++ ? "," : ";", rkre_soc_at(id)->name);
    for (int id = 0, shown = 0; rkre_driver_names[id]; id++)
        if (rkre_rule_holds_under(rule, (rkre_driver)id))
            rkre_text_printf(text, "%s %s", shown++ ? "," : ";", rkre_driver_names[id]);
    rkre_text_puts(text, ")\n");
    cli_paragraph(text, "rule", rule->summary);
    cli_advice_text(text, rule->effect, rule->fix, rule->source);
}

static void put_rule(const rkre_rule *rule, rkre_text *text)
{
    rkre_begin_object(text, NULL);
    rkre_put(text, "rule", rule->name, "severity", rkre_severity_name(rule->severity), "outcome",
             rkre_outcome_name(rule->outcome));
    rkre_begin_array(text, "socs");
    for (size_t id = 0; rkre_soc_at(id); id++)
        rkre_put_item(text,
                      RKRE_IF(rkre_rule_holds_on(rule, rkre_soc_at(id)), rkre_soc_at(id)->name));
    rkre_end_array(text);
    rkre_begin_array(text, "drivers");
    for (rkre_driver id = 0; rkre_driver_names[id]; id++)
        rkre_put_item(text, RKRE_IF(rkre_rule_holds_under(rule, id), rkre_driver_names[id]));
    rkre_end_array(text);
    rkre_begin_array(text, "registers");
    char name[64];
    int length;
    for (const char *at = rule->registers; sscanf(at, "%63s%n", name, &length) == 1; at += length)
        rkre_put_item(text, name);
    rkre_end_array(text);
    rkre_put(text, "summary", rule->summary, "effect", rule->effect, "fix", rule->fix, "source",
             rule->source);
    rkre_end_line(text);
}

static int list_rules(const cli_args *args, rkre_error *err)
{
    rkre_text text = {0};
    size_t count;
    const rkre_rule *rules = rkre_rules(&count);
    for (size_t i = 0; i < count; i++)
        (cli_flag(args, "json") ? put_rule : list_rule)(&rules[i], &text);
    return cli_print_last(&text, err);
}

static int list_assumptions(const cli_args *args, rkre_error *err)
{
    rkre_text text = {0};
    size_t count;
    const rkre_assumption *all = rkre_assumptions(&count);
    for (const rkre_assumption *it = all; it < all + count; it++) {
        if (cli_flag(args, "json")) {
            rkre_put_line(&text, "name", it->name, "reading", it->reading, "evidence",
                          it->evidence);
            continue;
        }
        rkre_text_printf(&text, "%s\n", it->name);
        cli_paragraph(&text, "model", it->reading);
        cli_paragraph(&text, "since", it->evidence);
    }
    return cli_print_last(&text, err);
}

static void take_finding(void *context, const rkre_finding *finding)
{
    lint_run *run = context;
    if (rkre_layer_is_chosen(run->layers, finding->layer) &&
        !rkre_baseline_accepts_finding(&run->baseline, finding))
        cli_findings_add(&run->findings, finding);
}

static int lint_capture(void *context, rkre_reader *reader, rkre_error *err)
{
    lint_run *run = context;
    const cli_args *args = run->args;
    rkre_header header = *rkre_reader_header(reader);
    rkre_dict **dict = &run->dicts[header.soc->id];
    if (!*dict && !(*dict = rkre_dict_load(header.soc, cli_value(args, "dict"), err)))
        return -1;
    if (rkre_lint_choose_driver(args->options, &header, err) < 0)
        return -1;
    free(run->layers);
    if (rkre_layers_choose(args->options, reader, &run->layers, err) < 0)
        return -1;
    cli_findings *findings = &run->findings;
    *findings = (cli_findings){.file = rkre_reader_name(reader),
                               .json = cli_flag(args, "json"),
                               .all = cli_flag(args, "all")};
    rkre_linter *linter = rkre_linter_create(*dict, &header, take_finding, run, err);
    if (!linter)
        return rkre_fail_in(err, "%s", findings->file);
    int result = rkre_linter_read(linter, reader, err) >= 0
                     ? cli_findings_finish(findings, rkre_linter_tasks(linter), header.unknown, err)
                     : -1;
    if (findings->errors || (findings->warnings && cli_flag(args, "strict")))
        run->status = CLI_FINDINGS;
    if (result == 0)
        cli_note_guesses(reader);
    cli_remark(rkre_reader_cut(reader));
    cli_findings_free(findings);
    rkre_linter_free(linter);
    return result;
}

static int run(const cli_args *args, rkre_error *err)
{
    if (cli_flag(args, "rules"))
        return list_rules(args, err);
    if (cli_flag(args, "assumptions"))
        return list_assumptions(args, err);
    if (!args->operand_count)
        return rkre_fail(err, "lint needs a FILE, or --rules");
    lint_run state = {.args = args, .status = CLI_OK};
    rkre_open_options open;
    int result = cli_open_options(args, &open, err);
    if (result == 0)
        result = rkre_baseline_read(args->options, &state.baseline, err);
    for (int i = 0; i < args->operand_count && result == 0; i++)
        result = rkre_open_each(args->operands[i], &open, lint_capture, &state, err);
    for (size_t i = 0; i < RKRE_MAX_SOCS; i++)
        rkre_dict_free(state.dicts[i]);
    free(state.layers);
    rkre_baseline_free(&state.baseline);
    return result < 0 ? -1 : state.status;
}

static const cli_option options[] = {
    {"driver", 0, "NAME", "judge for rknpu or rocket, whatever the file says"},
    {"all", 0, NULL, "print every repeat of a finding"},
    {"ignore", 0, "RULE", "leave out this rule; may be repeated"},
    {"baseline", 0, "FILE", "leave out what this --json output, or list of rules, holds"},
    {"strict", 0, NULL, "exit with 1 on warnings too"},
    {"rules", 0, NULL, "list the rules"},
    {"assumptions", 0, NULL, "list what the software NPU may assume"},
    {0},
};

const cli_command cmd_lint = {
    .name = "lint",
    .summary = "find what would hang or miscompute",
    .usage = "[OPTION]... FILE...",
    .description =
        "Checks every submit and task against the known hazards of the NPU and its\n"
        "drivers, and every read and write against its buffer. Exits with 1 if there is an\n"
        "error; warnings alone leave the status at 0. With --soc, it judges the program as\n"
        "that SoC would run it. Nothing is concluded from what a file does not record.\n"
        "A FILE may be a pack or a folder of captures.",
    .example = "rkre lint job.jsonl\n"
               "rkre lint --driver rocket --ignore leftover-register job.jsonl",
    .common = CLI_JSON | CLI_SOC | CLI_DICT | CLI_CAPTURES | CLI_NETWORK | CLI_LAYER,
    .options = {options},
    .max_operands = CLI_MANY,
    .run = run,
};

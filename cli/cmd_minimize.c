#include <string.h>

#include "cli/cli.h"
#include "core/util.h"
#include "core/writer.h"
#include "decode/layers.h"
#include "fuzz/minimize.h"
#include "lint/lint.h"

enum {
    DEFAULT_TIMEOUT_MS = 1000,
    DEFAULT_REPLAYS = 500,
    MOST_LISTED = 20, /* in text */
};

static void add_json(const rkre_minimized *result, rkre_text *text)
{
    rkre_begin_object(text, NULL);
    rkre_put(text, "failure", rkre_failure_name(result->failure), "submit", result->submit,
             "reason", result->reason, "oracle",
             result->oracle ? rkre_oracle_name(result->oracle) : "lint", "replays", result->replays,
             "exhausted", result->exhausted, "tasks_before", result->tasks_before, "words",
             result->words_after);
    rkre_begin_array(text, "tasks");
    for (size_t i = 0; i < result->kept_count; i++) {
        rkre_begin_object(text, NULL);
        rkre_put(text, "submit", result->kept[i].submit, "task", result->kept[i].task);
        rkre_layer_put(result->kept[i].layer, text);
        rkre_end_object(text);
    }
    rkre_end_array(text);
    rkre_begin_array(text, "fields");
    for (size_t i = 0; i < result->culprit_count; i++) {
        const rkre_culprit *c = &result->culprits[i];
        rkre_begin_object(text, NULL);
        rkre_put(text, "submit", c->submit, "task", c->task, "register", rkre_hex(c->offset, 4),
                 "field", c->field ? c->field->full_name : NULL, "part",
                 RKRE_IF(!c->field, c->part), "good", rkre_hex(c->good, 1), "bad",
                 rkre_hex(c->bad, 1));
        rkre_layer_put(c->layer, text);
        rkre_end_object(text);
    }
    rkre_end_array(text);
    rkre_end_line(text);
}

static void add_culprit(const rkre_culprit *culprit, bool has_good, rkre_text *text)
{
    rkre_text_printf(text, "field:   submit %u task %u", culprit->submit, culprit->task);
    rkre_layer_aside(culprit->layer, text);
    rkre_text_puts(text, ": ");
    if (culprit->field)
        rkre_text_safe(text, culprit->field->full_name);
    else
        rkre_text_printf(text, "0x%04x (%s)", culprit->offset, culprit->part);
    rkre_text_printf(text, " is 0x%llx; it works with 0x%llx, ", (unsigned long long)culprit->bad,
                     (unsigned long long)culprit->good);
    if (has_good)
        rkre_text_puts(text, "as in the good capture\n");
    else
        rkre_text_printf(text, "as task %u suggests\n", culprit->reference);
}

static void add_text(const rkre_minimized *result, bool has_good, rkre_text *text)
{
    rkre_text_printf(text, "failure: submit %u: %s%s", result->submit,
                     rkre_failure_name(result->failure), result->reason[0] ? ": " : "");
    rkre_text_safe(text, result->reason);
    rkre_text_printf(text, "\ntasks:   %zu of %zu:", result->kept_count, result->tasks_before);
    for (size_t i = 0; i < RKRE_MIN(result->kept_count, MOST_LISTED); i++) {
        rkre_text_printf(text, "%s submit %u task %u", i ? "," : "", result->kept[i].submit,
                         result->kept[i].task);
        rkre_layer_aside(result->kept[i].layer, text);
    }
    rkre_text_puts(text, result->kept_count > MOST_LISTED ? ", ...\n" : "\n");
    for (size_t i = 0; i < result->culprit_count; i++)
        add_culprit(&result->culprits[i], has_good && result->fields_explain, text);
    if (has_good && !result->fields_explain)
        rkre_text_puts(text, "note:    it fails with the good capture's words too; rkre diff shows "
                             "what else differs\n");
    if (result->words_after < result->words_before)
        rkre_text_printf(text, "words:   %zu of %zu\n", result->words_after, result->words_before);
    if (result->oracle)
        rkre_text_printf(text, "replays: %llu%s, on %s (oracle: %s)\n",
                         (unsigned long long)result->replays,
                         result->exhausted ? ", which is all that --max-replays allows" : "",
                         result->device, rkre_oracle_name(result->oracle));
}

static int read_options(const cli_args *args, rkre_minimize_options *options, rkre_error *err)
{
    int64_t timeout = DEFAULT_TIMEOUT_MS, replays = DEFAULT_REPLAYS;
    if (cli_int(args, "timeout", 1, 60000, &timeout, err) < 0 ||
        cli_int(args, "max-replays", 4, INT32_MAX, &replays, err) < 0)
        return -1;
    *options = (rkre_minimize_options){
        .device = {.path = cli_value(args, "device"), .dict_folder = cli_value(args, "dict")},
        .rule = cli_value(args, "lint"),
        .words = cli_flag(args, "words"),
        .timeout_ms = (uint32_t)timeout,
        .max_replays = (uint32_t)replays,
    };
    if (options->rule && !rkre_rule_named(options->rule))
        return rkre_fail(err, "--lint: no rule is named \"%s\"; see rkre lint --rules",
                         options->rule);
    if (options->rule && (args->operand_count > 1 || options->device.path))
        return rkre_fail(err, "--lint takes one capture, and no --device");
    return 0;
}

static int report(const cli_args *args, const char *name, const rkre_minimized *result,
                  rkre_error *err)
{
    const char *output = cli_value(args, "output");
    bool has_good = args->operand_count > 1;
    if (!result->failure && cli_flag(args, "lint"))
        return rkre_fail(err, "%s: lint finds no %s in it", name, cli_value(args, "lint"));
    if (!result->failure)
        return rkre_fail(
            err, "%s: it does not fail on %s: every job finishes, with %s", name, result->device,
            has_good ? "the outputs of the good capture's words"
                     : "the outputs recorded, if any; give a good capture too, or --lint RULE");
    if (output && rkre_capture_save(&result->reproducer, output, err) < 0)
        return -1;
    if (output && strcmp(output, "-") == 0)
        return CLI_OK;
    rkre_text text = {0};
    if (cli_flag(args, "json"))
        add_json(result, &text);
    else
        add_text(result, has_good, &text);
    return cli_print_last(&text, err);
}

static int run(const cli_args *args, rkre_error *err)
{
    rkre_minimize_options options;
    rkre_minimized result = {0};
    cli_input good = {0}, bad = {0};
    const char *name = args->operands[args->operand_count - 1];
    int status =
        read_options(args, &options, err) < 0 || cli_input_open(args, name, &bad, err) < 0 ||
                (args->operand_count > 1 && cli_input_open(args, args->operands[0], &good, err) < 0)
            ? -1
            : 0;
    if (status == 0 && good.dict &&
        !rkre_soc_same(rkre_dict_soc(good.dict), rkre_dict_soc(bad.dict)))
        status = rkre_fail(err, "%s and %s are for different SoCs", args->operands[0], name);
    if (status == 0) {
        options.device.soc = rkre_dict_soc(bad.dict);
        status = rkre_minimize(bad.reader, good.reader, bad.dict, &options, &result, err) < 0
                     ? -1
                     : report(args, name, &result, err);
    }
    rkre_minimized_free(&result);
    cli_input_close(&good);
    cli_input_close(&bad);
    return status;
}

static const cli_option options[] = {
    {"output", 'o', "OUT", "write the reproducer there"},
    {"device", 0, "PATH", "a board's node, or auto; by default the virtual NPU"},
    {"lint", 0, "RULE", "keep a finding of this rule instead, and replay nothing"},
    {"words", 0, NULL, "drop words even when a field was found"},
    {"timeout", 0, "MS", "for each job; 1000 by default"},
    {"max-replays", 0, "N", "stop there with what has been reached; 500 by default"},
    {0},
};

const cli_command cmd_minimize = {
    .name = "minimize",
    .summary = "shrink a failing capture, and find the fields that matter",
    .usage = "[OPTION]... [GOOD] BAD",
    .description =
        "BAD fails if a job hangs, writes outside its buffers, or gives other outputs than\n"
        "those recorded. minimize drops the submits and tasks that the failure does not need,\n"
        "and looks for the field at fault by comparing with similar tasks; failing that, it\n"
        "drops words. With GOOD, it finds the smallest set of differences that matter.",
    .example = "rkre minimize hangs.jsonl -o small.jsonl\n"
               "rkre minimize vendor.jsonl mine.jsonl --device auto",
    .common = CLI_JSON | CLI_SOC | CLI_DICT | CLI_NETWORK,
    .options = {options},
    .min_operands = 1,
    .max_operands = 2,
    .run = run,
};

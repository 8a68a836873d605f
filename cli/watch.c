#include "cli/watch.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/file.h"
#include "core/members.h"
#include "core/util.h"
#include "lint/lint.h"
#include "npu/assumed.h"
#include "replay/baseline.h"

enum {
    /* Kinds of warning that are printed. Errors always are. */
    MAX_WARNINGS_SHOWN = 100,
};

const cli_option cli_watch_options[] = {
    {"lint", 0, NULL, "check each submit before it runs"},
    {"fail-on-fault", 0, NULL, "turn status 0 into 1 after a hang, refusal or lint error"},
    {"strict-model", 0, NULL, "refuse a task that needs an assumption, and exit with 1"},
    {"ignore", 0, "RULE", "accept this rule, kind of fault or assumption; may be repeated"},
    {"baseline", 0, "FILE", "accept what this log, or list of rules, holds"},
    {"log", 0, "FILE", "write the findings, faults and assumptions as JSON lines"},
    {0},
};

/* Findings or faults that differ in their numbers alone. The place is that of the first. */
typedef struct fold {
    const char *kind; /* "finding", "fault" or "assumption" */
    rkre_issue issue; /* owns its message */
    int64_t submit, core, task;
    uint64_t count;
    bool accepted, shown;
} fold;

/* Used under the driver's lock, and by the command once the driver has stopped. */
struct cli_watch {
    const cli_args *args;
    rkre_oracle oracle;
    rkre_memory *memory;
    rkre_linter *linter;
    rkre_baseline baseline;
    rkre_outfile log;
    rkre_text log_text;
    rkre_assumed assumed;
    fold *folds;
    size_t fold_count, fold_capacity, warnings_shown;
    uint64_t errors, warnings, accepted;
};

static fold *find_fold(cli_watch *watch, const fold *like)
{
    const rkre_issue *a = &like->issue;
    for (size_t i = 0; i < watch->fold_count; i++) {
        const rkre_issue *b = &watch->folds[i].issue;
        if (a->rule == b->rule && a->error == b->error && strcmp(a->field, b->field) == 0 &&
            rkre_same_wording(a->message, b->message))
            return &watch->folds[i];
    }
    return NULL;
}

/* Counts it, and prints `line` if it is the first of its kind. */
static void take(cli_watch *watch, fold item, const char *line)
{
    fold *known = find_fold(watch, &item);
    item.accepted = known ? known->accepted : rkre_baseline_accepts(&watch->baseline, &item.issue);
    ++*(item.accepted ? &watch->accepted : item.issue.error ? &watch->errors : &watch->warnings);
    if (known) {
        known->count++;
        return;
    }
    item.count = 1;
    item.shown =
        !item.accepted && (item.issue.error || watch->warnings_shown++ < MAX_WARNINGS_SHOWN);
    if (item.shown)
        cli_note("%s", line);
    char *message = strdup(item.issue.message);
    fold *slot = message ? RKRE_PUSH(watch->folds, watch->fold_count, watch->fold_capacity) : NULL;
    if (!slot) {
        free(message);
        watch->log_text.failed = true;
        return;
    }
    *slot = item;
    slot->issue.message = message;
}

static void take_fault(void *context, const rkre_fault *fault)
{
    rkre_issue issue = {rkre_fault_names[fault->kind], fault->field ? fault->field : "",
                        fault->kind != RKRE_FAULT_TIMEOUT, fault->reason};
    take(context, (fold){"fault", issue, fault->submit, fault->core, .task = fault->task},
         fault->line);
}

static void take_finding(void *context, const rkre_finding *finding)
{
    rkre_text line = {0};
    rkre_text_puts(&line, "lint: ");
    rkre_finding_line(finding, &line);
    rkre_issue issue = {finding->rule, finding->field, finding->severity == RKRE_ERROR,
                        finding->message};
    int64_t core = finding->task < 0 ? -1 : (int64_t)finding->core;
    take(context, (fold){"finding", issue, finding->submit, core, .task = finding->task},
         rkre_text_string(&line));
    rkre_text_free(&line);
}

static void take_event(void *context, const rkre_event *event)
{
    cli_watch *watch = context;
    rkre_error err;
    if (!watch->linter || (rkre_memory_apply(watch->memory, event, &err) == 0 &&
                           rkre_linter_event(watch->linter, watch->memory, event, &err) >= 0))
        return;
    cli_note("lint stops here: %s", err.text);
    rkre_linter_free(watch->linter);
    watch->linter = NULL;
    watch->errors++;
}

static int start_lint(cli_watch *watch, const rkre_dict *dict, rkre_vdriver_options *options,
                      rkre_error *err)
{
    /* Only a strict cache knows what the CPU wrote since a sync. */
    rkre_header header = {
        .soc = rkre_dict_soc(dict),
        .driver = options->driver,
        .unknown = options->unknown | (options->strict_cache ? 0 : RKRE_UNKNOWN_SYNCS),
    };
    options->observe = take_event;
    if (!(watch->memory = rkre_memory_create(err)))
        return -1;
    watch->linter = rkre_linter_create(dict, &header, take_finding, watch, err);
    return watch->linter ? 0 : -1;
}

static bool accepts_assumption(const cli_watch *watch, size_t index)
{
    size_t count;
    rkre_issue issue = {.rule = rkre_assumptions(&count)[index].name, .message = ""};
    return rkre_baseline_accepts(&watch->baseline, &issue);
}

static int start(cli_watch *watch, const rkre_dict *dict, rkre_vdriver_options *options,
                 rkre_error *err)
{
    const cli_args *args = watch->args;
    const char *log = cli_value(args, "log");
    if (rkre_baseline_read(args->options, &watch->baseline, err) < 0 ||
        (log && rkre_outfile_open(&watch->log, log, err) < 0))
        return -1;
    size_t count = 0;
    if (cli_flag(args, "strict-model"))
        rkre_assumptions(&count);
    for (size_t i = 0; i < count; i++)
        watch->assumed.uses[i].forbidden = !accepts_assumption(watch, i);
    rkre_put_line(&watch->log_text, "rkre_log", RKRE_LOG_VERSION, "soc", options->soc->name,
                  "driver", rkre_driver_names[options->driver]);
    options->model.assumed = &watch->assumed;
    options->log = take_fault;
    options->context = watch;
    return cli_flag(args, "lint") ? start_lint(watch, dict, options, err) : 0;
}

static void free_watch(cli_watch *watch)
{
    for (size_t i = 0; i < watch->fold_count; i++)
        free((char *)watch->folds[i].issue.message);
    free(watch->folds);
    rkre_outfile_abort(&watch->log);
    rkre_text_free(&watch->log_text);
    rkre_baseline_free(&watch->baseline);
    rkre_linter_free(watch->linter);
    rkre_memory_free(watch->memory);
    free(watch);
}

cli_watch *cli_watch_create(const cli_args *args, const rkre_dict *dict,
                            rkre_vdriver_options *options, rkre_error *err)
{
    cli_watch *watch = calloc(1, sizeof *watch);
    if (!watch) {
        rkre_error_set(err, "out of memory");
        return NULL;
    }
    watch->args = args;
    watch->oracle = RKRE_ORACLE_MODEL;
    if (start(watch, dict, options, err) == 0)
        return watch;
    free_watch(watch);
    return NULL;
}

void cli_watch_set_oracle(cli_watch *watch, rkre_oracle oracle)
{
    watch->oracle = oracle;
}

static void log_fold(cli_watch *watch, const fold *it)
{
    rkre_text *text = &watch->log_text;
    const rkre_issue *issue = &it->issue;
    rkre_begin_object(text, NULL);
    rkre_put(text, "kind", it->kind, "rule", issue->rule, "severity",
             rkre_severity_name(issue->error ? RKRE_ERROR : RKRE_WARNING), "field",
             RKRE_OR_NULL(issue->field[0], issue->field), "count", it->count);
    rkre_put(text, "submit", RKRE_OR_NULL(it->submit >= 0, it->submit), "core",
             RKRE_OR_NULL(it->core >= 0, it->core), "task", RKRE_OR_NULL(it->task >= 0, it->task),
             "message", issue->message, "accepted", it->accepted);
    rkre_end_line(text);
}

static void report_repeats(cli_watch *watch)
{
    for (size_t i = 0; i < watch->fold_count; i++) {
        const fold *it = &watch->folds[i];
        log_fold(watch, it);
        if (it->shown && it->count > 1)
            cli_note("%" PRIu64 " more like: %s%s%s [%s]", it->count - 1,
                     strcmp(it->kind, "finding") == 0 ? it->issue.field : "",
                     strcmp(it->kind, "finding") == 0 && it->issue.field[0] ? ": " : "",
                     it->issue.message, it->issue.rule);
    }
    if (watch->warnings_shown > MAX_WARNINGS_SHOWN)
        cli_note("%zu more kinds of warning were left out; --log keeps them all",
                 watch->warnings_shown - MAX_WARNINGS_SHOWN);
}

static void report_assumptions(cli_watch *watch)
{
    size_t count = 0;
    const rkre_assumption *all =
        rkre_assumed_count(&watch->assumed) ? rkre_assumptions(&count) : NULL;
    for (size_t i = 0; i < count; i++) {
        const rkre_assumption_use *use = &watch->assumed.uses[i];
        if (!use->tasks)
            continue;
        rkre_issue issue = {all[i].name, use->field ? use->field : "", false, use->detail};
        fold it = {"assumption",
                   issue,
                   use->submit,
                   use->core,
                   use->task,
                   use->tasks,
                   .accepted = accepts_assumption(watch, i)};
        log_fold(watch, &it);
        rkre_text line = {0};
        rkre_assumption_line(&watch->assumed, i, &line);
        if (!it.accepted)
            cli_note("%s", rkre_text_string(&line));
        rkre_text_free(&line);
    }
}

/* A run with nothing to tell prints nothing. */
static void give_verdict(cli_watch *watch, int status)
{
    const char *verdict = status ? "failed" : watch->errors ? "faulted" : "passed";
    rkre_text *log = &watch->log_text, line = {0};
    rkre_begin_object(log, NULL);
    rkre_put(log, "verdict", verdict, "oracle", rkre_oracle_name(watch->oracle), "status", status,
             "errors", watch->errors, "warnings", watch->warnings, "accepted", watch->accepted);
    rkre_assumed_put(&watch->assumed, log);
    rkre_end_line(log);
    if (!watch->fold_count && !rkre_assumed_count(&watch->assumed))
        return;
    rkre_text_printf(&line, "%s with %" PRIu64 " error%s and %" PRIu64 " warning%s", verdict,
                     watch->errors, rkre_plural(watch->errors), watch->warnings,
                     rkre_plural(watch->warnings));
    if (watch->accepted)
        rkre_text_printf(&line, ", and %" PRIu64 " accepted", watch->accepted);
    rkre_text_printf(&line, "; oracle: %s", rkre_oracle_name(watch->oracle));
    rkre_assumed_names(&watch->assumed, &line);
    cli_note("%s", rkre_text_string(&line));
    rkre_text_free(&line);
}

static int write_log(cli_watch *watch, rkre_error *err)
{
    if (watch->log_text.failed)
        return rkre_fail_memory(err);
    fwrite(watch->log_text.bytes, 1, watch->log_text.length, watch->log.stream);
    return rkre_outfile_commit(&watch->log, err);
}

int cli_watch_finish(cli_watch *watch, int status, rkre_error *err)
{
    bool fails =
        watch->assumed.refusals || (watch->errors && cli_flag(watch->args, "fail-on-fault"));
    if (status == 0 && fails)
        status = CLI_FINDINGS;
    if (status >= 0) {
        report_repeats(watch);
        report_assumptions(watch);
        give_verdict(watch, status);
        if (watch->log.stream && write_log(watch, err) < 0)
            status = -1;
    }
    free_watch(watch);
    return status;
}

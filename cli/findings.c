#include "cli/findings.h"

#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "core/util.h"

enum {
    LINE_WIDTH = 100,
    LABEL_WIDTH = 10,
    /* Findings of one rule about no field in particular often differ, so a few are shown. */
    SHOWN_WITHOUT_FIELD = 3,
};

/* Findings of one rule, field and severity. Their strings are the rule's and the dictionary's. */
struct cli_fold {
    const char *rule, *field;
    rkre_severity severity;
    unsigned long shown, hidden;
    uint32_t last_submit;
    int64_t last_task;
};

void cli_paragraph(rkre_text *text, const char *label, const char *words)
{
    rkre_text safe = {0};
    rkre_text_safe(&safe, words);
    int pad = label[0] ? LABEL_WIDTH - 3 - (int)strlen(label) : LABEL_WIDTH - 2;
    rkre_text_printf(text, "  %s%s%*s", label, label[0] ? ":" : "", RKRE_MAX(pad, 1), "");
    size_t column = LABEL_WIDTH;
    for (const char *at = rkre_text_string(&safe); *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ");
        if (column > LABEL_WIDTH && column + 1 + length > LINE_WIDTH) {
            rkre_text_printf(text, "\n%*s", LABEL_WIDTH, "");
            column = LABEL_WIDTH;
        } else if (column > LABEL_WIDTH) {
            rkre_text_puts(text, " ");
            column++;
        }
        rkre_text_add(text, at, length);
        column += length;
        at += length;
    }
    rkre_text_puts(text, "\n");
    text->failed |= safe.failed;
    rkre_text_free(&safe);
}

void cli_advice_text(rkre_text *text, const char *effect, const char *fix, const char *source)
{
    cli_paragraph(text, "effect", effect);
    cli_paragraph(text, "fix", fix);
    cli_paragraph(text, "source", source);
}

static void add_member(rkre_text *text, const char *name, const char *value)
{
    rkre_text_printf(text, ",\"%s\":", name);
    rkre_text_json(text, value);
}

void cli_advice_json(rkre_text *text, const char *effect, const char *fix, const char *source)
{
    add_member(text, "effect", effect);
    add_member(text, "fix", fix);
    add_member(text, "source", source);
}

static void add_json(cli_findings *findings, const rkre_finding *finding)
{
    rkre_text *text = &findings->text;
    rkre_text_printf(text, "{\"rule\":\"%s\",\"severity\":\"%s\",\"outcome\":\"%s\"", finding->rule,
                     rkre_severity_name(finding->severity), rkre_outcome_name(finding->outcome));
    add_member(text, "file", findings->file);
    rkre_text_printf(text, ",\"submit\":%u", finding->submit);
    if (finding->task >= 0)
        rkre_text_printf(text, ",\"core\":%u,\"task\":%lld", finding->core,
                         (long long)finding->task);
    else
        rkre_text_puts(text, ",\"core\":null,\"task\":null");
    if (finding->field[0])
        add_member(text, "field", finding->field);
    else
        rkre_text_puts(text, ",\"field\":null");
    add_member(text, "message", finding->message);
    cli_advice_json(text, finding->effect, finding->fix, finding->source);
    rkre_text_puts(text, "}\n");
}

/* Also tells whether the rule has been seen, and so explained, before. */
static struct cli_fold *find_fold(cli_findings *findings, const rkre_finding *finding,
                                  bool *explained)
{
    for (size_t i = 0; i < findings->fold_count; i++) {
        struct cli_fold *fold = &findings->folds[i];
        if (fold->rule != finding->rule)
            continue;
        *explained = true;
        if (fold->severity == finding->severity && strcmp(fold->field, finding->field) == 0)
            return fold;
    }
    struct cli_fold *fold =
        RKRE_PUSH(findings->folds, findings->fold_count, findings->fold_capacity);
    if (fold)
        *fold = (struct cli_fold){
            .rule = finding->rule, .field = finding->field, .severity = finding->severity};
    return fold;
}

static void add_text(cli_findings *findings, const rkre_finding *finding)
{
    rkre_text *text = &findings->text;
    bool explained = false, colour = cli_colour();
    struct cli_fold *fold = find_fold(findings, finding, &explained);
    if (!fold) {
        text->failed = true;
        return;
    }
    if (!findings->all && fold->shown >= (finding->field[0] ? 1 : SHOWN_WITHOUT_FIELD)) {
        fold->hidden++;
        fold->last_submit = finding->submit;
        fold->last_task = finding->task;
        return;
    }
    fold->shown++;
    if (colour)
        rkre_text_puts(text, finding->severity == RKRE_ERROR ? "\033[1;31m" : "\033[1;33m");
    rkre_text_safe(text, findings->file);
    rkre_text_puts(text, ": ");
    rkre_finding_line(finding, text);
    rkre_text_puts(text, colour ? "\033[0m\n" : "\n");
    if (!explained)
        cli_advice_text(text, finding->effect, finding->fix, finding->source);
}

void cli_findings_add(cli_findings *findings, const rkre_finding *finding)
{
    if (finding->severity == RKRE_ERROR)
        findings->errors++;
    else
        findings->warnings++;
    if (findings->json)
        add_json(findings, finding);
    else
        add_text(findings, finding);
    if (findings->text.length && !findings->trouble.text[0])
        cli_print(&findings->text, &findings->trouble);
}

static void add_repeats(cli_findings *findings, const struct cli_fold *fold)
{
    rkre_text *text = &findings->text;
    rkre_text_safe(text, findings->file);
    rkre_text_printf(text, ": %lu more %s%s", fold->hidden, rkre_severity_name(fold->severity),
                     fold->hidden == 1 ? "" : "s");
    if (fold->field[0]) {
        rkre_text_puts(text, " on ");
        rkre_text_safe(text, fold->field);
    }
    rkre_text_printf(text, ", up to submit %u", fold->last_submit);
    if (fold->last_task >= 0)
        rkre_text_printf(text, " task %lld", (long long)fold->last_task);
    rkre_text_printf(text, " [%s]\n", fold->rule);
}

static void add_unchecked(rkre_text *text, uint32_t unknown)
{
    static const struct {
        uint32_t parts;
        const char *name;
    } checks[] = {
        {RKRE_UNKNOWN_BUFFERS | RKRE_UNKNOWN_ADDRESSES, "buffer bounds"},
        {RKRE_UNKNOWN_TRAILERS, "trailers"},
        {RKRE_UNKNOWN_SUBMITS, "submits and chains"},
        {RKRE_UNKNOWN_SYNCS, "syncs"},
    };
    const char *separator = "; the file does not allow checking ";
    for (size_t i = 0; i < RKRE_COUNT(checks); i++) {
        if (!(unknown & checks[i].parts))
            continue;
        rkre_text_printf(text, "%s%s", separator, checks[i].name);
        separator = ", ";
    }
}

int cli_findings_finish(cli_findings *findings, uint64_t tasks, uint32_t unknown, rkre_error *err)
{
    rkre_text *text = &findings->text;
    if (findings->trouble.text[0])
        return rkre_fail(err, "%s", findings->trouble.text);
    if (findings->json)
        return cli_print(text, err);
    for (size_t i = 0; i < findings->fold_count; i++)
        if (findings->folds[i].hidden)
            add_repeats(findings, &findings->folds[i]);
    rkre_text_safe(text, findings->file);
    rkre_text_printf(text, ": %lu error%s, %lu warning%s in %llu task%s", findings->errors,
                     findings->errors == 1 ? "" : "s", findings->warnings,
                     findings->warnings == 1 ? "" : "s", (unsigned long long)tasks,
                     tasks == 1 ? "" : "s");
    add_unchecked(text, unknown);
    rkre_text_puts(text, "\n");
    return cli_print(text, err);
}

void cli_findings_free(cli_findings *findings)
{
    free(findings->folds);
    rkre_text_free(&findings->text);
}

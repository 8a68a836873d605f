#include "cli/findings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "core/util.h"

enum {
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
    char margin[LABEL_WIDTH + 1];
    snprintf(margin, sizeof margin, "  %s:", label);
    rkre_put_paragraph(text, margin, LABEL_WIDTH, words);
}

void cli_advice_text(rkre_text *text, const char *effect, const char *fix, const char *source)
{
    cli_paragraph(text, "effect", effect);
    cli_paragraph(text, "fix", fix);
    cli_paragraph(text, "source", source);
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
        rkre_finding_json(finding, findings->file, &findings->text);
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
                     rkre_plural(fold->hidden));
    if (fold->field[0]) {
        rkre_text_puts(text, " on ");
        rkre_text_safe(text, fold->field);
    }
    rkre_text_printf(text, ", up to submit %u", fold->last_submit);
    if (fold->last_task >= 0)
        rkre_text_printf(text, " task %lld", (long long)fold->last_task);
    rkre_text_printf(text, " [%s]\n", fold->rule);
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
                     rkre_plural(findings->errors), findings->warnings,
                     rkre_plural(findings->warnings), (unsigned long long)tasks,
                     rkre_plural(tasks));
    rkre_lint_unchecked(unknown, "; ", text);
    rkre_text_puts(text, "\n");
    return cli_print(text, err);
}

void cli_findings_free(cli_findings *findings)
{
    free(findings->folds);
    rkre_text_free(&findings->text);
}

/* Walks a capture and hands each submit and task to the families of rules. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lint/check.h"

rkre_linter *rkre_linter_create(const rkre_dict *dict, const rkre_header *header,
                                rkre_finding_sink *sink, void *context, rkre_error *err)
{
    size_t rule_count;
    const rkre_rule *rules = rkre_rules(&rule_count);
    if (!rule_count) {
        rkre_error_set(err, "the built-in lint/rules.json cannot be read");
        return NULL;
    }
    if (header->unknown & RKRE_UNKNOWN_SOC) {
        rkre_error_set(err, "the words fit no known SoC, so they are not judged; --soc judges "
                            "them as that SoC would run them");
        return NULL;
    }
    rkre_linter *l = calloc(1, sizeof *l);
    if (l) {
        l->rules = rules;
        l->dict = dict;
        l->soc = rkre_dict_soc(dict);
        l->driver = header->driver;
        l->unknown = header->unknown;
        l->compiled = header->graph != NULL;
        l->sink = sink;
        l->context = context;
        l->cursor = rkre_cursor_create(dict, err);
        l->caches = rkre_lint_caches_create();
    }
    if (l && l->cursor && l->caches) {
        rkre_cursor_set_graph(l->cursor, header->graph);
        l->f = rkre_dict_bindings(dict);
        l->lacks_field = &l->op.lacks_field;
        if (rkre_lint_list_needed(l))
            return l;
    }
    rkre_linter_free(l);
    (void)rkre_fail_memory(err);
    return NULL;
}

void rkre_linter_free(rkre_linter *l)
{
    if (!l)
        return;
    rkre_cursor_free(l->cursor);
    rkre_lint_caches_free(l->caches);
    free(l->needed);
    free(l->programs.items);
    free(l);
}

RKRE_PRINTF(5, 0)
static void report(rkre_linter *l, rule_id id, rkre_severity worst, const rkre_field *field,
                   const char *format, va_list arguments)
{
    const rkre_rule *rule = &l->rules[id];
    if (!rkre_rule_holds_on(rule, l->soc) || !rkre_rule_holds_under(rule, l->driver))
        return;
    if (rule->driver != RKRE_ANY_DRIVER && !lint_knows(l, RKRE_UNKNOWN_DRIVER))
        worst = RKRE_WARNING;

    if (*l->lacks_field)
        return;

    char message[512];
    vsnprintf(message, sizeof message, format, arguments);
    rkre_finding finding = {
        .rule = rule->name,
        .severity = RKRE_MIN(rule->severity, worst),
        .submit = l->submit_id,
        .core = l->step ? l->step->core : 0,
        .task = l->step ? (int64_t)l->step->task->index : -1,
        .field = field ? field->full_name : "",
        .message = message,
        .effect = rule->effect,
        .fix = rule->fix,
        .source = rule->source,
        .outcome = rule->outcome,
        .layer = l->step ? l->step->layer : NULL,
    };
    l->errors += finding.severity == RKRE_ERROR;
    if (l->sink)
        l->sink(l->context, &finding);
}

void rkre_lint_report(rkre_linter *l, rule_id rule, const rkre_field *field, const char *format,
                      ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(l, rule, RKRE_ERROR, field, format, arguments);
    va_end(arguments);
}

void rkre_lint_doubt(rkre_linter *l, rule_id rule, const rkre_field *field, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(l, rule, RKRE_WARNING, field, format, arguments);
    va_end(arguments);
}

static void check_task(rkre_linter *l)
{
    /* Rules on words and links read no field. */
    l->op = rkre_soc_has(l->soc, RKRE_TRAIT_NAMES_ONLY) ? (rkre_operation){0} : l->step->op;
    rkre_lint_words(l);
    rkre_lint_chain(l);
    if (rkre_soc_has(l->soc, RKRE_TRAIT_NAMES_ONLY))
        return;
    if (!rkre_lint_enable(l) || !rkre_lint_inherited(l)) {
        l->resident[l->step->core].valid = false;
        return;
    }
    /* After a size has wrapped, every rule that uses it would only repeat the news. */
    if (rkre_lint_sizes(l) && lint_runs(l, RKRE_BLOCK_CNA)) {
        rkre_lint_convolution(l);
        rkre_lint_reuse(l);
    }
    if (lint_runs(l, RKRE_BLOCK_DPU))
        rkre_lint_dpu(l);
    if (lint_runs(l, RKRE_BLOCK_PPU))
        rkre_lint_pooling(l);
    rkre_lint_streams(l);
    rkre_lint_banks(l);
    rkre_lint_memory(l);
}

static void check_submit(rkre_linter *l, const rkre_event *event)
{
    l->submit = &event->submit;
    l->submit_id = event->submit.id;
    if (!rkre_lint_submit(l, event))
        return;
    memset(l->feature_banks, 0, sizeof l->feature_banks);
    rkre_lint_find_programs(l);
    rkre_cursor_start(l->cursor, l->submit, l->memory);
    while (!*l->lacks_field && (l->step = rkre_cursor_next(l->cursor)))
        check_task(l);
}

int rkre_linter_event(rkre_linter *l, const rkre_memory *memory, const rkre_event *event,
                      rkre_error *err)
{
    l->memory = memory;
    rkre_lint_caches_event(l, event);
    if (event->kind == RKRE_EVENT_SUBMIT)
        check_submit(l, event);
    if (*l->lacks_field) {
        const char *name = rkre_dict_lacks(l->dict, l->step->enable);
        return rkre_fail(err, "submit %u task %u cannot be checked: the %s's dictionary lacks %s",
                         l->submit_id, l->step->task->index, l->soc->title,
                         name ? name : "a field that its bindings.json leaves absent");
    }
    return l->out_of_memory ? rkre_fail_memory(err) : 0;
}

void rkre_linter_end(rkre_linter *l)
{
    rkre_lint_caches_end(l);
}

long rkre_linter_read(rkre_linter *l, rkre_reader *reader, rkre_error *err)
{
    const rkre_event *event;
    int more;
    if (rkre_reader_rewind(reader, err) < 0)
        return -1;
    while ((more = rkre_reader_next(reader, &event, err)) > 0)
        if (rkre_linter_event(l, rkre_reader_memory(reader), event, err) < 0)
            return -1;
    if (more < 0)
        return -1;
    if (!rkre_reader_cut(reader))
        rkre_lint_caches_end(l);
    return l->errors;
}

uint64_t rkre_linter_tasks(const rkre_linter *l)
{
    return l->task_serial;
}

long rkre_lint(rkre_reader *reader, const rkre_dict *dict, rkre_finding_sink *sink, void *context,
               rkre_error *err)
{
    rkre_linter *l = rkre_linter_create(dict, rkre_reader_header(reader), sink, context, err);
    long errors = l ? rkre_linter_read(l, reader, err) : -1;
    rkre_linter_free(l);
    return errors;
}

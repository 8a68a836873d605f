/* Looking up rules, and wording findings. */
#include <string.h>

#include "lint/check.h"

const rkre_rule *rkre_rules(size_t *count)
{
    *count = RULE_COUNT;
    return rkre_rule_table;
}

const rkre_rule *rkre_rule_named(const char *name)
{
    for (size_t i = 0; i < RULE_COUNT; i++)
        if (strcmp(rkre_rule_table[i].name, name) == 0)
            return &rkre_rule_table[i];
    return NULL;
}

bool rkre_rule_concerns(const rkre_rule *rule, const char *register_name)
{
    for (const char *at = rule->registers; *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ");
        if (length == strlen(register_name) && strncmp(at, register_name, length) == 0)
            return true;
        at += length;
    }
    return false;
}

const char *rkre_severity_name(rkre_severity severity)
{
    return severity == RKRE_ERROR ? "error" : "warning";
}

const char *rkre_outcome_name(rkre_outcome outcome)
{
    static const char *const names[] = {"refused", "hang", "wrong", "unknown"};
    return names[outcome];
}

void rkre_finding_line(const rkre_finding *finding, rkre_text *text)
{
    rkre_text_printf(text, "submit %u", finding->submit);
    if (finding->task >= 0)
        rkre_text_printf(text, " task %lld", (long long)finding->task);
    rkre_text_printf(text, ": %s: ", rkre_severity_name(finding->severity));
    if (finding->field[0]) {
        rkre_text_safe(text, finding->field);
        rkre_text_puts(text, ": ");
    }
    rkre_text_safe(text, finding->message);
    rkre_text_printf(text, " [%s]", finding->rule);
}

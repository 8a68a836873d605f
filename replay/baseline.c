#include "replay/baseline.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/json.h"
#include "core/lines.h"
#include "core/util.h"
#include "npu/driver.h"

struct rkre_accepted {
    const char *rule;
    char *field, *message; /* NULL for any */
    bool errors_too;
};

static const char *fault_named(const char *name)
{
    for (size_t i = 0; i < RKRE_FAULT_COUNT; i++)
        if (strcmp(rkre_fault_names[i], name) == 0)
            return rkre_fault_names[i];
    return NULL;
}

/* The lasting spelling of a rule, a kind of fault or an assumption; or NULL. */
static const char *known_name(const char *typed)
{
    char name[64] = "";
    for (size_t i = 0; typed[i] && i < sizeof name - 1; i++)
        name[i] = (char)tolower((unsigned char)typed[i]);
    size_t count;
    const rkre_rule *rule = rkre_rule_named(name);
    int assumption = rkre_assumption_named(name);
    if (rule)
        return rule->name;
    return assumption >= 0 ? rkre_assumptions(&count)[assumption].name : fault_named(name);
}

static int add(rkre_baseline *baseline, const rkre_issue *issue, rkre_error *err)
{
    const char *rule = known_name(issue->rule);
    if (!rule)
        return rkre_fail(err, "no rule is named \"%.60s\"; see rkre lint --rules and --assumptions",
                         issue->rule);
    struct rkre_accepted *it = RKRE_PUSH(baseline->items, baseline->count, baseline->capacity);
    if (!it)
        return rkre_fail_memory(err);
    *it = (struct rkre_accepted){.rule = rule, .errors_too = issue->error};
    if ((issue->field && !(it->field = strdup(issue->field))) ||
        (issue->message && !(it->message = strdup(issue->message))))
        return rkre_fail_memory(err);
    return 0;
}

/* A line of --log, or of lint --json. */
static int take_object(rkre_baseline *baseline, const json_t *json, rkre_error *err)
{
    const json_t *version = json_object_get(json, "rkre_log");
    if (version && json_integer_value(version) != RKRE_LOG_VERSION)
        return rkre_fail(err, "the log has version %lld, but this rkre reads version %d",
                         (long long)json_integer_value(version), RKRE_LOG_VERSION);
    if (version || json_object_get(json, "verdict"))
        return 0;
    const char *severity = rkre_json_string(json, "severity");
    rkre_issue issue = {rkre_json_string(json, "rule"), rkre_json_string(json, "field"),
                        .error = !severity || strcmp(severity, "error") == 0};
    if (!issue.rule)
        return rkre_fail(err, "the line has no \"rule\"; a baseline is made with --log");
    if (json_is_null(json_object_get(json, "field")))
        issue.field = "";
    /* A kind of fault has many causes, which only the wording tells apart. */
    if (fault_named(issue.rule))
        issue.message = rkre_json_string(json, "message");
    return add(baseline, &issue, err);
}

static int take_line(void *context, char *line, rkre_error *err)
{
    if (line[0] == '{') {
        json_error_t problem;
        json_t *json = json_loads(line, 0, &problem);
        int result = json ? take_object(context, json, err)
                          : rkre_fail(err, "not one JSON object: %s", problem.text);
        json_decref(json);
        return result;
    }
    static const char separators[] = " ,;[]\"";
    char *rest;
    line[strcspn(line, "#")] = 0;
    rkre_issue issue = {.rule = strtok_r(line, separators, &rest), .error = true};
    if (!issue.rule)
        return 0;
    issue.field = strtok_r(NULL, separators, &rest);
    if (issue.field && (!strchr(issue.field, '.') || strtok_r(NULL, separators, &rest)))
        return rkre_fail(err, "write one rule on a line, and at most one REGISTER.FIELD after it");
    return add(context, &issue, err);
}

int rkre_baseline_read(const rkre_option *options, rkre_baseline *baseline, rkre_error *err)
{
    const char *value;
    for (size_t i = 0; (value = rkre_option_nth(options, "ignore", i)); i++)
        if (add(baseline, &(rkre_issue){.rule = value, .error = true}, err) < 0)
            return rkre_fail_in(err, "--ignore");
    for (size_t i = 0; (value = rkre_option_nth(options, "baseline", i)); i++)
        if (rkre_list_read(value, "accept-list", take_line, baseline, err) < 0)
            return -1;
    return 0;
}

bool rkre_baseline_accepts(const rkre_baseline *baseline, const rkre_issue *issue)
{
    for (size_t i = 0; i < baseline->count; i++) {
        const struct rkre_accepted *it = &baseline->items[i];
        if (strcmp(it->rule, issue->rule) == 0 && (it->errors_too || !issue->error) &&
            (!it->field || !issue->field || strcasecmp(it->field, issue->field) == 0) &&
            (!it->message || rkre_same_wording(it->message, issue->message)))
            return true;
    }
    return false;
}

bool rkre_baseline_accepts_finding(const rkre_baseline *baseline, const rkre_finding *finding)
{
    rkre_issue issue = {finding->rule, finding->field, finding->severity == RKRE_ERROR,
                        finding->message};
    return rkre_baseline_accepts(baseline, &issue);
}

void rkre_baseline_free(rkre_baseline *baseline)
{
    for (size_t i = 0; i < baseline->count; i++) {
        free(baseline->items[i].field);
        free(baseline->items[i].message);
    }
    free(baseline->items);
}

static const char *past_number(const char *text)
{
    return isdigit((unsigned char)*text) ? text + strspn(text, "0123456789abcdefx") : text;
}

bool rkre_same_wording(const char *a, const char *b)
{
    while (*(a = past_number(a)) == *(b = past_number(b)) && *a) {
        a++;
        b++;
    }
    return *a == *b;
}

/* Reading the rules of lint/rules.json, and wording findings. */
#include <jansson.h>
#include <pthread.h>
#include <string.h>

#include "core/assets.h"
#include "core/members.h"
#include "core/output.h"
#include "core/util.h"
#include "decode/layers.h"
#include "lint/check.h"

static const char *const SEVERITIES[] = {"warning", "error", NULL};
static const char *const OUTCOMES[] = {"refused", "hang", "wrong", "unknown", NULL};

static json_t *document; /* owns the rules' strings, and lasts as long as the process */
static rkre_rule rules[RULE_COUNT];
static size_t rule_count;

static bool read_rule(json_t *json, rkre_rule *rule)
{
    const char *severity, *outcome, *driver = NULL;
    rule->registers = "";
    if (json_unpack(json, "{ss ss ss s?b s?s s?s ss ss ss ss!}", "rule", &rule->name, "severity",
                    &severity, "outcome", &outcome, "listed", &rule->listed, "driver", &driver,
                    "registers", &rule->registers, "summary", &rule->summary, "effect",
                    &rule->effect, "fix", &rule->fix, "source", &rule->source) < 0)
        return false;
    int severe = rkre_name_index(SEVERITIES, severity), ends = rkre_name_index(OUTCOMES, outcome);
    rule->severity = (rkre_severity)severe;
    rule->outcome = (rkre_outcome)ends;
    rule->driver = driver ? rkre_name_index(rkre_driver_names, driver) : RKRE_ANY_DRIVER;
    return severe >= 0 && ends >= 0 && (!driver || rule->driver >= 0);
}

static void read_rules(void)
{
    document = json_loads(rkre_asset("lint/rules.json", NULL), JSON_REJECT_DUPLICATES, NULL);
    for (size_t i = 0; i < RULE_COUNT; i++)
        if (!read_rule(json_array_get(json_object_get(document, "rules"), i), &rules[i]))
            return;
    rule_count = RULE_COUNT;
}

const rkre_rule *rkre_rules(size_t *count)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_rules);
    *count = rule_count;
    return rules;
}

const rkre_rule *rkre_rule_named(const char *name)
{
    size_t count;
    const rkre_rule *all = rkre_rules(&count);
    for (size_t i = 0; i < count; i++)
        if (strcmp(all[i].name, name) == 0)
            return &all[i];
    return NULL;
}

bool rkre_rule_holds_on(const rkre_rule *rule, const rkre_soc *soc)
{
    return !rule->listed || rkre_soc_has_hazard(soc, rule->name);
}

bool rkre_rule_holds_under(const rkre_rule *rule, rkre_driver driver)
{
    return rule->driver == RKRE_ANY_DRIVER || rule->driver == (int)driver;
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
    return SEVERITIES[severity];
}

const char *rkre_outcome_name(rkre_outcome outcome)
{
    return OUTCOMES[outcome];
}

void rkre_finding_line(const rkre_finding *finding, rkre_text *text)
{
    rkre_text_printf(text, "submit %u", finding->submit);
    if (finding->task >= 0)
        rkre_text_printf(text, " task %lld", (long long)finding->task);
    rkre_layer_aside(finding->layer, text);
    rkre_text_printf(text, ": %s: ", rkre_severity_name(finding->severity));
    if (finding->field[0]) {
        rkre_text_safe(text, finding->field);
        rkre_text_puts(text, ": ");
    }
    rkre_text_safe(text, finding->message);
    rkre_text_printf(text, " [%s]", finding->rule);
}

void rkre_finding_json(const rkre_finding *f, const char *file, rkre_text *text)
{
    rkre_begin_object(text, NULL);
    rkre_put(text, "rule", f->rule, "severity", rkre_severity_name(f->severity), "outcome",
             rkre_outcome_name(f->outcome), "file", file, "submit", f->submit);
    rkre_put(text, "core", RKRE_OR_NULL(f->task >= 0, f->core), "task",
             RKRE_OR_NULL(f->task >= 0, f->task), "field", RKRE_OR_NULL(f->field[0], f->field),
             "message", f->message);
    rkre_layer_put(f->layer, text);
    rkre_put(text, "effect", f->effect, "fix", f->fix, "source", f->source);
    rkre_end_line(text);
}

void rkre_lint_unchecked(uint32_t unknown, const char *before, rkre_text *text)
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
    const char *separator = "the file does not allow checking ";
    for (size_t i = 0; i < RKRE_COUNT(checks); i++) {
        if (!(unknown & checks[i].parts))
            continue;
        rkre_text_printf(text, "%s%s%s", before, separator, checks[i].name);
        before = "";
        separator = ", ";
    }
}

int rkre_lint_choose_driver(const rkre_option *options, rkre_header *header, rkre_error *err)
{
    int driver = rkre_option_choice(options, "driver", rkre_driver_names, err);
    if (driver >= 0 && rkre_option_given(options, "driver")) {
        header->driver = (rkre_driver)driver;
        header->unknown &= ~RKRE_UNKNOWN_DRIVER;
    }
    return driver < 0 ? -1 : 0;
}

/* Finds what would hang or miscompute. */
#ifndef RKRE_LINT_LINT_H
#define RKRE_LINT_LINT_H

#include "core/graph.h"
#include "core/options.h"
#include "core/reader.h"
#include "core/text.h"
#include "dict/dict.h"

typedef enum rkre_severity {
    RKRE_WARNING,
    RKRE_ERROR,
} rkre_severity;

typedef enum rkre_outcome {
    RKRE_OUTCOME_REFUSED, /* the driver fails the call, or crashes */
    RKRE_OUTCOME_HANG,
    RKRE_OUTCOME_WRONG,
    RKRE_OUTCOME_UNKNOWN, /* vendor programs keep the rule; nobody has measured breaking it */
} rkre_outcome;

enum {
    RKRE_ANY_DRIVER = -1
};

/* An entry of lint/rules.json. */
typedef struct rkre_rule {
    const char *name; /* stable */
    /* The worst that it reports. A finding that rests on something unknown only warns. */
    rkre_severity severity;
    rkre_outcome outcome;
    int listed;            /* holds only on chips that list it among their hazards */
    int driver;            /* the one rkre_driver that it is about, or RKRE_ANY_DRIVER */
    const char *registers; /* their names on the RK3588, separated by spaces; may be "" */
    const char *summary;   /* what must hold */
    const char *effect, *fix, *source;
} rkre_rule;

/* `count` is 0 if they could not be read. */
const rkre_rule *rkre_rules(size_t *count);
/* NULL when there is none of that name. */
const rkre_rule *rkre_rule_named(const char *name);
bool rkre_rule_holds_on(const rkre_rule *rule, const rkre_soc *soc);
bool rkre_rule_holds_under(const rkre_rule *rule, rkre_driver driver);
bool rkre_rule_concerns(const rkre_rule *rule, const char *register_name);
/* "warning" or "error"; "refused", "hang", "wrong" or "unknown". */
const char *rkre_severity_name(rkre_severity severity);
const char *rkre_outcome_name(rkre_outcome outcome);

/* `message` lasts for the call of the sink; the other strings, as long as the dictionary. */
typedef struct rkre_finding {
    const char *rule; /* a stable name */
    rkre_severity severity;
    uint32_t submit, core;
    int64_t task;      /* its index, or -1 for the submit as a whole */
    const char *field; /* "" when none */
    const char *message, *effect, *fix, *source;
    rkre_outcome outcome;
    const rkre_layer *layer; /* of the task, or NULL */
} rkre_finding;

/* Appends "submit 0 task 3: error: MESSAGE [rule]", with no line ending. */
void rkre_finding_line(const rkre_finding *finding, rkre_text *text);
/* Appends it as a line of JSON. */
void rkre_finding_json(const rkre_finding *finding, const char *file, rkre_text *text);
/* Appends `before` and what cannot be checked of a capture with these RKRE_UNKNOWN_* bits, if any.
 */
void rkre_lint_unchecked(uint32_t unknown, const char *before, rkre_text *text);

typedef void rkre_finding_sink(void *context, const rkre_finding *finding);

/* Makes `header` tell the driver that --driver names, if any. */
int rkre_lint_choose_driver(const rkre_option *options, rkre_header *header, rkre_error *err);

typedef struct rkre_linter rkre_linter;

/* `header` tells the driver and what is unknown; `dict` is of the SoC that is to run the tasks. */
rkre_linter *rkre_linter_create(const rkre_dict *dict, const rkre_header *header,
                                rkre_finding_sink *sink, void *context, rkre_error *err);
void rkre_linter_free(rkre_linter *linter);
/* Takes each event in order, with `memory` as it is after that event. */
int rkre_linter_event(rkre_linter *linter, const rkre_memory *memory, const rkre_event *event,
                      rkre_error *err);

/* After the last event of a capture that is whole. */
void rkre_linter_end(rkre_linter *linter);

/* Feeds it a whole capture, from its start. Returns the number of errors found, or -1. */
long rkre_linter_read(rkre_linter *linter, rkre_reader *reader, rkre_error *err);
/* How many tasks it has checked. */
uint64_t rkre_linter_tasks(const rkre_linter *linter);

/* rkre_linter_read with a linter of its own. `sink` may be NULL. */
long rkre_lint(rkre_reader *reader, const rkre_dict *dict, rkre_finding_sink *sink, void *context,
               rkre_error *err);

#endif

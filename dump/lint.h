/* Finds what would hang or miscompute. */
#ifndef RKRE_DUMP_LINT_H
#define RKRE_DUMP_LINT_H

#include "core/reader.h"
#include "dict/dict.h"

typedef enum rkre_severity {
    RKRE_WARNING,
    RKRE_ERROR,
} rkre_severity;

/* Lasts for the call of the sink. */
typedef struct rkre_finding {
    const char *rule; /* a stable name */
    rkre_severity severity;
    uint32_t submit, core;
    int64_t task;      /* its index, or -1 for the submit as a whole */
    const char *field; /* "" when none */
    const char *message, *effect, *fix, *source;
} rkre_finding;

typedef void rkre_finding_sink(void *context, const rkre_finding *finding);

typedef struct rkre_linter rkre_linter;

/* `header` tells the driver and what is unknown; `dict` is of the SoC that is to run the tasks. */
rkre_linter *rkre_linter_create(const rkre_dict *dict, const rkre_header *header,
                                rkre_finding_sink *sink, void *context, rkre_error *err);
void rkre_linter_destroy(rkre_linter *linter);
/* Takes each event in order, with `memory` as it is after that event. */
int rkre_linter_event(rkre_linter *linter, const rkre_memory *memory, const rkre_event *event,
                      rkre_error *err);

/* Lints a whole capture, from its start. Returns the number of errors found, or -1. */
long rkre_lint(rkre_reader *reader, const rkre_dict *dict, rkre_finding_sink *sink, void *context,
               rkre_error *err);

#endif

/* The findings and faults that a project has accepted: --ignore RULE and --baseline FILE. */
#ifndef RKRE_REPLAY_BASELINE_H
#define RKRE_REPLAY_BASELINE_H

#include "core/options.h"
#include "lint/lint.h"

enum {
    RKRE_LOG_VERSION = 1
};

/* A zeroed one accepts nothing. */
typedef struct rkre_baseline {
    struct rkre_accepted *items;
    size_t count, capacity;
} rkre_baseline;

/* A finding of lint, a fault of the device or an assumption, as a baseline sees it. */
typedef struct rkre_issue {
    const char *rule, *field; /* the field is "" when there is none, and NULL for any */
    bool error;
    const char *message;
} rkre_issue;

/* Reads both options. `baseline` is to be freed on failure too. */
int rkre_baseline_read(const rkre_option *options, rkre_baseline *baseline, rkre_error *err);
bool rkre_baseline_accepts(const rkre_baseline *baseline, const rkre_issue *issue);
bool rkre_baseline_accepts_finding(const rkre_baseline *baseline, const rkre_finding *finding);
void rkre_baseline_free(rkre_baseline *baseline);

/* Whether two messages differ in their numbers alone. */
bool rkre_same_wording(const char *a, const char *b);

#endif

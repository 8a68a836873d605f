/* The findings and faults that a project has accepted: --ignore RULE and --baseline FILE. */
#ifndef RKRE_CLI_BASELINE_H
#define RKRE_CLI_BASELINE_H

#include "cli/cli.h"

enum {
    CLI_LOG_VERSION = 1
};

/* A zeroed one accepts nothing. */
typedef struct cli_baseline {
    struct cli_accepted *items;
    size_t count, capacity;
} cli_baseline;

/* A finding of lint, a fault of the device or an assumption, as a baseline sees it. */
typedef struct cli_issue {
    const char *rule, *field; /* the field is "" when there is none, and NULL for any */
    bool error;
    const char *message;
} cli_issue;

/* Reads both options. `baseline` is to be freed on failure too. */
int cli_baseline_read(const cli_args *args, cli_baseline *baseline, rkre_error *err);
bool cli_baseline_accepts(const cli_baseline *baseline, const cli_issue *issue);
void cli_baseline_free(cli_baseline *baseline);

/* Whether two messages differ in their numbers alone. */
bool cli_same_wording(const char *a, const char *b);

#endif

/* Prints lint's findings as they come. In text, repeats are folded into one line at the end. */
#ifndef RKRE_CLI_FINDINGS_H
#define RKRE_CLI_FINDINGS_H

#include "lint/lint.h"

/* Set the first three members and zero the rest. */
typedef struct cli_findings {
    const char *file;
    bool json, all;
    unsigned long errors, warnings;
    struct cli_fold *folds;
    size_t fold_count, fold_capacity;
    rkre_text text;
    rkre_error trouble; /* why printing failed, or "" */
} cli_findings;

void cli_findings_add(cli_findings *findings, const rkre_finding *finding);
/* Prints the repeats and the totals. `unknown` is the capture's RKRE_UNKNOWN_* bits. */
int cli_findings_finish(cli_findings *findings, uint64_t tasks, uint32_t unknown, rkre_error *err);
void cli_findings_free(cli_findings *findings);

/* "  label: words", wrapped under the words. */
void cli_paragraph(rkre_text *text, const char *label, const char *words);
/* What follows a finding, as three paragraphs. */
void cli_advice_text(rkre_text *text, const char *effect, const char *fix, const char *source);

#endif

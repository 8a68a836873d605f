/* What `rkre synth` says about a program and its check. */
#ifndef RKRE_CLI_SYNTH_REPORT_H
#define RKRE_CLI_SYNTH_REPORT_H

#include "core/text.h"
#include "synth/synth.h"

typedef struct cli_synth_report {
    const rkre_synth *synth;
    const rkre_check *check;  /* NULL without --check */
    rkre_oracle check_oracle; /* the device's */
    uint64_t clamped;         /* inputs of the activation */
} cli_synth_report;

void cli_synth_report_text(const cli_synth_report *report, rkre_text *text);
void cli_synth_report_json(const cli_synth_report *report, rkre_text *text);
/* Appends a sentence if sums can or did saturate, or inputs are clamped, and says whether it did.
 */
bool cli_synth_warning(const cli_synth_report *report, rkre_text *text);

#endif

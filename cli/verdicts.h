/* Prints the verdicts of a replay. */
#ifndef RKRE_CLI_VERDICTS_H
#define RKRE_CLI_VERDICTS_H

#include "replay/verdict.h"

void cli_verdicts_text(const rkre_verdicts *verdicts, const rkre_header *header,
                       const rkre_device_info *device, rkre_text *text);
void cli_verdicts_json(const rkre_verdicts *verdicts, const rkre_device_info *device,
                       rkre_text *text);
/* Whether every submit was the same, or ran with nothing to compare. */
bool cli_verdicts_pass(const rkre_verdicts *verdicts);

#endif

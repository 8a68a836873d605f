/* Reads what `rkre synth` is asked to compute from its options and their files. */
#ifndef RKRE_CLI_SYNTH_REQUEST_H
#define RKRE_CLI_SYNTH_REQUEST_H

#include "cli/cli.h"
#include "synth/op.h"

/* A zeroed one is empty. */
typedef struct cli_synth_request {
    rkre_request request;
    rkre_operands operands; /* those that files gave */
    float *scales, *table;  /* the request points to these */
} cli_synth_request;

/* Free `asked` afterwards, on failure too. */
int cli_synth_request_read(const cli_args *args, cli_synth_request *asked, rkre_error *err);
void cli_synth_request_free(cli_synth_request *asked);

extern const cli_option cli_synth_shape_options[], cli_synth_stage_options[];

#endif

/* What `probe` and `sweep` share: the runtime, the device, and what is kept. */
#ifndef RKRE_CLI_PROBING_H
#define RKRE_CLI_PROBING_H

#include "cli/cli.h"
#include "probe/probe.h"

extern const cli_option cli_probing_options[];

typedef struct cli_probing {
    rkre_prober_options options;
    rkre_dict *dict; /* NULL when nothing needs it */
    rkre_oracle oracle;
    rkre_fill fill;
    uint64_t seed;
} cli_probing;

/* `computes` and `words_only` are the command's own defaults. From here on, signals only set
 * `options.stop`, so that the device can be removed. */
int cli_probing_read(const cli_args *args, bool computes, bool words_only, cli_probing *probing,
                     rkre_error *err);

/* Frees the dictionary. If a signal came, it now ends the program. */
void cli_probing_finish(cli_probing *probing);

#endif

/* Learning from a command's operands, for `learn` and `report`. */
#ifndef RKRE_CLI_LEARNING_H
#define RKRE_CLI_LEARNING_H

#include "cli/cli.h"
#include "learn/learn.h"

typedef struct cli_learning {
    const cli_args *args;
    rkre_learn_options options;
    const char *ignored[RKRE_MAX_LABELS + 1];
    rkre_dict *dict, *like;
    rkre_learner *learner;
    rkre_text cuts;    /* where captures stop short */
    bool holding_back; /* the files that are being read */
} cli_learning;

/* Reads every capture and solves, honouring --soc, --dict, --op, --hold-back, --like and
 * --ignore-label. Clear `run` afterwards, on failure too. */
int cli_learn(const cli_args *args, cli_learning *run, rkre_error *err);
void cli_learning_clear(cli_learning *run);

#endif

/* The report of `rkre learn`. */
#ifndef RKRE_CLI_LEARNED_H
#define RKRE_CLI_LEARNED_H

#include "learn/layout.h"
#include "learn/learn.h"

/* JSON has every field; text has the constant ones only if `all`. */
int cli_print_learned(const rkre_learner *learner, bool json, bool all, rkre_error *err);
int cli_print_layouts(const rkre_layouts *layouts, bool json, rkre_error *err);

#endif

/* What a learner found, as JSON: for reports, and as a dictionary folder. */
#ifndef RKRE_LEARN_PROPOSAL_H
#define RKRE_LEARN_PROPOSAL_H

#include "learn/learn.h"

/* The object that `rkre learn --json` prints for a field; NULL when out of memory. */
json_t *rkre_learned_json(const rkre_learner *learner, const rkre_learned *learned);
/* Why a field has no formula. */
const char *rkre_learned_trouble(const rkre_learned *learned);

/* Writes FOLDER/SOC/registers.json, which --dict FOLDER reads, and the formulas: in the
 * operator's file if they are over its variables, and else in custom.json. */
int rkre_proposal_write(const rkre_learner *learner, const char *folder, rkre_error *err);

#endif

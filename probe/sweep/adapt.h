/* Extends a sweep with the points at which the learner's rival formulas disagree. */
#ifndef RKRE_PROBE_SWEEP_ADAPT_H
#define RKRE_PROBE_SWEEP_ADAPT_H

#include "probe/sweep.h"

typedef struct rkre_adaptation {
    rkre_sweep *sweep; /* has run its plan, and is not one shard of several */
    rkre_sweep_plan *plan;
    const char *folder;
    const rkre_dict *dict;
    size_t budget; /* of further points */
    bool log_scale;
    uint64_t seed;
    /* Results. Start them at 0. */
    size_t added;
    size_t doubt; /* the most fields that are still in doubt at any point that was drawn */
} rkre_adaptation;

/* Ends when the budget is spent, or no draw from the variables' values is in doubt. */
int rkre_sweep_adapt(rkre_adaptation *job, rkre_error *err);

#endif

/* Records a capture for each point of a plan, into one folder, and can be stopped and resumed. */
#ifndef RKRE_PROBE_SWEEP_H
#define RKRE_PROBE_SWEEP_H

#include "probe/sweep/plan.h"

typedef struct rkre_sweep_totals {
    size_t planned;  /* points of this shard so far */
    size_t resumed;  /* of them, done before this run */
    size_t finished; /* with those */
    size_t ends[RKRE_PROBE_END_COUNT];
} rkre_sweep_totals;

/* Lasts for the call of `observe`. */
typedef struct rkre_sweep_step {
    const char *name;
    const char *entry; /* its line of the journal */
    const rkre_probe_result *result;
    const rkre_sweep_totals *totals;
} rkre_sweep_step;

typedef struct rkre_sweep_options {
    const char *folder;
    rkre_prober_options prober;
    rkre_oracle oracle;
    const char *const *command; /* with {variable} in it; NULL for a plan of matmuls */
    rkre_fill fill;
    uint64_t seed;
    unsigned jobs;
    unsigned shard, shards; /* counted from 1 */
    /* Called for each point that ends, by one thread at a time. May be NULL. */
    void (*observe)(void *context, const rkre_sweep_step *step);
    void *context;
} rkre_sweep_options;

typedef struct rkre_sweep rkre_sweep;

/* The plan, and what the options point to, must outlive the sweep. */
rkre_sweep *rkre_sweep_open(const rkre_sweep_options *options, rkre_sweep_plan *plan,
                            rkre_error *err);
void rkre_sweep_free(rkre_sweep *sweep);
/* Tries the points that the plan has gained since the last call, unless a journal has them. Being
 * told to stop is no error. */
int rkre_sweep_run(rkre_sweep *sweep, rkre_error *err);
bool rkre_sweep_is_stopped(const rkre_sweep *sweep);
const rkre_sweep_totals *rkre_sweep_totals_of(const rkre_sweep *sweep);

#endif

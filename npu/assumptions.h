/* Where nobody has measured what the chip does, the model takes the reading under which known
 * working programs are right, and says so. Each such reading is an entry of
 * npu/model/assumptions.json. */
#ifndef RKRE_NPU_ASSUMPTIONS_H
#define RKRE_NPU_ASSUMPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    RKRE_MAX_ASSUMPTIONS = 128
};

typedef struct rkre_assumption {
    const char *name; /* stable */
    const char *reading, *evidence;
} rkre_assumption;

/* `count` is 0 if they could not be read. */
const rkre_assumption *rkre_assumptions(size_t *count);
/* Its index, or -1. */
int rkre_assumption_named(const char *name);

typedef struct rkre_assumption_use {
    bool forbidden; /* a task that needs it is unsupported */
    uint64_t tasks; /* that ran under it */
    /* Where it was first needed, and why. */
    uint32_t submit, core, task;
    const char *field; /* the dictionary's, or NULL */
    char detail[176];
} rkre_assumption_use;

/* What a model has assumed, by the assumption's index. A zeroed one allows all. */
typedef struct rkre_assumed {
    rkre_assumption_use uses[RKRE_MAX_ASSUMPTIONS];
    uint64_t refusals; /* tasks that needed a forbidden one */
} rkre_assumed;

/* Forbids those that no task has needed so far. Before the first task, that is a strict model. */
void rkre_assumed_forbid_rest(rkre_assumed *assumed);
/* How many have been needed. `assumed` may be NULL. */
size_t rkre_assumed_count(const rkre_assumed *assumed);

#endif

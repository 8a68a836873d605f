/* The tasks of one kick, as the PC would fetch them: from the first address, through the links. */
#ifndef RKRE_NPU_CHAIN_H
#define RKRE_NPU_CHAIN_H

#include "core/event.h"
#include "npu/model.h"

/* A zeroed chain is empty. Each task has its words up to the start word, and their address. */
typedef struct rkre_chain {
    rkre_task *tasks;
    size_t count, capacity;
    char broken[160]; /* why the PC would stall at the task after these; empty if it would not */
} rkre_chain;

/* Replaces what `chain` held. -1 when out of memory. */
int rkre_chain_fetch(rkre_chain *chain, const rkre_soc *soc, const rkre_bus *bus,
                     const rkre_kick *kick);
/* The same, after the tasks that `chain` holds. */
int rkre_chain_extend(rkre_chain *chain, const rkre_soc *soc, const rkre_bus *bus,
                      const rkre_kick *kick);
void rkre_chain_free(rkre_chain *chain);

/* How many cores wait for each other in these tasks: 1 when the core runs alone. The multi-core
 * variants of a program say so above the amount in their trailers. */
uint32_t rkre_tasks_cores(const rkre_task *tasks, size_t count);

#endif

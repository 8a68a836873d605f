/* Walks the tasks that run, in order, with the registers in effect for each. */
#ifndef RKRE_DECODE_WALKER_H
#define RKRE_DECODE_WALKER_H

#include "core/event.h"
#include "dict/regfile.h"

typedef struct rkre_step {
    const rkre_submit *submit;
    const rkre_range *range;
    const rkre_task *task;
    size_t position; /* of the task in its range */
    uint32_t core;
    uint32_t enable; /* the blocks that it starts; where unknown, those that it writes */
    const rkre_regfile *regs;
} rkre_step;

typedef struct rkre_walker rkre_walker;

/* One walker serves a whole capture, as registers outlast a job. */
rkre_walker *rkre_walker_create(const rkre_dict *dict, rkre_error *err);
void rkre_walker_free(rkre_walker *walker);

void rkre_walker_start(rkre_walker *walker, const rkre_submit *submit);
/* The submit's next task, core after core; NULL after the last. Lasts until the next call. */
const rkre_step *rkre_walker_next(rkre_walker *walker);

#endif

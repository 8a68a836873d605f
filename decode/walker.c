#include "decode/walker.h"

#include <stdlib.h>

struct rkre_walker {
    const rkre_soc *soc;
    rkre_regfile regs[RKRE_MAX_CORES];
    rkre_range ranges[RKRE_MAX_CORES];
    size_t range_count, range, position;
    rkre_step step;
    bool running; /* the task of `step` has yet to finish */
};

rkre_walker *rkre_walker_create(const rkre_dict *dict, rkre_error *err)
{
    rkre_walker *walker = calloc(1, sizeof *walker);
    if (!walker) {
        rkre_error_set(err, "out of memory");
        return NULL;
    }
    walker->soc = rkre_dict_soc(dict);
    for (uint32_t core = 0; core < walker->soc->cores; core++)
        rkre_regfile_reset(&walker->regs[core], dict);
    return walker;
}

void rkre_walker_free(rkre_walker *walker)
{
    free(walker);
}

static void finish_step(rkre_walker *walker)
{
    if (walker->running)
        rkre_regfile_finish_task(&walker->regs[walker->step.core], walker->step.enable);
    walker->running = false;
}

void rkre_walker_start(rkre_walker *walker, const rkre_submit *submit)
{
    finish_step(walker);
    walker->step.submit = submit;
    walker->range_count = rkre_submit_ranges(submit, walker->soc, walker->ranges);
    walker->range = walker->position = 0;
    for (size_t i = 0; i < walker->range_count; i++)
        rkre_regfile_start_job(&walker->regs[walker->ranges[i].core], walker->soc);
}

/* Returns the enable bits of the blocks written. A word goes by its offset, whatever its target,
 * so that a task with broken targets can still be described. */
static uint32_t apply_words(rkre_regfile *regs, const rkre_task *task)
{
    uint32_t written = 0;
    for (uint32_t i = 0; i < task->word_count; i++) {
        uint16_t offset = rkre_word_offset(task->words[i]);
        if (offset >> 12 == RKRE_BLOCK_PC || !rkre_regfile_holds(offset))
            continue;
        rkre_regfile_write(regs, offset, rkre_word_value(task->words[i]));
        written |= rkre_block_enable(offset >> 12);
    }
    return written;
}

const rkre_step *rkre_walker_next(rkre_walker *walker)
{
    finish_step(walker);
    while (walker->range < walker->range_count &&
           walker->position == walker->ranges[walker->range].count) {
        walker->range++;
        walker->position = 0;
    }
    if (walker->range == walker->range_count)
        return NULL;

    rkre_step *step = &walker->step;
    step->range = &walker->ranges[walker->range];
    step->position = walker->position++;
    step->task = &step->range->tasks[step->position];
    step->core = step->range->core;
    step->regs = &walker->regs[step->core];
    uint32_t written = apply_words(&walker->regs[step->core], step->task);
    step->enable = rkre_task_enable(step->task);
    if (!step->enable)
        step->enable = written;
    walker->running = true;
    return step;
}

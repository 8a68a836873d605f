/* What the runtime makes of a model: its submits, and its words at their addresses. */
#include <string.h>

#include "core/word.h"
#include "formats/rknn.h"

static unsigned cores_with_tasks(const rkre_rknn_layer *layer, unsigned program)
{
    unsigned cores = program;
    while (cores && !layer->tasks[program - 1][cores - 1].count)
        cores--;
    return cores;
}

static bool is_on_npu(const rkre_rknn *model, uint32_t layer)
{
    return strcmp(model->graph->layers[layer].device, "npu") == 0 &&
           strcmp(model->graph->layers[layer].op, "OutputOperator") != 0;
}

/* A chip with one core has a single job for layers with a LUT and without. */
static bool continues(const rkre_rknn *model, const rkre_rknn_job *job, const rkre_rknn_layer *last,
                      const rkre_rknn_layer *next, unsigned program)
{
    return cores_with_tasks(next, program) == job->cores &&
           next->tasks[program - 1][0].start == job->ranges[0].start + job->ranges[0].count &&
           (next->loads_lut == job->loads_lut || (model->soc && model->soc->cores == 1)) &&
           (job->cores == 1 || (last->joins && next->joins));
}

bool rkre_rknn_next_job(const rkre_rknn *model, unsigned cores, bool by_layer, rkre_rknn_job *job)
{
    uint32_t first = job->end_layer;
    if (first >= model->graph->layer_count)
        return false;
    const rkre_rknn_layer *last = &model->layers[first];
    *job = (rkre_rknn_job){first, first + 1, cores_with_tasks(last, cores),
                           .loads_lut = last->loads_lut};
    memcpy(job->ranges, last->tasks[cores - 1], sizeof job->ranges);
    for (uint32_t i = first + 1;
         job->cores && !by_layer && i < model->graph->layer_count && is_on_npu(model, i); i++) {
        const rkre_rknn_layer *next = &model->layers[i];
        if (!cores_with_tasks(next, cores))
            continue;
        if (!continues(model, job, last, next, cores))
            break;
        for (unsigned core = 0; core < job->cores; core++)
            job->ranges[core].count += next->tasks[cores - 1][core].count;
        job->loads_lut |= next->loads_lut;
        job->end_layer = i + 1;
        last = next;
    }
    return true;
}

void rkre_rknn_job_arguments(const rkre_rknn_job *job, const rkre_soc *soc, rkre_submit *submit)
{
    submit->flags = RKRE_JOB_PC | (job->loads_lut ? 0 : RKRE_JOB_PINGPONG);
    submit->timeout = 6000;
    rkre_submit_on_cores(submit, job->ranges);
    if (job->cores > 1)
        return;
    /* Any core may take a job for one. */
    submit->core_mask = 0;
    submit->task_number *= soc->cores;
    for (uint32_t core = 0; core < soc->cores; core++)
        submit->slots[core] = soc->cores > 1 ? job->ranges[0] : (rkre_slot){0, 0};
}

void rkre_rknn_relocate(const rkre_rknn *model, const uint64_t *addresses, uint64_t regcmd,
                        uint64_t *words)
{
    if (model->word_count)
        memcpy(words, model->words, model->word_count * sizeof *words);
    for (size_t i = 0; i < model->relocation_count; i++) {
        const rkre_rknn_relocation *r = &model->relocations[i];
        uint64_t base = model->tensors[r->tensor].in_regcmd ? regcmd : addresses[r->tensor];
        words[r->word] = rkre_word_with_value(words[r->word], (uint32_t)(base + r->addend));
    }
    for (size_t i = 0; i < model->task_count; i++) {
        const rkre_task *task = &model->tasks[i];
        uint64_t link = task->word_count > task->amount ? task->words[task->amount] : 0;
        if (rkre_word_is_link(link))
            words[task->address / sizeof *words + task->amount] =
                rkre_word_with_value(link, (uint32_t)(regcmd + rkre_word_value(link)));
    }
}

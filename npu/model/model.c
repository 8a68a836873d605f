/* The life of a software NPU. pc.c runs its jobs. */
#include <sched.h>
#include <stdlib.h>

#include "npu/model/chips/chip.h"

static int choose_vectors(rkre_model *model, rkre_error *err)
{
    const char *name = model->options.vectors;
    for (size_t i = 0; (model->mac = rkre_mac_available(i)); i++)
        if (!name || !strcmp(name, model->mac->name))
            return 0;
    return rkre_fail(err, "this processor has no %s", name);
}

rkre_model *rkre_model_create(const rkre_dict *dict, const rkre_model_options *options,
                              rkre_error *err)
{
    rkre_model *model = calloc(1, sizeof *model);
    if (!model) {
        rkre_error_set(err, "out of memory");
        return NULL;
    }
    model->dict = dict;
    model->soc = rkre_dict_soc(dict);
    model->chip = rkre_chip_of(model->soc);

    if (options)
        model->options = *options;
    if (!model->options.max_work)
        model->options.max_work = RKRE_MODEL_DEFAULT_WORK;
    if (!model->options.threads) {
        cpu_set_t allowed;
        long processors =
            sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
        model->options.threads = (unsigned)RKRE_MAX(processors, 1);
    }
    if (choose_vectors(model, err) < 0 || rkre_settings_prepare(model, err) < 0) {
        rkre_model_free(model);
        return NULL;
    }
    model->lines = rkre_line_ops_beside(model->mac);
    return model;
}

void rkre_model_free(rkre_model *model)
{
    if (!model)
        return;
    for (size_t i = 0; i < RKRE_MAX_CORES; i++)
        free(model->cores[i].cbuf);
    for (size_t i = 0; i < RKRE_SCRATCH_COUNT; i++)
        free(model->scratch[i]);
    free(model->unknown);
    free(model);
}

/* A core is cleared when it is next used, since a fuzzer resets after every trial. */
void rkre_model_reset(rkre_model *model)
{
    for (size_t i = 0; i < RKRE_MAX_CORES; i++)
        model->cores[i].used = false;
}

void rkre_model_reset_core(rkre_model *model, uint32_t core)
{
    model->cores[core].used = false;
}

static int wake_core(rkre_exec *job)
{
    const rkre_soc *soc = job->model->soc;
    rkre_core_state *core = job->core;
    if (core->used)
        return 0;
    if (!core->cbuf && !(core->cbuf = calloc(soc->cbuf_banks, soc->cbuf_bank_bytes)))
        return rkre_refuse(job, NULL, "out of memory");
    memset(core->cbuf, 0, core->feature_top);
    memset(core->cbuf + core->weight_bottom, 0, core->weight_top - core->weight_bottom);
    core->feature_top = core->weight_bottom = core->weight_top = 0;
    memset(&core->lut, 0, sizeof core->lut);
    rkre_regfile_reset(&core->regs, job->model->dict);
    core->used = true;
    return 0;
}

static int check_chip(rkre_exec *job)
{
    const rkre_model *model = job->model;
    if (!model->chip)
        return rkre_refuse(job, NULL, "the %s is not modelled", model->soc->title);
    if (job->kick->core >= model->soc->cores)
        return rkre_hang(job, NULL, "the %s has no core %u", model->soc->title, job->kick->core);
    return 0;
}

static int start_core(rkre_exec *job)
{
    if (check_chip(job) < 0)
        return -1;
    job->core = &job->model->cores[job->kick->core];
    job->work_left = job->model->options.max_work;
    if (wake_core(job) < 0)
        return -1;
    rkre_regfile_start_job(&job->core->regs, job->model->soc);
    return rkre_pc_start(job);
}

/* The vendor's compiler gives all cores the same sequence of operators, and one core's task reads
 * what the others wrote in the task before. */
size_t rkre_model_kick_together(rkre_model *model, const rkre_bus *bus, const rkre_kick *kicks,
                                size_t count, rkre_kick_result *results)
{
    rkre_exec jobs[RKRE_MAX_CORES];
    uint32_t longest = 0;
    for (size_t i = 0; i < count; i++) {
        results[i] = (rkre_kick_result){.end = RKRE_KICK_DONE};
        jobs[i] = (rkre_exec){.model = model, .bus = bus, .kick = &kicks[i], .result = &results[i]};
        longest = RKRE_MAX(longest, kicks[i].task_count);
    }
    for (size_t i = 0; i < count; i++)
        if (start_core(&jobs[i]) < 0)
            return i;
    for (uint32_t task = 0; task < longest; task++)
        for (size_t i = 0; i < count; i++)
            if (task < kicks[i].task_count && rkre_pc_step(&jobs[i]) < 0)
                return i;
    return count - 1;
}

void rkre_model_kick(rkre_model *model, const rkre_bus *bus, const rkre_kick *kick,
                     rkre_kick_result *result)
{
    rkre_model_kick_together(model, bus, kick, 1, result);
}

static uint8_t *map_nothing(void *context, uint64_t address, bool write, uint64_t *available)
{
    (void)context, (void)address, (void)write;
    *available = 0;
    return NULL;
}

void rkre_model_check(rkre_model *model, const rkre_regfile *regs, uint32_t enable,
                      rkre_kick_result *result)
{
    *result = (rkre_kick_result){.end = RKRE_KICK_DONE};
    rkre_exec job = {
        .model = model,
        .core = &model->cores[0],
        .bus = &(rkre_bus){map_nothing, NULL},
        .kick = &(rkre_kick){0},
        .result = result,
        .enable = enable,
        .only_checks = true,
    };
    if (check_chip(&job) < 0 || wake_core(&job) < 0)
        return;
    job.core->regs = *regs;
    if (rkre_settings_read(&job) == 0)
        (void)rkre_pc_start_blocks(&job);
}

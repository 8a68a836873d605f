/* The life of a software NPU. pc.c runs its jobs. */
#include <stdlib.h>
#include <unistd.h>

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
        long processors = sysconf(_SC_NPROCESSORS_ONLN);
        model->options.threads = (unsigned)RKRE_MAX(processors, 1);
    }
    if (choose_vectors(model, err) < 0 || rkre_settings_prepare(model, err) < 0) {
        rkre_model_free(model);
        return NULL;
    }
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

void rkre_model_kick(rkre_model *model, const rkre_bus *bus, const rkre_kick *kick,
                     rkre_kick_result *result)
{
    *result = (rkre_kick_result){.end = RKRE_KICK_DONE};
    rkre_exec job = {.model = model, .bus = bus, .kick = kick, .result = result};
    job.work_left = model->options.max_work;
    if (check_chip(&job) < 0)
        return;
    job.core = &model->cores[kick->core];
    if (wake_core(&job) < 0)
        return;
    rkre_regfile_start_job(&job.core->regs, model->soc);
    rkre_pc_run(&job);
}

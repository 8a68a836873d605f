#include "lib/workspace.h"

#include <stdlib.h>

#include "synth/gemm/traffic.h"

/* The buffers that are the workspace's own. */
static const rkre_operand_id OWN[] = {RKRE_OPERAND_A, RKRE_OPERAND_C, RKRE_OPERAND_RESIDUAL,
                                      RKRE_OPERAND_SCRATCH};

static int reserve(rkre_workspace *space, rkre_bo **bo, uint64_t size, rkre_error *err)
{
    if (size == 0 || (*bo && (*bo)->size >= size))
        return 0;
    rkre_bo_free(*bo);
    /* Some slack, so that a growing M does not cost a new buffer each time. */
    *bo = rkre_bo_create(space->device, size + size / 4, space->domain, err);
    return *bo ? 0 : -1;
}

static uint64_t program_bytes(const rkre_workspace *space)
{
    return rkre_emitter_words(space->emitter, &space->plan) * sizeof(uint64_t);
}

static int list_tasks(rkre_workspace *space, rkre_error *err)
{
    if (!RKRE_RESERVE(space->tasks, space->task_capacity, space->plan.tile_count))
        return rkre_fail_memory(err);
    for (size_t i = 0, word = 0; i < space->plan.tile_count; i++) {
        const rkre_task_shape *shape = rkre_emitter_shape(space->emitter, &space->plan.tiles[i]);
        space->tasks[i] = (rkre_job_task){
            .bo = space->regcmd,
            .offset = word * sizeof(uint64_t),
            .amount = shape->body_words,
            .enable_mask = shape->enable_mask,
            .int_mask = RKRE_INT_DPU,
        };
        word += shape->stride;
    }
    return 0;
}

static int make_plan(rkre_workspace *space, rkre_request request, rkre_error *err)
{
    rkre_gemm_traffic traffic;
    if (!space->emitter &&
        !(space->emitter = rkre_emitter_create(rkre_device_about(space->device)->dict, err)))
        return -1;
    if ((request.least_traffic &&
         rkre_gemm_least_traffic(space->emitter, &request, true, &traffic, err) < 0) ||
        rkre_plan_make(&space->plan, &request, err) < 0)
        return -1;
    return rkre_emitter_prepare(space->emitter, &space->plan, err);
}

static rkre_addresses addresses_of(const rkre_workspace *space, const rkre_work *work)
{
    rkre_addresses at = {.regcmd = space->regcmd->address};
    for (int operand = 0; operand < RKRE_OPERANDS; operand++)
        at.operands[operand] = space->buffers[operand] ? space->buffers[operand]->address : 0;
    at.operands[RKRE_OPERAND_B] = work->b_address;
    at.operands[RKRE_OPERAND_BIAS] = work->bias_address;
    return at;
}

static int emit_program(rkre_workspace *space, const rkre_work *work, rkre_error *err)
{
    const rkre_plan *plan = &space->plan;
    space->emitted = false;
    if (make_plan(space, work->request, err) < 0 ||
        reserve(space, &space->regcmd, program_bytes(space), err) < 0 || list_tasks(space, err) < 0)
        return -1;
    for (size_t i = 0; i < RKRE_COUNT(OWN); i++)
        if (reserve(space, &space->buffers[OWN[i]], plan->bytes[OWN[i]], err) < 0)
            return -1;
    space->addresses = addresses_of(space, work);
    if (rkre_emit(space->emitter, plan, &space->addresses, (uint64_t *)space->regcmd->bytes, err) <
        0)
        return -1;
    space->kind = work->kind;
    space->emitted = true;
    return 0;
}

static bool holds_program(const rkre_workspace *space, const rkre_work *work)
{
    const rkre_request *last = &space->plan.request, *next = &work->request;
    return space->emitted && space->kind == work->kind && last->m == next->m &&
           last->k == next->k && last->n == next->n && last->y.size == next->y.size &&
           last->x.size == next->x.size && last->in == next->in &&
           last->cut.slices == next->cut.slices && last->fused.residual == next->fused.residual;
}

static int prepare_program(rkre_workspace *space, const rkre_work *work, rkre_error *err)
{
    if (!holds_program(space, work))
        return emit_program(space, work, err);
    rkre_addresses moved = addresses_of(space, work);
    rkre_emit_move(space->emitter, &space->plan, &space->addresses, &moved,
                   (uint64_t *)space->regcmd->bytes);
    space->addresses = moved;
    return 0;
}

static int run_job(rkre_workspace *space, rkre_error *err)
{
    rkre_bo *outputs[] = {space->buffers[RKRE_OPERAND_C], space->buffers[RKRE_OPERAND_SCRATCH]};
    rkre_job job = {
        .any_core = rkre_plan_suits_any_core(&space->plan),
        .pingpong = !rkre_plan_loads_tables(&space->plan),
        .domain = space->domain,
        .outputs = outputs,
        .output_count = space->plan.bytes[RKRE_OPERAND_SCRATCH] ? 2 : 1,
    };
    for (uint32_t core = 0; core < space->plan.cores; core++) {
        size_t first;
        job.cores[core].count = rkre_plan_core_tasks(&space->plan, core, &first);
        job.cores[core].tasks = space->tasks + first;
    }
    rkre_job_result result;
    if (rkre_device_run(space->device, &job, &result, err) < 0)
        return -1;
    if (result.end != RKRE_JOB_DONE)
        return rkre_fail(err, "the NPU did not finish the %s: %s", space->plan.request.op->noun,
                         result.reason);
    return 0;
}

int rkre_workspace_run(rkre_workspace *space, const rkre_work *work, rkre_error *err)
{
    const rkre_plan *plan = &space->plan;
    if (prepare_program(space, work, err) < 0)
        return -1;
    /* What the NPU writes is cleaned too, or the cache could write old lines over it. */
    for (size_t i = 0; i < RKRE_COUNT(OWN); i++) {
        rkre_bo *bo = space->buffers[OWN[i]];
        uint64_t size = plan->bytes[OWN[i]];
        if (size && OWN[i] != RKRE_OPERAND_C && OWN[i] != RKRE_OPERAND_SCRATCH)
            rkre_plan_lay_out(plan, OWN[i], work->operands.dense[OWN[i]], bo->bytes);
        if (size && rkre_bo_to_device(bo, 0, size, err) < 0)
            return -1;
    }
    rkre_bo *c = space->buffers[RKRE_OPERAND_C];
    if (rkre_bo_to_device(space->regcmd, 0, program_bytes(space), err) < 0 ||
        run_job(space, err) < 0 || rkre_bo_from_device(c, 0, plan->bytes[RKRE_OPERAND_C], err) < 0)
        return -1;
    return rkre_plan_read_back(plan, &work->operands, c->bytes,
                               work->operands.dense[RKRE_OPERAND_C], err);
}

void rkre_workspace_free(rkre_workspace *space)
{
    rkre_emitter_free(space->emitter);
    for (int operand = 0; operand < RKRE_OPERANDS; operand++)
        rkre_bo_free(space->buffers[operand]);
    rkre_bo_free(space->regcmd);
    rkre_plan_free(&space->plan);
    free(space->tasks);
    *space = (rkre_workspace){0};
}

#include "lib/workspace.h"

#include <stdlib.h>

#include "core/util.h"

static int reserve(rkre_workspace *space, rkre_bo **bo, uint64_t size, rkre_error *err)
{
    if (*bo && (*bo)->size >= size)
        return 0;
    rkre_bo_free(*bo);
    /* Some slack, so that a growing M does not cost a new buffer each time. */
    *bo = rkre_bo_create(space->device, size + size / 4, space->domain, err);
    return *bo ? 0 : -1;
}

static uint64_t task_bytes(const rkre_workspace *space)
{
    return rkre_task_stride(space->formulas) * sizeof(uint64_t);
}

static int list_tasks(rkre_workspace *space, rkre_error *err)
{
    if (!RKRE_RESERVE(space->tasks, space->task_capacity, space->plan.tile_count))
        return rkre_fail_memory(err);
    for (size_t i = 0; i < space->plan.tile_count; i++)
        space->tasks[i] = (rkre_job_task){
            .bo = space->regcmd,
            .offset = i * task_bytes(space),
            .amount = space->formulas->order_count,
            .enable_mask = space->formulas->enable_mask,
            .int_mask = RKRE_INT_DPU,
        };
    return 0;
}

static int emit_program(rkre_workspace *space, const rkre_request *gemm, uint32_t b_address,
                        rkre_error *err)
{
    const rkre_plan *plan = &space->plan;
    rkre_emitter **emitter = &space->emitters[gemm->in];
    space->emitted = false;
    if (rkre_plan_make(&space->plan, gemm, err) < 0 ||
        (!*emitter && !(*emitter = rkre_emitter_create(space->formulas, plan, err))) ||
        reserve(space, &space->a, plan->bytes[RKRE_OPERAND_A], err) < 0 ||
        reserve(space, &space->c, plan->bytes[RKRE_OPERAND_C], err) < 0 ||
        reserve(space, &space->regcmd, plan->tile_count * task_bytes(space), err) < 0 ||
        list_tasks(space, err) < 0)
        return -1;
    space->addresses = (rkre_addresses){
        .regcmd = space->regcmd->address,
        .operands = {space->a->address, b_address, space->c->address},
    };
    if (rkre_emit(*emitter, plan, &space->addresses, (uint64_t *)space->regcmd->bytes, err) < 0)
        return -1;
    space->emitted = true;
    return 0;
}

static int prepare_program(rkre_workspace *space, const rkre_request *gemm, uint32_t b_address,
                           rkre_error *err)
{
    const rkre_request *last = &space->plan.request;
    if (!space->emitted || last->m != gemm->m || last->k != gemm->k || last->n != gemm->n ||
        last->in != gemm->in)
        return emit_program(space, gemm, b_address, err);
    rkre_addresses moved = space->addresses;
    moved.operands[RKRE_OPERAND_B] = b_address;
    rkre_emit_move(space->emitters[gemm->in], &space->addresses, &moved,
                   (uint64_t *)space->regcmd->bytes, space->plan.tile_count);
    space->addresses = moved;
    return 0;
}

static int run_job(rkre_workspace *space, rkre_error *err)
{
    rkre_job job = {
        .any_core = space->plan.cores == 1,
        .pingpong = true,
        .domain = space->domain,
        .outputs = &space->c,
        .output_count = 1,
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
        return rkre_fail(err, "the NPU did not finish the product: %s", result.reason);
    return 0;
}

int rkre_workspace_run(rkre_workspace *space, const rkre_request *gemm, uint32_t b_address,
                       const void *a, void *c, rkre_error *err)
{
    if (prepare_program(space, gemm, b_address, err) < 0)
        return -1;
    uint64_t c_bytes = space->plan.bytes[RKRE_OPERAND_C];
    gemm->op->lay_out(gemm, RKRE_OPERAND_A, a, space->a->bytes);
    /* C is cleaned too, or the cache could write old lines over the NPU's. */
    if (rkre_bo_to_device(space->regcmd, 0, space->plan.tile_count * task_bytes(space), err) < 0 ||
        rkre_bo_to_device(space->a, 0, space->plan.bytes[RKRE_OPERAND_A], err) < 0 ||
        rkre_bo_to_device(space->c, 0, c_bytes, err) < 0 || run_job(space, err) < 0 ||
        rkre_bo_from_device(space->c, 0, c_bytes, err) < 0)
        return -1;
    gemm->op->read_back(gemm, space->c->bytes, c);
    return 0;
}

void rkre_workspace_free(rkre_workspace *space)
{
    for (size_t i = 0; i < RKRE_COUNT(space->emitters); i++)
        rkre_emitter_free(space->emitters[i]);
    rkre_bo_free(space->a);
    rkre_bo_free(space->c);
    rkre_bo_free(space->regcmd);
    rkre_plan_free(&space->plan);
    free(space->tasks);
    *space = (rkre_workspace){0};
}

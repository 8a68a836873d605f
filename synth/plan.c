#include "synth/plan.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/util.h"
#include "synth/op.h"

/* One IOMMU domain, less room for the program. */
#define MAX_OPERAND_BYTES ((UINT64_C(4096) - 512) << 20)

static const struct {
    const char *name, *text;
} reasons[] = {
    {"padded", "K or N is padded with zeros to what the NPU takes"},
    {"sliced", "K is cut into slices, whose products the CPU adds up"},
    {"type", "the vendor has no product of these types"},
    {"cores", "the vendor runs a product on one core"},
    {"vendor-overflows", "the vendor's program overflows the field for a tile's rows"},
    {"vendor-crashes", "the vendor's runtime crashes on this shape"},
    {"vendor-stale-weights", "the vendor's program reuses the weights of other columns"},
};

const char *rkre_plan_reason_name(uint32_t reason)
{
    return reasons[__builtin_ctz(reason)].name;
}

const char *rkre_plan_reason_text(uint32_t reason)
{
    return reasons[__builtin_ctz(reason)].text;
}

int rkre_plan_make(rkre_plan *plan, const rkre_request *request, rkre_error *err)
{
    const rkre_soc *soc = request->soc;
    if (request->cores > soc->cores)
        return rkre_fail(err, "the %s has %u core%s", soc->title, soc->cores,
                         soc->cores > 1 ? "s" : "");
    if (request->out == RKRE_INT8 &&
        (request->scale < 1 || request->scale > RKRE_REQUEST_MAX_SCALE || request->shift < 0 ||
         request->shift > RKRE_REQUEST_MAX_SHIFT))
        return rkre_fail(err, "int8 output needs a scale of 1 to %d and a shift of 0 to %d",
                         RKRE_REQUEST_MAX_SCALE, RKRE_REQUEST_MAX_SHIFT);
    plan->request = *request;
    plan->cores = RKRE_MAX(request->cores, 1);
    plan->slices = 1;
    plan->tile_count = plan->reasons = 0;
    memset(plan->bytes, 0, sizeof plan->bytes);
    return request->op->plan(plan, err);
}

void rkre_plan_free(rkre_plan *plan)
{
    free(plan->tiles);
    *plan = (rkre_plan){0};
}

int rkre_plan_check_room(const rkre_plan *plan, const char *advice, rkre_error *err)
{
    uint64_t total = 0;
    for (int operand = 0; operand < RKRE_OPERANDS; operand++)
        total += plan->bytes[operand];
    if (total <= MAX_OPERAND_BYTES)
        return 0;
    return rkre_fail(err,
                     "A, B and C take %" PRIu64 " MiB, and one job has addresses for %" PRIu64
                     " MiB of operands; %s",
                     rkre_ceil_div(total, 1 << 20), MAX_OPERAND_BYTES >> 20, advice);
}

rkre_tile *rkre_plan_add(rkre_plan *plan, const char *advice, rkre_error *err)
{
    if (plan->tile_count == RKRE_PLAN_MAX_TASKS)
        rkre_error_set(err, "the %s needs more than %d tasks; %s", plan->request.op->noun,
                       RKRE_PLAN_MAX_TASKS, advice);
    else if (plan->tile_count == plan->tile_capacity &&
             !RKRE_RESERVE(plan->tiles, plan->tile_capacity, plan->tile_count + 1))
        (void)rkre_fail_memory(err);
    else
        return &plan->tiles[plan->tile_count++];
    return NULL;
}

size_t rkre_plan_core_tasks(const rkre_plan *plan, uint32_t core, size_t *first)
{
    size_t count = 0;
    *first = 0;
    for (size_t i = 0; i < plan->tile_count; i++) {
        *first += plan->tiles[i].core < core;
        count += plan->tiles[i].core == core;
    }
    return count;
}

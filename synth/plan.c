#include "synth/plan.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/output.h"
#include "core/util.h"
#include "synth/dpu/dpu.h"
#include "synth/dpu/fused.h"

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
    {"operator", "no runtime compiles this operator; its formulas follow the vendor's layers"},
    {"fused", "the vendor's products have no stages behind them"},
    {"stages-on-cpu", "the fused stages need whole sums, so the CPU applies them to the slices"},
    {"traffic", "another plan moves fewer bytes than the vendor's"},
    {"convolves", "the PPU cannot average this window, so a convolution does"},
    {"chip", "no runtime up to 1.6.0 knows this chip; the formulas follow the vendor's 1x1 layers"},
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
                         rkre_plural(soc->cores));
    if (request->out == RKRE_INT8 &&
        (request->scale < 1 || request->scale > RKRE_REQUEST_MAX_SCALE || request->shift < 0 ||
         request->shift > RKRE_REQUEST_MAX_SHIFT))
        return rkre_fail(err, "int8 output needs a scale of 1 to %d and a shift of 0 to %d",
                         RKRE_REQUEST_MAX_SCALE, RKRE_REQUEST_MAX_SHIFT);
    bool fuses = rkre_fuses(&request->fused);
    if (rkre_activation_check(&request->fused.activation, err) < 0 ||
        (fuses && rkre_dpu_check(request, err) < 0))
        return -1;
    plan->request = *request;
    plan->signature = request->op->signature;
    plan->form_count = 1;
    plan->forms[0].purpose = NULL;
    plan->forms[0].has_head = true;
    plan->forms[0].has_dpu = plan->forms[0].loads_tables = false;
    plan->cores = RKRE_MAX(request->cores, 1);
    plan->slices = 1;
    plan->ragged = false;
    plan->tile_count = plan->reasons = 0;
    memset(plan->bytes, 0, sizeof plan->bytes);
    if (request->op->plan(plan, err) < 0)
        return -1;
    if (!fuses && plan->signature)
        return 0;
    if (!(plan->reasons & RKRE_PLAN_OPERATOR))
        plan->reasons |= RKRE_PLAN_FUSED;
    if (plan->slices == 1)
        return rkre_dpu_plan(plan, err);
    plan->reasons |= RKRE_PLAN_STAGES_ON_CPU;
    return 0;
}

void rkre_plan_lay_out(const rkre_plan *plan, rkre_operand_id operand, const void *dense,
                       void *device)
{
    if (operand < RKRE_OPERAND_C)
        plan->request.op->lay_out(&plan->request, operand, dense, device);
    else
        rkre_dpu_lay_out(plan, operand, dense, device);
}

int rkre_plan_read_back(const rkre_plan *plan, const rkre_operands *operands, const void *device,
                        void *dense, rkre_error *err)
{
    const rkre_request *request = &plan->request;
    if (!(plan->reasons & RKRE_PLAN_STAGES_ON_CPU)) {
        request->op->read_back(request, device, dense);
        return 0;
    }
    rkre_request plain = *request;
    plain.out = rkre_sum_type(request->in);
    uint64_t count = rkre_operand_shape(request, RKRE_OPERAND_C).count;
    void *sums = calloc(count, rkre_dense_bytes(plain.out));
    if (!sums)
        return rkre_fail_memory(err);
    request->op->read_back(&plain, device, sums);
    rkre_finisher finisher = rkre_finisher_of(request, operands);
    for (uint64_t i = 0; i < count; i++)
        rkre_finish(&finisher, i, rkre_dtype_load(plain.out, sums, i), dense, i);
    free(sums);
    return 0;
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

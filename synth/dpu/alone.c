/* The operators that the DPU computes with no convolution before it: add, mul and activation. */
#include "synth/cube.h"
#include "synth/dpu/dpu.h"

/* Channels, rows and columns of a task. Much wider rows end wrong on a board. */
static const uint32_t MOST[3] = {8192, 8192, 4096};

static rkre_operation_code operation_of(const rkre_request *request)
{
    if (request->op == &rkre_op_activation)
        return RKRE_OPERATION_NONE;
    return request->op == &rkre_op_add ? RKRE_OPERATION_ADD : RKRE_OPERATION_MULTIPLY;
}

static int check_request(const rkre_request *request, rkre_error *err)
{
    const rkre_fused *fused = &request->fused;
    if (fused->scales || fused->residual)
        return rkre_fail(err, "scales and a residual fuse into a GEMM or a convolution alone");
    if (operation_of(request) && fused->bias)
        return rkre_fail(err, "the %s takes no bias; give it a B of one value for each channel",
                         request->op->noun);
    if (!operation_of(request) && !fused->activation.function)
        return rkre_fail(err, "the activation needs a function or a table");
    return rkre_cube_check(request, err) < 0 ? -1 : rkre_dpu_check(request, err);
}

static int plan_alone(rkre_plan *plan, rkre_error *err)
{
    const rkre_request *request = &plan->request;
    if (check_request(request, err) < 0)
        return -1;
    for (int operand = 0; operand <= RKRE_OPERAND_C; operand++) {
        if (!rkre_operand_shape(request, operand).rank)
            continue;
        rkre_cube cube = rkre_cube_operand(request, operand);
        plan->bytes[operand] = rkre_cube_bytes(&cube);
    }
    rkre_cube input = rkre_cube_operand(request, RKRE_OPERAND_A);
    plan->reasons = RKRE_PLAN_OPERATOR;
    plan->result = (rkre_result_map){input.pixels, request->x.size, input.lanes,
                                     .operation = operation_of(request)};
    const uint32_t size[3] = {request->n, request->y.size, request->x.size};
    rkre_box shares[RKRE_MAX_CORES];
    plan->cores = rkre_box_share(size, input.lanes, false, plan->cores, shares);
    for (uint32_t core = 0; core < plan->cores; core++)
        if (rkre_box_cut(plan, core, &shares[core], MOST, err) < 0)
            return -1;
    return 0;
}

static int reference(const rkre_request *request, const rkre_operands *operands, double *sums,
                     rkre_error *err)
{
    (void)err;
    const void *a = operands->dense[RKRE_OPERAND_A], *b = operands->dense[RKRE_OPERAND_B];
    uint64_t pixels = (uint64_t)request->y.size * request->x.size;
    rkre_operation_code operation = operation_of(request);
    for (uint64_t i = 0; i < pixels * request->n; i++) {
        sums[i] = rkre_dtype_load(request->in, a, i);
        if (operation == RKRE_OPERATION_NONE)
            continue;
        double other = rkre_dtype_load(request->in, b, request->b_per_channel ? i / pixels : i);
        sums[i] = operation == RKRE_OPERATION_ADD ? sums[i] + other : sums[i] * other;
    }
    return 0;
}

static const rkre_op_words WORDS = RKRE_CUBE_WORDS(rkre_cube_operand_words);

#define TENSOR                                                                                     \
    {                                                                                              \
        RKRE_AXIS_C, RKRE_AXIS_H, RKRE_AXIS_W                                                      \
    }
#define ALONE                                                                                      \
    .keeps_type = true, .plan = plan_alone, .lay_out = rkre_cube_lay_out,                          \
    .read_back = rkre_cube_read_back, .reference = reference, .words = &WORDS

const rkre_op rkre_op_add = {"add", "sum", .operands = {TENSOR, TENSOR, TENSOR}, ALONE};
const rkre_op rkre_op_mul = {"mul", "product", .operands = {TENSOR, TENSOR, TENSOR}, ALONE};
const rkre_op rkre_op_activation = {"activation", "activation",
                                    .operands = {TENSOR, {RKRE_NO_AXIS}, TENSOR}, ALONE};

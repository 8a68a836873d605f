/* Gives a plan's tiles their stages. The order of those is fixed: BS, BN, EW, the tables, and the
 * output converter. What does not fit that order takes further passes, through fp32 in the scratch
 * buffer, as in the vendor's SiLU and GELU layers. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "synth/dpu/dpu.h"
#include "synth/dpu/gains.h"

/* dict/doc/dpu.md says what each means. The inputs are the members of an rkre_tile_window. */
/* clang-format off */
#define CONSTANTS(X)                                                                               \
    X(alone) X(depthwise) X(dtype) X(bits) X(out_type) X(out_bits) X(group) X(row) X(surface)      \
    X(out_row_atoms) X(bias) X(scales) X(bs_scale) X(bs_shift) X(bn_scale) X(operation)            \
    X(operand_bits) X(operand_per_channel) X(operand_scale) X(operand_shift) X(operand_offset)     \
    X(relu) X(ceiling) X(looks_up) X(table_start) X(first_step) X(second_step) X(slope)            \
    X(slope_shift) X(minus_exp) X(out_scale) X(out_shift) X(out_offset)
/* clang-format on */

#define INDEX(name) DPU_##name,
enum {
    CONSTANTS(INDEX) CONSTANT_COUNT
};
_Static_assert((int)CONSTANT_COUNT <= RKRE_PLAN_MAX_CONSTANTS, "a plan holds them");

#define NAME(name) #name,
static const char *const VARIABLES[] = {"tile_n", "n0",    "tile_w",
                                        "tile_h", "pixel", CONSTANTS(NAME)};

const rkre_signature rkre_dpu_signature = {
    .name = "dpu",
    .title = "DPU",
    .variables = VARIABLES,
    .variable_count = RKRE_COUNT(VARIABLES),
    .input_count = sizeof(rkre_tile_window) / sizeof(int32_t),
};

enum {
    MAX_MINUS_EXP = 15,
    MAX_SLOPE_SHIFT = 31,
    LARGEST_FP16 = 65504,
};

/* With the rounding of the result, that stays within two steps of int8. */
#define TABLE_ERROR_STEPS 1.25

int rkre_dpu_check(const rkre_request *request, rkre_error *err)
{
    const rkre_fused *fused = &request->fused;
    const rkre_activation *activation = &fused->activation;
    bool is_int8 = request->out == RKRE_INT8;
    if (!rkre_soc_has(request->soc, RKRE_TRAIT_STAGES))
        return rkre_fail(err, "no formulas for the DPU's stages are known for the %s",
                         request->soc->title);
    if (request->in != RKRE_FP16 && request->in != RKRE_INT8)
        return rkre_fail(err, "fused stages are known for fp16 and int8, not %s",
                         rkre_dtype_name(request->in));
    if (!is_int8 && (fused->scales || activation->in_step != 0 || activation->out_step != 0))
        return rkre_fail(err, "scales and steps need an int8 result, not %s",
                         rkre_dtype_name(request->out));
    if (request->out == RKRE_INT32 && activation->function &&
        (rkre_activation_needs_table(activation) || isfinite(activation->function->ceiling)))
        return rkre_fail(err, "%s needs an int8 result, as int32 sums stand for no real numbers",
                         activation->function->name);
    for (uint32_t n = 0; fused->scales && n < request->n; n++)
        if (!isfinite(fused->scales[n]))
            return rkre_fail(err, "the scale of channel %u is %g", n, fused->scales[n]);
    if (is_int8 && rkre_dpu_top_scale(request) > RKRE_REQUEST_MAX_SCALE)
        return rkre_fail(err, "a channel's whole scale must not pass %d", RKRE_REQUEST_MAX_SCALE);
    return 0;
}

/* A pass from one cube of the scratch buffer to the same, which does nothing yet. */
static rkre_form *add_pass(rkre_plan *plan, const char *purpose, rkre_dtype type)
{
    rkre_form *form = &plan->forms[plan->form_count++];
    *form = (rkre_form){.purpose = purpose, .has_dpu = true};
    for (int operand = 0; operand < RKRE_OPERANDS; operand++)
        form->buffers[operand] = RKRE_NO_OPERAND;
    form->buffers[RKRE_OPERAND_A] = form->buffers[RKRE_OPERAND_C] = RKRE_OPERAND_SCRATCH;
    int64_t *set = form->constants;
    set[DPU_alone] = set[DPU_operand_scale] = set[DPU_out_scale] = 1;
    set[DPU_dtype] = set[DPU_out_type] = type;
    set[DPU_bits] = set[DPU_out_bits] = rkre_dtype_bits(type);
    set[DPU_group] = RKRE_DPU_ATOM / (int64_t)rkre_dense_bytes(type);
    set[DPU_row] = plan->result.row;
    set[DPU_surface] = rkre_dpu_cube(plan, type).surface;
    return form;
}

static void write_to(const rkre_plan *plan, rkre_form *form, rkre_operand_id buffer)
{
    rkre_dtype type = rkre_operand_type(&plan->request, buffer);
    int64_t *set = form->constants;
    form->buffers[RKRE_OPERAND_C] = buffer;
    set[DPU_out_type] = type;
    set[DPU_out_bits] = rkre_dtype_bits(type);
    set[DPU_group] = RKRE_MAX(set[DPU_group], RKRE_DPU_ATOM / (int64_t)rkre_dense_bytes(type));
    set[DPU_out_row_atoms] = buffer == RKRE_OPERAND_C ? plan->result.row_major_atoms : 0;
}

/* The operator's own tasks, with all that comes before the activation. */
static rkre_form *add_first_pass(rkre_plan *plan)
{
    const rkre_request *request = &plan->request;
    const rkre_result_map *result = &plan->result;
    plan->form_count = 0;
    rkre_form *form = add_pass(plan, NULL, request->in);
    int64_t *set = form->constants;
    form->has_head = plan->signature != NULL;
    form->buffers[RKRE_OPERAND_A] = form->has_head ? RKRE_NO_OPERAND : RKRE_OPERAND_A;
    set[DPU_alone] = !form->has_head;
    set[DPU_depthwise] = result->depthwise;
    set[DPU_group] = result->group;
    set[DPU_bias] = request->fused.bias || request->fused.scales;
    set[DPU_scales] = request->fused.scales != NULL;
    if (set[DPU_bias]) {
        form->buffers[RKRE_OPERAND_BIAS] = RKRE_OPERAND_BIAS;
        plan->bytes[RKRE_OPERAND_BIAS] = rkre_dpu_bias_bytes(request);
    }
    set[DPU_operation] = request->fused.residual ? RKRE_OPERATION_ADD : result->operation;
    if (!set[DPU_operation])
        return form;
    rkre_operand_id operand = request->fused.residual ? RKRE_OPERAND_RESIDUAL : RKRE_OPERAND_B;
    form->buffers[RKRE_OPERAND_B] = operand;
    set[DPU_operand_bits] = rkre_dtype_bits(rkre_operand_type(request, operand));
    set[DPU_operand_per_channel] = request->b_per_channel;
    if (request->fused.residual) {
        form->buffers[RKRE_OPERAND_A] = operand; /* the main reader fetches half of it */
        rkre_cube cube = rkre_dpu_cube(plan, request->out);
        plan->bytes[operand] = rkre_cube_bytes(&cube);
    }
    return form;
}

static void set_fixed(int64_t *set, int multiplier, int shift, double value)
{
    rkre_fixed fixed = rkre_fixed_of(value);
    set[multiplier] = fixed.multiplier;
    set[shift] = fixed.shift;
}

static int set_int8_gains(const rkre_plan *plan, int64_t *set, rkre_error *err)
{
    const rkre_request *request = &plan->request;
    set[DPU_out_offset] = request->offset;
    set[DPU_out_scale] = request->scale;
    set[DPU_out_shift] = request->shift;
    if (!rkre_dpu_prescales(request))
        return 0;
    double gain = rkre_dpu_gain(plan), top = rkre_dpu_top_scale(request);
    set_fixed(set, DPU_bs_scale, DPU_bs_shift, top * gain);
    set[DPU_bs_scale] = RKRE_MAX(set[DPU_bs_scale], 1);
    if (request->fused.residual) {
        set_fixed(set, DPU_operand_scale, DPU_operand_shift, gain);
        set[DPU_operand_offset] = -request->offset;
    } else if (set[DPU_operation] == RKRE_OPERATION_ADD) {
        set_fixed(set, DPU_operand_scale, DPU_operand_shift, top * gain);
    }
    const rkre_activation *activation = &request->fused.activation;
    set_fixed(set, DPU_out_scale, DPU_out_shift,
              rkre_activation_needs_table(activation)
                  ? ldexp(1 / rkre_activation_out_step(activation), -plan->tables.exponent)
                  : 1 / gain);
    return rkre_dpu_check_scales(plan, err);
}

static void set_relu(const rkre_plan *plan, int64_t *set)
{
    const rkre_activation *activation = &plan->request.fused.activation;
    double ceiling = activation->function->ceiling;
    set[DPU_relu] = 1;
    if (isfinite(ceiling) && rkre_is_float(plan->request.in)) {
        set[DPU_ceiling] = rkre_fp32_bits((float)ceiling);
    } else if (isfinite(ceiling)) {
        ceiling *= rkre_dpu_gain(plan) / rkre_activation_in_step(activation);
        set[DPU_ceiling] = (int64_t)fmin(fmax(nearbyint(ceiling), 1), INT32_MAX);
    }
}

static int make_tables(rkre_plan *plan, rkre_error *err)
{
    const rkre_request *request = &plan->request;
    const rkre_activation *activation = &request->fused.activation;
    if (request->fused.tables) {
        plan->tables = *request->fused.tables;
        return 0;
    }
    rkre_table_limits limits = {LARGEST_FP16, true, -INFINITY, INFINITY, 0};
    if (request->out == RKRE_INT8) {
        double step = rkre_activation_out_step(activation), scale = rkre_dpu_top_scale(request);
        limits = (rkre_table_limits){
            .gain = INT16_MAX / rkre_activation_in_step(activation) / fmax(scale, 1),
            .low = 4 * INT8_MIN * step,
            .high = 4 * INT8_MAX * step,
            .error = TABLE_ERROR_STEPS * step,
        };
    }
    return rkre_table_pair_make(&plan->tables, activation, &limits, err);
}

static void set_tables(const rkre_plan *plan, int64_t *set)
{
    const rkre_table_pair *tables = &plan->tables;
    set[DPU_looks_up] = 1;
    set[DPU_table_start] = tables->start;
    set[DPU_first_step] = tables->steps[0];
    set[DPU_second_step] = tables->steps[1];
    set[DPU_slope_shift] = RKRE_MIN(rkre_fixed_of(tables->slope).shift, MAX_SLOPE_SHIFT);
    set[DPU_slope] = (int64_t)nearbyint(ldexp(tables->slope, (int)set[DPU_slope_shift]));
    if (rkre_is_float(plan->request.in))
        set[DPU_bn_scale] = rkre_fp16_from_float((float)tables->gain);
}

/* The vendor's task for this copies an atom, and each core's does so in a place of its own. */
static void add_loading(rkre_plan *plan)
{
    rkre_form *form = add_pass(plan, "loads the tables", RKRE_INT8);
    form->loads_tables = true;
    form->constants[DPU_row] = form->constants[DPU_surface] = 1;
}

/* The tables give integers. MINUS_EXP can scale those that are positive on their way to fp16. */
static void add_real_passes(rkre_plan *plan, rkre_form *first)
{
    const rkre_table_pair *tables = &plan->tables;
    rkre_form *looking = first;
    if (first->constants[DPU_operation]) {
        /* BN scales for the tables before EW adds, and EW cannot scale its operand to match. */
        write_to(plan, first, RKRE_OPERAND_SCRATCH);
        looking = add_pass(plan, "looks up", RKRE_FP32);
    }
    set_tables(plan, looking->constants);
    if (looking == first && plan->request.out == RKRE_FP16 && tables->positive &&
        tables->exponent >= 0 && tables->exponent <= MAX_MINUS_EXP) {
        looking->constants[DPU_minus_exp] = tables->exponent;
        return;
    }
    write_to(plan, looking, RKRE_OPERAND_SCRATCH);
    rkre_cube cube = rkre_dpu_cube(plan, RKRE_FP32);
    plan->bytes[RKRE_OPERAND_SCRATCH] = rkre_cube_bytes(&cube);

    rkre_form *last = add_pass(plan, "scales", RKRE_FP32);
    int32_t half = tables->exponent / 2;
    write_to(plan, last, RKRE_OPERAND_C);
    last->constants[DPU_bs_scale] = rkre_fp16_from_float(ldexpf(1, -half));
    last->constants[DPU_bn_scale] = rkre_fp16_from_float(ldexpf(1, half - tables->exponent));
    if (plan->request.out == RKRE_FP16)
        last->buffers[RKRE_OPERAND_B] = RKRE_OPERAND_SCRATCH; /* EW's reader fetches half of it */
}

static int add_task(rkre_plan *plan, rkre_tile tile, size_t form, rkre_error *err)
{
    rkre_tile *added = rkre_plan_add(plan, "split it", err);
    if (!added)
        return -1;
    *added = tile;
    added->form = (uint32_t)form;
    return 0;
}

/* A core takes all its tiles through one pass after another, and loads its tables just in time. */
static int add_core(rkre_plan *plan, const rkre_tile *tiles, size_t count, rkre_error *err)
{
    size_t loading = plan->form_count - 1;
    int32_t atom = (int32_t)(plan->bytes[RKRE_OPERAND_SCRATCH] / RKRE_DPU_ATOM - 1 - tiles->core);
    rkre_tile load = {.core = tiles->core, .window = {RKRE_DPU_ATOM, 0, 1, 1, atom}};
    for (size_t form = 0; form < loading; form++) {
        if (plan->forms[form].constants[DPU_looks_up] && add_task(plan, load, loading, err) < 0)
            return -1;
        for (size_t i = 0; i < count; i++)
            if (add_task(plan, tiles[i], form, err) < 0)
                return -1;
    }
    return 0;
}

static int add_tasks(rkre_plan *plan, rkre_error *err)
{
    rkre_tile *tiles = plan->tiles;
    size_t count = plan->tile_count;
    int result = 0;
    plan->tiles = NULL;
    plan->tile_count = plan->tile_capacity = 0;
    for (size_t first = 0, end = 0; result == 0 && first < count; first = end) {
        while (end < count && tiles[end].core == tiles[first].core)
            end++;
        result = add_core(plan, tiles + first, end - first, err);
    }
    free(tiles);
    return result;
}

int rkre_dpu_plan(rkre_plan *plan, rkre_error *err)
{
    const rkre_request *request = &plan->request;
    bool looks_up = rkre_activation_needs_table(&request->fused.activation);
    rkre_form *first = add_first_pass(plan);
    write_to(plan, first, RKRE_OPERAND_C);
    if ((looks_up && make_tables(plan, err) < 0) ||
        (request->out == RKRE_INT8 && set_int8_gains(plan, first->constants, err) < 0))
        return -1;
    if (!looks_up) {
        if (request->fused.activation.function)
            set_relu(plan, first->constants);
        return rkre_plan_check_room(plan, "split it", err);
    }
    if (rkre_is_float(request->in))
        add_real_passes(plan, first);
    else
        set_tables(plan, first->constants);
    add_loading(plan);
    plan->bytes[RKRE_OPERAND_SCRATCH] += (uint64_t)plan->cores * RKRE_DPU_ATOM;
    return rkre_plan_check_room(plan, "split it", err) < 0 ? -1 : add_tasks(plan, err);
}

#include "decode/operation/stages.h"

#include <math.h>
#include <string.h>

#include "core/util.h"

enum {
    EW_PER_CHANNEL = 0,
    EW_PER_PIXEL = 2,
    EW_16_BITS = 2,
    EW_CONSTANTS = 8,
};

typedef struct stage_reader {
    const rkre_step *step;
    const rkre_fields *f;
    rkre_dpu_stages *stages;
    rkre_dpu_ops *terms;
    rkre_dpu_op_stage stage;
} stage_reader;

/* BS and BN share a format. */
typedef struct channel_stage {
    const rkre_field *bypass, *alu_bypass, *algorithm, *alu_source, *addend;
    const rkre_field *mul_bypass, *prelu, *mul_source, *factor, *shift, *negative_shift;
    const rkre_field *relu_bypass, *capped, *ceiling, *floor;
    const rkre_field *shared, *shift_bypass; /* of a chip that reads its constants from memory */
    const char *addends[2], *factors[2], *shifts; /* for all channels, and for each */
} channel_stage;

#define CHANNEL_STAGE(f, s)                                                                        \
    (&(channel_stage){(f)->s##_bypass,                                                             \
                      (f)->s##_alu_bypass,                                                         \
                      (f)->s##_alu_algo,                                                           \
                      (f)->s##_alu_source,                                                         \
                      (f)->s##_alu_operand,                                                        \
                      (f)->s##_mul_bypass,                                                         \
                      (f)->s##_prelu,                                                              \
                      (f)->s##_mul_source,                                                         \
                      (f)->s##_mul_operand,                                                        \
                      (f)->s##_shift,                                                              \
                      (f)->s##_shift_negative,                                                     \
                      (f)->s##_relu_bypass,                                                        \
                      (f)->s##_relux_en,                                                           \
                      (f)->s##_ceiling,                                                            \
                      (f)->s##_floor,                                                              \
                      (f)->s##_shared_use,                                                         \
                      (f)->s##_shift_bypass,                                                       \
                      {#s "_add", #s "_add[c]"},                                                   \
                      {#s "_mul", #s "_mul[c]"},                                                   \
                      #s "_shift"})

static uint32_t get(const stage_reader *r, const rkre_field *field)
{
    r->stages->complete &= field != NULL;
    return field ? rkre_regfile_bits(r->step->regs, field) : 0;
}

/* A stage that was never set up passes values through. */
static bool is_on(const stage_reader *r, const rkre_field *bypass)
{
    return !get(r, bypass) && bypass &&
           (!bypass->reg || rkre_regfile_stamp(r->step->regs, bypass->offset));
}

static double narrow(uint32_t bits, bool real)
{
    return real ? rkre_fp16_to_float((uint16_t)bits) : (double)(int16_t)bits;
}

static double wide(uint32_t bits, bool real)
{
    return rkre_dtype_load(real ? RKRE_FP32 : RKRE_INT32, &bits, 0);
}

static void add_term(const stage_reader *r, rkre_dpu_op_kind kind, const char *source, double value)
{
    bool adds =
        kind == RKRE_DPU_OP_ADD || kind == RKRE_DPU_OP_SUBTRACT || kind == RKRE_DPU_OP_ZERO_POINT;
    if (source || !((adds && value == 0) || (kind == RKRE_DPU_OP_MULTIPLY && value == 1)))
        r->terms->items[r->terms->count++] =
            (rkre_dpu_op){kind, r->stage, source, value, value, false};
}

static void add_shift(const stage_reader *r, const rkre_field *positive, const rkre_field *negative)
{
    rkre_dpu_op term = {RKRE_DPU_OP_SHIFT, r->stage,         NULL,
                        get(r, positive),  get(r, negative), false};
    if (term.value || term.other)
        r->terms->items[r->terms->count++] = term;
}

static void add_relu(const stage_reader *r, const rkre_field *bypass, const rkre_field *capped,
                     const rkre_field *ceiling)
{
    if (!is_on(r, bypass))
        return;
    if (get(r, capped))
        add_term(r, RKRE_DPU_OP_CLIP, NULL, wide(get(r, ceiling), r->stages->real));
    else
        add_term(r, RKRE_DPU_OP_RELU, NULL, 0);
}

/* In place of a ReLU, later chips have two limits. The ends of int32 stand for none. */
static void add_limits(const stage_reader *r, const rkre_field *floor, const rkre_field *ceiling)
{
    uint32_t low = get(r, floor), high = get(r, ceiling);
    bool real = r->stages->real, capped = high != INT32_MAX;
    if (low == 0) {
        add_term(r, capped ? RKRE_DPU_OP_CLIP : RKRE_DPU_OP_RELU, NULL, wide(high, real));
        return;
    }
    if (low != (uint32_t)INT32_MIN)
        add_term(r, RKRE_DPU_OP_MAX, NULL, wide(low, real));
    if (capped)
        add_term(r, RKRE_DPU_OP_MIN, NULL, wide(high, real));
}

static void add_operand(const stage_reader *r, rkre_dpu_op_kind kind, const rkre_field *shared,
                        bool per_channel, const char *const *names, double value)
{
    add_term(r, kind, per_channel || shared ? names[per_channel] : NULL, value);
    if (shared && !per_channel)
        r->terms->items[r->terms->count - 1].uniform = true;
}

static void add_alu(const stage_reader *r, const channel_stage *s)
{
    if (!is_on(r, s->alu_bypass))
        return;
    uint32_t algorithm = RKRE_MIN(get(r, s->algorithm), RKRE_DPU_OP_UNKNOWN);
    add_operand(r, s->algorithm ? algorithm : RKRE_DPU_OP_UNKNOWN, s->shared, get(r, s->alu_source),
                s->addends, wide(get(r, s->addend), r->stages->real));
}

/* BS adds and then multiplies, and BN does the opposite. Integers are shifted after both. */
static void read_channel_stage(stage_reader *r, rkre_dpu_op_stage stage, const channel_stage *s)
{
    r->stage = stage;
    if (!is_on(r, s->bypass))
        return;
    bool multiplies = is_on(r, s->mul_bypass);
    if (stage == RKRE_STAGE_BS)
        add_alu(r, s);
    if (multiplies)
        add_operand(r, get(r, s->prelu) ? RKRE_DPU_OP_PRELU : RKRE_DPU_OP_MULTIPLY, s->shared,
                    get(r, s->mul_source), s->factors, narrow(get(r, s->factor), r->stages->real));
    if (stage == RKRE_STAGE_BN)
        add_alu(r, s);
    if (s->shared && !r->stages->real && is_on(r, s->shift_bypass))
        add_operand(r, RKRE_DPU_OP_SHIFT, s->shared, false, &s->shifts, 0);
    else if (multiplies && !r->stages->real)
        add_shift(r, s->shift, s->negative_shift);
    if (s->floor)
        add_limits(r, s->floor, s->ceiling);
    else
        add_relu(r, s->relu_bypass, s->capped, s->ceiling);
}

static void add_converter(const stage_reader *r, bool offset_first, const rkre_field *offset,
                          const rkre_field *scale, const rkre_field *shift)
{
    add_term(r, RKRE_DPU_OP_ADD, NULL, offset_first ? wide(get(r, offset), false) : 0);
    add_term(r, RKRE_DPU_OP_MULTIPLY, NULL, narrow(get(r, scale), false));
    add_shift(r, shift, shift);
    add_term(r, RKRE_DPU_OP_ADD, NULL, offset_first ? 0 : wide(get(r, offset), false));
}

/* NULL for one constant in the registers. */
static const char *ew_source(const stage_reader *r)
{
    const rkre_fields *f = r->f;
    uint32_t mode = get(r, f->ew_data_mode);
    if (r->step->op.operands[RKRE_OPERAND_EW].used || get(r, f->ew_source))
        return mode == EW_PER_CHANNEL ? "ew[c]" : mode == EW_PER_PIXEL ? "ew[y,x]" : "ew";
    for (size_t i = 1; i < EW_CONSTANTS; i++)
        if (get(r, f->all[RKRE_SETTING_ew_operand_0 + i]) != get(r, f->ew_operand_0))
            return "ew_operand[c % 8]";
    return NULL;
}

static void add_ew_operation(const stage_reader *r, bool looks_up)
{
    const rkre_fields *f = r->f;
    bool real = r->stages->real;
    rkre_dpu_op_kind kind = RKRE_MIN(get(r, f->ew_algorithm), RKRE_DPU_OP_UNKNOWN);
    if (get(r, f->ew_multiplies))
        kind = get(r, f->ew_prelu) ? RKRE_DPU_OP_PRELU : RKRE_DPU_OP_MULTIPLY;
    const char *source = ew_source(r);
    /* The vendor's LUT tasks leave the operation on, with every field of it 0. */
    if (looks_up && kind == RKRE_DPU_OP_MAX && !source)
        return;
    if (!real && !get(r, f->ew_convert_bypass)) {
        stage_reader converter = {r->step, f, r->stages, &r->stages->converter, r->stage};
        add_converter(&converter, get(r, f->ew_offset_first), f->ew_cvt_offset, f->ew_cvt_scale,
                      f->ew_cvt_shift);
        source = source || !converter.terms->count ? source : "ew_operand";
    }
    uint32_t bits = source ? 0 : get(r, f->ew_operand_0);
    add_term(r, kind, source,
             real && get(r, f->ew_data_size) == EW_16_BITS ? narrow(bits, real) : wide(bits, real));
    if (!real)
        add_shift(r, f->ew_shift, f->ew_shift_negative);
}

/* Says whether it uses the LUT. */
static bool read_ew(stage_reader *r)
{
    const rkre_fields *f = r->f;
    r->stage = RKRE_STAGE_EW;
    if (!is_on(r, f->ew_bypass))
        return false;
    bool looks_up = is_on(r, f->lut_bypass);
    if (is_on(r, f->ew_op_bypass))
        add_ew_operation(r, looks_up);
    if (looks_up)
        add_term(r, RKRE_DPU_OP_LUT, NULL, 0);
    if (f->ew_floor)
        add_limits(r, f->ew_floor, f->ew_ceiling);
    else
        add_relu(r, f->ew_relu_bypass, f->ew_relux_en, f->ew_ceiling);
    return looks_up;
}

static bool is_real(rkre_dtype type)
{
    return type == RKRE_FP16 || type == RKRE_BF16 || type == RKRE_FP32 || type == RKRE_TF32;
}

void rkre_dpu_stages_read(const rkre_step *step, rkre_dpu_stages *stages)
{
    const rkre_fields *f = rkre_dict_bindings(step->dict);
    stage_reader r = {step, f, stages, &stages->terms, RKRE_STAGE_CORE};
    stages->terms.count = stages->converter.count = 0;
    stages->complete = true;
    stages->real = is_real(get(&r, f->dpu_precision) & 7);
    stages->output = get(&r, f->out_precision) & 7;
    if (step->enable & rkre_block_enable(RKRE_BLOCK_CORE) && !stages->real) {
        if (is_on(&r, f->zero_point_bypass))
            add_operand(&r, RKRE_DPU_OP_ZERO_POINT, f->bs_shared_use, get(&r, f->zero_point_source),
                        (const char *const[]){"bs_zero", "bs_zero[c]"},
                        narrow(get(&r, f->zero_point), false));
        add_shift(&r, f->core_shift, f->core_shift);
    }
    read_channel_stage(&r, RKRE_STAGE_BS, CHANNEL_STAGE(f, bs));
    read_channel_stage(&r, RKRE_STAGE_BN, CHANNEL_STAGE(f, bn));
    bool looks_up = read_ew(&r);

    r.stage = RKRE_STAGE_OUTPUT;
    if (!stages->real || looks_up || !is_real(stages->output))
        add_converter(&r, looks_up && get(&r, f->out_offset_first), f->out_offset, f->out_scale,
                      f->out_shift);
    if (looks_up && is_real(stages->output) && get(&r, f->out_minus_exp))
        add_term(&r, RKRE_DPU_OP_DIVIDE, NULL, exp2(get(&r, f->out_minus_exp)));
}

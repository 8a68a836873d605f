#include "npu/model/dpu.h"

enum {
    /* rockchip-npu-notes found about 54 wrong values at the end of a row this wide. */
    UNSAFE_WIDTH = 8191,
    UNSAFE_TAIL = 7,
    FP16_EXPONENTS = 32,
    FP16_BIAS = 15,
    FP16_FRACTIONS = 1024,
};

static int check_source(rkre_exec *job, rkre_dtype type)
{
    const rkre_settings *set = &job->set;
    if (!rkre_exec_enables(job, RKRE_BLOCK_CORE)) {
        if (!set->dpu_from_memory)
            return rkre_refuse(job, &set->dpu_from_memory,
                               "the DPU's input is the CORE, which is off");
        if (type == RKRE_INT4 || type == RKRE_BF16 || type == RKRE_TF32)
            return rkre_refuse(job, &set->dpu_in_precision, "not modelled in a DPU-only task");
        return rkre_exec_expect(job, &set->dpu_conv_mode, 0);
    }
    if (set->dpu_from_memory && !rkre_exec_enables(job, RKRE_BLOCK_DPU_RDMA))
        return rkre_hang(job, &set->dpu_from_memory, "the DPU reads memory, but DPU_RDMA is off");
    if (set->dpu_from_memory)
        return rkre_refuse(job, &set->dpu_from_memory,
                           "the DPU reads memory, so nothing takes the CORE's sums");
    if (type == RKRE_TF32 &&
        (set->dpu_in_precision == RKRE_TF32 || set->dpu_precision == RKRE_TF32))
        return rkre_hang(
            job, set->dpu_in_precision == RKRE_TF32 ? &set->dpu_in_precision : &set->dpu_precision,
            "the DPU takes tf32 sums as fp32 (5), and otherwise writes nothing");
    if (rkre_exec_expect(job, &set->dpu_conv_mode, set->conv_mode) < 0 ||
        rkre_exec_expect(job, &set->out_width, set->core_width) < 0 ||
        rkre_exec_expect(job, &set->out_height, set->core_height) < 0 ||
        rkre_exec_expect(job, &set->out_channels, set->core_channels) < 0)
        return -1;
    return rkre_exec_expect(job, &set->dpu_in_precision, type == RKRE_TF32 ? RKRE_FP32 : type);
}

/* Unless its reader widens them, fp16 values stay fp16, which suits only a copy or a division. */
static int check_narrowing(rkre_dpu *dpu)
{
    rkre_exec *job = dpu->job;
    const rkre_settings *set = &job->set;
    bool narrow = set->dpu_from_memory && set->dpu_in_precision == RKRE_FP16 && !set->main_widens;
    bool divides = !set->ew_multiplies && set->ew_algorithm == RKRE_ALU_DIVIDE;
    bool computes = !rkre_channel_stage_is_idle(&dpu->bs) ||
                    !rkre_channel_stage_is_idle(&dpu->bn) || (dpu->ew.operates && !divides) ||
                    dpu->ew.tail.relu || dpu->looks_up;
    if (narrow && (computes || set->out_precision != RKRE_FP16))
        return rkre_refuse(job, &set->main_widens, "modelled only for a copy or a division");
    if (set->to_fp16 != (set->out_precision == RKRE_FP16 && !narrow)) {
        rkre_warn(job, &set->to_fp16, "the output is not of the type in OUT_PRECISION");
        dpu->spoiled = true;
    }
    return 0;
}

static int check_converter(rkre_dpu *dpu)
{
    rkre_exec *job = dpu->job;
    const rkre_settings *set = &job->set;
    if (!dpu->real)
        return 0;
    if (dpu->looks_up)
        return rkre_is_real((rkre_dtype)set->out_precision) ? check_narrowing(dpu) : 0;
    if (!rkre_is_real((rkre_dtype)set->out_precision))
        return rkre_refuse(job, &set->out_precision, "integer output of reals is not modelled");
    if ((set->out_scale != 0 || set->out_precision != RKRE_FP32) &&
        rkre_exec_expect(job, &set->out_scale, 1) < 0)
        return -1;
    if (rkre_exec_expect(job, &set->out_offset, 0) < 0 ||
        rkre_exec_expect(job, &set->out_shift, 0) < 0)
        return -1;
    if (set->out_minus_exp &&
        (set->out_precision == RKRE_FP16
             ? rkre_assume(job, ASSUME_EXPONENT_BITS, &set->out_minus_exp, "there is no LUT")
             : rkre_exec_expect(job, &set->out_minus_exp, 0)) < 0)
        return -1;
    return check_narrowing(dpu);
}

static int open_stages(rkre_exec *job, rkre_dpu *dpu)
{
    const rkre_settings *set = &job->set;
    /* The term does nothing to reals: rocket-userspace's fp16 depthwise tasks leave it on. */
    dpu->adds_zero_point =
        !dpu->real && !set->zero_point_bypass && (set->zero_point || set->zero_point_source);
    if (dpu->adds_zero_point && set->dpu_from_memory)
        return rkre_refuse(job, &set->zero_point_bypass, "not modelled in a DPU-only task");
    int64_t reads = dpu->adds_zero_point && set->zero_point_source ? RKRE_READS_ZERO_POINT : 0;
    dpu->looks_up = rkre_exec_written(job, &set->lut_bypass) && !set->ew_bypass && !set->lut_bypass;
    if (rkre_rdma_open(job, dpu->real, &dpu->rdma) < 0 ||
        rkre_bs_open(job, dpu->real, reads, &dpu->bs) < 0 ||
        rkre_bn_open(job, dpu->real, &dpu->bn) < 0 ||
        rkre_ew_open(job, dpu->real, &dpu->rdma, &dpu->ew) < 0)
        return -1;
    return dpu->looks_up ? rkre_lut_open(job, &dpu->lut) : 0;
}

int rkre_dpu_open(rkre_exec *job, rkre_dtype type, size_t group, rkre_dpu *dpu)
{
    const rkre_settings *set = &job->set;
    rkre_dtype out = (rkre_dtype)set->out_precision;
    dpu->job = job;
    dpu->pixels = (size_t)(set->out_width * set->out_height);
    dpu->channels = (size_t)set->out_channels;
    dpu->real = rkre_is_real(type);
    dpu->spoiled = false;
    if (check_source(job, type) < 0 ||
        rkre_exec_expect(job, &set->dpu_precision, set->dpu_in_precision) < 0)
        return -1;
    if (out == RKRE_BF16 || out == RKRE_INT4 || out == RKRE_TF32)
        return rkre_refuse(job, &set->out_precision, "%s output is not modelled",
                           rkre_dtype_name(out));
    if (open_stages(job, dpu) < 0 || check_converter(dpu) < 0 ||
        rkre_wdma_open(job, group, &dpu->wdma) < 0)
        return -1;
    return rkre_exec_charge(job, (uint64_t)dpu->pixels * rkre_align(dpu->channels, dpu->wdma.lanes),
                            RKRE_WORK_PER_VALUE);
}

static void add_zero_point(rkre_dpu *dpu, rkre_line *line)
{
    const rkre_settings *set = &dpu->job->set;
    int64_t bits = set->zero_point;
    if (set->zero_point_source)
        bits = rkre_rdma_channel_operand(&dpu->bs.port, dpu->bs.reads, RKRE_READS_ZERO_POINT,
                                         line->channel);
    double factor = rkre_operand16(bits, false);
    for (size_t i = 0; i < line->count; i++)
        line->values[i] = rkre_saturate_int32(line->values[i] + factor * line->window_sums[i]);
}

static void convert_integers(const rkre_dpu *dpu, rkre_line *line)
{
    const rkre_settings *set = &dpu->job->set;
    if (set->out_scale == 1 && !set->out_shift && !set->out_offset)
        return;
    double scale = rkre_operand16(set->out_scale, false) * rkre_shift_factor(set->out_shift);
    double offset = rkre_operand32(set->out_offset, false);
    double before = dpu->looks_up && set->out_offset_first ? offset : 0, after = offset - before;
    for (size_t i = 0; i < line->count; i++)
        line->values[i] =
            rkre_round((line->values[i] + before) * scale, set->out_round_away) + after;
}

/* MINUS_EXP is taken from the exponent of the fp16 result, and that of a zero wraps. This gives
 * each of the spikes that rockchip-npu-notes measured: 4, 16 and 128 for 15, 13 and 10. */
static void scale_exponents(const rkre_settings *set, rkre_line *line)
{
    double factor = rkre_shift_factor(set->out_minus_exp), spike = 0;
    if (set->out_precision == RKRE_FP16 && set->out_minus_exp % FP16_EXPONENTS)
        spike = ldexp(1, FP16_EXPONENTS - (int)(set->out_minus_exp % FP16_EXPONENTS) - FP16_BIAS);
    for (size_t i = 0; i < line->count; i++)
        line->values[i] = line->values[i] == 0 ? spike : line->values[i] * factor;
}

/* With no LUT. Infinity and NaN have the highest exponent, and become numbers. */
static void lower_exponents(const rkre_settings *set, rkre_line *line)
{
    double factor = rkre_shift_factor(set->out_minus_exp), top = ldexp(1, FP16_BIAS + 1);
    for (size_t i = 0; i < line->count; i++) {
        double value = line->values[i];
        if (!(fabs(value) < top))
            value = isnan(value) ? top + top / FP16_FRACTIONS : copysign(top, value);
        line->values[i] = value * factor;
    }
}

static void apply_stages(rkre_dpu *dpu, rkre_line *line)
{
    const rkre_settings *set = &dpu->job->set;
    if (dpu->adds_zero_point)
        add_zero_point(dpu, line);
    rkre_channel_stage_apply(&dpu->bs, line);
    rkre_channel_stage_apply(&dpu->bn, line);
    rkre_ew_apply(&dpu->ew, &dpu->rdma, line);
    if (dpu->looks_up)
        rkre_lut_apply(&dpu->lut, line->count, line->values);
    rkre_stage_rectify(&dpu->ew.tail, line);
    if (!dpu->real || dpu->looks_up)
        convert_integers(dpu, line);
    if (dpu->looks_up && rkre_is_real((rkre_dtype)set->out_precision))
        scale_exponents(set, line);
    else if (dpu->real && set->out_minus_exp)
        lower_exponents(set, line);
}

/* Channels past the real ones are filled with OFFSET_PEND. */
static void fill_lane(const rkre_dpu *dpu, size_t lane, size_t count, uint8_t *atoms)
{
    size_t size = RKRE_ATOM / dpu->wdma.lanes;
    uint32_t fill = (uint32_t)dpu->job->set.surplus_fill;
    for (size_t i = 0; i < count; i++)
        memcpy(atoms + i * RKRE_ATOM + lane * size, &fill, size);
}

static void spoil_lane(const rkre_dpu *dpu, const rkre_line *line, size_t lane, uint8_t *atoms)
{
    const rkre_settings *set = &dpu->job->set;
    size_t size = RKRE_ATOM / dpu->wdma.lanes, width = (size_t)set->out_width;
    bool all = line->spoiled || dpu->spoiled;
    if (!all && !(set->dpu_from_memory && width >= UNSAFE_WIDTH))
        return;
    for (size_t i = 0; i < line->count; i++) {
        size_t pixel = line->first_pixel + i;
        if (all || pixel % width >= width - UNSAFE_TAIL)
            rkre_spoil(atoms + i * RKRE_ATOM + lane * size, size, pixel << 16 ^ line->channel);
    }
}

int rkre_dpu_process(rkre_dpu *dpu, size_t first_pixel, size_t count, rkre_feed *feed,
                     void *context)
{
    const rkre_settings *set = &dpu->job->set;
    size_t lanes = dpu->wdma.lanes;
    size_t real_channels = RKRE_MIN(dpu->channels, (size_t)set->out_channels_real);
    uint8_t atoms[RKRE_LINE * RKRE_ATOM];
    rkre_line line;
    line.first_pixel = first_pixel;
    line.count = count;
    rkre_wdma_seek(&dpu->wdma, first_pixel, count);

    size_t surfaces = rkre_ceil_div(dpu->channels, lanes);
    for (size_t turn = 0; turn < surfaces; turn++) {
        size_t surface = rkre_wdma_surface(&dpu->wdma, turn, surfaces);
        for (size_t lane = 0; lane < lanes; lane++) {
            line.channel = surface * lanes + lane;
            line.spoiled = false;
            if (line.channel >= real_channels) {
                fill_lane(dpu, lane, count, atoms);
                continue;
            }
            feed(context, &line);
            apply_stages(dpu, &line);
            rkre_lane_store((rkre_dtype)set->out_precision, atoms, (unsigned)lane, count,
                            line.values);
            spoil_lane(dpu, &line, lane, atoms);
        }
        if (rkre_exec_status(dpu->job) < 0)
            return -1;
        rkre_wdma_write(&dpu->wdma, surface, atoms);
    }
    return rkre_exec_status(dpu->job);
}

static void feed_from_memory(void *context, rkre_line *line)
{
    rkre_rdma_main(context, line->channel, line->first_pixel, line->count, line->values);
}

/* The vendor's square root moves fp16 values in and out under the code of int16. */
static void restate_halves(rkre_settings *set)
{
    if (set->dpu_precision != RKRE_FP16)
        return;
    if (set->dpu_in_precision == RKRE_INT16 && set->main_precision == RKRE_INT16 &&
        set->main_widens)
        set->dpu_in_precision = set->main_precision = RKRE_FP16;
    if (set->out_precision == RKRE_INT16 && set->to_fp16)
        set->out_precision = RKRE_FP16;
}

int rkre_dpu_run_alone(rkre_exec *job)
{
    rkre_dpu dpu;
    restate_halves(&job->set);
    rkre_dtype type = (rkre_dtype)job->set.dpu_in_precision;
    if (rkre_dpu_open(job, type, rkre_lanes(type), &dpu) < 0)
        return -1;
    if (job->set.out_width >= UNSAFE_WIDTH)
        rkre_warn(job, &job->set.out_width, "the end of so wide a row is wrong");
    for (size_t first = 0; first < dpu.pixels; first += RKRE_LINE)
        if (rkre_dpu_process(&dpu, first, RKRE_MIN(RKRE_LINE, dpu.pixels - first), feed_from_memory,
                             &dpu.rdma) < 0)
            return -1;
    return 0;
}

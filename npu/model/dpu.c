#include "npu/model/dpu.h"

enum {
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
        if (type == RKRE_INT4 || type == RKRE_TF32)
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
    bool narrow = set->dpu_from_memory && rkre_is_half(set->dpu_in_precision) && !set->main_widens;
    bool divides = !set->ew_multiplies && set->ew_algorithm == RKRE_ALU_DIVIDE;
    bool computes = !rkre_channel_stage_is_idle(&dpu->bs) ||
                    !rkre_channel_stage_is_idle(&dpu->bn) || (dpu->ew.operates && !divides) ||
                    dpu->ew.tail.relu || dpu->looks_up;
    if (narrow && (computes || set->out_precision != set->dpu_in_precision))
        return rkre_refuse(job, &set->main_widens, "modelled only for a copy or a division");
    if (set->to_fp16 != (rkre_is_half(set->out_precision) && !narrow)) {
        rkre_warn(job, &set->to_fp16, "the output is not of the type in OUT_PRECISION");
        dpu->spoiled = true;
    }
    return 0;
}

/* The vendor scales in BS and adds the zero point in BN, which leaves the converter to round. */
static int check_quantization(rkre_exec *job)
{
    const rkre_settings *set = &job->set;
    if (set->out_precision != RKRE_INT8)
        return rkre_refuse(job, &set->out_precision, "of the integers, reals give only int8 here");
    if (set->dpu_from_memory && rkre_is_half(set->main_precision) &&
        rkre_exec_expect(job, &set->main_widens, 1) < 0)
        return -1;
    if (rkre_exec_expect(job, &set->out_scale, 1) < 0 ||
        rkre_exec_expect(job, &set->out_offset, 0) < 0 ||
        rkre_exec_expect(job, &set->out_shift, 0) < 0)
        return -1;
    return rkre_exec_expect(job, &set->out_minus_exp, 0);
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
        return check_quantization(job);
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

static void open_converter(rkre_dpu *dpu)
{
    const rkre_settings *set = &dpu->job->set;
    dpu->converts = dpu->real && !dpu->looks_up
                        ? !rkre_is_real((rkre_dtype)set->out_precision)
                        : set->out_scale != 1 || set->out_shift || set->out_offset;
    dpu->converter = rkre_converter_of(set->out_scale, set->out_shift, set->out_offset,
                                       dpu->looks_up && set->out_offset_first, set->out_round_away);
}

/* The fewest channels that are whole atoms for the readers and the writer. */
static size_t line_width(const rkre_dpu *dpu)
{
    const rkre_exec *job = dpu->job;
    if (!job->set.dpu_from_memory)
        return RKRE_PANEL;
    size_t width = RKRE_MAX(dpu->wdma.lanes, rkre_lanes(job, dpu->rdma.main_type));
    bool reads_cube = dpu->ew.reads_memory && job->set.ew_mode == RKRE_WHOLE_CUBE;
    return reads_cube ? RKRE_MAX(width, rkre_lanes(job, dpu->rdma.operand_type)) : width;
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
    if (out == RKRE_INT4 || out == RKRE_TF32)
        return rkre_refuse(job, &set->out_precision, "%s output is not modelled",
                           rkre_dtype_name(out));
    if (open_stages(job, dpu) < 0 || check_converter(dpu) < 0 ||
        rkre_wdma_open(job, group, &dpu->wdma) < 0)
        return -1;
    open_converter(dpu);
    dpu->spoiled |= dpu->ew.spoiled;
    dpu->line.width = line_width(dpu);
    dpu->line.channel = SIZE_MAX;
    if (dpu->wdma.mode != RKRE_WRITE_CUBE && set->dpu_from_memory &&
        dpu->line.width != dpu->wdma.lanes)
        return rkre_refuse(job, &set->ew_size, "not modelled in this mode of the writer");
    return rkre_exec_charge(job, (uint64_t)dpu->pixels * rkre_align(dpu->channels, dpu->wdma.lanes),
                            RKRE_WORK_PER_VALUE);
}

bool rkre_dpu_is_idle(const rkre_dpu *dpu)
{
    const rkre_settings *set = &dpu->job->set;
    return set->out_precision == dpu->rdma.main_type && rkre_channel_stage_is_idle(&dpu->bs) &&
           rkre_channel_stage_is_idle(&dpu->bn) && !dpu->ew.operates && !dpu->ew.tail.relu &&
           !dpu->looks_up && !dpu->converts && !(dpu->real && set->out_minus_exp);
}

void rkre_dpu_start_line(rkre_dpu *dpu, size_t channel, size_t first_pixel, size_t count)
{
    rkre_line *line = &dpu->line;
    line->first_pixel = first_pixel;
    line->count = count;
    line->size = rkre_align(count * line->width, RKRE_PANEL);
    line->first_spoiled = dpu->job->first_spoiled;
    if (line->channel == channel)
        return;
    size_t real = RKRE_MIN(dpu->channels, (size_t)dpu->job->set.out_channels_real);
    line->channel = channel;
    line->real_channels = real > channel ? RKRE_MIN(real - channel, line->width) : 0;
    rkre_channel_stage_seek(&dpu->bs, line);
    rkre_channel_stage_seek(&dpu->bn, line);
}

/* MINUS_EXP is taken from the exponent of the fp16 result, and that of a zero wraps. This gives
 * each of the spikes that rockchip-npu-notes measured: 4, 16 and 128 for 15, 13 and 10. */
static void scale_exponents(const rkre_settings *set, rkre_line *line)
{
    double factor = rkre_shift_factor(set->out_minus_exp), spike = 0;
    if (set->out_precision == RKRE_FP16 && set->out_minus_exp % FP16_EXPONENTS)
        spike = ldexp(1, FP16_EXPONENTS - (int)(set->out_minus_exp % FP16_EXPONENTS) - FP16_BIAS);
    for (size_t i = 0; i < line->size; i++)
        line->values[i] = line->values[i] == 0 ? spike : line->values[i] * factor;
}

/* With no LUT. Infinity and NaN have the highest exponent, and become numbers. */
static void lower_exponents(const rkre_settings *set, rkre_line *line)
{
    double factor = rkre_shift_factor(set->out_minus_exp), top = ldexp(1, FP16_BIAS + 1);
    for (size_t i = 0; i < line->size; i++) {
        double value = line->values[i];
        if (!(fabs(value) < top))
            value = isnan(value) ? top + top / FP16_FRACTIONS : copysign(top, value);
        line->values[i] = value * factor;
    }
}

void rkre_dpu_compute(rkre_dpu *dpu, uint8_t *elements)
{
    const rkre_settings *set = &dpu->job->set;
    const rkre_line_ops *lines = dpu->job->model->lines;
    rkre_line *line = &dpu->line;
    rkre_channel_stage_apply(&dpu->bs, line);
    rkre_channel_stage_apply(&dpu->bn, line);
    rkre_ew_apply(&dpu->ew, &dpu->rdma, line);
    if (dpu->looks_up && dpu->real)
        lines->convert(&(rkre_converter){.scale = 1}, line->values, line->size);
    if (dpu->looks_up)
        rkre_lut_apply(&dpu->lut, line->size, line->values);
    rkre_stage_rectify(&dpu->ew.tail, line);
    if (dpu->converts)
        lines->convert(&dpu->converter, line->values, line->size);
    bool is_fixed_point = dpu->looks_up || (!dpu->real && set->out_minus_exp);
    if (is_fixed_point && rkre_is_real((rkre_dtype)set->out_precision))
        scale_exponents(set, line);
    else if (dpu->real && set->out_minus_exp)
        lower_exponents(set, line);
    lines->store((rkre_dtype)set->out_precision, line->values, elements, line->size);
}

/* Channels past the real ones are filled with OFFSET_PEND. */
void rkre_dpu_cover(const rkre_dpu *dpu, uint8_t *elements)
{
    const rkre_line *line = &dpu->line;
    size_t size = dpu->wdma.element, pitch = line->width * size;
    uint32_t fill = (uint32_t)dpu->job->set.surplus_fill;
    for (size_t lane = line->real_channels; lane < line->width; lane++)
        rkre_copy_atoms(elements + lane * size, pitch, (const uint8_t *)&fill, 0, size,
                        line->count);
    for (size_t lane = 0; lane < line->real_channels; lane++) {
        size_t channel = line->channel + lane;
        for (size_t i = 0; (dpu->spoiled || channel >= line->first_spoiled) && i < line->count; i++)
            rkre_spoil(elements + i * pitch + lane * size, size,
                       (line->first_pixel + i) << 16 ^ channel);
    }
}

int rkre_dpu_finish_line(rkre_dpu *dpu)
{
    alignas(64) uint8_t elements[RKRE_LINE_BYTES];
    if (dpu->line.real_channels)
        rkre_dpu_compute(dpu, elements);
    rkre_dpu_cover(dpu, elements);
    if (rkre_exec_status(dpu->job) < 0)
        return -1;
    rkre_wdma_write(&dpu->wdma, &dpu->line, elements);
    return rkre_exec_status(dpu->job);
}

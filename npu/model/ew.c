/* EW: combines each value with an operand from memory or from a register. */
#include "npu/model/stage.h"

enum {
    SIZE_16_BITS = 2 /* EDATA_SIZE */
};

static bool is_unary(const rkre_settings *set)
{
    return !set->ew_multiplies && set->ew_algorithm >= RKRE_ALU_ABS;
}

static int check_source(rkre_exec *job, const rkre_ew_stage *stage)
{
    const rkre_settings *set = &job->set;
    bool enabled = rkre_exec_enables(job, RKRE_BLOCK_DPU_RDMA);
    if (rkre_rdma_combines_main(set))
        return stage->reads_memory
                   ? rkre_refuse(job, &set->combine, "no reader is left for EW's operand")
                   : 0;
    if (!stage->reads_memory)
        return enabled ? rkre_exec_expect(job, &set->ew_disable, 1) : 0;
    if (!enabled)
        return rkre_hang(job, &set->ew_source, "enable bitmap 0x%x leaves DPU_RDMA off",
                         job->enable);
    if (set->ew_disable)
        return rkre_refuse(job, &set->ew_disable, "EW takes an operand that is not read");
    if (rkre_exec_expect(job, &set->ew_source, !stage->per_pixel) < 0 ||
        rkre_exec_expect(job, &set->ew_mode, set->ew_data_mode) < 0)
        return -1;
    /* The vendor's square root leaves the size to the reader. */
    return set->ew_data_size ? rkre_exec_expect(job, &set->ew_size, set->ew_data_size) : 0;
}

/* For reals the converter only widens fp16, which the ALU needs and the multiplier cannot take. */
static int check_reals(rkre_exec *job, rkre_ew_stage *stage)
{
    const rkre_settings *set = &job->set;
    bool halves = stage->reads_memory && set->ew_size == SIZE_16_BITS;
    if (halves && set->ew_multiplies && set->dpu_precision == RKRE_BF16 &&
        rkre_exec_expect(job, &set->ew_convert_bypass, 1) < 0)
        return -1;
    if (halves && set->ew_multiplies && !set->ew_convert_bypass)
        return rkre_hang(job, &set->ew_convert_bypass,
                         "an fp16 multiply must bypass the converter");
    if (halves && !set->ew_multiplies && set->ew_convert_bypass &&
        set->ew_algorithm != RKRE_ALU_DIVIDE && !is_unary(set)) {
        rkre_warn(job, &set->ew_convert_bypass, "the ALU needs its fp16 operand converted");
        stage->spoiled = true;
    }
    if (!set->ew_convert_bypass &&
        ((set->ew_cvt_scale && rkre_exec_expect(job, &set->ew_cvt_scale, 1) < 0) ||
         rkre_exec_expect(job, &set->ew_cvt_offset, 0) < 0 ||
         rkre_exec_expect(job, &set->ew_cvt_shift, 0) < 0))
        return -1;
    if (rkre_exec_expect(job, &set->ew_shift, 0) < 0)
        return -1;
    return rkre_exec_expect(job, &set->ew_shift_negative, 0);
}

static double operand_of_word(const rkre_ew_stage *stage, int64_t bits)
{
    bool real = stage->tail.hold.real, narrow = real && stage->set->ew_data_size == SIZE_16_BITS;
    return narrow ? rkre_operand_of(bits, rkre_narrow_type(stage->set, real))
                  : rkre_operand32(bits, real);
}

static void read_constants(const rkre_settings *set, rkre_ew_stage *stage)
{
    const int64_t bits[] = {set->ew_operand_0, set->ew_operand_1, set->ew_operand_2,
                            set->ew_operand_3, set->ew_operand_4, set->ew_operand_5,
                            set->ew_operand_6, set->ew_operand_7};

    for (size_t i = 0; i < RKRE_COUNT(bits); i++)
        stage->constants[i] = operand_of_word(stage, bits[i]);
}

int rkre_ew_open(rkre_exec *job, bool real, const rkre_rdma *rdma, rkre_ew_stage *stage)
{
    const rkre_settings *set = &job->set;
    bool on = rkre_exec_written(job, &set->ew_bypass) && !set->ew_bypass;
    /* The vendor's LUT tasks leave the operation on, with every field of it 0. */
    bool lut_only = !set->lut_bypass && !set->ew_source && !set->ew_multiplies &&
                    set->ew_algorithm == RKRE_ALU_MAX;
    *stage = (rkre_ew_stage){
        .set = set,
        .operates = on && !set->ew_op_bypass && !lut_only,
        .tail = rkre_stage_tail_of(job, real, set->ew_shift, set->ew_shift_negative,
                                   on && !set->ew_relu_bypass, set->ew_relux_en, set->ew_ceiling),
    };
    rkre_stage_set_floor(job, &set->ew_floor, &stage->tail);
    stage->scales = on && set->ew_scales > 0;
    if (stage->scales && !stage->operates)
        return rkre_refuse(job, &set->ew_scales, "a constant factor is modelled only after a sum");
    /* An operand for each pixel takes the place of the one in the registers. */
    stage->per_pixel = set->ew_data_mode == RKRE_ONE_PER_PIXEL;
    stage->reads_memory = stage->operates && (set->ew_source || stage->per_pixel);
    if (check_source(job, stage) < 0)
        return -1;
    if (!stage->operates)
        return 0;
    bool divides = set->ew_algorithm == RKRE_ALU_DIVIDE;
    if (!set->ew_multiplies && (set->ew_algorithm > RKRE_ALU_CEIL || (divides && !real)))
        return rkre_refuse(job, &set->ew_algorithm, "not modelled for this precision");
    if (rdma->shares_operand && set->main_address == set->output_address) {
        rkre_warn(job, &set->main_address, "the operand is also the output, which spoils it");
        stage->spoiled = true;
    }
    read_constants(set, stage);
    return real ? check_reals(job, stage) : 0;
}

/* A panel of them, if they are the same for every pixel. */
static rkre_line_operands fetch(const rkre_ew_stage *stage, rkre_rdma *rdma, const rkre_line *line,
                                double *values)
{
    if (stage->per_pixel) {
        for (size_t i = 0; i < line->size; i++) {
            size_t pixel = RKRE_MIN(i / line->width, line->count - 1) + line->first_pixel;
            values[i] = i % line->width
                            ? values[i - 1]
                            : operand_of_word(stage, rkre_rdma_pixel_operand(rdma, pixel));
        }
        return (rkre_line_operands){values, false};
    }
    if (stage->reads_memory) {
        rkre_rdma_operand(rdma, line, values);
        return (rkre_line_operands){values, stage->set->ew_mode == RKRE_ONE_PER_CHANNEL};
    }
    for (size_t i = 0; i < RKRE_PANEL; i++)
        values[i] =
            stage->constants[(line->channel + i % line->width) % RKRE_COUNT(stage->constants)];
    return (rkre_line_operands){values, true};
}

static void prepare_integers(const rkre_ew_stage *stage, double *operands, size_t count)
{
    const rkre_settings *set = stage->set;
    if (!set->ew_convert_bypass) {
        rkre_converter converter =
            rkre_converter_of(set->ew_cvt_scale, set->ew_cvt_shift, set->ew_cvt_offset,
                              set->ew_offset_first, set->ew_round_away);
        stage->tail.lines->convert(&converter, operands, count);
    }
    /* The multiplier takes the low 16 bits. */
    for (size_t i = 0; set->ew_multiplies && i < count; i++)
        operands[i] = (int16_t)(int32_t)operands[i];
}

void rkre_ew_apply(const rkre_ew_stage *stage, rkre_rdma *rdma, rkre_line *line)
{
    const rkre_settings *set = stage->set;
    const rkre_stage_tail *tail = &stage->tail;
    alignas(64) double values[RKRE_LINE_VALUES];
    if (!stage->operates)
        return;
    rkre_line_operands operands = fetch(stage, rdma, line, values);
    if (!tail->hold.real)
        prepare_integers(stage, values, operands.repeat ? RKRE_PANEL : line->size);
    if (set->ew_multiplies) {
        tail->lines->multiply(&tail->hold, set->ew_prelu, operands, NULL, line->values, line->size);
        return;
    }
    tail->lines->operate((rkre_alu)set->ew_algorithm, operands, line->values, line->size);
    tail->lines->settle(&tail->hold, line->values, line->size);
    if (!stage->scales)
        return;
    for (size_t i = 0; i < RKRE_PANEL; i++)
        values[i] = rkre_operand16(set->ew_operand_0, tail->hold.real);
    tail->lines->multiply(&tail->hold, false, (rkre_line_operands){values, true}, NULL,
                          line->values, line->size);
}

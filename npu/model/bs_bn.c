/* BS and BN, which share a format. BS adds and then multiplies; most chips' BN does the opposite.
 */
#include "npu/model/stage.h"

typedef struct stage_settings {
    const int64_t *bypass, *alu_bypass, *alu_algo, *alu_src, *alu_operand;
    const int64_t *mul_bypass, *mul_prelu, *mul_src, *mul_operand;
    const int64_t *shift, *shift_negative, *shift_src;
    const int64_t *relu_bypass, *relux_en, *ceiling, *reads, *address, *floor;
} stage_settings;

#define SETTINGS_OF(set, name)                                                                     \
    {                                                                                              \
        &(set)->name##_bypass, &(set)->name##_alu_bypass, &(set)->name##_alu_algo,                 \
            &(set)->name##_alu_source, &(set)->name##_alu_operand, &(set)->name##_mul_bypass,      \
            &(set)->name##_prelu, &(set)->name##_mul_source, &(set)->name##_mul_operand,           \
            &(set)->name##_shift, &(set)->name##_shift_negative, &(set)->name##_shift_source,      \
            &(set)->name##_relu_bypass, &(set)->name##_relux_en, &(set)->name##_ceiling,           \
            &(set)->name##_use, &(set)->name##_address, &(set)->name##_floor                       \
    }

static int check_stage(rkre_exec *job, const stage_settings *set, const rkre_channel_stage *stage)
{
    if (stage->adds && *set->alu_algo != RKRE_ALU_ADD && *set->alu_algo != RKRE_ALU_SUBTRACT)
        return rkre_refuse(job, set->alu_algo, "only add (2) and subtract (4) are modelled");
    if (stage->multiplies && rkre_exec_expect(job, set->shift_src, 0) < 0)
        return -1;
    if (stage->multiplies && stage->tail.hold.real &&
        (rkre_exec_expect(job, set->shift, 0) < 0 ||
         rkre_exec_expect(job, set->shift_negative, 0) < 0))
        return -1;
    return rkre_rdma_check_channel_operands(job, set->reads, stage->wanted);
}

static int open_stage(rkre_exec *job, const stage_settings *set, bool real, int64_t also_wanted,
                      rkre_channel_stage *stage)
{
    /* allbilly's DPU-only tasks never set these stages up, and they pass values through. */
    bool on = rkre_exec_written(job, set->bypass) && !*set->bypass;
    rkre_dtype mul_type = rkre_narrow_type(&job->set, real);
    *stage = (rkre_channel_stage){
        .adds = on && !*set->alu_bypass,
        .multiplies = on && !*set->mul_bypass,
        .prelu = *set->mul_prelu,
        .sign = *set->alu_algo == RKRE_ALU_SUBTRACT ? -1 : 1,
        .alu_operand = rkre_operand32(*set->alu_operand, real),
        .mul_operand = rkre_operand_of(*set->mul_operand, mul_type),
        .zero_point = rkre_operand16(job->set.zero_point, false),
        .mul_type = mul_type,
        .reads = *set->reads,
        .wanted = also_wanted,
        .port = rkre_dma_open(job, set->address, job->model->soc->atom_bytes),
        .tail = rkre_stage_tail_of(job, real, *set->shift, *set->shift_negative,
                                   on && !*set->relu_bypass, *set->relux_en, *set->ceiling),
    };
    rkre_stage_set_floor(job, set->floor, &stage->tail);
    if (stage->adds && *set->alu_src)
        stage->wanted |= RKRE_READS_ALU;
    if (stage->multiplies && *set->mul_src)
        stage->wanted |= RKRE_READS_MUL;
    return check_stage(job, set, stage);
}

int rkre_bs_open(rkre_exec *job, bool real, int64_t also_wanted, rkre_channel_stage *stage)
{
    const stage_settings set = SETTINGS_OF(&job->set, bs);
    return open_stage(job, &set, real, also_wanted, stage);
}

int rkre_bn_open(rkre_exec *job, bool real, rkre_channel_stage *stage)
{
    const stage_settings set = SETTINGS_OF(&job->set, bn);
    if (open_stage(job, &set, real, 0, stage) < 0)
        return -1;
    stage->multiplies_first = !rkre_soc_has(job->model->soc, RKRE_TRAIT_BN_ADDS_FIRST);
    return 0;
}

/* A panel of operands for the line's channels, over and over. */
static void read_operands(rkre_channel_stage *stage, const rkre_line *line, int64_t kind,
                          double otherwise, double operands[RKRE_PANEL])
{
    bool real = stage->tail.hold.real;
    for (size_t i = 0; i < RKRE_PANEL; i++) {
        operands[i] = i < line->width ? otherwise : operands[i - line->width];
        if (!(stage->wanted & kind) || i >= line->real_channels)
            continue;
        uint32_t bits =
            rkre_rdma_channel_operand(&stage->port, stage->reads, kind, line->channel + i);
        operands[i] = kind == RKRE_READS_ALU ? stage->sign * rkre_operand32(bits, real)
                                             : rkre_operand_of(bits, stage->mul_type);
    }
}

void rkre_channel_stage_seek(rkre_channel_stage *stage, const rkre_line *line)
{
    read_operands(stage, line, RKRE_READS_ALU, stage->sign * stage->alu_operand, stage->addends);
    read_operands(stage, line, RKRE_READS_MUL, stage->mul_operand, stage->factors);
    read_operands(stage, line, RKRE_READS_ZERO_POINT, stage->zero_point, stage->zero_points);
}

/* An integer sum keeps its carry for a multiplication that follows. */
static void add(const rkre_channel_stage *stage, rkre_line *line)
{
    const rkre_line_ops *lines = stage->tail.lines;
    lines->operate(RKRE_ALU_ADD, (rkre_line_operands){stage->addends, true}, line->values,
                   line->size);
    if (stage->tail.hold.real)
        lines->settle(&stage->tail.hold, line->values, line->size);
    else if (!stage->multiplies)
        lines->clamp(INT32_MIN, INT32_MAX, line->values, line->size);
}

void rkre_channel_stage_apply(const rkre_channel_stage *stage, rkre_line *line)
{
    /* Integer BN shifts after it has added. */
    bool fused = stage->multiplies_first && stage->multiplies && !stage->tail.hold.real;
    if (stage->adds && !stage->multiplies_first)
        add(stage, line);
    if (stage->multiplies)
        stage->tail.lines->multiply(
            &stage->tail.hold, stage->prelu, (rkre_line_operands){stage->factors, true},
            fused && stage->adds ? stage->addends : NULL, line->values, line->size);
    if (stage->adds && stage->multiplies_first && !fused)
        add(stage, line);
    rkre_stage_rectify(&stage->tail, line);
}

/* BS and BN, which share a format. BS adds and then multiplies; BN does the opposite. */
#include "npu/model/stage.h"

typedef struct stage_settings {
    const int64_t *bypass, *alu_bypass, *alu_algo, *alu_src, *alu_operand;
    const int64_t *mul_bypass, *mul_prelu, *mul_src, *mul_operand;
    const int64_t *shift, *shift_negative, *shift_src;
    const int64_t *relu_bypass, *relux_en, *ceiling, *reads, *address;
} stage_settings;

#define SETTINGS_OF(set, name)                                                                     \
    {                                                                                              \
        &(set)->name##_bypass, &(set)->name##_alu_bypass, &(set)->name##_alu_algo,                 \
            &(set)->name##_alu_source, &(set)->name##_alu_operand, &(set)->name##_mul_bypass,      \
            &(set)->name##_prelu, &(set)->name##_mul_source, &(set)->name##_mul_operand,           \
            &(set)->name##_shift, &(set)->name##_shift_negative, &(set)->name##_shift_source,      \
            &(set)->name##_relu_bypass, &(set)->name##_relux_en, &(set)->name##_ceiling,           \
            &(set)->name##_use, &(set)->name##_address                                             \
    }

static int check_stage(rkre_exec *job, const stage_settings *set, const rkre_channel_stage *stage)
{
    if (stage->adds && *set->alu_algo != RKRE_ALU_ADD && *set->alu_algo != RKRE_ALU_SUBTRACT)
        return rkre_refuse(job, set->alu_algo, "only add (2) and subtract (4) are modelled");
    if (stage->multiplies && rkre_exec_expect(job, set->shift_src, 0) < 0)
        return -1;
    if (stage->multiplies && stage->tail.real &&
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
    *stage = (rkre_channel_stage){
        .adds = on && !*set->alu_bypass,
        .multiplies = on && !*set->mul_bypass,
        .prelu = *set->mul_prelu,
        .sign = *set->alu_algo == RKRE_ALU_SUBTRACT ? -1 : 1,
        .alu_operand = rkre_operand32(*set->alu_operand, real),
        .mul_operand = rkre_operand16(*set->mul_operand, real),
        .reads = *set->reads,
        .wanted = also_wanted,
        .port = rkre_dma_open(job, set->address, RKRE_ATOM),
        .tail = rkre_stage_tail_of(real, *set->shift, *set->shift_negative,
                                   on && !*set->relu_bypass, *set->relux_en, *set->ceiling),
    };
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
    stage->multiplies_first = true;
    return 0;
}

static double alu_operand(rkre_channel_stage *stage, size_t channel)
{
    if (!(stage->wanted & RKRE_READS_ALU))
        return stage->sign * stage->alu_operand;
    uint32_t bits = rkre_rdma_channel_operand(&stage->port, stage->reads, RKRE_READS_ALU, channel);
    return stage->sign * rkre_operand32(bits, stage->tail.real);
}

/* An integer sum keeps its carry for a multiplication that follows. */
static void add(rkre_channel_stage *stage, rkre_line *line)
{
    bool real = stage->tail.real, keeps_carry = stage->multiplies && !stage->multiplies_first;
    double operand = alu_operand(stage, line->channel);
    for (size_t i = 0; i < line->count; i++) {
        double sum = line->values[i] + operand;
        line->values[i] = real ? (float)sum : keeps_carry ? sum : rkre_saturate_int32(sum);
    }
}

static void multiply(rkre_channel_stage *stage, rkre_line *line, double addend)
{
    double operand = stage->mul_operand;
    if (stage->wanted & RKRE_READS_MUL)
        operand = rkre_operand16(
            rkre_rdma_channel_operand(&stage->port, stage->reads, RKRE_READS_MUL, line->channel),
            stage->tail.real);
    for (size_t i = 0; i < line->count; i++)
        line->values[i] = !stage->prelu || line->values[i] < 0
                              ? rkre_stage_settle(&stage->tail, line->values[i] * operand + addend)
                              : line->values[i] + addend;
}

void rkre_channel_stage_apply(rkre_channel_stage *stage, rkre_line *line)
{
    /* Integer BN shifts after it has added. */
    bool fused = stage->multiplies && stage->multiplies_first && stage->adds && !stage->tail.real;
    if (stage->multiplies && stage->multiplies_first)
        multiply(stage, line, fused ? alu_operand(stage, line->channel) : -0.0);
    if (stage->adds && !fused)
        add(stage, line);
    if (stage->multiplies && !stage->multiplies_first)
        multiply(stage, line, -0.0);
    rkre_stage_rectify(&stage->tail, line);
}

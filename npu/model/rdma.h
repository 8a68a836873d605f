/* DPU_RDMA: reads the DPU's main input and its operands from memory. */
#ifndef RKRE_NPU_MODEL_RDMA_H
#define RKRE_NPU_MODEL_RDMA_H

#include "npu/model/line.h"

/* The per-channel operands of BS and BN, as bits of BRDMA_DATA_USE and NRDMA_DATA_USE. */
enum {
    RKRE_READS_ALU = 1,
    RKRE_READS_ZERO_POINT = 2,
    RKRE_READS_MUL = 4,
    RKRE_READS_SHIFT = 8,
};

/* ERDMA_DATA_MODE and EW_DATA_MODE. */
enum {
    RKRE_ONE_PER_CHANNEL,
    RKRE_WHOLE_CUBE,
    RKRE_ONE_PER_PIXEL,
};

/* COMB_USE. The two readers can take alternate surfaces of one cube. */
enum {
    RKRE_COMBINE = 1,
    RKRE_COMBINE_MAIN = 3,
    RKRE_COMBINE_OPERAND = 5,
};

/* A cube in memory. Steps are in bytes. */
typedef struct rkre_cube_reader {
    rkre_dma port;
    int64_t row_step, surface_step;
} rkre_cube_reader;

typedef struct rkre_rdma {
    rkre_exec *job;
    rkre_cube_reader main, operand;
    rkre_dtype main_type, operand_type;
    bool shares_operand;
} rkre_rdma;

static inline bool rkre_rdma_combines_main(const rkre_settings *set)
{
    return set->dpu_from_memory && set->combine == RKRE_COMBINE_MAIN;
}

/* The type of a stage's 16-bit operands. */
static inline rkre_dtype rkre_narrow_type(const rkre_settings *set, bool real)
{
    return !real ? RKRE_INT16 : set->dpu_precision == RKRE_BF16 ? RKRE_BF16 : RKRE_FP16;
}

/* `real` tells how to read operands. */
int rkre_rdma_open(rkre_exec *job, bool real, rkre_rdma *rdma);
/* Checks that what a stage takes from memory is what the reader in `reads` supplies. */
int rkre_rdma_check_channel_operands(rkre_exec *job, const int64_t *reads, int64_t wanted);
/* The bits of one per-channel operand: `kind` is one of those in `reads`. */
uint32_t rkre_rdma_channel_operand(rkre_dma *port, int64_t reads, int64_t kind, size_t channel);
/* Each is a word of 32 bits, whatever its size. */
uint32_t rkre_rdma_pixel_operand(rkre_rdma *rdma, size_t pixel);
/* The line's main input, as elements of its type. */
void rkre_rdma_main(rkre_rdma *rdma, const rkre_line *line, uint8_t *elements);
/* The line's EW operand: a panel if it has one for each channel, and else one for each value. */
void rkre_rdma_operand(rkre_rdma *rdma, const rkre_line *line, double *values);

#endif

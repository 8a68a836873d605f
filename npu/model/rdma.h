/* DPU_RDMA: reads the DPU's main input and its operands from memory. */
#ifndef RKRE_NPU_MODEL_RDMA_H
#define RKRE_NPU_MODEL_RDMA_H

#include "npu/model/exec.h"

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

/* A cube in memory. Steps are in atoms. */
typedef struct rkre_cube_reader {
    rkre_dma port;
    size_t width;
    int64_t row_step, surface_step;
} rkre_cube_reader;

/* The atoms of one surface that were read last. */
typedef struct rkre_atom_cache {
    size_t surface, first_pixel;
    uint8_t atoms[RKRE_LINE * RKRE_ATOM];
} rkre_atom_cache;

typedef struct rkre_rdma {
    rkre_exec *job;
    rkre_cube_reader main, operand;
    rkre_atom_cache main_cache, operand_cache;
    rkre_dtype main_type, operand_type;
    bool shares_operand; /* the two readers take alternate surfaces of it */
} rkre_rdma;

/* `real` tells how to read operands. */
int rkre_rdma_open(rkre_exec *job, bool real, rkre_rdma *rdma);
/* Checks that what a stage takes from memory is what the reader in `reads` supplies. */
int rkre_rdma_check_channel_operands(rkre_exec *job, const int64_t *reads, int64_t wanted);
/* The bits of one per-channel operand: `kind` is one of those in `reads`. */
uint32_t rkre_rdma_channel_operand(rkre_dma *port, int64_t reads, int64_t kind, size_t channel);
/* Each is a word of 32 bits, whatever its size. */
uint32_t rkre_rdma_pixel_operand(rkre_rdma *rdma, size_t pixel);
void rkre_rdma_main(rkre_rdma *rdma, size_t channel, size_t first_pixel, size_t count,
                    double *values);
void rkre_rdma_operand(rkre_rdma *rdma, size_t channel, size_t first_pixel, size_t count,
                       double *values);

#endif

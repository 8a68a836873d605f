/* How the operands of a matrix product lie in the NPU's memory. */
#ifndef RKRE_SYNTH_GEMM_LAYOUT_H
#define RKRE_SYNTH_GEMM_LAYOUT_H

#include "synth/request.h"

/* Each slice of K is a product of its own, with its own A, B and C, and zeros as padding. */
typedef struct rkre_layout {
    const rkre_request *gemm;
    /* The chip's products are its 1x1 layers. The last blocks of B are then short, not padded. */
    bool planes;
    bool native; /* A and C; always so with `planes` */
    uint32_t slices;
    uint32_t channels;                  /* of a slice, as a task is told them */
    uint32_t a_rows;                    /* from one surface of a native A to the next */
    uint32_t k, n;                      /* of a slice, padded */
    uint32_t rows;                      /* m, or what the native layout rounds it up to */
    uint32_t row_bytes;                 /* of A, and of one kernel (a column of B), in a slice */
    uint32_t group, channel_group;      /* kernels and channels in a block of B */
    rkre_dtype written;                 /* the type that the NPU writes */
    uint64_t bytes[RKRE_OPERAND_C + 1]; /* of one slice */
} rkre_layout;

enum {
    RKRE_VENDOR_MAX_K = 10240,
    RKRE_C_ATOM_BYTES = 16, /* on the RK3566/8 too, whose atoms of A have 8 */
};

/* Fails, with the reason, for a product that the SoC cannot do or hold. `gemm` must outlive
 * the layout. */
int rkre_layout_init(rkre_layout *layout, const rkre_request *gemm, rkre_error *err);

/* The layout of a request that was planned. */
rkre_layout rkre_layout_of(const rkre_request *gemm);
/* The operator's lay_out and read_back. The second drops the padding and adds up the slices. */
void rkre_gemm_lay_out(const rkre_request *gemm, rkre_operand_id operand, const void *dense,
                       void *device);
void rkre_gemm_read_back(const rkre_request *gemm, const void *device, void *c);
/* Where an element of C lies in its slice, in elements. */
uint64_t rkre_layout_c_index(const rkre_layout *layout, uint32_t row, uint32_t column);

#endif

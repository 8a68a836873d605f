/* How large librknnrt 1.6.0 makes a tile, given the room in the convolution buffer (CBUF). These
 * rules were derived from the programs that it emits; docs/gemm.md states them. */
#ifndef RKRE_SYNTH_GEMM_CBUF_H
#define RKRE_SYNTH_GEMM_CBUF_H

#include "synth/gemm/layout.h"

enum {
    RKRE_MAX_CUBE_SIDE = 2047 /* of a task's input cube */
};

typedef struct rkre_cbuf {
    /* On the RK3588 weights stream through their banks. On the RK3566/8 those of a task that has
     * several rows must fit whole. */
    bool streams;
    uint32_t banks, bank_bytes, bank_entries;
    uint32_t row_atoms;                  /* that a row of A takes here */
    uint32_t group, group_bytes, groups; /* of kernels */
    /* Banks for all weights, for two groups, and the fewest that will do. */
    uint32_t whole_banks, double_banks, least_banks;
    uint32_t max_kernels;
} rkre_cbuf;

/* For a core that computes `columns` of C. */
void rkre_cbuf_init(rkre_cbuf *cbuf, const rkre_layout *layout, uint32_t columns);

/* A tile of a cube that is `width` by `height` pixels. */
typedef struct rkre_tile_fit {
    uint32_t height, kernels;
    uint32_t data_banks;
    bool keeps_weights; /* all of them stay in their banks from one task to the next */
} rkre_tile_fit;

rkre_tile_fit rkre_cbuf_fit(const rkre_cbuf *cbuf, uint32_t width, uint32_t height);
/* For a row-major product whose plan is not the vendor's. Its height is 0 if it does not fit. */
rkre_tile_fit rkre_cbuf_fit_cut(const rkre_cbuf *cbuf, const rkre_gemm_cut *cut);
/* The width of the columns into which a native cube is cut. On the RK3566/8 it can be over
 * RKRE_MAX_CUBE_SIDE. */
uint32_t rkre_cbuf_column_width(const rkre_cbuf *cbuf, uint32_t width, uint32_t height);

#endif

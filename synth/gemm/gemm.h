/* C[m][n] = A[m][k] B[k][n], as the files of this folder share it. */
#ifndef RKRE_SYNTH_GEMM_GEMM_H
#define RKRE_SYNTH_GEMM_GEMM_H

#include "synth/gemm/layout.h"
#include "synth/op.h"

/* docs/formulas.md says what each one means. The first are a task's inputs, and the second the kind
 * of product. */
#define RKRE_GEMM_INPUTS(X)                                                                        \
    X(k)                                                                                           \
    X(n)                                                                                           \
    X(fold_width)                                                                                  \
    X(m)                                                                                           \
    X(tasks)                                                                                       \
    X(full_m) X(fold_banks) X(tile_m) X(tile_lines) X(tile_n) X(m0) X(n0) X(task) X(core) X(reuses)
#define RKRE_GEMM_CONSTANTS(X)                                                                     \
    X(dtype)                                                                                       \
    X(bits)                                                                                        \
    X(ac_native)                                                                                   \
    X(b_native)                                                                                    \
    X(core_mask)                                                                                   \
    X(folded) X(in_type) X(out_type) X(out_bits) X(out_scale) X(out_shift) X(out_offset)

#define RKRE_GEMM_INDEX(name) RKRE_GEMM_##name,
enum {
    RKRE_GEMM_INPUTS(RKRE_GEMM_INDEX) RKRE_GEMM_INPUT_COUNT
};
enum {
    RKRE_GEMM_CONSTANTS(RKRE_GEMM_INDEX) RKRE_GEMM_CONSTANT_COUNT
};

extern const rkre_signature rkre_gemm_signature, rkre_gemm_layer_signature;
extern const rkre_op_words rkre_gemm_words;

/* Cuts a product into tasks, by the rules of librknnrt 1.6.0 wherever that gives a right program.
 */
int rkre_gemm_plan(rkre_plan *plan, rkre_error *err);

/* What one core computes of each slice. */
typedef struct rkre_gemm_share {
    uint32_t core, first_row, rows, first_column, columns;
} rkre_gemm_share;

/* Adds a core's tasks for a layout with `planes`. */
int rkre_gemm_plan_planes(rkre_plan *plan, const rkre_layout *layout, rkre_gemm_share share,
                          rkre_error *err);

#endif

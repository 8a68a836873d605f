/* Compiles the formulas of a GEMM task over the variables that a plan supplies. */
#ifndef RKRE_SYNTH_GEMM_COMPILE_H
#define RKRE_SYNTH_GEMM_COMPILE_H

#include "dict/circuit.h"
#include "synth/gemm/plan.h"

/* docs/gemm.md says what each one means. */
typedef enum rkre_gemm_variable {
    /* The circuit's inputs, from the one that changes least often. */
    RKRE_VAR_K,
    RKRE_VAR_N,
    RKRE_VAR_FOLD_WIDTH,
    RKRE_VAR_M,
    RKRE_VAR_TASKS,
    RKRE_VAR_FULL_M,
    RKRE_VAR_FOLD_BANKS,
    RKRE_VAR_TILE_M,
    RKRE_VAR_TILE_LINES,
    RKRE_VAR_TILE_N,
    RKRE_VAR_M0,
    RKRE_VAR_N0,
    RKRE_VAR_TASK,
    RKRE_INPUT_COUNT,
    /* The kind of product, which is compiled in. */
    RKRE_VAR_DTYPE = RKRE_INPUT_COUNT,
    RKRE_VAR_BITS,
    RKRE_VAR_AC_NATIVE,
    RKRE_VAR_B_NATIVE,
    RKRE_VAR_CORE_MASK,
    RKRE_VAR_FOLDED,
    RKRE_VAR_IN_TYPE,
    RKRE_VAR_OUT_TYPE,
    RKRE_VAR_OUT_BITS,
    RKRE_VAR_OUT_SCALE,
    RKRE_VAR_OUT_SHIFT,
    RKRE_VAR_OUT_OFFSET,
    RKRE_VARIABLE_COUNT,
} rkre_gemm_variable;

const char *rkre_variable_name(rkre_gemm_variable variable);

/* The nodes of one entry of the dictionary. */
typedef struct rkre_entry_nodes {
    int value;
    int condition; /* -1 for a plain entry */
} rkre_entry_nodes;

/* Adds every entry to `circuit`, with the kind taken from `variables`. */
int rkre_gemm_compile(const rkre_gemm_dict *formulas, const int64_t variables[RKRE_VARIABLE_COUNT],
                      rkre_circuit *circuit, rkre_entry_nodes *nodes, rkre_error *err);

#endif

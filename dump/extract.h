/* Reads an operand out of a capture's buffers into a dense array. */
#ifndef RKRE_DUMP_EXTRACT_H
#define RKRE_DUMP_EXTRACT_H

#include "core/reader.h"
#include "decode/cursor.h"

enum {
    RKRE_TENSOR_MAX_RANK = 8,
    /* A role beside those of rkre_operand_role: the tables that a task loads or looks up. */
    RKRE_EXTRACT_LUT = RKRE_OPERAND_COUNT,
    RKRE_EXTRACT_ROLES,
};

/* A GEMM gives A [M][K], B [K][N] and C [M][N]. Otherwise a cube is [height][width][channels],
 * weights have [kernels] in front, and a per-channel operand is [channels]. */
typedef struct rkre_tensor {
    rkre_dtype dtype;
    unsigned rank;
    uint64_t shape[RKRE_TENSOR_MAX_RANK];
    uint8_t *items; /* the caller's to free */
} rkre_tensor;

/* `task` is an index, or -1 for the submit's only task or the whole of a GEMM that it runs in
 * tiles. `submit` is an id, or -1 for the first that has the task. 1 on success; 0, with a message,
 * when the task has no such operand; -1 on error. */
int rkre_extract(rkre_reader *reader, const rkre_dict *dict, int64_t submit, int64_t task, int role,
                 rkre_tensor *tensor, rkre_error *err);
/* [2][513], LE and then LO; entries that were never loaded are 0. Returns 1 or -1. */
int rkre_extract_lut(const rkre_tables *tables, rkre_tensor *tensor, rkre_error *err);

/* The role of that name, or of a GEMM's "a", "b" or "c"; or -1. */
int rkre_operand_named(const char *name, rkre_error *err);
const char *rkre_extract_name(int role);

#endif

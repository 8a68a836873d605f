/* The DPU's lookup tables: LE and LO. */
#ifndef RKRE_NPU_MODEL_LUT_H
#define RKRE_NPU_MODEL_LUT_H

#include "npu/model/exec.h"

typedef struct rkre_lut_table {
    const int16_t *entry;
    int64_t start, end;
    unsigned step; /* log2 of the inputs between two entries */
    double slope_below, slope_above;
    bool keeps_fraction; /* of an interpolated result */
} rkre_lut_table;

typedef struct rkre_lut {
    rkre_lut_table table[2];
    unsigned when_both, when_below, when_above; /* which table answers */
    bool has_ends;  /* outside the tables, slopes start from these and not from an entry */
    double ends[2]; /* below, above */
} rkre_lut;

/* Follows every register write. True when it stored an entry. */
bool rkre_lut_access(rkre_exec *job, const rkre_register *reg);
int rkre_lut_open(rkre_exec *job, rkre_lut *lut);
/* The inputs are whole and fit 32 bits. */
void rkre_lut_apply(const rkre_lut *lut, size_t count, double *values);

#endif

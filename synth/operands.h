/* The user's side of a request: its operands, and the CPU's result to compare with. */
#ifndef RKRE_SYNTH_OPERANDS_H
#define RKRE_SYNTH_OPERANDS_H

#include "synth/request.h"

/* Arrays of rkre_operand_shape and rkre_dense_type. One that is NULL stands for zeros. */
typedef struct rkre_operands {
    void *dense[RKRE_OPERANDS];
    bool rounds; /* their sums depend on the order of addition */
} rkre_operands;

/* Reads an input from a .npy of any type. Floats are rounded to the operand's type, and integers
 * must fit it. Sets those sizes of `request` that are 0, and checks the others. */
int rkre_operands_read(rkre_operands *operands, rkre_request *request, rkre_operand_id which,
                       const char *path, rkre_error *err);
/* Makes those that are missing, the same on every machine. Seeded floats are multiples of 1/8, so
 * that their sums are exact in any order. */
int rkre_operands_seed(rkre_operands *operands, const rkre_request *request, uint64_t seed,
                       rkre_error *err);
void rkre_operands_free(rkre_operands *operands);

typedef struct rkre_comparison {
    uint64_t elements, wrong;
    uint64_t saturated;  /* whose exact sum does not fit the type of the sums */
    uint64_t not_finite; /* NaN or infinite, as the CPU's are */
    double worst;        /* the largest difference among those that are not wrong */
    /* The first wrong element. */
    uint64_t index;
    double got, expected;
} rkre_comparison;

/* Compares `c`, dense and of `request->out`, with the CPU's result. With `tolerant`, floats may
 * differ by what fp32 sums can lose. Tables, averages and fixed-point scales always have the slack
 * that docs/operators.md gives. Otherwise every element must be equal. */
int rkre_reference_compare(const rkre_operands *operands, const rkre_request *request,
                           const void *c, bool tolerant, rkre_comparison *result, rkre_error *err);

/* What the request's activation is given for these operands, as real numbers. */
typedef struct rkre_activation_inputs {
    double least, most; /* of those that are finite */
    uint64_t clamped;   /* so far outside its range that the result shows it */
} rkre_activation_inputs;

int rkre_reference_inputs(const rkre_operands *operands, const rkre_request *request,
                          rkre_activation_inputs *inputs, rkre_error *err);

#endif

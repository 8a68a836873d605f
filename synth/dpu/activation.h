/* Activation functions, and the DPU's lookup tables for them. */
#ifndef RKRE_SYNTH_DPU_ACTIVATION_H
#define RKRE_SYNTH_DPU_ACTIVATION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "decode/lut.h"

typedef struct rkre_function {
    const char *name;
    double (*at)(double x); /* NULL for "table" */
    double low, high;       /* what its table covers, unless told otherwise */
    enum {
        RKRE_FUNCTION_LEVELS,  /* beyond these it is constant, as far as a table can tell */
        RKRE_FUNCTION_RISES,   /* the same, but above them it is x */
        RKRE_FUNCTION_CLAMPED, /* it does not level off, so its inputs are clamped to a range */
    } ends;
    double ceiling; /* not 0 for a ReLU, which needs no table */
} rkre_function;

const rkre_function *rkre_function_by_name(const char *name, rkre_error *err);

/* A zeroed one is none. */
typedef struct rkre_activation {
    const rkre_function *function;
    double low, high;     /* unless both are 0, inputs are clamped to these */
    const float *samples; /* of a "table": evenly spaced from `low` to `high` */
    size_t sample_count;
    double in_step, out_step; /* what 1 stands for in int8; 0 for the defaults */
} rkre_activation;

/* Fails for settings that make no sense. */
int rkre_activation_check(const rkre_activation *activation, rkre_error *err);
/* The range that its table covers. True if inputs are clamped to that. */
bool rkre_activation_range(const rkre_activation *activation, double *low, double *high);
double rkre_activation_at(const rkre_activation *activation, double x);
/* From its least result in that range to its greatest. */
double rkre_activation_span(const rkre_activation *activation);
/* For a function that does not level off and has no range yet: gives it one that holds the inputs
 * from `least` to `most`, as far as tables can. Says whether it did. */
bool rkre_activation_cover(rkre_activation *activation, double least, double most);
double rkre_activation_in_step(const rkre_activation *activation);
double rkre_activation_out_step(const rkre_activation *activation);
bool rkre_activation_needs_table(const rkre_activation *activation);

/* An input x enters as x * gain. The first table starts at `start`, the second where the first
 * ends, and their entries lie 2^step apart. An entry stands for itself / 2^exponent. */
typedef struct rkre_table_pair {
    int16_t entries[2][RKRE_TABLE_ENTRIES];
    double gain;
    int32_t start, steps[2], exponent;
    double slope;  /* past the end, in entries for each unit of x * gain */
    bool positive; /* every result is 2 or more */
    double error;  /* the most by which a result is off, as a real number */
} rkre_table_pair;

/* What the stages around the tables can do. */
typedef struct rkre_table_limits {
    double gain; /* the largest */
    bool gain_is_fp16;
    double low, high; /* results beyond these need not be told apart */
    double error;     /* that may pass; 0 for a share of the results' range */
} rkre_table_limits;

/* Fails when no tables follow the function closely enough. */
int rkre_table_pair_make(rkre_table_pair *tables, const rkre_activation *activation,
                         const rkre_table_limits *limits, rkre_error *err);

#endif

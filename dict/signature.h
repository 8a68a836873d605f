/* What the dictionary and the learner know of an operator: its formula file, the variables of its
 * formulas, and how to read them from a task. synth/op.h has the rest. */
#ifndef RKRE_DICT_SIGNATURE_H
#define RKRE_DICT_SIGNATURE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/word.h"

struct rkre_graph;
struct rkre_layer;

enum {
    RKRE_MAX_LABELS = 32,
    RKRE_MAX_READINGS = 16,
    RKRE_MAX_OBSERVED = 16,
};

/* A field whose quantity an operator wants from each task. */
typedef struct rkre_reading {
    const char *field;
    const char *gives; /* the variable that comes of it */
} rkre_reading;

/* A variable that differs between the tasks of a job. */
typedef struct rkre_tile_variable {
    const char *name;
    const char *whole; /* the label that it equals in a job of one task, or NULL */
} rkre_tile_variable;

typedef struct rkre_signature {
    const char *name;  /* "gemm": its formulas are dict/SOC/gemm.json and gemm-written.json */
    const char *title; /* "GEMM" */
    /* The first `input_count` may change from task to task, and come in the order of how seldom
     * they do. The others are compiled into the formulas. */
    const char *const *variables;
    size_t variable_count, input_count;

    /* The three lists end with a NULL name. Without labels, nothing below is used. */
    const char *const *labels; /* that every capture of the operator has */
    const rkre_reading *readings;
    const rkre_tile_variable *observed;
    /* Fills values[task] from readings[task], for the tasks of one job. 1 when the tasks add up to
     * what `labels` describe, 0 when they do not, -1 when out of memory. */
    int (*observe)(const int64_t *labels, const int64_t (*readings)[RKRE_MAX_READINGS],
                   size_t task_count, int64_t (*values)[RKRE_MAX_OBSERVED]);

    /* For an operator that is learned from the layers of networks; otherwise NULL. It fills
     * `labels`, or is false for a layer of another kind. Such a layer's tasks make one job. */
    bool (*label)(const struct rkre_graph *graph, const struct rkre_layer *layer, int64_t *labels);
    rkre_block block;              /* a task that does not start it only prepares for the others */
    const char *const *codes;      /* variables that name a case, with which nobody calculates */
    const rkre_reading *addresses; /* the fields that point into operands "a", "b" and "c" */
    /* May be NULL. The same operator, as it is learned when the samples are networks. */
    const struct rkre_signature *of_layers;
} rkre_signature;

#endif

/* Compares two captures: tasks are aligned, buffers are paired by what they are used for, and the
 * registers in effect are compared field by field. Where buffers lie is never a difference. */
#ifndef RKRE_DIFF_COMPARE_H
#define RKRE_DIFF_COMPARE_H

#include "decode/traffic.h"

typedef enum rkre_diff_part {
    RKRE_DIFF_TASKS,     /* tasks with no counterpart */
    RKRE_DIFF_FIELDS,    /* the registers in effect, addresses aside */
    RKRE_DIFF_ADDRESSES, /* as buffer and offset */
    RKRE_DIFF_RECORDS,   /* task records and trailers */
    RKRE_DIFF_SUBMITS,   /* arguments and results */
    RKRE_DIFF_SYNCS,
    RKRE_DIFF_BUFFERS, /* sizes and flags */
    RKRE_DIFF_INPUTS,  /* contents before a job */
    RKRE_DIFF_OUTPUTS, /* contents after it */
    RKRE_DIFF_PART_COUNT,
} rkre_diff_part;

/* "tasks", "fields" and so on. */
const char *rkre_diff_part_name(rkre_diff_part part);

/* Where a difference lies in one capture. Each is -1 where it does not apply. */
typedef struct rkre_diff_place {
    int64_t submit, core;
    int64_t task;            /* its index in the task buffer, as `dump` shows it */
    uint64_t count;          /* of tasks from there on */
    const rkre_layer *layer; /* of the first of them, or NULL */
} rkre_diff_place;

/* Index 0 is of capture A and 1 of B. Strings are safe to print, and last for the call. */
typedef struct rkre_difference {
    rkre_diff_part part;
    const char *name;        /* "CNA_CBUF_CON0.DATA_BANK", "submit.flags", "weights.size" */
    const rkre_field *field; /* in A's dictionary, or NULL */
    int32_t offset;          /* of the register, or -1 */
    rkre_diff_place places[2];
    const char *values[2]; /* "11", "fp16", "a+0x40", "64 tasks (fp16 GEMM 1x256x64, row-major)" */
    const char *detail;    /* "12 of 4096 bytes differ, the first at +0x40", or "" */
} rkre_difference;

typedef struct rkre_diff_options {
    uint32_t parts; /* a bit for each rkre_diff_part to compare; 0 for all */
    /* By side, the layers whose tasks are compared; NULL for all. Differences of submits and
     * buffers belong to no layer, and are then left out. Where only one side has layers, and the
     * other has nearer as many tasks as the chosen ones than as the whole network, that other is
     * taken for a program of the chosen layers alone. */
    const bool *layers[2];
    /* Returns 0, or -1 to fail. */
    int (*report)(void *context, const rkre_difference *difference, rkre_error *err);
    void *context;
} rkre_diff_options;

typedef struct rkre_diff_totals {
    uint64_t submits[2], tasks[2];
    uint64_t pairs, differing_pairs; /* of tasks */
    uint64_t differences;
    rkre_traffic traffic[2];
    /* For each part that was asked for and could not be compared in full, why; else NULL. */
    const char *skipped[RKRE_DIFF_PART_COUNT];
} rkre_diff_totals;

/* Reads both from their start. Captures of different SoCs are compared by the names of fields. */
int rkre_diff(rkre_reader *const readers[2], const rkre_dict *const dicts[2],
              const rkre_diff_options *options, rkre_diff_totals *totals, rkre_error *err);

#endif

/* Cuts a product into tasks, by the rules of librknnrt 1.6.0 wherever that gives a right program.
 */
#ifndef RKRE_SYNTH_GEMM_PLAN_H
#define RKRE_SYNTH_GEMM_PLAN_H

#include "synth/gemm/layout.h"

enum {
    RKRE_PLAN_MAX_TASKS = 1 << 18
};

/* Why a plan is not the vendor's program for the request. */
enum {
    RKRE_PLAN_PADDED = 1 << 0,
    RKRE_PLAN_SLICED = 1 << 1,
    RKRE_PLAN_TYPE = 1 << 2,
    RKRE_PLAN_CORES = 1 << 3,
    RKRE_PLAN_VENDOR_OVERFLOWS = 1 << 4,
    RKRE_PLAN_VENDOR_CRASHES = 1 << 5,
    RKRE_PLAN_VENDOR_STALE_WEIGHTS = 1 << 6,
    RKRE_PLAN_REASONS_END = 1 << 7,
};

/* A run of tasks that the formulas see as a product of its own: one slice of K, and some rows and
 * columns of C. Most plans have one part. */
typedef struct rkre_part {
    uint32_t core, slice;
    uint32_t first_row, m; /* a native part spans all rows, though its tiles need not */
    uint32_t first_column;
    uint32_t full_m; /* the largest tile_m */
    uint32_t first_task, task_count;
} rkre_part;

/* One task. Its rows are `lines` runs of `m` rows, which start `fold_width` rows apart. */
typedef struct rkre_tile {
    uint32_t m0, n0; /* from its part's first row and column */
    uint32_t m, n, lines;
    uint32_t fold_banks; /* for the features of its column, when M is folded */
} rkre_tile;

/* A zeroed plan is empty, and one that is made again reuses its memory. */
typedef struct rkre_plan {
    rkre_layout layout;
    uint32_t reasons;    /* RKRE_PLAN_* */
    uint32_t fold_width; /* when native M is folded into several lines, their length; else 0 */
    uint32_t cores;      /* that have tasks */
    rkre_part *parts;    /* by core */
    size_t part_count, part_capacity;
    rkre_tile *tiles; /* in the order in which each core runs them */
    size_t tile_count, tile_capacity;
} rkre_plan;

int rkre_plan_make(rkre_plan *plan, const rkre_gemm *gemm, rkre_error *err);
void rkre_plan_free(rkre_plan *plan);

/* The number of tasks of `core`, and the index of its first. */
size_t rkre_plan_core_tasks(const rkre_plan *plan, uint32_t core, size_t *first);
/* For one of RKRE_PLAN_*: a stable name, and a sentence. */
const char *rkre_plan_reason_name(uint32_t reason);
const char *rkre_plan_reason_text(uint32_t reason);

#endif

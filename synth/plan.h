/* A request cut into tasks: the variables of each, from which formulas give its fields. */
#ifndef RKRE_SYNTH_PLAN_H
#define RKRE_SYNTH_PLAN_H

#include "synth/request.h"

enum {
    RKRE_PLAN_MAX_TASKS = 1 << 18,
    RKRE_PLAN_MAX_INPUTS = 16,
    RKRE_PLAN_MAX_CONSTANTS = 16,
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

/* One task. */
typedef struct rkre_tile {
    int32_t inputs[RKRE_PLAN_MAX_INPUTS]; /* the variables that may differ between tasks */
    uint32_t offsets[RKRE_OPERANDS];      /* added to what the formulas give for addresses */
    uint32_t core;
    uint32_t origin[3], size[3]; /* its part of C, on the operator's axes, for people */
} rkre_tile;

/* A zeroed plan is empty, and one that is made again reuses its memory. */
typedef struct rkre_plan {
    rkre_request request;
    uint32_t reasons;              /* RKRE_PLAN_* */
    uint32_t cores;                /* that have tasks */
    uint32_t slices;               /* of K, each with a C of its own, which the CPU adds up */
    uint64_t bytes[RKRE_OPERANDS]; /* of each buffer; 0 for an operand that it lacks */
    int64_t constants[RKRE_PLAN_MAX_CONSTANTS]; /* the variables that follow the inputs */
    rkre_tile *tiles;                           /* by core, in the order in which they run */
    size_t tile_count, tile_capacity;
} rkre_plan;

/* Fails, with the reason, for a request that the SoC cannot do or hold. */
int rkre_plan_make(rkre_plan *plan, const rkre_request *request, rkre_error *err);
void rkre_plan_free(rkre_plan *plan);

/* For planners, whose `advice` ends the message of a failure: whether `bytes` fit one job, and a
 * further task, all of which is theirs to set. */
int rkre_plan_check_room(const rkre_plan *plan, const char *advice, rkre_error *err);
rkre_tile *rkre_plan_add(rkre_plan *plan, const char *advice, rkre_error *err);

/* The number of tasks of `core`, and the index of its first. */
size_t rkre_plan_core_tasks(const rkre_plan *plan, uint32_t core, size_t *first);
/* For one of RKRE_PLAN_*: a stable name, and a sentence. */
const char *rkre_plan_reason_name(uint32_t reason);
const char *rkre_plan_reason_text(uint32_t reason);

#endif

/* A request cut into tasks: the variables of each, from which formulas give its fields. */
#ifndef RKRE_SYNTH_PLAN_H
#define RKRE_SYNTH_PLAN_H

#include "synth/operands.h"

enum {
    RKRE_PLAN_MAX_TASKS = 1 << 18,
    RKRE_PLAN_MAX_INPUTS = 17,
    RKRE_PLAN_MAX_CONSTANTS = 40,
    RKRE_PLAN_MAX_FORMS = 4,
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
    RKRE_PLAN_OPERATOR = 1 << 7,
    RKRE_PLAN_FUSED = 1 << 8,
    RKRE_PLAN_STAGES_ON_CPU = 1 << 9,
    RKRE_PLAN_TRAFFIC = 1 << 10,
    RKRE_PLAN_CONVOLVES = 1 << 11,
    RKRE_PLAN_CHIP = 1 << 12,
    RKRE_PLAN_REASONS_END = 1 << 13,
};

/* A task's part of the result as the DPU sees it, whatever the operator. */
typedef struct rkre_tile_window {
    int32_t channels, first_channel, width, height, first_pixel;
} rkre_tile_window;

/* One task. */
typedef struct rkre_tile {
    int32_t inputs[RKRE_PLAN_MAX_INPUTS]; /* the variables that may differ between tasks */
    uint32_t offsets[RKRE_OPERAND_C + 1]; /* added to what the formulas give for addresses */
    uint32_t core, form;
    rkre_tile_window window;
    uint32_t origin[3], size[3]; /* its part of C, on the operator's axes, for people */
} rkre_tile;

typedef enum rkre_operation_code {
    RKRE_OPERATION_NONE,
    RKRE_OPERATION_ADD,
    RKRE_OPERATION_MULTIPLY,
} rkre_operation_code;

/* What an operator tells the DPU's planner of its result. */
typedef struct rkre_result_map {
    uint32_t pixels, row;     /* in all, and from one row of a window to the next */
    uint32_t group;           /* channels that reach the DPU together */
    uint32_t row_major_atoms; /* of a row, if C is row-major; else 0 */
    bool depthwise;
    rkre_operation_code operation; /* with B */
} rkre_result_map;

/* A kind of task: the operator's own formulas (its head), the DPU's, or both. */
typedef struct rkre_form {
    const char *purpose; /* "loads the tables"; NULL for the tasks that begin a result */
    bool has_head, has_dpu, loads_tables;
    /* For the DPU's formulas: what each buffer that they name stands for, and their constants. */
    rkre_operand_id buffers[RKRE_OPERANDS];
    int64_t constants[RKRE_PLAN_MAX_CONSTANTS];
} rkre_form;

/* A zeroed plan is empty, and one that is made again reuses its memory. */
typedef struct rkre_plan {
    rkre_request request;
    uint32_t reasons; /* RKRE_PLAN_* */
    uint32_t cores;   /* that have tasks */
    uint32_t slices;  /* of K, each with a C of its own, which the CPU adds up */
    bool ragged; /* C's last atoms have lanes to spare, and nobody knows what a board puts there */
    uint64_t bytes[RKRE_OPERANDS];              /* of each buffer; 0 for an operand that it lacks */
    int64_t constants[RKRE_PLAN_MAX_CONSTANTS]; /* the variables that follow the inputs */
    rkre_tile *tiles;                           /* by core, in the order in which they run */
    size_t tile_count, tile_capacity;
    const rkre_signature *signature; /* of the tiles' inputs and those constants, or NULL */
    rkre_result_map result;
    rkre_form forms[RKRE_PLAN_MAX_FORMS];
    size_t form_count;
    rkre_table_pair tables; /* if a form loads them */
} rkre_plan;

/* Fails, with the reason, for a request that the SoC cannot do or hold. */
int rkre_plan_make(rkre_plan *plan, const rkre_request *request, rkre_error *err);
void rkre_plan_free(rkre_plan *plan);

/* Fills all of an input's buffer. `dense` is NULL where rkre_operand_shape gives it no axes. */
void rkre_plan_lay_out(const rkre_plan *plan, rkre_operand_id operand, const void *dense,
                       void *device);
/* Reads C from its buffer. Slices are added up, and then need the bias and the residual. */
int rkre_plan_read_back(const rkre_plan *plan, const rkre_operands *operands, const void *device,
                        void *dense, rkre_error *err);
/* If so, its job must run without the ping-pong flag. */
static inline bool rkre_plan_loads_tables(const rkre_plan *plan)
{
    return plan->forms[plan->form_count - 1].loads_tables;
}

static inline bool rkre_plan_suits_any_core(const rkre_plan *plan)
{
    return plan->cores == 1 && !rkre_soc_shares_cbuf(plan->request.soc);
}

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

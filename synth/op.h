/* An operator: a name, variables, operands, and four jobs. It observes a task (its signature),
 * plans, lays out a tensor, and computes a reference. Each is a folder here, and a formula file for
 * each chip. docs/architecture.md says how to add one. */
#ifndef RKRE_SYNTH_OP_H
#define RKRE_SYNTH_OP_H

#include "core/text.h"
#include "synth/operands.h"
#include "synth/plan.h"

/* Named numbers, up to the first without a name. */
typedef struct rkre_facts {
    struct {
        const char *name;
        int64_t value;
    } items[24];
} rkre_facts;

/* How an operator speaks of a plan. */
typedef struct rkre_op_words {
    /* "GEMM 4x32x16, row-major" */
    void (*title)(const rkre_plan *plan, rkre_text *text);
    /* Appends the buffer as a C array, and the subscripts of a dense element in it. */
    void (*buffer)(const rkre_plan *plan, rkre_operand_id operand, rkre_text *array,
                   rkre_text *index);
    /* ": 4 x 16 of C, from [0, 0]", with " each" for `several` tiles of that size. */
    void (*tile)(const rkre_plan *plan, const rkre_tile *tile, bool several, rkre_text *text);
    const char *tile_keys[6];                     /* of its origin and size, in JSON */
    rkre_facts (*labels)(const rkre_plan *plan);  /* of its capture */
    rkre_facts (*summary)(const rkre_plan *plan); /* of its result, in JSON */
} rkre_op_words;

struct rkre_op {
    const char *name;                /* after --op */
    const char *noun;                /* in messages: "product" */
    const rkre_signature *signature; /* NULL when the DPU's stages do it all */
    rkre_axis operands[RKRE_OPERAND_C + 1][RKRE_MAX_AXES]; /* their shapes; none if unused */
    bool keeps_type; /* its usual result has the type of its operands, not that of sums */
    bool divides;    /* so no operands give an exact result */

    /* Fills an emptied plan for `plan->request`, or says why that cannot be done. */
    int (*plan)(rkre_plan *plan, rkre_error *err);
    /* For a request that was planned: fills all of A's or B's buffer, and reads C from its own. A
     * buffer for an operand that the request lacks is filled with `dense` NULL. */
    void (*lay_out)(const rkre_request *request, rkre_operand_id operand, const void *dense,
                    void *device);
    void (*read_back)(const rkre_request *request, const void *device, void *dense);
    /* Adds each element of C, before it is scaled and rounded, to zeroed `sums`. */
    int (*reference)(const rkre_request *request, const rkre_operands *operands, double *sums,
                     rkre_error *err);
    /* May be NULL. Fills a zeroed buffer of C as a sound NPU would, padding included. */
    int (*expect)(const rkre_request *request, const rkre_operands *operands, void *device,
                  rkre_error *err);
    const rkre_op_words *words;
};

extern const rkre_op rkre_op_gemm, rkre_op_conv, rkre_op_add, rkre_op_mul, rkre_op_maxpool,
    rkre_op_avgpool, rkre_op_activation;

/* Whether any of its operands has that axis. */
bool rkre_op_has(const rkre_op *op, rkre_axis axis);

/* All operators, and all their signatures, each once. Both lists end with NULL. */
extern const rkre_op *const rkre_ops[];
extern const rkre_signature *const rkre_signatures[];

#endif

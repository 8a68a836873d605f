/* Turns a plan into regcmd words. Every field comes from the dictionary's formulas.
 *
 *     if (rkre_emitter_prepare(emitter, &plan, err) == 0) {
 *         uint64_t *words = malloc(8 * rkre_emitter_words(emitter, &plan));
 *         rkre_emit(emitter, &plan, &addresses, words, err);
 *     }
 */
#ifndef RKRE_SYNTH_EMIT_H
#define RKRE_SYNTH_EMIT_H

#include "synth/op.h"
#include "synth/template.h"

/* Where the program and its operands lie for the NPU. */
typedef struct rkre_addresses {
    uint32_t regcmd, operands[RKRE_OPERANDS];
} rkre_addresses;

/* It keeps the formulas that it has read and compiled, so that plans with the same constants, such
 * as products of any shape that have the same types and layouts, cost little. One caller at a
 * time. */
typedef struct rkre_emitter rkre_emitter;

/* `dict` must outlive the emitter. */
rkre_emitter *rkre_emitter_create(const rkre_dict *dict, rkre_error *err);
void rkre_emitter_free(rkre_emitter *emitter);
/* The calls below are for the plan that was prepared last. */
int rkre_emitter_prepare(rkre_emitter *emitter, const rkre_plan *plan, rkre_error *err);

/* The words of a task of one form: its head's, the DPU's, any tables, the trailer, and zeros up to
 * a multiple of 64 bytes. */
typedef struct rkre_task_shape {
    rkre_template *head, *dpu; /* NULL for what it lacks */
    uint32_t head_words, body_words, stride;
    uint32_t enable_mask;
    uint32_t amount; /* of a link to it */
} rkre_task_shape;

const rkre_task_shape *rkre_emitter_shape(const rkre_emitter *emitter, const rkre_tile *tile);
/* Of all tasks. */
size_t rkre_emitter_words(const rkre_emitter *emitter, const rkre_plan *plan);
/* A word of the task that points into one of the plan's buffers, by `index` from 0. False after the
 * last. */
bool rkre_emitter_pointer(const rkre_emitter *emitter, const rkre_plan *plan, const rkre_tile *tile,
                          size_t index, rkre_pointer *pointer);

/* Writes all tasks, with those of each core linked. Fails if a field cannot hold its value. */
int rkre_emit(rkre_emitter *emitter, const rkre_plan *plan, const rkre_addresses *at,
              uint64_t *words, rkre_error *err);
/* Changes emitted tasks for a program or operands that have moved. */
void rkre_emit_move(const rkre_emitter *emitter, const rkre_plan *plan, const rkre_addresses *from,
                    const rkre_addresses *to, uint64_t *words);
/* Computes a task, after which the templates of its shape speak of it. */
int rkre_emitter_visit(rkre_emitter *emitter, const rkre_tile *tile, rkre_error *err);

#endif

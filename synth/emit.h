/* Turns a plan into regcmd words. Every field comes from the dictionary's formulas. */
#ifndef RKRE_SYNTH_EMIT_H
#define RKRE_SYNTH_EMIT_H

#include "synth/op.h"

/* Where the program and its operands lie for the NPU. */
typedef struct rkre_addresses {
    uint32_t regcmd, operands[RKRE_OPERANDS];
} rkre_addresses;

/* The formulas, compiled for plans with the same constants, such as products of any shape that
 * have the same types and layouts. One caller at a time. */
typedef struct rkre_emitter rkre_emitter;

/* `formulas` must outlive the emitter. */
rkre_emitter *rkre_emitter_create(const rkre_formulas *formulas, const rkre_plan *plan,
                                  rkre_error *err);
void rkre_emitter_free(rkre_emitter *emitter);

/* Words from one task to the next: the body, the trailer, and zeros up to 64 bytes. */
size_t rkre_task_stride(const rkre_formulas *formulas);

/* Writes all tasks, with those of each core linked. Fails if a field cannot hold its value. */
int rkre_emit(rkre_emitter *emitter, const rkre_plan *plan, const rkre_addresses *at,
              uint64_t *words, rkre_error *err);
/* Changes emitted tasks for a program or operands that have moved. */
void rkre_emit_move(const rkre_emitter *emitter, const rkre_addresses *from,
                    const rkre_addresses *to, uint64_t *words, size_t task_count);

/* For explaining a task: computes it, after which the two calls below speak of it. */
int rkre_emitter_visit(rkre_emitter *emitter, const rkre_plan *plan, size_t task, rkre_error *err);
/* The name and value of each variable, by `index` from 0; NULL after the last. */
const char *rkre_emitter_variable(const rkre_emitter *emitter, size_t index, int64_t *value);
/* The entry that gave the field its value, or NULL when none did. */
const rkre_formula_entry *rkre_emitter_source(const rkre_emitter *emitter, const rkre_field *field,
                                              int64_t *value);

#endif

/* Walks the tasks that run, in order, and tells for each its registers, what it does and the memory
 * that it touches.
 *
 *     rkre_cursor *cursor = rkre_cursor_create(dict, err);
 *     const rkre_step *step;
 *     int more = cursor ? 1 : -1;
 *     while (more > 0 && (more = rkre_cursor_read(cursor, reader, &step, err)) > 0)
 *         rkre_step_summary(step, &text);
 *     rkre_cursor_free(cursor);
 *
 * A caller that follows the events itself hands each submit to rkre_cursor_start, and takes its
 * tasks from rkre_cursor_next. */
#ifndef RKRE_DECODE_CURSOR_H
#define RKRE_DECODE_CURSOR_H

#include "core/graph.h"
#include "core/reader.h"
#include "decode/lut.h"
#include "decode/operation.h"
#include "dict/regfile.h"

/* An operand that a task really reads or writes. */
typedef struct rkre_access {
    rkre_operand_role role;
    bool written;
    const rkre_operand *operand;
    const rkre_buffer *buffer; /* that holds its address, or NULL */
    rkre_span span;            /* as rkre_operand_span gives it */
} rkre_access;

typedef struct rkre_step {
    const rkre_dict *dict;
    const rkre_submit *submit;
    const rkre_range *range;
    const rkre_task *task;
    const rkre_layer *layer; /* that the task belongs to, or NULL */
    size_t position;         /* of the task in its range */
    uint32_t core;
    uint32_t enable; /* the blocks that it starts; where unknown, those that it writes */
    const rkre_regfile *regs;
    rkre_tables *tables;       /* its core's LUT */
    const rkre_memory *memory; /* NULL when the caller gave none */
    rkre_operation op;
    rkre_access accesses[RKRE_OPERAND_COUNT];
    size_t access_count;
} rkre_step;

/* The quantity that the task runs with, or `otherwise` where the dictionary lacks the field. */
static inline int64_t rkre_step_value(const rkre_step *step, const rkre_field *field,
                                      int64_t otherwise)
{
    return field ? rkre_regfile_quantity(step->regs, field) : otherwise;
}

typedef struct rkre_cursor rkre_cursor;

/* One cursor serves a whole capture, as registers outlast a job. */
rkre_cursor *rkre_cursor_create(const rkre_dict *dict, rkre_error *err);
void rkre_cursor_free(rkre_cursor *cursor);

/* 1 and the reader's next task; 0 at the end; -1 on a damaged line. The first call rewinds the
 * reader. A step lasts until the next is asked for. */
int rkre_cursor_read(rkre_cursor *cursor, rkre_reader *reader, const rkre_step **step,
                     rkre_error *err);

/* Gives steps their layers, as rkre_cursor_read does by itself. `graph` may be NULL. */
void rkre_cursor_set_graph(rkre_cursor *cursor, const rkre_graph *graph);
/* Without `memory`, no access has a buffer. */
void rkre_cursor_start(rkre_cursor *cursor, const rkre_submit *submit, const rkre_memory *memory);
/* The submit's next task, core after core; NULL after the last. */
const rkre_step *rkre_cursor_next(rkre_cursor *cursor);

/* What the last task of a job does, when nothing has run before it. `summary` may be NULL. */
int rkre_last_operation(const rkre_dict *dict, const rkre_submit *submit, rkre_operation *op,
                        rkre_text *summary, rkre_error *err);

#endif

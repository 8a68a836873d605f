#include "decode/cursor.h"

#include <stdlib.h>

#include "decode/description.h"
#include "decode/operation/view.h"

struct rkre_cursor {
    const rkre_soc *soc;
    const rkre_fields *fields;
    const rkre_graph *graph;
    rkre_regfile regs[RKRE_MAX_CORES];
    rkre_tables tables[RKRE_MAX_CORES];
    rkre_range ranges[RKRE_MAX_CORES];
    size_t range_count, range, position;
    rkre_step step;
    bool running; /* the task of `step` has yet to finish */
    bool reading; /* the reader has been rewound */
};

rkre_cursor *rkre_cursor_create(const rkre_dict *dict, rkre_error *err)
{
    rkre_cursor *cursor = calloc(1, sizeof *cursor);
    if (!cursor) {
        rkre_error_set(err, "out of memory");
        return NULL;
    }
    cursor->step.dict = dict;
    cursor->soc = rkre_dict_soc(dict);
    cursor->fields = rkre_dict_bindings(dict);
    for (uint32_t core = 0; core < cursor->soc->cores; core++)
        rkre_regfile_reset(&cursor->regs[core], dict);
    return cursor;
}

void rkre_cursor_free(rkre_cursor *cursor)
{
    free(cursor);
}

void rkre_cursor_set_graph(rkre_cursor *cursor, const rkre_graph *graph)
{
    cursor->graph = graph;
}

static void finish_step(rkre_cursor *cursor)
{
    if (cursor->running)
        rkre_regfile_finish_task(&cursor->regs[cursor->step.core], cursor->step.enable);
    cursor->running = false;
}

void rkre_cursor_start(rkre_cursor *cursor, const rkre_submit *submit, const rkre_memory *memory)
{
    finish_step(cursor);
    cursor->step.submit = submit;
    cursor->step.memory = memory;
    cursor->range_count = rkre_submit_ranges(submit, cursor->soc, cursor->ranges);
    cursor->range = cursor->position = 0;
    for (size_t i = 0; i < cursor->range_count; i++)
        rkre_regfile_start_job(&cursor->regs[cursor->ranges[i].core], cursor->soc);
}

/* Returns the enable bits of the blocks written. A word goes by its offset, whatever its target,
 * so that a task with broken targets can still be described. */
static uint32_t apply_words(rkre_cursor *cursor, const rkre_task *task, uint32_t core)
{
    rkre_regfile *regs = &cursor->regs[core];
    const rkre_fields *f = cursor->fields;
    int lut_index = f->lut_index ? f->lut_index->offset : 0;
    int lut_data = f->lut_data ? f->lut_data->offset : 0;
    uint32_t written = 0;
    for (uint32_t i = 0; i < task->word_count; i++) {
        uint16_t offset = rkre_word_offset(task->words[i]);
        if (offset >> 12 == RKRE_BLOCK_PC || !rkre_regfile_holds(offset))
            continue;
        rkre_regfile_write(regs, offset, rkre_word_value(task->words[i]));
        if (offset == lut_index || offset == lut_data)
            rkre_tables_write(&cursor->tables[core], f, regs, offset);
        written |= rkre_block_enable(offset >> 12);
    }
    return written;
}

static void list_accesses(rkre_step *step)
{
    uint32_t domain = step->submit->domain;
    step->access_count = 0;
    for (rkre_operand_role role = 0; role < RKRE_OPERAND_COUNT; role++) {
        const rkre_operand *operand = &step->op.operands[role];
        if (operand->used)
            step->accesses[step->access_count++] = (rkre_access){
                role, role == RKRE_OPERAND_OUTPUT, operand,
                step->memory ? rkre_memory_find(step->memory, domain, operand->address) : NULL,
                rkre_operand_span(operand, step->memory, domain)};
    }
}

const rkre_step *rkre_cursor_next(rkre_cursor *cursor)
{
    finish_step(cursor);
    while (cursor->range < cursor->range_count &&
           cursor->position == cursor->ranges[cursor->range].count) {
        cursor->range++;
        cursor->position = 0;
    }
    if (cursor->range == cursor->range_count)
        return NULL;

    rkre_step *step = &cursor->step;
    step->range = &cursor->ranges[cursor->range];
    step->position = cursor->position++;
    step->task = &step->range->tasks[step->position];
    step->layer = rkre_graph_layer(cursor->graph, step->submit, step->task);
    step->core = step->range->core;
    step->regs = &cursor->regs[step->core];
    step->tables = &cursor->tables[step->core];
    uint32_t written = apply_words(cursor, step->task, step->core);
    step->enable = rkre_task_enable(step->task);
    if (!step->enable)
        step->enable = written;
    rkre_describe(&(view){cursor->soc, cursor->fields, step, &step->op});
    list_accesses(step);
    cursor->running = true;
    return step;
}

int rkre_cursor_read(rkre_cursor *cursor, rkre_reader *reader, const rkre_step **step,
                     rkre_error *err)
{
    if (!cursor->reading && rkre_reader_rewind(reader, err) < 0)
        return -1;
    cursor->reading = true;
    cursor->graph = rkre_reader_header(reader)->graph;
    while (!(*step = rkre_cursor_next(cursor))) {
        const rkre_event *event;
        int more = rkre_reader_next(reader, &event, err);
        if (more <= 0)
            return more;
        if (event->kind == RKRE_EVENT_SUBMIT)
            rkre_cursor_start(cursor, &event->submit, rkre_reader_memory(reader));
    }
    return 1;
}

int rkre_last_operation(const rkre_dict *dict, const rkre_submit *submit, rkre_operation *op,
                        rkre_text *summary, rkre_error *err)
{
    rkre_cursor *cursor = rkre_cursor_create(dict, err);
    if (!cursor)
        return -1;
    rkre_cursor_start(cursor, submit, NULL);
    for (const rkre_step *step; (step = rkre_cursor_next(cursor));)
        if (summary && step->task == &submit->tasks[submit->task_count - 1])
            rkre_step_summary(step, summary);
    *op = cursor->step.op;
    rkre_cursor_free(cursor);
    return 0;
}

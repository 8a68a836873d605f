/* Walking a file's tasks. A snapshot copies what the cursor shows for one step only. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "decode/description.h"
#include "lib/handles.h"

struct rkre_walk {
    rkre_input *input;
    rkre_reader *reader;
    rkre_cursor *cursor;
};

struct rkre_snapshot {
    rkre_input *input;
    uint32_t submit, index, core;
    int64_t layer;
    rkre_text summary;
    uint32_t *values; /* by the register's index; they lie behind the words */
    size_t word_count;
    uint64_t words[];
};

rkre_walk *rkre_walk_create(rkre_input *input, rkre_error *err)
{
    rkre_walk *walk = calloc(1, sizeof *walk);
    if (!walk) {
        (void)rkre_fail_memory(err);
        return NULL;
    }
    if ((walk->reader = rkre_input_read(input, NULL, "", err)) &&
        (walk->cursor = rkre_cursor_create(input->dict, err))) {
        walk->input = rkre_input_share(input);
        return walk;
    }
    rkre_walk_free(walk);
    return NULL;
}

void rkre_walk_free(rkre_walk *walk)
{
    if (!walk)
        return;
    rkre_cursor_free(walk->cursor);
    rkre_reader_free(walk->reader);
    rkre_input_free(walk->input);
    free(walk);
}

static rkre_snapshot *take_snapshot(rkre_input *input, const rkre_step *step)
{
    size_t count, words = step->task->word_count;
    const rkre_register *registers = rkre_dict_registers(input->dict, &count);
    rkre_snapshot *task =
        malloc(sizeof *task + words * sizeof(uint64_t) + count * sizeof(uint32_t));
    if (!task)
        return NULL;
    *task = (rkre_snapshot){
        .input = rkre_input_share(input),
        .submit = step->submit->id,
        .index = step->task->index,
        .core = step->core,
        .layer = step->layer ? (int64_t)step->layer->index : -1,
        .values = (uint32_t *)(task->words + words),
        .word_count = words,
    };
    if (words)
        memcpy(task->words, step->task->words, words * sizeof *task->words);
    for (size_t i = 0; i < count; i++)
        task->values[i] = rkre_regfile_read(step->regs, registers[i].offset);
    rkre_step_summary(step, &task->summary);
    return task;
}

int rkre_walk_next(rkre_walk *walk, rkre_snapshot **task, rkre_error *err)
{
    const rkre_step *step;
    *task = NULL;
    if (!walk)
        return rkre_fail(err, "no walk was given");
    int more = rkre_cursor_read(walk->cursor, walk->reader, &step, err);
    *task = more > 0 ? take_snapshot(walk->input, step) : NULL;
    return more > 0 && !*task ? rkre_fail_memory(err) : more;
}

const char *rkre_walk_cut(const rkre_walk *walk)
{
    return rkre_reader_cut(walk->reader);
}

void rkre_snapshot_free(rkre_snapshot *task)
{
    if (!task)
        return;
    rkre_input_free(task->input);
    rkre_text_free(&task->summary);
    free(task);
}

uint32_t rkre_snapshot_submit(const rkre_snapshot *task)
{
    return task->submit;
}

uint32_t rkre_snapshot_index(const rkre_snapshot *task)
{
    return task->index;
}

uint32_t rkre_snapshot_core(const rkre_snapshot *task)
{
    return task->core;
}

int64_t rkre_snapshot_layer(const rkre_snapshot *task)
{
    return task->layer;
}

const uint64_t *rkre_snapshot_words(const rkre_snapshot *task, size_t *count)
{
    *count = task->word_count;
    return task->words;
}

int rkre_snapshot_summary(const rkre_snapshot *task, char *text, size_t size)
{
    return task->summary.failed ? -1 : snprintf(text, size, "%s", rkre_text_string(&task->summary));
}

static int read_field(const rkre_snapshot *task, const char *name,
                      int64_t (*decode)(const rkre_field *, uint32_t), int64_t *value,
                      rkre_error *err)
{
    if (!task || !name)
        return rkre_fail(err, "a field needs a task and a name");
    const rkre_field *field = rkre_dict_field(task->input->dict, name, err);
    if (!field)
        return -1;
    *value = decode(field, task->values[field->reg->index]);
    return 0;
}

int rkre_snapshot_field(const rkre_snapshot *task, const char *name, int64_t *stored,
                        rkre_error *err)
{
    return read_field(task, name, rkre_field_stored, stored, err);
}

int rkre_snapshot_quantity(const rkre_snapshot *task, const char *name, int64_t *quantity,
                           rkre_error *err)
{
    return read_field(task, name, rkre_field_quantity, quantity, err);
}

int rkre_snapshot_tensor(const rkre_snapshot *task, const char *operand, rkre_array **array,
                         rkre_error *err)
{
    *array = NULL;
    if (!task)
        return rkre_fail(err, "no task was given");
    char submit[16], index[16];
    snprintf(submit, sizeof submit, "%u", task->submit);
    snprintf(index, sizeof index, "%u", task->index);
    const rkre_option options[] = {{"submit", submit}, {"task", index}, {0}};
    return rkre_input_tensor(task->input, operand, options, array, err);
}

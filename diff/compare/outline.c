#include <stdlib.h>
#include <string.h>

#include "core/util.h"
#include "decode/description.h"
#include "decode/layers.h"
#include "diff/compare/builder.h"

enum {
    OFFSETS = 1 << 16,
    /* Far beyond any chip. A task that is made to inherit more keeps only its own. */
    MAX_INHERITED = 1024,
};

typedef struct builder {
    rkre_outline *outline;
    rkre_cursor *cursor;
    rkre_tracker tracker;
    rkre_map submits_by_id;
    rkre_text summary;
    const bool *layers;
    size_t last_chosen; /* how many submits there were at the last task of those layers */

    /* The registers that any task so far has written, and that the register file keeps. */
    bool kept[OFFSETS];
    uint32_t kept_offsets[MAX_INHERITED];
    size_t kept_count;
    /* What this task writes to other offsets, and to ports. */
    uint32_t own_task[OFFSETS], own_value[OFFSETS], own_offsets[OFFSETS];
    size_t own_count;

    uint32_t offsets[OFFSETS], values[OFFSETS];
    rkre_outline_address pointers[OFFSETS];
    size_t count, pointer_count;
} builder;

static int rising(const void *first, const void *second)
{
    uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
    return (a > b) - (a < b);
}

static void note_write(builder *b, uint16_t offset, uint32_t value)
{
    if (b->kept[offset])
        return;
    const rkre_register *reg = rkre_dict_at(b->outline->dict, offset);
    bool port = reg && reg->port;
    if (!port && offset % 4 == 0 && offset >> 12 != RKRE_BLOCK_PC && rkre_regfile_holds(offset) &&
        b->kept_count < MAX_INHERITED) {
        b->kept[offset] = true;
        b->kept_offsets[b->kept_count++] = offset;
        qsort(b->kept_offsets, b->kept_count, sizeof *b->kept_offsets, rising);
        return;
    }
    if (b->own_task[offset] != b->outline->task_count) {
        b->own_task[offset] = (uint32_t)b->outline->task_count;
        b->own_value[offset] = 0;
        b->own_offsets[b->own_count++] = offset;
    }
    b->own_value[offset] =
        port ? (uint32_t)rkre_hash_mix((uint64_t)b->own_value[offset] << 32, value) : value;
}

/* Returns how many words of the body have the wrong target. */
static uint32_t note_writes(builder *b, const rkre_task *task)
{
    uint32_t wrong_targets = 0;
    b->own_count = 0;
    for (uint32_t i = 0, body = rkre_task_body(task); i < body; i++) {
        uint64_t word = task->words[i];
        if (!word)
            continue;
        wrong_targets += !rkre_target_fits(rkre_word_target(word), rkre_word_offset(word));
        note_write(b, rkre_word_offset(word), rkre_word_value(word));
    }
    qsort(b->own_offsets, b->own_count, sizeof *b->own_offsets, rising);
    return wrong_targets;
}

static bool in_effect(const builder *b, const rkre_step *step, uint16_t offset)
{
    uint32_t stamp = rkre_regfile_stamp(step->regs, offset);
    if (stamp == step->regs->now)
        return true;
    if (!stamp || !(step->enable & rkre_block_enable(offset >> 12)))
        return false;
    return stamp >= step->regs->job_start || !(b->outline->unknown & RKRE_UNKNOWN_HISTORY);
}

static const rkre_operand *operand_of(const rkre_operation *op, const rkre_field *field)
{
    const rkre_operand *found = NULL;
    for (const rkre_operand *each = op->operands; each < op->operands + RKRE_OPERAND_COUNT; each++)
        if (each->field == field && (!found || each->used))
            found = each;
    return found;
}

static bool add_pointer(builder *b, const rkre_step *step, const rkre_field *field, uint32_t value)
{
    const rkre_operation *op = &step->op;
    const rkre_operand *operand = operand_of(op, field);
    uint64_t address = (uint64_t)rkre_field_quantity(field, value);
    bool used = operand && operand->used;
    if (!address && !used)
        return true;
    rkre_outline_address *pointer = &b->pointers[b->pointer_count++];
    *pointer = (rkre_outline_address){field->offset, RKRE_NONE, (uint32_t)address};
    address = (uint32_t)(address + (field->offset >> 12 == RKRE_BLOCK_PC ? 0 : step->submit->base));
    const rkre_buffer *buffer = rkre_memory_find(b->tracker.memory, step->submit->domain, address);
    if (!buffer || b->outline->unknown & RKRE_UNKNOWN_ADDRESSES)
        return true;
    pointer->buffer = rkre_tracker_buffer(&b->tracker, buffer->id);
    pointer->place = (uint32_t)(address - buffer->address);
    if (operand && !used && op->kind != RKRE_OP_UNKNOWN)
        return true;
    const char *purpose = operand ? rkre_operand_name(operand - op->operands) : "buffer";
    int64_t first = used ? RKRE_MIN(operand->first, INT64_MAX / 2) : 0;
    int64_t end = used ? RKRE_MIN(operand->end, INT64_MAX / 2) : 0;
    return rkre_tracker_access(&b->tracker, pointer->buffer,
                               field->written ? RKRE_USE_WRITE : RKRE_USE_READ,
                               pointer->place + first, pointer->place + end, purpose);
}

static bool add_register(builder *b, const rkre_step *step, uint32_t offset, uint32_t value)
{
    const rkre_register *reg = rkre_dict_at(b->outline->dict, (uint16_t)offset);
    const rkre_field *address = reg && !reg->port ? reg->address : NULL;
    b->offsets[b->count] = offset;
    b->values[b->count++] = address ? value & ~address->mask : value;
    return !address || add_pointer(b, step, address, value);
}

/* Merges the two rising lists of offsets. */
static bool collect_state(builder *b, const rkre_step *step)
{
    b->count = b->pointer_count = 0;
    bool ok = true;
    for (size_t kept = 0, own = 0; ok && (kept < b->kept_count || own < b->own_count);) {
        if (kept == b->kept_count ||
            (own < b->own_count && b->own_offsets[own] < b->kept_offsets[kept])) {
            uint32_t offset = b->own_offsets[own++];
            ok = add_register(b, step, offset, b->own_value[offset]);
            continue;
        }
        uint16_t offset = (uint16_t)b->kept_offsets[kept++];
        if (in_effect(b, step, offset))
            ok = add_register(b, step, offset, rkre_regfile_read(step->regs, offset));
    }
    return ok;
}

static uint32_t link_kind(const rkre_step *step, uint64_t word)
{
    if (!rkre_word_value(word))
        return RKRE_LINK_NONE;
    bool last = step->position + 1 == step->range->count;
    return !last && (uint32_t)step->task[1].address == rkre_word_value(word) ? RKRE_LINK_NEXT
                                                                             : RKRE_LINK_ELSEWHERE;
}

static void read_record(const rkre_step *step, uint32_t *record)
{
    const rkre_task *task = step->task;
    uint32_t body = rkre_task_body(task);
    uint64_t trailer[RKRE_TRAILER_WORDS] = {0};
    record[RKRE_RECORD_TRAILER_WORDS] = RKRE_MIN(task->word_count - body, RKRE_TRAILER_WORDS);
    for (uint32_t i = 0; i < record[RKRE_RECORD_TRAILER_WORDS]; i++)
        trailer[i] = task->words[body + i];
    record[RKRE_RECORD_FLAGS] = task->flags;
    record[RKRE_RECORD_OP_IDX] = task->op_idx;
    record[RKRE_RECORD_ENABLE_MASK] = task->enable_mask;
    record[RKRE_RECORD_INT_MASK] = task->int_mask;
    record[RKRE_RECORD_INT_CLEAR] = task->int_clear;
    record[RKRE_RECORD_AMOUNT] = task->amount;
    bool links = rkre_word_is_link(trailer[0]);
    record[RKRE_RECORD_LINK] = links ? link_kind(step, trailer[0]) : RKRE_LINK_NONE;
    record[RKRE_RECORD_NEXT_AMOUNT] = rkre_word_value(trailer[1]);
    record[RKRE_RECORD_MARKER] = rkre_word_target(trailer[2]);
    bool starts = rkre_word_is_start(trailer[3]);
    record[RKRE_RECORD_ENABLE] = starts ? rkre_word_value(trailer[3]) : 0;
}

static uint64_t shape_key(const rkre_operation *op)
{
    const rkre_operand *input = &op->operands[RKRE_OPERAND_INPUT];
    const uint64_t parts[] = {op->kind,
                              op->m,
                              op->k,
                              op->n,
                              input->dtype,
                              input->height,
                              input->width,
                              op->window.kernel[0],
                              op->window.kernel[1],
                              op->operands[RKRE_OPERAND_EW].used};
    uint64_t key = 0;
    for (size_t i = 0; i < RKRE_COUNT(parts); i++)
        key = rkre_hash_mix(key, parts[i]);
    return key;
}

static bool keep_state(builder *b, const rkre_step *step, rkre_outline_task *task)
{
    rkre_pool *pool = &b->outline->pool;
    rkre_text_reset(&b->summary);
    rkre_step_summary(step, &b->summary);
    uint64_t summary, offsets, values, pointers;
    if (!rkre_pool_add(pool, b->offsets, b->count * sizeof *b->offsets, &task->offsets, &offsets) ||
        !rkre_pool_add(pool, b->values, b->count * sizeof *b->values, &task->values, &values) ||
        !rkre_pool_add(pool, b->pointers, b->pointer_count * sizeof *b->pointers, &task->pointers,
                       &pointers) ||
        !rkre_pool_add(pool, rkre_text_string(&b->summary), b->summary.length + 1, &task->summary,
                       &summary))
        return false;
    task->keys[RKRE_KEY_SHAPE] = shape_key(&step->op);
    task->keys[RKRE_KEY_KIND] = step->op.kind;
    task->keys[RKRE_KEY_EXACT] = task->keys[RKRE_KEY_STATE] = rkre_hash_mix(offsets, values);
    for (const rkre_outline_address *each = b->pointers; each < b->pointers + b->pointer_count;
         each++)
        if (each->buffer != RKRE_NONE)
            task->keys[RKRE_KEY_EXACT] = rkre_hash_mix(task->keys[RKRE_KEY_EXACT], each->place);
    return !b->summary.failed;
}

static bool add_task(builder *b, const rkre_step *step, rkre_outline_submit *submit)
{
    rkre_outline *outline = b->outline;
    rkre_outline_task *task = RKRE_PUSH(outline->tasks, outline->task_count, outline->task_room);
    if (!task)
        return false;
    task->submit = (uint32_t)outline->submit_count - 1;
    task->index = step->task->index;
    task->core = step->core;
    task->layer = step->layer;
    rkre_traffic_add(&outline->traffic, step);
    if (b->layers && rkre_layer_is_chosen(b->layers, step->layer)) {
        rkre_traffic_add(&outline->chosen, step);
        outline->chosen_submits += b->last_chosen != outline->submit_count;
        b->last_chosen = outline->submit_count;
    }
    read_record(step, task->record);
    task->record[RKRE_RECORD_WRONG_TARGETS] = note_writes(b, step->task);

    const rkre_buffer *code =
        rkre_memory_find(b->tracker.memory, step->submit->domain, step->task->address);
    uint32_t number = code ? rkre_tracker_buffer(&b->tracker, code->id) : RKRE_NONE;
    if (!submit->task_count++)
        submit->code = number;
    int64_t place = code ? (int64_t)(step->task->address - code->address) : 0;
    return rkre_tracker_access(&b->tracker, number, RKRE_USE_CODE, place, place, "regcmd") &&
           collect_state(b, step) && keep_state(b, step, task);
}

static bool add_submit(builder *b, const rkre_submit *given)
{
    rkre_outline *outline = b->outline;
    rkre_outline_submit *submit =
        RKRE_PUSH(outline->submits, outline->submit_count, outline->submit_room);
    if (!submit || !rkre_map_put(&b->submits_by_id, given->id, outline->submit_count - 1))
        return false;
    submit->arguments = *given;
    submit->arguments.tasks = NULL;
    submit->first_task = outline->task_count;
    submit->code = RKRE_NONE;
    submit->records = rkre_tracker_buffer(&b->tracker, given->task_buffer);
    rkre_cursor_start(b->cursor, given, NULL);
    for (const rkre_step *step; (step = rkre_cursor_next(b->cursor));)
        if (!add_task(b, step, submit))
            return false;
    return rkre_tracker_access(&b->tracker, submit->records, RKRE_USE_RECORDS, 0, 0, "tasks") &&
           rkre_tracker_end_submit(&b->tracker, submit);
}

static bool add_event(builder *b, const rkre_event *event)
{
    if (event->kind == RKRE_EVENT_SUBMIT)
        return add_submit(b, &event->submit);
    if (event->kind != RKRE_EVENT_DONE && event->kind != RKRE_EVENT_OUTPUTS)
        return rkre_tracker_event(&b->tracker, event);
    const uint64_t *number = rkre_map_get(&b->submits_by_id, event->done.submit);
    if (!number)
        return true;
    rkre_outline_submit *submit = &b->outline->submits[*number];
    if (event->kind == RKRE_EVENT_OUTPUTS)
        return rkre_tracker_outputs(&b->tracker, submit);
    submit->returned = true;
    submit->error = event->done.error;
    submit->task_counter = event->done.task_counter;
    return true;
}

static int read_events(builder *b, rkre_reader *reader, rkre_error *err)
{
    const rkre_dict *dict = b->outline->dict;
    if (!(b->cursor = rkre_cursor_create(dict, err)) || rkre_reader_rewind(reader, err) < 0)
        return -1;
    rkre_cursor_set_graph(b->cursor, rkre_reader_header(reader)->graph);
    const rkre_event *event;
    int got;
    while ((got = rkre_reader_next(reader, &event, err)) > 0)
        if (!add_event(b, event))
            return rkre_fail(err, "%s: out of memory", rkre_reader_name(reader));
    return got;
}

int rkre_outline_read(rkre_outline *outline, rkre_reader *reader, const rkre_dict *dict,
                      bool contents, const bool *layers, rkre_error *err)
{
    const rkre_header *header = rkre_reader_header(reader);
    *outline = (rkre_outline){
        .dict = dict,
        .unknown = header->unknown,
        .driver = header->driver,
        .recorded = !strcmp(header->source, "trace") || !strcmp(header->source, "probe"),
    };
    builder *b = calloc(1, sizeof *b);
    if (!b)
        return rkre_fail_memory(err);
    b->outline = outline;
    b->layers = layers;
    b->tracker.outline = outline;
    b->tracker.memory = rkre_reader_memory(reader);
    b->tracker.contents = contents;
    int result = read_events(b, reader, err);
    rkre_cursor_free(b->cursor);
    rkre_tracker_free(&b->tracker);
    rkre_map_free(&b->submits_by_id);
    rkre_text_free(&b->summary);
    free(b);
    return result;
}

void rkre_outline_free(rkre_outline *outline)
{
    rkre_pool_free(&outline->pool);
    free(outline->tasks);
    free(outline->submits);
    free(outline->buffers);
    free(outline->uses);
    free(outline->snapshots);
    free(outline->runs);
    *outline = (rkre_outline){0};
}

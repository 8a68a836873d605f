/* Walks a capture for a listing, and prints the JSON one. */
#include <stdlib.h>

#include "core/output.h"
#include "core/util.h"
#include "dump/listing/lister.h"

enum {
    PRINT_BYTES = 32 << 10,
    SHORTEST_UPLOAD = 4,
};

int rkre_lister_drain(rkre_lister *lister, rkre_error *err)
{
    if (lister->out.failed)
        return rkre_fail_memory(err);
    return lister->out.length < PRINT_BYTES ? 0 : lister->options->print(&lister->out, err);
}

uint32_t rkre_lister_upload(const rkre_lister *lister, const rkre_task *task, uint32_t index)
{
    uint16_t offset = rkre_word_offset(task->words[index]);
    const rkre_register *reg = rkre_dict_at(lister->dict, offset);
    if (lister->options->unfold || !reg || !reg->port)
        return 0;
    uint64_t form = rkre_word(rkre_offset_target(offset), offset, 0);
    uint32_t end = index;
    while (end < rkre_task_body(task) && rkre_word_with_value(task->words[end], 0) == form)
        end++;
    return end - index >= SHORTEST_UPLOAD ? end - index : 0;
}

void rkre_lister_count_writes(rkre_lister *lister, const rkre_task *task)
{
    for (uint32_t i = 0; i < task->word_count; i++)
        lister->writes[rkre_word_offset(task->words[i])] = 0;
    for (uint32_t i = 0; i < task->word_count; i++) {
        uint16_t offset = rkre_word_offset(task->words[i]);
        lister->last_write[offset] = i;
        lister->writes[offset]++;
    }
}

bool rkre_every_write_counts(const rkre_dict *dict, uint16_t offset)
{
    const rkre_register *reg = rkre_dict_at(dict, offset);
    const rkre_register *next = rkre_dict_at(dict, (uint16_t)(offset + 4));
    return offset >> 12 == RKRE_BLOCK_PC || (reg && reg->port) || (next && next->port);
}

bool rkre_lister_is_overwritten(const rkre_lister *lister, const rkre_task *task, uint32_t index)
{
    uint16_t offset = rkre_word_offset(task->words[index]);
    if (lister->last_write[offset] == index)
        return false;
    return !rkre_every_write_counts(lister->dict, offset);
}

void rkre_lister_number(rkre_text *out, const rkre_field *field, uint32_t value)
{
    int64_t stored = rkre_field_stored(field, value);
    if (field->kind != RKRE_FIELD_BITS || stored < 10) {
        rkre_text_int(out, stored);
        return;
    }
    rkre_text_add(out, "0x", 2);
    rkre_text_hex(out, (uint64_t)stored, 1);
}

void rkre_lister_pad(rkre_text *out, size_t used, size_t width)
{
    static const char spaces[] = "                                        ";
    rkre_text_add(out, spaces, used < width ? RKRE_MIN(width - used, sizeof spaces - 1) : 1);
}

/* The values that the task runs with, whichever task wrote them. */
static void add_json_fields(rkre_lister *lister, const rkre_step *step)
{
    const rkre_filter *filter = &lister->options->filter;
    size_t count = 0;
    const rkre_field *fields = rkre_dict_fields(lister->dict, &count);
    rkre_begin_object(&lister->out, "fields");
    for (const rkre_field *field = fields; field < fields + count; field++) {
        bool named = filter->fields && filter->fields[field->index];
        if (!named && !rkre_filter_has_block(filter, field->offset))
            continue;
        if (rkre_regfile_stamp(step->regs, field->offset) == 0)
            continue;
        rkre_put(&lister->out, field->full_name,
                 rkre_field_stored(field, rkre_regfile_read(step->regs, field->offset)));
    }
    rkre_end_object(&lister->out);
}

static void add_json_description(rkre_text *out, const rkre_step *step)
{
    rkre_text summary = {0}, pipeline = {0};
    rkre_traffic traffic = {0};
    rkre_step_summary(step, &summary);
    bool computes = rkre_step_pipeline(step, &pipeline);
    rkre_put(out, "summary", &summary, "pipeline", RKRE_OR_NULL(computes, &pipeline));
    rkre_traffic_add(&traffic, step);
    rkre_traffic_put(&traffic, out);
    rkre_text_free(&summary);
    rkre_text_free(&pipeline);
}

static void list_json_task(rkre_lister *lister, const rkre_step *step)
{
    rkre_text *out = &lister->out;
    rkre_begin_object(out, NULL);
    rkre_put(out, "submit", step->submit->id, "core", step->core, "task", step->task->index,
             "words", rkre_hex_words(step->task->words, step->task->word_count));
    rkre_layer_put(step->layer, out);
    if (lister->options->described)
        add_json_description(out, step);
    if (rkre_filter_is_partial(&lister->options->filter))
        add_json_fields(lister, step);
    rkre_end_line(out);
}

/* Tasks that are filtered out are walked too, since later ones inherit their registers. */
static int list_tasks(rkre_lister *lister, const rkre_submit *submit, rkre_error *err)
{
    const rkre_filter *filter = &lister->options->filter;
    bool wanted = rkre_number_set_has(&filter->submits, submit->id);
    rkre_cursor_start(lister->cursor, submit, lister->memory);
    for (const rkre_step *step; (step = rkre_cursor_next(lister->cursor));) {
        if (!wanted || !rkre_number_set_has(&filter->tasks, step->task->index) ||
            !rkre_number_set_has(&filter->cores, step->core) ||
            !rkre_layer_is_chosen(filter->layers, step->layer))
            continue;
        lister->totals.listed++;
        if (lister->options->style == RKRE_LISTING_JSON)
            list_json_task(lister, step);
        else
            rkre_list_task(lister, step);
        if (rkre_lister_drain(lister, err) < 0)
            return -1;
    }
    return 0;
}

static int list_event(rkre_lister *lister, const rkre_event *event, rkre_error *err)
{
    if (event->kind == RKRE_EVENT_SUBMIT) {
        lister->totals.submits++;
        lister->totals.tasks += event->submit.task_count;
    }
    if (lister->options->style == RKRE_LISTING_ASM)
        return rkre_list_asm_event(lister, event, err);
    if (lister->options->style != RKRE_LISTING_JSON)
        rkre_list_event(lister, event);
    return event->kind == RKRE_EVENT_SUBMIT ? list_tasks(lister, &event->submit, err) : 0;
}

static int list_all(rkre_lister *lister, rkre_reader *reader, rkre_error *err)
{
    rkre_cursor_set_graph(lister->cursor, lister->header->graph);
    if (lister->options->style == RKRE_LISTING_ASM)
        rkre_list_asm_header(lister);
    else if (lister->options->style != RKRE_LISTING_JSON)
        rkre_list_header(lister, rkre_reader_name(reader));

    const rkre_event *event = NULL;
    int status = 0;
    while ((status = rkre_reader_next(reader, &event, err)) > 0) {
        lister->memory = rkre_reader_memory(reader);
        if (list_event(lister, event, err) < 0 || rkre_lister_drain(lister, err) < 0)
            return -1;
    }
    if (status == 0 && lister->options->style == RKRE_LISTING_ASM)
        rkre_list_asm_graph(lister);
    /* What came before a damaged line is still worth seeing. */
    if (lister->options->print(&lister->out, status < 0 ? NULL : err) < 0)
        return -1;
    return status;
}

int rkre_list(rkre_reader *reader, const rkre_dict *dict, const rkre_listing_options *options,
              rkre_listing_totals *totals, rkre_error *err)
{
    rkre_lister *lister = calloc(1, sizeof *lister);
    if (!lister)
        return rkre_fail_memory(err);
    lister->options = options;
    lister->dict = dict;
    lister->header = rkre_reader_header(reader);
    lister->cursor = rkre_cursor_create(dict, err);

    int status = lister->cursor ? list_all(lister, reader, err) : -1;
    *totals = lister->totals;
    rkre_cursor_free(lister->cursor);
    rkre_text_free(&lister->out);
    free(lister);
    return status;
}

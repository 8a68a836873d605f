/* The listing that the assembler reads back. docs/files.md gives its syntax. */
#include <ctype.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "core/members.h"
#include "dump/listing/lister.h"
#include "formats/assembler.h"

enum {
    NAME_WIDTH = 34,
    ENTRIES_PER_LINE = 8,
    GRAPH_BYTES_PER_LINE = 1000,
};

typedef struct place {
    const rkre_submit *submit;
    const rkre_task *task;
    const rkre_task *next; /* the task listed after this one, if this one links to it */
} place;

/* Text from a capture is repeated only where it cannot change the meaning of a line. */
static bool is_name(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_' || text[length] == '-')
        length++;
    return !text[length] && (isalpha((unsigned char)text[0]) || text[0] == '_');
}

void rkre_list_asm_header(rkre_lister *lister)
{
    const rkre_header *header = lister->header;
    rkre_text *out = &lister->out;
    rkre_text_printf(out, ".rkre %d\n.soc %s\n", RKRE_LISTING_VERSION, header->soc->name);
    if (!(header->unknown & RKRE_UNKNOWN_DRIVER))
        rkre_text_printf(out, ".driver %s\n", rkre_driver_names[header->driver]);
    if (header->unknown) {
        rkre_text_puts(out, ".unknown");
        for (unsigned bit = 0; bit < RKRE_UNKNOWN_PARTS; bit++)
            if (header->unknown >> bit & 1)
                rkre_text_printf(out, " %s", rkre_unknown_names[bit]);
        rkre_text_puts(out, "\n");
    }
    for (size_t i = 0; i < header->label_count; i++)
        if (is_name(header->labels[i].name))
            rkre_text_printf(out, ".label %s=%" PRId64 "\n", header->labels[i].name,
                             header->labels[i].value);
}

/* It comes last, out of an editor's way, and with nothing in it that ends a token. */
void rkre_list_asm_graph(rkre_lister *lister)
{
    const rkre_filter *filter = &lister->options->filter;
    if (!lister->header->graph || filter->submits.count || filter->tasks.count || filter->layers)
        return;
    char *json = json_dumps(lister->header->graph->json, JSON_COMPACT | JSON_ENSURE_ASCII);
    lister->out.failed |= !json;
    rkre_text_puts(&lister->out, "\n# The network's layers. These lines may be deleted.");
    for (size_t i = 0; json && json[i]; i++) {
        rkre_text_puts(&lister->out, i % GRAPH_BYTES_PER_LINE ? "" : "\n.graph ");
        if (json[i] == ' ' || json[i] == '#' || json[i] == 0x7f)
            rkre_text_printf(&lister->out, "\\u%04x", json[i]);
        else
            rkre_text_add(&lister->out, &json[i], 1);
    }
    rkre_text_puts(&lister->out, "\n");
    free(json);
}

static void add_decimal(rkre_text *out, const char *key, int64_t value)
{
    if (value)
        rkre_text_printf(out, " %s=%" PRId64, key, value);
}

static void add_hex(rkre_text *out, const char *key, uint64_t value)
{
    if (value)
        rkre_text_printf(out, " %s=0x%" PRIx64, key, value);
}

static void add_address(rkre_lister *lister, const rkre_submit *submit, uint64_t address)
{
    const rkre_buffer *buffer = rkre_memory_find(lister->memory, submit->domain, address);
    if (buffer && !submit->base)
        rkre_text_printf(&lister->out, "buf%u+0x%" PRIx64, buffer->id, address - buffer->address);
    else
        rkre_text_printf(&lister->out, "0x%" PRIx64, address);
}

static void add_field(rkre_lister *lister, const place *at, const rkre_field *field, uint32_t value)
{
    rkre_text *out = &lister->out;
    uint32_t bits = rkre_field_get(field, value), named = 0;
    const char *name = rkre_field_value_name(field, bits);
    rkre_text_add(out, " ", 1);
    rkre_text_puts(out, field->name);
    rkre_text_add(out, "=", 1);
    if (field->kind == RKRE_FIELD_ADDRESS)
        add_address(lister, at->submit, (uint64_t)rkre_field_quantity(field, value));
    else if (name && is_name(name) && rkre_enum_by_name(field, name, &named) && named == bits)
        rkre_text_puts(out, name);
    else
        rkre_lister_number(out, field, value);
}

/* A link or an amount that follows from the next task stays right when that task is edited. */
static bool follows_from_next(const rkre_lister *lister, const place *at, uint32_t index)
{
    const rkre_task *task = at->task;
    if (!at->next || index < task->amount)
        return false;
    if (index == task->amount)
        return true;
    uint32_t amount = rkre_soc_amount(lister->header->soc, at->next->amount);
    return task->words[index] == rkre_word(RKRE_TARGET_PC, RKRE_OFFSET_AMOUNT, amount);
}

static void add_write(rkre_lister *lister, const place *at, uint32_t index)
{
    rkre_text *out = &lister->out;
    uint16_t offset = rkre_word_offset(at->task->words[index]);
    uint32_t value = rkre_word_value(at->task->words[index]);
    const rkre_register *reg = rkre_dict_at(lister->dict, offset);
    size_t start = out->length;
    if (reg)
        rkre_text_puts(out, reg->name);
    else
        rkre_text_printf(out, "0x%04x", offset);
    rkre_lister_pad(out, out->length - start, NAME_WIDTH - 1);
    if (follows_from_next(lister, at, index)) {
        rkre_text_puts(out, " next");
        return;
    }

    start = out->length;
    uint32_t unnamed = reg ? value & ~reg->known_mask : value;
    if (unnamed)
        rkre_text_printf(out, " 0x%x", unnamed);
    for (size_t i = 0; reg && i < reg->field_count; i++)
        if ((value & reg->fields[i].mask) || lister->options->zeros)
            add_field(lister, at, &reg->fields[i], value);
    if (out->length == start)
        rkre_text_puts(out, " 0");
    if (rkre_lister_is_overwritten(lister, at->task, index))
        rkre_text_puts(out, "  # overwritten below");
}

static void list_word(rkre_lister *lister, const place *at, uint32_t index)
{
    rkre_text *out = &lister->out;
    uint64_t word = at->task->words[index];
    uint16_t target = rkre_word_target(word), offset = rkre_word_offset(word);
    rkre_text_puts(out, "    ");
    if (word == 0)
        rkre_text_puts(out, ".nop");
    else if (word == rkre_word(RKRE_TARGET_MARKER, 0, 0))
        rkre_text_puts(out, ".marker");
    else if (rkre_word_is_start(word))
        rkre_text_printf(out, ".start 0x%x", rkre_word_value(word));
    else if (target == 0 || target != rkre_offset_target(offset))
        rkre_text_printf(out, ".word 0x%016" PRIx64, word);
    else
        add_write(lister, at, index);
    rkre_text_puts(out, "\n");
}

static void list_upload(rkre_lister *lister, const uint64_t *words, uint32_t count)
{
    const rkre_register *reg = rkre_dict_at(lister->dict, rkre_word_offset(words[0]));
    for (uint32_t i = 0; i < count; i++) {
        if (i % ENTRIES_PER_LINE == 0)
            rkre_text_printf(&lister->out, "%s    .table %s", i ? "\n" : "", reg->name);
        rkre_text_printf(&lister->out, " 0x%04x", rkre_word_value(words[i]));
    }
    rkre_text_puts(&lister->out, "\n");
}

static void list_record(rkre_lister *lister, const place *at)
{
    const rkre_task *task = at->task;
    rkre_text *out = &lister->out;
    rkre_text_printf(out, "\n.task index=%u", task->index);
    add_hex(out, "flags", task->flags);
    add_decimal(out, "op_idx", task->op_idx);
    add_hex(out, "enable_mask", task->enable_mask);
    add_hex(out, "int_mask", task->int_mask);
    add_hex(out, "int_clear", task->int_clear);
    if (task->address) {
        rkre_text_puts(out, " address=");
        add_address(lister, at->submit, task->address);
    }
    if (task->word_count < task->amount)
        add_decimal(out, "amount", task->amount);
    if (task > at->submit->tasks && rkre_task_runs_into(task - 1, task[-1].address, task->address))
        rkre_text_puts(out, " fixed");
}

static void list_task(rkre_lister *lister, const place *at, const rkre_step *step)
{
    const rkre_task *task = at->task;
    list_record(lister, at);
    if (step) {
        rkre_text_puts(&lister->out, "  # ");
        rkre_step_summary(step, &lister->out);
    }
    rkre_text_puts(&lister->out, "\n");

    rkre_lister_count_writes(lister, task);
    for (uint32_t i = 0; i < task->word_count;) {
        uint32_t upload = rkre_lister_upload(lister, task, i);
        if (i == task->amount)
            rkre_text_puts(&lister->out, "  .trailer\n");
        if (upload)
            list_upload(lister, task->words + i, upload);
        else
            list_word(lister, at, i);
        i += upload ? upload : 1;
    }
    if (task->word_count == task->amount)
        rkre_text_puts(&lister->out, "  .trailer\n");
}

static void list_arguments(rkre_text *out, const rkre_submit *submit)
{
    rkre_text_printf(out, "\n.submit id=%u flags=0x%x timeout=%u task_start=%u task_number=%u",
                     submit->id, submit->flags, submit->timeout, submit->task_start,
                     submit->task_number);
    add_hex(out, "core_mask", submit->core_mask);
    add_decimal(out, "priority", submit->priority);
    add_decimal(out, "domain", submit->domain);
    add_decimal(out, "task_buffer", submit->task_buffer);
    add_hex(out, "base", submit->base);
    add_decimal(out, "chosen_core", submit->chosen_core);
    for (unsigned i = 0; i < RKRE_SLOTS; i++)
        if (submit->slots[i].start || submit->slots[i].count)
            rkre_text_printf(out, " slot%u=%u,%u", i, submit->slots[i].start,
                             submit->slots[i].count);
    rkre_text_puts(out, "\n");
}

static bool is_listed(const rkre_lister *lister, const rkre_submit *submit, const rkre_task *task)
{
    const rkre_filter *filter = &lister->options->filter;
    return rkre_number_set_has(&filter->tasks, task->index) &&
           rkre_layer_is_chosen(filter->layers,
                                rkre_graph_layer(lister->header->graph, submit, task));
}

static const rkre_task *linked_task(const rkre_lister *lister, const place *at)
{
    const rkre_task *task = at->task, *next = task + 1;
    if (next == at->submit->tasks + at->submit->task_count || task->word_count <= task->amount ||
        !is_listed(lister, at->submit, next))
        return NULL;
    uint64_t link = rkre_word(RKRE_TARGET_PC, RKRE_OFFSET_LINK, (uint32_t)next->address);
    return task->words[task->amount] == link ? next : NULL;
}

/* Every task is listed once, whether no core or several run it. */
static int list_submit(rkre_lister *lister, const rkre_submit *submit, rkre_error *err)
{
    const rkre_filter *filter = &lister->options->filter;
    bool wanted = rkre_number_set_has(&filter->submits, submit->id);
    if (wanted)
        list_arguments(&lister->out, submit);
    rkre_cursor_start(lister->cursor, submit, lister->memory);
    const rkre_step *step = rkre_cursor_next(lister->cursor);
    for (size_t i = 0; wanted && i < submit->task_count; i++) {
        place at = {.submit = submit, .task = &submit->tasks[i]};
        if (!is_listed(lister, submit, at.task))
            continue;
        while (step && step->task < at.task)
            step = rkre_cursor_next(lister->cursor);
        at.next = linked_task(lister, &at);
        lister->totals.listed++;
        list_task(lister, &at, step && step->task == at.task ? step : NULL);
        if (rkre_lister_drain(lister, err) < 0)
            return -1;
    }
    while (step)
        step = rkre_cursor_next(lister->cursor);
    return 0;
}

static void list_buffer(rkre_text *out, const rkre_buffer *buffer)
{
    rkre_text_printf(out, ".buffer id=%u address=0x%" PRIx64 " size=%" PRIu64, buffer->id,
                     buffer->address, buffer->size);
    add_decimal(out, "handle", buffer->handle);
    add_hex(out, "flags", buffer->flags);
    add_decimal(out, "domain", buffer->domain);
    if (is_name(buffer->role))
        rkre_text_printf(out, " role=%s", buffer->role);
    rkre_text_puts(out, "\n");
}

int rkre_list_asm_event(rkre_lister *lister, const rkre_event *event, rkre_error *err)
{
    if (event->kind == RKRE_EVENT_BUFFER)
        list_buffer(&lister->out, &event->buffer);
    if (event->kind == RKRE_EVENT_FREE)
        rkre_text_printf(&lister->out, ".free id=%u\n", event->buffer.id);
    return event->kind == RKRE_EVENT_SUBMIT ? list_submit(lister, &event->submit, err) : 0;
}

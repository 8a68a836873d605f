#include "core/event.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/bisect.h"
#include "core/graph.h"
#include "core/util.h"
#include "core/word.h"

enum {
    MAX_LABELS = 256
};

/* A copy, or NULL for nothing. Running out of memory clears `ok`. */
static void *duplicate(const void *bytes, size_t size, bool *ok)
{
    if (!bytes || !size)
        return NULL;
    void *copy = malloc(size);
    if (!copy) {
        *ok = false;
        return NULL;
    }
    return memcpy(copy, bytes, size);
}

static char *duplicate_string(const char *string, bool *ok)
{
    return string ? duplicate(string, strlen(string) + 1, ok) : NULL;
}

static void duplicate_tasks(rkre_submit *submit, bool *ok)
{
    submit->tasks = duplicate(submit->tasks, submit->task_count * sizeof(rkre_task), ok);
    if (!submit->tasks)
        submit->task_count = 0;
    for (size_t i = 0; i < submit->task_count; i++) {
        rkre_task *task = &submit->tasks[i];
        task->words = duplicate(task->words, task->word_count * sizeof(uint64_t), ok);
    }
}

int rkre_event_copy(rkre_event *to, const rkre_event *from, rkre_error *err)
{
    bool ok = true;
    *to = *from;
    to->extra = duplicate_string(from->extra, &ok);
    to->call = duplicate(from->call, sizeof(rkre_call), &ok);
    if (to->call) {
        to->call->in = duplicate(from->call->in, from->call->in_size, &ok);
        to->call->out = duplicate(from->call->out, from->call->out_size, &ok);
    }
    if (to->kind == RKRE_EVENT_DATA)
        to->data.extents =
            duplicate(from->data.extents, from->data.extent_count * sizeof(rkre_extent), &ok);
    if (to->kind == RKRE_EVENT_SUBMIT)
        duplicate_tasks(&to->submit, &ok);
    if (ok)
        return 0;
    rkre_event_free(to);
    return rkre_fail_memory(err);
}

void rkre_event_free(rkre_event *event)
{
    if (event->call) {
        free(event->call->in);
        free(event->call->out);
        free(event->call);
    }
    free(event->extra);
    if (event->kind == RKRE_EVENT_DATA)
        free(event->data.extents);
    if (event->kind == RKRE_EVENT_SUBMIT) {
        for (size_t i = 0; i < event->submit.task_count; i++)
            free(event->submit.tasks[i].words);
        free(event->submit.tasks);
    }
    memset(event, 0, sizeof *event);
}

int rkre_header_copy(rkre_header *to, const rkre_header *from, rkre_error *err)
{
    bool ok = true;
    *to = *from;
    rkre_graph_share(to->graph);
    to->labels = duplicate(from->labels, from->label_count * sizeof(rkre_label), &ok);
    to->extra = duplicate_string(from->extra, &ok);
    if (ok)
        return 0;
    rkre_header_free(to);
    return rkre_fail_memory(err);
}

void rkre_header_free(rkre_header *header)
{
    rkre_graph_free(header->graph);
    free(header->labels);
    free(header->extra);
    *header = (rkre_header){0};
}

static rkre_label *find_label(const rkre_header *header, const char *name)
{
    for (size_t i = 0; i < header->label_count; i++)
        if (strcmp(header->labels[i].name, name) == 0)
            return &header->labels[i];
    return NULL;
}

/* Labels are the variables of formulas, so they are spelled like them. */
static bool is_label_name(const char *name)
{
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) || name[length] == '_')
        length++;
    return length && !name[length] && length < sizeof((rkre_label *)0)->name &&
           !isdigit((unsigned char)*name);
}

int rkre_header_set_label(rkre_header *header, const char *name, int64_t value, rkre_error *err)
{
    if (!is_label_name(name))
        return rkre_fail(
            err, "label '%.40s': use up to 31 letters, digits and '_', not starting with a digit",
            name);
    rkre_label *label = find_label(header, name);
    if (!label) {
        if (header->label_count == MAX_LABELS)
            return rkre_fail(err, "more than %d labels", MAX_LABELS);
        size_t capacity = header->label_count;
        label = RKRE_PUSH(header->labels, header->label_count, capacity);
        if (!label)
            return rkre_fail_memory(err);
        memcpy(label->name, name, strlen(name) + 1);
    }
    label->value = value;
    return 0;
}

bool rkre_header_label(const rkre_header *header, const char *name, int64_t *value)
{
    const rkre_label *label = find_label(header, name);
    if (label)
        *value = label->value;
    return label != NULL;
}

/* The position of the first task whose index is `index` or more. */
static size_t first_task_from(const rkre_submit *submit, uint64_t index)
{
    RKRE_BISECT(at, submit->task_count, submit->tasks[at].index < index);
    return at;
}

static rkre_range range_of(const rkre_submit *submit, uint32_t core, rkre_slot slot)
{
    size_t first = first_task_from(submit, slot.start);
    size_t end = first_task_from(submit, (uint64_t)slot.start + slot.count);
    return (rkre_range){core, slot, end > first ? submit->tasks + first : NULL, end - first};
}

static bool has_slots(const rkre_submit *submit)
{
    for (size_t i = 0; i < RKRE_SLOTS; i++)
        if (submit->slots[i].count)
            return true;
    return false;
}

size_t rkre_submit_ranges(const rkre_submit *submit, const rkre_soc *soc,
                          rkre_range ranges[RKRE_MAX_CORES])
{
    /* A single-core SoC takes the range from the header, as does revision A, which has no slots. */
    if (soc->cores == 1 || (!has_slots(submit) && !submit->core_mask)) {
        rkre_slot slot = {submit->task_start, submit->task_number};
        ranges[0] = range_of(submit, 0, slot.count ? slot : submit->slots[0]);
        return 1;
    }
    uint32_t mask = submit->core_mask ? submit->core_mask : 1U << submit->chosen_core % soc->cores;
    if (!rkre_mask_starts(mask, soc->cores))
        return 0;
    size_t count = 0;
    for (uint32_t core = 0; core < soc->cores; core++)
        if (mask >> core & 1)
            ranges[count++] = range_of(submit, core, submit->slots[rkre_core_slot(mask, core)]);
    return count;
}

void rkre_submit_on_one_core(rkre_submit *submit, const rkre_soc *soc)
{
    rkre_slot all = {submit->task_count ? submit->tasks[0].index : 0, (uint32_t)submit->task_count};
    submit->flags = RKRE_JOB_PC | RKRE_JOB_PINGPONG;
    submit->timeout = 6000;
    submit->core_mask = submit->chosen_core = 0;
    submit->task_start = all.start;
    submit->task_number = all.count * soc->cores;
    memset(submit->slots, 0, sizeof submit->slots);
    for (uint32_t core = 0; soc->cores > 1 && core < soc->cores; core++)
        submit->slots[core] = all;
}

void rkre_submit_on_cores(rkre_submit *submit, const rkre_slot cores[RKRE_MAX_CORES])
{
    submit->core_mask = submit->task_number = 0;
    memset(submit->slots, 0, sizeof submit->slots);
    for (uint32_t core = 0; core < RKRE_MAX_CORES; core++)
        submit->core_mask |= (uint32_t)(cores[core].count != 0) << core;
    for (uint32_t core = RKRE_MAX_CORES; core-- > 0;) {
        if (!cores[core].count)
            continue;
        submit->slots[rkre_core_slot(submit->core_mask, core)] = cores[core];
        submit->task_start = cores[core].start;
        submit->task_number += cores[core].count;
    }
}

rkre_task rkre_task_of_record(uint32_t index, const struct rkre_rknpu_task *record)
{
    return (rkre_task){
        .index = index,
        .flags = record->flags,
        .op_idx = record->op_idx,
        .enable_mask = record->enable_mask,
        .int_mask = record->int_mask,
        .int_clear = record->int_clear,
        .amount = record->regcfg_amount,
        .address = record->regcmd_addr,
    };
}

uint32_t rkre_task_enable(const rkre_task *task)
{
    for (uint32_t i = task->word_count; i-- > 0;)
        if (rkre_word_target(task->words[i]) == RKRE_TARGET_START)
            return rkre_word_value(task->words[i]);
    return task->enable_mask;
}

uint32_t rkre_int_mask_of(uint32_t enable)
{
    return enable & rkre_block_enable(RKRE_BLOCK_PPU) ? RKRE_INT_PPU : RKRE_INT_DPU;
}

void rkre_task_link(rkre_task *task, const rkre_task *next, const rkre_soc *soc)
{
    rkre_trailer_link(task->words + task->amount, next ? (uint32_t)next->address : 0,
                      next ? rkre_soc_amount(soc, next->amount) : 0);
}

uint32_t rkre_task_body(const rkre_task *task)
{
    return RKRE_MIN(task->amount, task->word_count);
}

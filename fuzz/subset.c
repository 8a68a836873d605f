#include "fuzz/subset.h"

#include <stdlib.h>
#include <string.h>

#include "core/graph.h"
#include "core/util.h"
#include "core/word.h"

static bool add_units(rkre_superset *source, size_t event)
{
    rkre_submit *submit = &source->capture.events[event].submit;
    rkre_range ranges[RKRE_MAX_CORES];
    size_t cores = rkre_submit_ranges(submit, source->capture.header.soc, ranges);
    for (const rkre_range *range = ranges; range < ranges + cores; range++) {
        for (size_t i = 0; i < range->count; i++) {
            rkre_unit *unit = RKRE_PUSH(source->units, source->unit_count, source->unit_capacity);
            if (!unit)
                return false;
            rkre_task *task = &submit->tasks[range->tasks + i - submit->tasks];
            *unit = (rkre_unit){event,
                                submit->id,
                                range->core,
                                task,
                                i + 1 == range->count,
                                rkre_graph_layer(source->capture.header.graph, submit, task)};
        }
    }
    return true;
}

int rkre_superset_load(rkre_superset *source, rkre_reader *reader, rkre_error *err)
{
    if (rkre_reader_load(reader, &source->capture, err) < 0)
        return -1;
    if (rkre_reader_data_trouble(reader))
        return rkre_fail(err, "%s", rkre_reader_data_trouble(reader));
    for (size_t i = 0; i < source->capture.event_count; i++)
        if (source->capture.events[i].kind == RKRE_EVENT_SUBMIT && !add_units(source, i))
            return rkre_fail_memory(err);
    return source->unit_count ? 0 : rkre_fail(err, "%s: it runs no task", rkre_reader_name(reader));
}

void rkre_superset_free(rkre_superset *source)
{
    rkre_capture_free(&source->capture);
    free(source->units);
    *source = (rkre_superset){0};
}

bool rkre_task_has_trailer(const rkre_task *task)
{
    return task->word_count >= RKRE_TRAILER_WORDS &&
           task->word_count - RKRE_TRAILER_WORDS == task->amount &&
           rkre_word_target(task->words[task->word_count - 1]) == RKRE_TARGET_START;
}

static bool copy_task(const rkre_task *from, bool compact, rkre_task *to)
{
    *to = *from;
    if (!(to->words = calloc((size_t)from->word_count + 1, sizeof *to->words)))
        return false;
    to->word_count = 0;
    for (uint32_t i = 0; i < from->word_count; i++) {
        if (compact && i < from->amount && !from->words[i])
            to->amount--;
        else
            to->words[to->word_count++] = from->words[i];
    }
    return true;
}

/* `next` is NULL for the task that ends the job. */
static void link_to(const rkre_header *header, rkre_task *task, const rkre_task *next)
{
    if (!next && !(header->unknown & RKRE_UNKNOWN_RECORDS && !task->int_mask))
        task->int_mask = rkre_int_mask_of(rkre_task_enable(task));
    if (header->driver != RKRE_DRIVER_ROCKET && rkre_task_has_trailer(task))
        rkre_task_link(task, next, header->soc);
}

/* The units of one submit, and which of them to keep. */
typedef struct job_part {
    const rkre_unit *units;
    const bool *keep;
    size_t count, kept;
    uint32_t cores, kept_cores; /* masks */
} job_part;

static void assign_slots(rkre_submit *to, const rkre_soc *soc, const job_part *part,
                         const rkre_slot *slots)
{
    bool several = part->kept_cores & (part->kept_cores - 1);
    if (several && part->kept_cores == part->cores) {
        rkre_submit_on_cores(to, slots);
        return;
    }
    rkre_submit before = *to;
    rkre_submit_on_one_core(to, soc);
    to->flags = before.flags;
    to->timeout = before.timeout;
    to->core_mask = before.core_mask && !several ? part->kept_cores : 0;
}

static int fill_submit(const rkre_header *header, const job_part *part, bool compact,
                       rkre_submit *to, rkre_error *err)
{
    rkre_slot slots[RKRE_MAX_CORES] = {{0}};
    const rkre_unit *previous = NULL;
    if (!(to->tasks = calloc(part->kept, sizeof *to->tasks)))
        return rkre_fail_memory(err);

    for (const rkre_unit *unit = part->units; unit < part->units + part->count; unit++) {
        if (!part->keep[unit - part->units])
            continue;
        rkre_task *task = &to->tasks[to->task_count];
        if (!copy_task(unit->task, compact, task))
            return rkre_fail_memory(err);
        task->index = (uint32_t)to->task_count++;
        if (!slots[unit->core].count++)
            slots[unit->core].start = task->index;
        /* Where a core has lost all its tasks, the others' follow one another on one core. */
        bool ends = previous && previous->core != unit->core && part->kept_cores == part->cores;
        bool intact = previous && previous + 1 == unit && !previous->last &&
                      task->amount == unit->task->amount;
        if (previous && !intact && !(ends && previous->last))
            link_to(header, task - 1, ends ? NULL : task);
        previous = unit;
    }
    if (previous && !previous->last)
        link_to(header, &to->tasks[to->task_count - 1], NULL);
    assign_slots(to, header->soc, part, slots);
    return 0;
}

static job_part part_at(const rkre_superset *source, const bool *keep, size_t first, size_t event)
{
    job_part part = {.units = source->units + first, .keep = keep + first};
    for (; first + part.count < source->unit_count && part.units[part.count].event == event;
         part.count++) {
        uint32_t core = 1U << part.units[part.count].core;
        part.cores |= core;
        part.kept_cores |= part.keep[part.count] ? core : 0;
        part.kept += part.keep[part.count];
    }
    return part;
}

static int add_submit(const rkre_event *from, const job_part *part, bool compact, rkre_capture *out,
                      rkre_error *err)
{
    rkre_event *to = rkre_capture_add(out, RKRE_EVENT_SUBMIT, err);
    if (!to)
        return -1;
    to->submit = from->submit;
    to->submit.tasks = NULL;
    to->submit.task_count = 0;
    return fill_submit(&out->header, part, compact, &to->submit, err);
}

static int add_memory_event(const rkre_event *from, rkre_capture *out, rkre_error *err)
{
    rkre_event bare = *from;
    if (from->kind != RKRE_EVENT_BUFFER && from->kind != RKRE_EVENT_FREE &&
        from->kind != RKRE_EVENT_DATA)
        return 0;
    bare.call = NULL;
    bare.extra = NULL;
    if (from->kind == RKRE_EVENT_DATA)
        bare.data.by_device = false;
    return rkre_capture_add_copy(out, &bare, err);
}

int rkre_subset_build(const rkre_superset *source, const bool *keep, bool compact,
                      rkre_capture *out, rkre_error *err)
{
    size_t end = source->unit_count, unit = 0;
    while (end > 1 && !keep[end - 1])
        end--;
    if (rkre_header_copy(&out->header, &source->capture.header, err) < 0)
        return -1;
    out->header.unknown |= RKRE_UNKNOWN_SYNCS;

    for (size_t i = 0; i <= source->units[end - 1].event; i++) {
        const rkre_event *event = &source->capture.events[i];
        job_part part = part_at(source, keep, unit, i);
        unit += part.count;
        if ((part.kept ? add_submit(event, &part, compact, out, err)
                       : add_memory_event(event, out, err)) < 0)
            return -1;
    }
    return 0;
}

/* The named listing's lines for the header, buffers, submits and tasks. */
#include <inttypes.h>
#include <string.h>

#include "core/members.h"
#include "core/util.h"
#include "dump/listing/lister.h"
#include "formats/open.h"

static void add_fact(rkre_text *out, const char *before, const char *value)
{
    if (!value[0])
        return;
    rkre_text_puts(out, before);
    rkre_text_safe(out, value);
}

void rkre_list_header(rkre_lister *lister, const char *name)
{
    const rkre_header *header = lister->header;
    rkre_text *out = &lister->out;
    rkre_text_safe(out, name);
    rkre_text_printf(out, ": %s", header->soc->title);
    if (!(header->unknown & RKRE_UNKNOWN_DRIVER))
        add_fact(out, ", ", rkre_driver_names[header->driver]);
    add_fact(out, " ", header->driver_version);
    add_fact(out, ", device ", header->device);
    add_fact(out, ", runtime ", header->runtime_version);
    add_fact(out, ", from ", header->source);

    for (size_t i = 0; i < header->label_count; i++) {
        add_fact(out, i ? " " : "\nlabels: ", header->labels[i].name);
        rkre_text_printf(out, "=%" PRId64, header->labels[i].value);
    }
    const char *before = "\nunknown: ";
    for (unsigned bit = 0; bit < RKRE_UNKNOWN_PARTS; bit++) {
        if (header->unknown >> bit & 1) {
            add_fact(out, before, rkre_unknown_names[bit]);
            before = ", ";
        }
    }
    rkre_import_notes(header, "\nnote: ", out);
    rkre_text_puts(out, "\n");
}

static void list_buffer(rkre_text *out, const rkre_buffer *buffer)
{
    rkre_text_printf(out, "buf%u: %" PRIu64 " bytes at 0x%" PRIx64, buffer->id, buffer->size,
                     buffer->address);
    if (buffer->domain)
        rkre_text_printf(out, " in domain %u", buffer->domain);
    add_fact(out, ", ", buffer->role);
    rkre_text_puts(out, "\n");
}

static void add_range(rkre_text *out, const rkre_range *range)
{
    uint64_t first = range->slot.start, count = range->slot.count;
    rkre_text_printf(out, "core %u runs ", range->core);
    if (count == 0)
        rkre_text_puts(out, "nothing");
    else if (count == 1)
        rkre_text_printf(out, "task %" PRIu64, first);
    else
        rkre_text_printf(out, "tasks %" PRIu64 "-%" PRIu64, first, first + count - 1);
    if (range->count < count)
        rkre_text_printf(out, " (the file has %zu)", range->count);
}

static void list_submit(rkre_lister *lister, const rkre_submit *submit)
{
    static const char *const flag_names[] = {"PC", "non-blocking", "ping-pong", "fence in",
                                             "fence out"};
    rkre_text *out = &lister->out;
    rkre_range ranges[RKRE_MAX_CORES];
    size_t count = rkre_submit_ranges(submit, lister->header->soc, ranges);
    rkre_text_printf(out, "\nsubmit %u: ", submit->id);
    for (size_t i = 0; i < count; i++) {
        rkre_text_puts(out, i ? ", " : "");
        add_range(out, &ranges[i]);
    }
    if (count == 0)
        rkre_text_printf(out, "core mask 0x%x starts no core", submit->core_mask);

    bool rocket = lister->header->driver == RKRE_DRIVER_ROCKET;
    if (!rocket && !(lister->header->unknown & RKRE_UNKNOWN_SUBMITS)) {
        rkre_text_printf(out, "; flags 0x%x", submit->flags);
        for (size_t bit = 0; bit < RKRE_COUNT(flag_names); bit++)
            if (submit->flags >> bit & 1)
                rkre_text_printf(out, ", %s", flag_names[bit]);
        rkre_text_printf(out, "; timeout %u ms", submit->timeout);
    }
    if (submit->domain)
        rkre_text_printf(out, "; domain %u", submit->domain);
    if (submit->base)
        rkre_text_printf(out, "; base 0x%" PRIx64, submit->base);
    rkre_text_puts(out, "\n");
}

void rkre_list_event(rkre_lister *lister, const rkre_event *event)
{
    const rkre_filter *filter = &lister->options->filter;
    bool narrowed = filter->submits.count || filter->tasks.count || filter->layers ||
                    rkre_filter_is_partial(filter);
    if (event->kind == RKRE_EVENT_BUFFER && !narrowed &&
        lister->options->style == RKRE_LISTING_NAMED)
        list_buffer(&lister->out, &event->buffer);
    if (event->kind == RKRE_EVENT_SUBMIT) {
        /* Where tasks are picked, a submit shows only if one of its tasks does. */
        lister->submit_pending = filter->tasks.count || filter->cores.count || filter->layers;
        lister->layer = NULL;
        if (!lister->submit_pending && rkre_number_set_has(&filter->submits, event->submit.id))
            list_submit(lister, &event->submit);
    }
    if (event->kind == RKRE_EVENT_DONE && event->done.error &&
        rkre_number_set_has(&filter->submits, event->done.submit))
        rkre_text_printf(&lister->out, "submit %u failed: %s; task counter %u, status 0x%x\n",
                         event->done.submit, strerror(event->done.error), event->done.task_counter,
                         event->done.int_status);
}

static void list_record(rkre_lister *lister, const rkre_step *step)
{
    const rkre_task *task = step->task;
    rkre_text *out = &lister->out;
    rkre_text_printf(out, "    %u words", task->amount);
    if (!(lister->header->unknown & RKRE_UNKNOWN_RECORDS)) {
        rkre_text_puts(out, " at ");
        rkre_address_text(lister->memory, step->submit->domain, task->address, out);
        rkre_text_printf(out, ", enable_mask 0x%x, int_mask 0x%x, op_idx %u", task->enable_mask,
                         task->int_mask, task->op_idx);
    }
    if (task->word_count < task->amount)
        rkre_text_printf(out, "; the file has %u", task->word_count);
    rkre_text_puts(out, "\n");
}

static void list_layer(rkre_lister *lister, const rkre_layer *layer)
{
    const rkre_graph *graph = lister->header->graph;
    rkre_layer_text(layer, &lister->out);
    for (size_t i = 0; i < layer->outputs.count; i++) {
        rkre_text_puts(&lister->out, i ? ", " : ": gives ");
        rkre_shape_text(&graph->tensors[layer->outputs.items[i]].shape, &lister->out);
    }
    rkre_text_puts(&lister->out, "\n");
}

static void list_pipeline(rkre_text *out, const rkre_step *step)
{
    rkre_text line = {0};
    if (rkre_step_pipeline(step, &line))
        rkre_text_printf(out, "    %s\n", rkre_text_string(&line));
    rkre_text_free(&line);
}

void rkre_list_task(rkre_lister *lister, const rkre_step *step)
{
    const rkre_listing_options *options = lister->options;
    rkre_text *out = &lister->out;
    if (lister->submit_pending)
        list_submit(lister, step->submit);
    lister->submit_pending = false;
    if (step->layer && step->layer != lister->layer)
        list_layer(lister, step->layer);
    lister->layer = step->layer;
    rkre_text_printf(out, "  %stask %u, core %u: ", options->colour ? "\033[1m" : "",
                     step->task->index, step->core);
    rkre_step_summary(step, out);
    rkre_text_puts(out, options->colour ? "\033[0m\n" : "\n");
    if (options->style == RKRE_LISTING_BRIEF)
        return;
    if (!options->changed && !rkre_filter_is_partial(&options->filter)) {
        list_pipeline(out, step);
        list_record(lister, step);
    }
    rkre_list_words(lister, step);
}

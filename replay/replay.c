/* Follows a capture's events, and keeps the device's memory in step with them. */
#include "replay/replay.h"

#include <errno.h>
#include <stdlib.h>

#include "core/util.h"
#include "replay/stepper.h"
#include "replay/survey.h"

enum {
    GO_ON = 0,
    STOP = 1,
};

struct rkre_replayer {
    rkre_replay_context context;
    rkre_survey survey;
    rkre_stepper *stepper;    /* only for a watch */
    rkre_replay_job *waiting; /* for their recorded outputs */
    /* What the captured device wrote since the last outputs event. */
    struct change {
        const rkre_buffer *buffer;
        uint64_t offset, size;
    } * changes;
    size_t change_count, change_capacity;
};

rkre_replayer *rkre_replayer_create(rkre_device *device, rkre_error *err)
{
    rkre_replayer *replayer = calloc(1, sizeof *replayer);
    if (!replayer) {
        rkre_error_set(err, "out of memory");
        return NULL;
    }
    replayer->context.placement.device = device;
    return replayer;
}

static void free_job(rkre_replay_job *job)
{
    rkre_replay_job_free(job);
    free(job);
}

static void forget_run(rkre_replayer *replayer)
{
    rkre_replay_context *context = &replayer->context;
    while (replayer->waiting) {
        rkre_replay_job *job = replayer->waiting;
        replayer->waiting = job->next;
        free_job(job);
    }
    rkre_placement_reset(&context->placement);
    rkre_survey_free(&replayer->survey);
    rkre_stepper_free(replayer->stepper);
    replayer->stepper = NULL;
    rkre_cursor_free(context->cursor);
    rkre_cursor_free(context->unpatched_cursor);
    context->cursor = context->unpatched_cursor = NULL;
    replayer->change_count = 0;
}

void rkre_replayer_free(rkre_replayer *replayer)
{
    if (!replayer)
        return;
    rkre_placement_free(&replayer->context.placement);
    free(replayer->changes);
    free(replayer);
}

const uint8_t *rkre_replayer_bytes(rkre_replayer *replayer, const rkre_buffer *buffer)
{
    const rkre_region *region = rkre_placement_find(&replayer->context.placement, buffer);
    return region ? region->bo->bytes + rkre_region_offset(region, buffer->address) : NULL;
}

static int observe_and_free(rkre_replayer *replayer, rkre_replay_job *job, rkre_error *err)
{
    const rkre_replay_options *options = replayer->context.options;
    job->replayed.spans = job->footprint.writes.items;
    job->replayed.span_count = job->footprint.writes.count;
    int result = options->observe
                     ? options->observe(options->context, replayer, &job->replayed, err)
                     : GO_ON;
    free_job(job);
    return result;
}

static int on_submit(rkre_replayer *replayer, const char *name, const rkre_submit *submit,
                     rkre_error *err)
{
    const uint64_t *error = rkre_map_get(&replayer->survey.errors, submit->id);
    /* The captured driver refused it, so it never ran. The virtual one gives EOPNOTSUPP part way.
     */
    if (error && *error != ETIMEDOUT && *error != EINTR && *error != EOPNOTSUPP)
        return GO_ON;
    if (replayer->stepper && rkre_stepper_is_done(replayer->stepper, submit))
        return STOP;
    rkre_replay_job *job = calloc(1, sizeof *job);
    if (!job)
        return rkre_fail_memory(err);
    job->replayed.recorded_error = error ? (int32_t)*error : 0;
    job->replayed.has_outputs = rkre_map_get(&replayer->survey.with_outputs, submit->id) != NULL;
    int ran = replayer->stepper
                  ? rkre_stepper_run(replayer->stepper, &replayer->context, submit, job, err)
                  : rkre_replay_job_run(&replayer->context, submit, job, err);
    if (ran <= 0) {
        free_job(job);
        return ran < 0 ? rkre_fail_in(err, "%s: submit %u", name, submit->id) : GO_ON;
    }
    job->replayed.has_outputs &= job->replayed.result.end == RKRE_JOB_DONE;
    if (!job->replayed.has_outputs)
        return observe_and_free(replayer, job, err);
    job->next = replayer->waiting;
    replayer->waiting = job;
    return GO_ON;
}

static int adopt_recorded_changes(rkre_replayer *replayer, rkre_error *err)
{
    for (size_t i = 0; i < replayer->change_count; i++) {
        const struct change *change = &replayer->changes[i];
        if (rkre_placement_refresh(&replayer->context.placement, change->buffer, change->offset,
                                   change->size, err) < 0)
            return -1;
    }
    return GO_ON;
}

/* So that a write which the registers do not account for is compared too. */
static bool add_recorded_changes(const rkre_replayer *replayer, rkre_replay_job *job)
{
    for (size_t i = 0; i < replayer->change_count; i++) {
        const struct change *change = &replayer->changes[i];
        uint64_t start = change->buffer->address + change->offset;
        for (size_t output = 0; output < job->replayed.output_count; output++)
            if (job->outputs[output] == change->buffer &&
                !rkre_spans_add(&job->footprint.writes, (rkre_span){start, start + change->size}))
                return false;
    }
    rkre_spans_merge(&job->footprint.writes);
    return true;
}

static int on_outputs(rkre_replayer *replayer, uint32_t submit, rkre_error *err)
{
    rkre_replay_job **link = &replayer->waiting;
    while (*link && (*link)->replayed.submit->id != submit)
        link = &(*link)->next;
    rkre_replay_job *job = *link;
    if (job && !add_recorded_changes(replayer, job))
        return rkre_fail_memory(err);
    if (job)
        *link = job->next;
    int result = job ? observe_and_free(replayer, job, err) : adopt_recorded_changes(replayer, err);
    replayer->change_count = 0;
    return result;
}

static int on_data(rkre_replayer *replayer, const rkre_data *data, rkre_error *err)
{
    const rkre_buffer *buffer = rkre_memory_buffer(replayer->context.memory, data->buffer);
    rkre_placement *placement = &replayer->context.placement;
    for (size_t i = 0; i < data->extent_count && rkre_placement_find(placement, buffer); i++) {
        struct change change = {buffer, data->extents[i].offset, data->extents[i].size};
        if (!data->by_device) {
            if (rkre_placement_refresh(placement, buffer, change.offset, change.size, err) < 0)
                return -1;
        } else if (RKRE_PUSH(replayer->changes, replayer->change_count,
                             replayer->change_capacity)) {
            replayer->changes[replayer->change_count - 1] = change;
        } else {
            return rkre_fail_memory(err);
        }
    }
    return GO_ON;
}

static int on_event(rkre_replayer *replayer, const char *name, const rkre_event *event,
                    rkre_error *err)
{
    rkre_replay_context *context = &replayer->context;
    switch (event->kind) {
    case RKRE_EVENT_SUBMIT:
        return on_submit(replayer, name, &event->submit, err);
    case RKRE_EVENT_OUTPUTS:
        return on_outputs(replayer, event->done.submit, err);
    case RKRE_EVENT_DATA:
        return on_data(replayer, &event->data, err);
    case RKRE_EVENT_FREE:
        rkre_placement_remove(&context->placement,
                              rkre_memory_buffer(context->memory, event->buffer.id));
        return GO_ON;
    default:
        return GO_ON;
    }
}

static int start_run(rkre_replayer *replayer, rkre_reader *reader,
                     const rkre_replay_options *options, rkre_error *err)
{
    rkre_replay_context *context = &replayer->context;
    const rkre_device_info *device = rkre_device_about(context->placement.device);
    context->header = rkre_reader_header(reader);
    if (!rkre_soc_same(context->header->soc, device->soc))
        return rkre_fail(err, "%s: the capture is not for the device's %s",
                         rkre_reader_name(reader), device->soc->title);
    if (rkre_survey_read(reader, device->dict, &replayer->survey, err) < 0 ||
        !(context->cursor = rkre_cursor_create(device->dict, err)))
        return -1;
    rkre_cursor_set_graph(context->cursor, context->header->graph);
    if (options->watch && !(replayer->stepper = rkre_stepper_create(reader, err)))
        return -1;
    if (options->prefill && options->patch_count &&
        !(context->unpatched_cursor = rkre_cursor_create(device->dict, err)))
        return -1;
    context->memory =
        replayer->survey.invented ? replayer->survey.invented : rkre_reader_memory(reader);
    context->options = options;
    context->placement.guard_pages = options->guard_pages;
    context->placement.invent = options->invent_inputs;
    return GO_ON;
}

int rkre_replayer_run(rkre_replayer *replayer, rkre_reader *reader,
                      const rkre_replay_options *options, rkre_error *err)
{
    int result = start_run(replayer, reader, options, err);
    while (result == GO_ON) {
        const rkre_event *event;
        int got = rkre_reader_next(reader, &event, err);
        if (got > 0)
            result = on_event(replayer, rkre_reader_name(reader), event, err);
        else
            result = got < 0 ? -1 : STOP;
    }
    forget_run(replayer);
    return result < 0 ? -1 : 0;
}

/* Lints a replay before it runs: the edited submits, for the device's own SoC and driver. */
#include <stdlib.h>

#include "replay/edit.h"

typedef struct checker {
    rkre_finding_sink *sink;
    void *context;
    long errors;
    uint32_t *indexes; /* in the capture, of the tasks being linted */
    size_t index_count;
} checker;

static void pass_on(void *context, const rkre_finding *finding)
{
    checker *check = context;
    rkre_finding renamed = *finding;
    if (finding->task >= 0 && (size_t)finding->task < check->index_count)
        renamed.task = check->indexes[finding->task];
    check->errors += finding->severity == RKRE_ERROR;
    if (check->sink)
        check->sink(check->context, &renamed);
}

/* The device will list the tasks with no gaps, so that is how they are linted. */
static int close_gaps(checker *check, rkre_submit *submit, const rkre_soc *soc, rkre_error *err)
{
    free(check->indexes);
    check->index_count = 0;
    if (!(check->indexes = calloc(submit->task_count, sizeof *check->indexes)))
        return rkre_fail_memory(err);
    rkre_range ranges[RKRE_MAX_CORES];
    size_t range_count = rkre_submit_ranges(submit, soc, ranges);
    const rkre_submit spread = *submit;
    submit->task_number = 0;
    for (const rkre_range *range = ranges; range < ranges + range_count; range++) {
        rkre_slot dense = {(uint32_t)(range->tasks - submit->tasks), (uint32_t)range->count};
        for (size_t slot = 0; slot < RKRE_SLOTS; slot++)
            if (spread.slots[slot].count && spread.slots[slot].start == range->slot.start)
                submit->slots[slot] = dense;
        submit->task_start = dense.start;
        submit->task_number += dense.count;
    }
    for (size_t i = 0; i < submit->task_count; i++) {
        check->indexes[check->index_count++] = submit->tasks[i].index;
        submit->tasks[i].index = (uint32_t)i;
    }
    return 0;
}

static int lint_submit(checker *check, rkre_linter *linter, rkre_reader *reader,
                       const rkre_submit *submit, const rkre_replay_options *options,
                       rkre_error *err)
{
    const rkre_header *header = rkre_reader_header(reader);
    rkre_event edited;
    int result = rkre_edit_submit(header, submit, options, &edited, err);
    if (result < 0)
        rkre_error_prefix(err, "%s: submit %u", rkre_reader_name(reader), submit->id);
    else if (edited.submit.task_count &&
             (close_gaps(check, &edited.submit, header->soc, err) < 0 ||
              rkre_linter_event(linter, rkre_reader_memory(reader), &edited, err) < 0))
        result = -1;
    rkre_event_free(&edited);
    return result;
}

long rkre_replay_lint(const rkre_device *device, rkre_reader *reader,
                      const rkre_replay_options *options, rkre_finding_sink *sink, void *context,
                      rkre_error *err)
{
    const rkre_device_info *info = rkre_device_about(device);
    rkre_header header = *rkre_reader_header(reader);
    header.driver = info->driver;
    /* Replay does its own syncs, and keeps the regcmds and task records in buffers of its own. */
    header.unknown |= RKRE_UNKNOWN_SYNCS;
    header.unknown &= ~(uint32_t)(RKRE_UNKNOWN_DRIVER | RKRE_UNKNOWN_TRAILERS);
    checker check = {.sink = sink, .context = context};
    if (rkre_reader_rewind(reader, err) < 0)
        return -1;
    rkre_linter *linter = rkre_linter_create(info->dict, &header, pass_on, &check, err);
    const rkre_event *event;
    int got = linter ? 1 : -1;
    while (got > 0 && (got = rkre_reader_next(reader, &event, err)) > 0) {
        int result = event->kind == RKRE_EVENT_SUBMIT
                         ? lint_submit(&check, linter, reader, &event->submit, options, err)
                         : rkre_linter_event(linter, rkre_reader_memory(reader), event, err);
        if (result < 0)
            got = -1;
    }
    if (linter)
        rkre_linter_free(linter);
    free(check.indexes);
    return got < 0 ? -1 : check.errors;
}

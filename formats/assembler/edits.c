/* Puts an edited listing back into the capture that it came from. */
#include <stdlib.h>

#include "core/map.h"
#include "formats/assembler.h"

/* Both have their tasks by rising index. The result borrows their words. */
static bool merge_submit(const rkre_submit *base, const rkre_submit *edit, rkre_submit *merged)
{
    rkre_task *tasks = calloc(base->task_count + edit->task_count + 1, sizeof *tasks);
    if (!tasks)
        return false;
    size_t count = 0, old = 0;
    for (size_t i = 0; i < edit->task_count; i++) {
        while (old < base->task_count && base->tasks[old].index < edit->tasks[i].index)
            tasks[count++] = base->tasks[old++];
        old += old < base->task_count && base->tasks[old].index == edit->tasks[i].index;
        tasks[count++] = edit->tasks[i];
    }
    while (old < base->task_count)
        tasks[count++] = base->tasks[old++];
    *merged = *edit;
    merged->tasks = tasks;
    merged->task_count = count;
    return true;
}

static int index_submits(const rkre_capture *edits, rkre_map *places, rkre_error *err)
{
    for (size_t i = 0; i < edits->event_count; i++) {
        const rkre_event *event = &edits->events[i];
        if (event->kind != RKRE_EVENT_SUBMIT)
            continue;
        if (rkre_map_get(places, event->submit.id))
            return rkre_fail(err, "the listing has submit %u twice", event->submit.id);
        if (!rkre_map_put(places, event->submit.id, i))
            return rkre_fail_memory(err);
    }
    return 0;
}

static int check_applied(const rkre_reader *base, const rkre_capture *edits, const bool *applied,
                         rkre_error *err)
{
    for (size_t i = 0; i < edits->event_count; i++)
        if (edits->events[i].kind == RKRE_EVENT_SUBMIT && !applied[i])
            return rkre_fail(err, "%s: has no submit %u, which the listing edits",
                             rkre_reader_name(base), edits->events[i].submit.id);
    return 0;
}

int rkre_apply_edits(rkre_reader *base, const rkre_capture *edits,
                     int (*take)(void *context, const rkre_event *event, rkre_error *err),
                     void *context, rkre_error *err)
{
    rkre_map places = {0};
    bool *applied = calloc(edits->event_count + 1, sizeof *applied);
    int status = applied ? index_submits(edits, &places, err) : rkre_fail_memory(err);
    if (status == 0)
        status = rkre_reader_rewind(base, err);
    for (const rkre_event *event;
         status == 0 && (status = rkre_reader_next(base, &event, err)) > 0;) {
        const uint64_t *place =
            event->kind == RKRE_EVENT_SUBMIT ? rkre_map_get(&places, event->submit.id) : NULL;
        rkre_event edited = *event;
        if (!place) {
            status = take(context, event, err);
        } else if (merge_submit(&event->submit, &edits->events[*place].submit, &edited.submit)) {
            applied[*place] = true;
            status = take(context, &edited, err);
            free(edited.submit.tasks);
        } else {
            status = rkre_fail_memory(err);
        }
    }
    if (status == 0)
        status = check_applied(base, edits, applied, err);
    rkre_map_free(&places);
    free(applied);
    return status;
}

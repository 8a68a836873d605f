/* Puts an edited listing back into the capture that it came from. */
#include <stdlib.h>
#include <string.h>

#include "core/map.h"
#include "formats/assembler.h"

static int copy_task(rkre_task *to, const rkre_task *from, rkre_error *err)
{
    uint64_t *words = calloc(from->word_count + 1, sizeof *words);
    if (!words)
        return rkre_fail_memory(err);
    memcpy(words, from->words, from->word_count * sizeof *words);
    *to = *from;
    to->words = words;
    return 0;
}

/* Both have their tasks by rising index. */
static int merge_submit(rkre_submit *base, const rkre_submit *edit, rkre_error *err)
{
    rkre_task *tasks = calloc(base->task_count + edit->task_count + 1, sizeof *tasks);
    if (!tasks)
        return rkre_fail_memory(err);
    size_t count = 0, old = 0;
    int status = 0;
    for (size_t i = 0; status == 0 && i < edit->task_count; i++) {
        while (old < base->task_count && base->tasks[old].index < edit->tasks[i].index)
            tasks[count++] = base->tasks[old++];
        if (old < base->task_count && base->tasks[old].index == edit->tasks[i].index)
            free(base->tasks[old++].words);
        status = copy_task(&tasks[count++], &edit->tasks[i], err);
    }
    while (old < base->task_count)
        tasks[count++] = base->tasks[old++];
    free(base->tasks);
    *base = *edit;
    base->tasks = tasks;
    base->task_count = count;
    return status;
}

int rkre_apply_edits(rkre_capture *base, const rkre_capture *edits, rkre_error *err)
{
    rkre_map submits = {0};
    int status = 0;
    for (size_t i = 0; status == 0 && i < base->event_count; i++)
        if (base->events[i].kind == RKRE_EVENT_SUBMIT &&
            !rkre_map_put(&submits, base->events[i].submit.id, i))
            status = rkre_fail_memory(err);
    for (size_t i = 0; status == 0 && i < edits->event_count; i++) {
        if (edits->events[i].kind != RKRE_EVENT_SUBMIT)
            continue;
        const rkre_submit *edit = &edits->events[i].submit;
        const uint64_t *place = rkre_map_get(&submits, edit->id);
        status = place ? merge_submit(&base->events[*place].submit, edit, err)
                       : rkre_fail(err, "has no submit %u, which the listing edits", edit->id);
    }
    rkre_map_free(&submits);
    return status;
}

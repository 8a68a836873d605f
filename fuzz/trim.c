/* Cuts a capture's buffers and contents down to what its tasks touch. */
#include <stdlib.h>

#include "core/map.h"
#include "core/util.h"
#include "decode/cursor.h"
#include "fuzz/subset.h"
#include "replay/relocate.h"

typedef struct usage {
    const rkre_dict *dict;
    rkre_cursor *cursor;
    rkre_memory *memory;
    rkre_map places;    /* a used buffer's id, to its place in `touched` */
    rkre_span *touched; /* offsets; empty for a buffer that is only named */
    size_t count, capacity;
} usage;

static rkre_span *hull_of(const usage *u, uint32_t id)
{
    const uint64_t *place = rkre_map_get(&u->places, id);
    return place && u->touched ? &u->touched[*place] : NULL;
}

static bool touch(usage *u, const rkre_buffer *buffer, rkre_span span)
{
    if (!buffer)
        return true;
    rkre_span *hull = hull_of(u, buffer->id);
    if (!hull && (!(hull = RKRE_PUSH(u->touched, u->count, u->capacity)) ||
                  !rkre_map_put(&u->places, buffer->id, u->count - 1)))
        return false;
    if (span.start >= span.end)
        return true;
    span = (rkre_span){span.start - buffer->address, span.end - buffer->address};
    *hull = hull->end
                ? (rkre_span){RKRE_MIN(hull->start, span.start), RKRE_MAX(hull->end, span.end)}
                : span;
    return true;
}

static bool touch_operands(usage *u, const rkre_submit *submit)
{
    bool ok = true;
    rkre_cursor_start(u->cursor, submit, u->memory);
    for (const rkre_step *step; (step = rkre_cursor_next(u->cursor));) {
        for (size_t i = 0; i < step->access_count; i++) {
            rkre_span span = step->accesses[i].span, rest = span;
            for (const rkre_buffer *buffer;
                 (buffer = rkre_memory_next(u->memory, submit->domain, &rest)); span = rest)
                ok &= touch(u, buffer, span);
        }
    }
    return ok;
}

static bool touch_named(usage *u, const rkre_submit *submit)
{
    const rkre_span none = {0, 0};
    bool ok =
        !submit->task_buffer || touch(u, rkre_memory_buffer(u->memory, submit->task_buffer), none);
    for (const rkre_task *task = submit->tasks; task < submit->tasks + submit->task_count; task++) {
        ok &= touch(u, rkre_memory_find(u->memory, submit->domain, task->address), none);
        uint64_t address;
        for (uint32_t i = 0; i < task->word_count; i++)
            if (rkre_word_address(u->dict, submit, task->words[i], &address))
                ok &= touch(u, rkre_memory_find(u->memory, submit->domain, address), none);
    }
    return ok;
}

static int survey(usage *u, const rkre_capture *capture, rkre_error *err)
{
    for (const rkre_event *event = capture->events; event < capture->events + capture->event_count;
         event++) {
        if (rkre_memory_apply(u->memory, event, err) < 0)
            return -1;
        if (event->kind == RKRE_EVENT_SUBMIT &&
            !(touch_operands(u, &event->submit) && touch_named(u, &event->submit)))
            return rkre_fail_memory(err);
    }
    return 0;
}

static void clip(rkre_data *data, rkre_span hull)
{
    size_t kept = 0;
    for (size_t i = 0; i < data->extent_count; i++) {
        rkre_extent extent = data->extents[i];
        uint64_t start = RKRE_MAX(extent.offset, hull.start);
        uint64_t end = RKRE_MIN(extent.offset + extent.size, hull.end);
        if (start < end)
            data->extents[kept++] = (rkre_extent){
                start, end - start, extent.bytes ? extent.bytes + (start - extent.offset) : NULL,
                extent.lost};
    }
    data->extent_count = kept;
}

static bool keep_event(const usage *u, rkre_event *event)
{
    bool is_data = event->kind == RKRE_EVENT_DATA;
    if (!is_data && event->kind != RKRE_EVENT_BUFFER && event->kind != RKRE_EVENT_FREE)
        return true;
    const rkre_span *hull = hull_of(u, is_data ? event->data.buffer : event->buffer.id);
    if (hull && is_data)
        clip(&event->data, *hull);
    return hull && (!is_data || event->data.extent_count);
}

int rkre_subset_trim(rkre_capture *capture, const rkre_dict *dict, rkre_error *err)
{
    usage u = {.dict = dict};
    bool ready = (u.cursor = rkre_cursor_create(dict, err)) && (u.memory = rkre_memory_create(err));
    int result = ready ? survey(&u, capture, err) : -1;
    size_t kept = 0;
    for (size_t i = 0; i < capture->event_count; i++) {
        if (result < 0 || keep_event(&u, &capture->events[i]))
            capture->events[kept++] = capture->events[i];
        else
            rkre_event_free(&capture->events[i]);
    }
    capture->event_count = kept;
    rkre_cursor_free(u.cursor);
    rkre_memory_free(u.memory);
    rkre_map_free(&u.places);
    free(u.touched);
    return result;
}

#include "core/capture.h"

#include <stdlib.h>
#include <string.h>

#include "core/util.h"

void rkre_capture_free(rkre_capture *capture)
{
    rkre_header_free(&capture->header);
    for (size_t i = 0; i < capture->event_count; i++)
        rkre_event_free(&capture->events[i]);
    for (size_t i = 0; i < capture->block_count; i++)
        free(capture->blocks[i]);
    free(capture->events);
    free(capture->blocks);
    free(capture->model);
    *capture = (rkre_capture){0};
}

rkre_event *rkre_capture_add(rkre_capture *capture, rkre_event_kind kind, rkre_error *err)
{
    rkre_event *event = RKRE_PUSH(capture->events, capture->event_count, capture->event_capacity);
    if (!event) {
        rkre_error_set(err, "out of memory");
        return NULL;
    }
    event->kind = kind;
    return event;
}

int rkre_capture_add_copy(rkre_capture *capture, const rkre_event *event, rkre_error *err)
{
    rkre_event *copy = rkre_capture_add(capture, event->kind, err);
    return copy ? rkre_event_copy(copy, event, err) : -1;
}

static const uint8_t *keep_bytes(rkre_capture *capture, const void *bytes, size_t size)
{
    void **block = RKRE_PUSH(capture->blocks, capture->block_count, capture->block_capacity);
    if (!block || !(*block = malloc(RKRE_MAX(size, 1))))
        return NULL;
    return memcpy(*block, bytes, size);
}

int rkre_capture_add_data(rkre_capture *capture, uint32_t buffer, uint64_t offset,
                          const void *bytes, uint64_t size, bool by_device, rkre_error *err)
{
    rkre_extent extent = {.offset = offset, .size = size};
    if (bytes && !(extent.bytes = keep_bytes(capture, bytes, size)))
        return rkre_fail_memory(err);
    rkre_event event = {.kind = RKRE_EVENT_DATA, .data = {buffer, by_device, &extent, 1}};
    return rkre_capture_add_copy(capture, &event, err);
}

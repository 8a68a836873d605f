#include "formats/import/calls.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct member {
    const char *name;
    uint8_t offset, size;
} member;

#define MEMBER(name, layout, field)                                                                \
    {                                                                                              \
        name, offsetof(struct layout, field), sizeof(((struct layout *)0)->field)                  \
    }
#define RKNPU(number, layout) RKRE_IOWR('d', RKRE_DRM_COMMAND_BASE + (number), struct layout)

static const struct call_format {
    const char *name;
    uint32_t request;
    rkre_event_kind kind;
    member members[11];
} formats[] = {
    {"rknpu_action",
     RKNPU(RKRE_RKNPU_ACTION, rkre_rknpu_action),
     RKRE_EVENT_IOCTL,
     {MEMBER("flags", rkre_rknpu_action, code), MEMBER("value", rkre_rknpu_action, value)}},
    {"rknpu_submit",
     RKNPU(RKRE_RKNPU_SUBMIT, rkre_rknpu_submit),
     RKRE_EVENT_IOCTL,
     {MEMBER("flags", rkre_rknpu_submit, flags), MEMBER("timeout", rkre_rknpu_submit, timeout),
      MEMBER("task_start", rkre_rknpu_submit, task_start),
      MEMBER("task_number", rkre_rknpu_submit, task_number),
      MEMBER("task_counter", rkre_rknpu_submit, task_counter),
      MEMBER("task_obj_addr", rkre_rknpu_submit, task_obj_addr),
      MEMBER("priority", rkre_rknpu_submit, priority),
      MEMBER("task_base_addr", rkre_rknpu_submit, task_base_addr),
      MEMBER("core_mask", rkre_rknpu_submit, core_mask),
      MEMBER("fence_fd", rkre_rknpu_submit, fence_fd)}},
    {"rknpu_mem_create",
     RKNPU(RKRE_RKNPU_MEM_CREATE, rkre_rknpu_mem_create),
     RKRE_EVENT_BUFFER,
     {MEMBER("handle", rkre_rknpu_mem_create, handle),
      MEMBER("flags", rkre_rknpu_mem_create, flags), MEMBER("size", rkre_rknpu_mem_create, size),
      MEMBER("obj_addr", rkre_rknpu_mem_create, obj_addr),
      MEMBER("dma_addr", rkre_rknpu_mem_create, dma_addr)}},
    {"rknpu_mem_map",
     RKNPU(RKRE_RKNPU_MEM_MAP, rkre_rknpu_mem_map),
     RKRE_EVENT_IOCTL,
     {MEMBER("handle", rkre_rknpu_mem_map, handle), MEMBER("offset", rkre_rknpu_mem_map, offset)}},
    {"rknpu_mem_destroy",
     RKNPU(RKRE_RKNPU_MEM_DESTROY, rkre_rknpu_mem_destroy),
     RKRE_EVENT_FREE,
     {MEMBER("handle", rkre_rknpu_mem_destroy, handle),
      MEMBER("obj_addr", rkre_rknpu_mem_destroy, obj_addr)}},
    {"rknpu_mem_sync",
     RKNPU(RKRE_RKNPU_MEM_SYNC, rkre_rknpu_mem_sync),
     RKRE_EVENT_SYNC,
     {MEMBER("flags", rkre_rknpu_mem_sync, flags),
      MEMBER("obj_addr", rkre_rknpu_mem_sync, obj_addr),
      MEMBER("offset", rkre_rknpu_mem_sync, offset), MEMBER("size", rkre_rknpu_mem_sync, size)}},
    {"drm_gem_flink",
     RKRE_IOWR('d', RKRE_DRM_GEM_FLINK, struct rkre_drm_gem_flink),
     RKRE_EVENT_IOCTL,
     {MEMBER("handle", rkre_drm_gem_flink, handle), MEMBER("name", rkre_drm_gem_flink, name)}},
    {"drm_prime_handle",
     RKRE_IOWR('d', RKRE_DRM_HANDLE_TO_FD, struct rkre_drm_prime),
     RKRE_EVENT_IOCTL,
     {MEMBER("handle", rkre_drm_prime, handle), MEMBER("flags", rkre_drm_prime, flags),
      MEMBER("fd", rkre_drm_prime, fd)}},
};

/* Some logs shorten "obj_addr" to "obj". */
static const char *key_in(const char *text, const char *key)
{
    uint64_t value;
    if (rkre_line_number(text, key, &value))
        return key;
    return !strcmp(key, "obj_addr") ? "obj" : !strcmp(key, "dma_addr") ? "dma" : key;
}

static void fill_slots(uint8_t *argument, const char *text)
{
    for (unsigned i = 0; i < RKRE_SLOTS; i++) {
        char key[32];
        snprintf(key, sizeof key, "subcore_task[%u]", i);
        const char *at = strstr(text, key);
        if (!at)
            continue;
        rkre_slot slot = {(uint32_t)rkre_key(at, "task_start"),
                          (uint32_t)rkre_key(at, "task_number")};
        memcpy(argument + offsetof(struct rkre_rknpu_submit, slots) + i * sizeof slot, &slot,
               sizeof slot);
    }
}

static void fill_members(uint8_t *argument, const struct call_format *format, const char *text)
{
    uint64_t value;
    for (const member *field = format->members; field->name; field++)
        if (rkre_line_number(text, key_in(text, field->name), &value))
            memcpy(argument + field->offset, &value, field->size);
    if (format->request == RKNPU(RKRE_RKNPU_SUBMIT, rkre_rknpu_submit))
        fill_slots(argument, text);
}

static int fill_call(rkre_call *call, const struct call_format *format,
                     const rkre_logged_call *logged, rkre_error *err)
{
    call->request = format->request;
    call->result = logged->result;
    call->in_size = RKRE_IOC_SIZE(format->request);
    if (!(call->in = calloc(1, call->in_size)))
        return rkre_fail_memory(err);
    fill_members(call->in, format, logged->before);
    if (!logged->after)
        return 0;
    if (!(call->out = malloc(call->in_size)))
        return rkre_fail_memory(err);
    call->out_size = *logged->after ? call->in_size : 0;
    fill_members(memcpy(call->out, call->in, call->in_size), format, logged->after);
    return 0;
}

static int add_created(rkre_importer *importer, rkre_logged_buffers *buffers,
                       const struct rkre_rknpu_mem_create *made, rkre_error *err)
{
    /* The driver maps whole pages, whatever size was asked for. */
    uint64_t size = rkre_align(RKRE_MIN(made->size, UINT64_MAX / 2), RKRE_PAGE);
    rkre_dumped_buffer *image = rkre_importer_add_image(importer, made->handle, size, err);
    if (!image)
        return -1;
    image->buffer.address = made->dma_addr;
    image->buffer.flags = made->flags;
    if (rkre_importer_announce(importer, importer->image_count - 1, err) < 0)
        return -1;
    bool stored = rkre_map_put(&buffers->by_handle, made->handle, image->buffer.id) &&
                  rkre_map_put(&buffers->by_object, made->obj_addr, image->buffer.id);
    return stored ? 0 : rkre_fail_memory(err);
}

static const rkre_buffer *live_buffer(const rkre_importer *importer, const uint64_t *id)
{
    const rkre_buffer *buffer = id ? rkre_memory_buffer(importer->memory, (uint32_t)*id) : NULL;
    return buffer && rkre_memory_is_live(buffer) ? buffer : NULL;
}

static int add_event(rkre_importer *importer, rkre_logged_buffers *buffers, rkre_event_kind kind,
                     const rkre_call *call, rkre_error *err)
{
    const void *argument = call->out ? call->out : call->in;
    const struct rkre_rknpu_mem_create *made = argument;
    const struct rkre_rknpu_mem_destroy *destroy = argument;
    const struct rkre_rknpu_mem_sync *sync = argument;
    const rkre_buffer *buffer;
    if (kind == RKRE_EVENT_BUFFER && (made->handle || made->dma_addr))
        return add_created(importer, buffers, made, err);
    if (kind == RKRE_EVENT_FREE &&
        (buffer = live_buffer(importer, rkre_map_get(&buffers->by_handle, destroy->handle))))
        return rkre_importer_drop_buffer(importer, buffer->id, err);
    if (!rkre_importer_add_call(importer, err))
        return -1;
    rkre_event *event = &importer->capture->events[importer->capture->event_count - 1];
    if (kind == RKRE_EVENT_SYNC &&
        (buffer = live_buffer(importer, rkre_map_get(&buffers->by_object, sync->obj_addr)))) {
        event->kind = kind;
        event->sync = (rkre_sync){buffer->id, sync->flags, sync->offset, sync->size};
    }
    return 0;
}

int rkre_importer_add_logged(rkre_importer *importer, rkre_logged_buffers *buffers,
                             const rkre_logged_call *logged, rkre_error *err)
{
    const struct call_format *format = formats;
    while (strcmp(format->name, logged->name) != 0)
        if (++format == formats + RKRE_COUNT(formats))
            return 0;
    rkre_call call = {0};
    rkre_event_kind kind = logged->result < 0 ? RKRE_EVENT_IOCTL : format->kind;
    if (fill_call(&call, format, logged, err) == 0 &&
        add_event(importer, buffers, kind, &call, err) == 0) {
        rkre_event *event = &importer->capture->events[importer->capture->event_count - 1];
        if (event->call || (event->call = malloc(sizeof call))) {
            *event->call = call;
            return 0;
        }
        (void)rkre_fail_memory(err);
    }
    free(call.in);
    free(call.out);
    return -1;
}

void rkre_logged_buffers_free(rkre_logged_buffers *buffers)
{
    rkre_map_free(&buffers->by_handle);
    rkre_map_free(&buffers->by_object);
}

/* A Python ioctl sniffer's log: "0 struct_rknpu_mem_create ['handle:0x1', 'flags:0x0', ...]". It
 * has each call's argument as it came back, but nothing that the argument points to. */
#include <stdlib.h>
#include <string.h>

#include "core/digits.h"
#include "formats/import/importer.h"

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
    member members[9];
} formats[] = {
    {"struct_rknpu_action ",
     RKNPU(RKRE_RKNPU_ACTION, rkre_rknpu_action),
     RKRE_EVENT_IOCTL,
     {MEMBER("flags", rkre_rknpu_action, code), MEMBER("value", rkre_rknpu_action, value)}},
    {"struct_rknpu_submit ",
     RKNPU(RKRE_RKNPU_SUBMIT, rkre_rknpu_submit),
     RKRE_EVENT_IOCTL,
     {MEMBER("flags", rkre_rknpu_submit, flags), MEMBER("timeout", rkre_rknpu_submit, timeout),
      MEMBER("task_start", rkre_rknpu_submit, task_start),
      MEMBER("task_number", rkre_rknpu_submit, task_number),
      MEMBER("task_counter", rkre_rknpu_submit, task_counter),
      MEMBER("task_obj_addr", rkre_rknpu_submit, task_obj_addr),
      MEMBER("core_mask", rkre_rknpu_submit, core_mask),
      MEMBER("fence_fd", rkre_rknpu_submit, fence_fd)}},
    {"struct_rknpu_mem_create ",
     RKNPU(RKRE_RKNPU_MEM_CREATE, rkre_rknpu_mem_create),
     RKRE_EVENT_BUFFER,
     {MEMBER("handle", rkre_rknpu_mem_create, handle),
      MEMBER("flags", rkre_rknpu_mem_create, flags), MEMBER("size", rkre_rknpu_mem_create, size),
      MEMBER("obj_addr", rkre_rknpu_mem_create, obj_addr),
      MEMBER("dma_addr", rkre_rknpu_mem_create, dma_addr)}},
    {"struct_rknpu_mem_map ",
     RKNPU(RKRE_RKNPU_MEM_MAP, rkre_rknpu_mem_map),
     RKRE_EVENT_IOCTL,
     {MEMBER("handle", rkre_rknpu_mem_map, handle), MEMBER("offset", rkre_rknpu_mem_map, offset)}},
    {"struct_rknpu_mem_destroy ",
     RKNPU(RKRE_RKNPU_MEM_DESTROY, rkre_rknpu_mem_destroy),
     RKRE_EVENT_FREE,
     {MEMBER("handle", rkre_rknpu_mem_destroy, handle),
      MEMBER("obj_addr", rkre_rknpu_mem_destroy, obj_addr)}},
    {"struct_rknpu_mem_sync ",
     RKNPU(RKRE_RKNPU_MEM_SYNC, rkre_rknpu_mem_sync),
     RKRE_EVENT_SYNC,
     {MEMBER("flags", rkre_rknpu_mem_sync, flags),
      MEMBER("obj_addr", rkre_rknpu_mem_sync, obj_addr),
      MEMBER("offset", rkre_rknpu_mem_sync, offset), MEMBER("size", rkre_rknpu_mem_sync, size)}},
    {"struct_drm_gem_flink ",
     RKRE_IOWR('d', RKRE_DRM_GEM_FLINK, struct rkre_drm_gem_flink),
     RKRE_EVENT_IOCTL,
     {MEMBER("handle", rkre_drm_gem_flink, handle), MEMBER("name", rkre_drm_gem_flink, name)}},
    {"struct_drm_prime_handle ",
     RKRE_IOWR('d', RKRE_DRM_HANDLE_TO_FD, struct rkre_drm_prime),
     RKRE_EVENT_IOCTL,
     {MEMBER("handle", rkre_drm_prime, handle), MEMBER("flags", rkre_drm_prime, flags),
      MEMBER("fd", rkre_drm_prime, fd)}},
};

/* Buffer ids. */
typedef struct sniffed {
    rkre_map by_handle, by_object;
} sniffed;

bool rkre_pysniff_recognizes(const char *line)
{
    return strstr(line, " struct_rknpu_") && strstr(line, " ['");
}

static int fill_call(rkre_call *call, const struct call_format *format, const char *line,
                     rkre_error *err)
{
    call->request = format->request;
    call->result = (int32_t)rkre_leading_number(rkre_line_message(line), 10);
    call->in_size = RKRE_IOC_SIZE(format->request);
    if (!(call->in = calloc(1, call->in_size)))
        return rkre_fail_memory(err);
    for (const member *field = format->members; field->name; field++) {
        uint64_t value = rkre_key(line, field->name);
        memcpy(call->in + field->offset, &value, field->size);
    }
    return 0;
}

static int add_created(rkre_importer *importer, sniffed *log, const char *line, rkre_error *err)
{
    const rkre_dumped_buffer *image = rkre_importer_add_buffer(importer, line, "dma_addr", err);
    if (!image)
        return -1;
    bool stored = rkre_map_put(&log->by_handle, image->buffer.handle, image->buffer.id) &&
                  rkre_map_put(&log->by_object, rkre_key(line, "obj_addr"), image->buffer.id);
    return stored ? 0 : rkre_fail_memory(err);
}

static const rkre_buffer *live_buffer(const rkre_importer *importer, const uint64_t *id)
{
    const rkre_buffer *buffer = id ? rkre_memory_buffer(importer->memory, (uint32_t)*id) : NULL;
    return buffer && rkre_memory_is_live(buffer) ? buffer : NULL;
}

/* Adds the event that the call stands for, or else a plain ioctl. */
static int add_event(rkre_importer *importer, sniffed *log, rkre_event_kind kind, const char *line,
                     rkre_error *err)
{
    const rkre_buffer *freed =
        live_buffer(importer, rkre_map_get(&log->by_handle, rkre_key(line, "handle")));
    const rkre_buffer *synced =
        live_buffer(importer, rkre_map_get(&log->by_object, rkre_key(line, "obj_addr")));
    if (kind == RKRE_EVENT_BUFFER)
        return add_created(importer, log, line, err);
    if (kind == RKRE_EVENT_FREE && freed)
        return rkre_importer_drop_buffer(importer, freed->id, err);
    if (!rkre_importer_add_call(importer, err))
        return -1;
    rkre_event *event = &importer->capture->events[importer->capture->event_count - 1];
    if (kind == RKRE_EVENT_SYNC && synced) {
        event->kind = kind;
        event->sync = (rkre_sync){synced->id, (uint32_t)rkre_key(line, "flags"),
                                  rkre_key(line, "offset"), rkre_key(line, "size")};
    }
    return 0;
}

static int read_line(rkre_importer *importer, void *state, char *line, rkre_error *err)
{
    for (const struct call_format *format = formats; format < formats + RKRE_COUNT(formats);
         format++) {
        if (!strstr(line, format->name))
            continue;
        bool failed = rkre_line_message(line)[0] == '-';
        if (add_event(importer, state, failed ? RKRE_EVENT_IOCTL : format->kind, line, err) < 0)
            return -1;
        rkre_event *event = &importer->capture->events[importer->capture->event_count - 1];
        if (!event->call && !(event->call = calloc(1, sizeof *event->call)))
            return rkre_fail_memory(err);
        return fill_call(event->call, format, line, err);
    }
    return 0;
}

int rkre_pysniff_import(rkre_importer *importer, rkre_error *err)
{
    sniffed log = {0};
    rkre_importer_describe(importer, "pysniff", RKRE_UNKNOWN_RECORDS | RKRE_UNKNOWN_SUBMITS, true);
    rkre_importer_note(importer, "the log has calls but no words; `rkre dump --ioctls` lists them");
    int status = rkre_importer_each_line(importer, read_line, &log, err);
    rkre_map_free(&log.by_handle);
    rkre_map_free(&log.by_object);
    return status;
}

#include "dump/summary.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/json.h"
#include "core/map.h"
#include "core/util.h"
#include "dump/ioctls/requests.h"

/* What dup shares. A capture with no `open` events has one for each descriptor. */
typedef struct open_file {
    uint64_t descriptors, handles;
} open_file;

typedef struct counter {
    rkre_summary *summary;
    const rkre_header *header;
    const rkre_memory *memory;
    rkre_cursor *cursor;
    uint64_t first_ns, last_ns;
    rkre_map threads, domains;
    rkre_map freed;            /* by buffer id */
    rkre_map by_fd, by_number; /* positions in `files`, plus one; 0 for a closed descriptor */
    rkre_map handles;          /* by file and handle: how often it is open */
    open_file *files;
    size_t file_count, file_capacity;
} counter;

static uint64_t sum(uint64_t a, uint64_t b)
{
    return a > (uint64_t)INT64_MAX - RKRE_MIN(b, INT64_MAX) ? INT64_MAX : a + b;
}

static void raise_level(rkre_level *level, uint64_t by)
{
    level->now = sum(level->now, by);
    level->peak = RKRE_MAX(level->peak, level->now);
}

static void lower_level(rkre_level *level, uint64_t by)
{
    level->now -= RKRE_MIN(level->now, by);
}

static uint64_t lookup(const rkre_map *map, uint64_t key)
{
    const uint64_t *value = rkre_map_get(map, key);
    return value ? *value : 0;
}

/* These return false, or 0, when out of memory. */
static uint64_t new_file(counter *c)
{
    return RKRE_PUSH(c->files, c->file_count, c->file_capacity) ? c->file_count : 0;
}

static bool close_descriptor(counter *c, uint32_t fd)
{
    uint64_t position = lookup(&c->by_fd, fd);
    open_file *file = position ? &c->files[position - 1] : NULL;
    if (file && file->descriptors) {
        lower_level(&c->summary->descriptors, 1);
        if (!--file->descriptors) {
            lower_level(&c->summary->handles, file->handles);
            file->handles = 0;
        }
    }
    return rkre_map_put(&c->by_fd, fd, 0);
}

static bool open_descriptor(counter *c, uint32_t fd, uint64_t number)
{
    uint64_t position = lookup(&c->by_number, number);
    if (!close_descriptor(c, fd) || (!position && !(position = new_file(c))))
        return false;
    c->files[position - 1].descriptors++;
    raise_level(&c->summary->descriptors, 1);
    return rkre_map_put(&c->by_number, number, position) && rkre_map_put(&c->by_fd, fd, position);
}

/* Threads' calls are recorded as they return, so a handle may be seen reused before its close. */
static bool count_handle(counter *c, const rkre_ioctl_request *request, const rkre_call *call)
{
    uint64_t position = lookup(&c->by_fd, (uint32_t)call->fd);
    position = position ? position : new_file(c);
    if (!position || !c->files || !rkre_map_put(&c->by_fd, (uint32_t)call->fd, position))
        return false;
    open_file *file = &c->files[position - 1];
    const rkre_argument *argument = rkre_request_argument(request, "handle");
    uint64_t handle = rkre_argument_value(argument, call, true), key = position << 32 | handle;
    uint64_t open = lookup(&c->handles, key);
    bool misc = RKRE_IOC_TYPE(call->request) == 'r'; /* where a handle is a dma-buf, and no name */
    if (request->effect == RKRE_REQUEST_CLOSES_HANDLE) {
        if (!file->handles || (!open && !misc))
            return true;
        file->handles--;
        lower_level(&c->summary->handles, 1);
        return rkre_map_put(&c->handles, key, open ? open - 1 : 0);
    }
    bool given = argument->direction & RKRE_ARGUMENT_IN &&
                 rkre_argument_value(argument, call, false) == handle;
    if (open && !misc && (given || request->effect == RKRE_REQUEST_FINDS_HANDLE))
        return true;
    file->handles++;
    raise_level(&c->summary->handles, 1);
    return rkre_map_put(&c->handles, key, open + 1);
}

static bool count_call(counter *c, const rkre_event *event)
{
    const rkre_call *call = event->call;
    c->summary->calls += event->kind != RKRE_EVENT_DONE;
    c->summary->failed_calls += call->error != 0;
    if (event->kind == RKRE_EVENT_DONE)
        c->summary->submit_ns = sum(c->summary->submit_ns, call->elapsed_ns);
    const rkre_ioctl_request *request = rkre_request_find(c->header->driver, call->request);
    if (!request || request->effect == RKRE_REQUEST_NONE || call->error)
        return true;
    if (request->effect != RKRE_REQUEST_ACTION)
        return count_handle(c, request, call);
    const rkre_argument *code = rkre_request_argument(request, "code");
    c->summary->resets += rkre_argument_value(code, call, false) == RKRE_ACTION_RESET;
    return true;
}

static bool count_buffer(counter *c, const rkre_event *event)
{
    rkre_summary *summary = c->summary;
    const rkre_buffer *buffer = rkre_memory_buffer(c->memory, event->buffer.id);
    uint64_t position = lookup(&c->domains, buffer->domain);
    if (!position) {
        if (!RKRE_PUSH(summary->domains, summary->domain_count, summary->domain_capacity) ||
            !rkre_map_put(&c->domains, buffer->domain, position = summary->domain_count))
            return false;
        summary->domains[position - 1].domain = buffer->domain;
    }
    rkre_level *bytes = &summary->domains[position - 1].bytes;
    if (event->kind == RKRE_EVENT_BUFFER) {
        summary->created++;
        raise_level(&summary->buffers, 1);
        raise_level(bytes, buffer->size);
        return true;
    }
    if (!lookup(&c->freed, buffer->id)) {
        lower_level(&summary->buffers, 1);
        lower_level(bytes, buffer->size);
    }
    return rkre_map_put(&c->freed, buffer->id, 1);
}

static void count_submit(counter *c, const rkre_submit *submit)
{
    c->summary->submits++;
    rkre_cursor_start(c->cursor, submit, NULL);
    for (const rkre_step *step; (step = rkre_cursor_next(c->cursor));) {
        c->summary->tasks[step->core]++;
        rkre_traffic_add(&c->summary->traffic, step);
    }
}

static void count_done(rkre_summary *summary, const rkre_done *done)
{
    summary->returned += summary->returned < summary->submits;
    summary->failed += done->error != 0;
    summary->timeouts += done->error == ETIMEDOUT;
    summary->hw_ns = sum(summary->hw_ns, done->hw_ns);
}

static void count_sync(rkre_summary *summary, const rkre_sync *sync)
{
    for (int way = 0; way < 2; way++) {
        if (!(sync->direction & (way ? RKRE_SYNC_FROM_DEVICE : RKRE_SYNC_TO_DEVICE)))
            continue;
        summary->syncs[way]++;
        summary->synced_bytes[way] = sum(summary->synced_bytes[way], sync->size);
    }
}

/* The last entry stands for whatever finds no room. */
static void count_omission(rkre_summary *summary, const char *what, const char *why)
{
    struct rkre_omission seen = {.count = 0}, *entry = summary->omissions;
    snprintf(seen.what, sizeof seen.what, "%s", what ? what : "something");
    snprintf(seen.why, sizeof seen.why, "%s", why ? why : "no reason given");
    size_t at = 0;
    while (at < summary->omission_count &&
           (strcmp(entry[at].what, seen.what) != 0 || strcmp(entry[at].why, seen.why) != 0))
        at++;
    if (at >= RKRE_SUMMARY_OMISSIONS - 1) {
        at = RKRE_SUMMARY_OMISSIONS - 1;
        seen = (struct rkre_omission){"more", "for other reasons", 0};
    }
    if (at == summary->omission_count)
        entry[summary->omission_count++] = seen;
    entry[at].count++;
}

static bool count_other(counter *c, const rkre_event *event)
{
    json_t *members = event->extra ? json_loads(event->extra, 0, NULL) : NULL;
    uint32_t fd = (uint32_t)rkre_json_integer(members, "fd");
    bool ok = true;
    if (!strcmp(event->name, "open"))
        ok = open_descriptor(c, fd, (uint64_t)rkre_json_integer(members, "file"));
    else if (!strcmp(event->name, "close"))
        ok = close_descriptor(c, fd);
    else if (!strcmp(event->name, "omitted"))
        count_omission(c->summary, rkre_json_string(members, "what"),
                       rkre_json_string(members, "why"));
    json_decref(members);
    return ok;
}

static bool count_event(counter *c, const rkre_event *event)
{
    if (event->time_ns) {
        /* A done event has the time of the call's end, and others that of its start. */
        bool lasts = event->call && event->kind != RKRE_EVENT_DONE;
        c->first_ns = c->first_ns ? RKRE_MIN(c->first_ns, event->time_ns) : event->time_ns;
        c->last_ns = RKRE_MAX(c->last_ns, sum(event->time_ns, lasts ? event->call->elapsed_ns : 0));
    }
    if (event->call && !count_call(c, event))
        return false;
    if (event->call && event->thread && !rkre_map_put(&c->threads, event->thread, 1))
        return false;
    if (event->kind == RKRE_EVENT_BUFFER || event->kind == RKRE_EVENT_FREE)
        return count_buffer(c, event);
    if (event->kind == RKRE_EVENT_SUBMIT)
        count_submit(c, &event->submit);
    else if (event->kind == RKRE_EVENT_DONE)
        count_done(c->summary, &event->done);
    else if (event->kind == RKRE_EVENT_SYNC)
        count_sync(c->summary, &event->sync);
    return event->kind != RKRE_EVENT_OTHER || count_other(c, event);
}

static void find_leaks(rkre_summary *summary, const rkre_memory *memory)
{
    for (size_t i = 0; i < rkre_memory_live_count(memory); i++) {
        rkre_buffer buffer = *rkre_memory_live(memory, i);
        summary->leaked_bytes += buffer.size;
        for (size_t at = 0; at < RKRE_SUMMARY_LEAKS && buffer.id; at++) {
            rkre_buffer held = summary->leaks[at];
            if (held.id &&
                (held.size > buffer.size || (held.size == buffer.size && held.id < buffer.id)))
                continue;
            summary->leaks[at] = buffer;
            buffer = held;
        }
    }
}

static int by_domain(const void *first, const void *second)
{
    const struct rkre_domain_use *a = first, *b = second;
    return (a->domain > b->domain) - (a->domain < b->domain);
}

int rkre_summarize(rkre_reader *reader, const rkre_dict *dict, rkre_summary *summary,
                   rkre_error *err)
{
    *summary = (rkre_summary){0};
    counter c = {summary, rkre_reader_header(reader), rkre_reader_memory(reader),
                 .cursor = rkre_cursor_create(dict, err)};
    if (!c.cursor)
        return -1;
    const rkre_event *event;
    int status;
    while ((status = rkre_reader_next(reader, &event, err)) > 0 && count_event(&c, event))
        continue;
    if (status > 0)
        status = rkre_fail_memory(err);
    summary->threads = c.threads.count;
    summary->span_ns = c.last_ns - RKRE_MIN(c.first_ns, c.last_ns);
    find_leaks(summary, c.memory);
    if (summary->domain_count)
        qsort(summary->domains, summary->domain_count, sizeof *summary->domains, by_domain);
    rkre_map *const maps[] = {&c.threads, &c.domains, &c.freed, &c.by_fd, &c.by_number, &c.handles};
    for (size_t i = 0; i < RKRE_COUNT(maps); i++)
        rkre_map_free(maps[i]);
    free(c.files);
    rkre_cursor_free(c.cursor);
    return status;
}

void rkre_summary_free(rkre_summary *summary)
{
    free(summary->domains);
    *summary = (rkre_summary){0};
}

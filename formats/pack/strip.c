#include "formats/pack/strip.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "core/graph.h"
#include "core/map.h"
#include "core/util.h"
#include "core/writer.h"
#include "decode/cursor.h"

/* How the tasks use a buffer. */
enum {
    HOLDS_FEATURES = 1,
    HOLDS_CONSTANTS = 2,
};

typedef struct stripper {
    unsigned strip;
    rkre_map uses; /* by buffer id */
    rkre_writer *writer;
} stripper;

static bool mark(stripper *state, const rkre_buffer *buffer, uint64_t use)
{
    const uint64_t *known = buffer ? rkre_map_get(&state->uses, buffer->id) : NULL;
    return !buffer || rkre_map_put(&state->uses, buffer->id, use | (known ? *known : 0));
}

/* A model's constants share a buffer with its regcmd, even where no task reads them as weights.
 * The second input of an elementwise task may be either, so it counts as neither. */
static bool mark_task(stripper *state, const rkre_step *step)
{
    bool marked =
        mark(state, rkre_memory_find(step->memory, step->submit->domain, step->task->address),
             HOLDS_CONSTANTS);
    for (const rkre_access *a = step->accesses; a < step->accesses + step->access_count; a++) {
        bool features = a->role == RKRE_OPERAND_INPUT || a->written;
        if (a->role != RKRE_OPERAND_EW)
            marked &= mark(state, a->buffer, features ? HOLDS_FEATURES : HOLDS_CONSTANTS);
    }
    return marked;
}

static int find_uses(stripper *state, rkre_reader *reader, const char *dict_folder, rkre_error *err)
{
    rkre_dict *dict = rkre_dict_load(rkre_reader_header(reader)->soc, dict_folder, err);
    rkre_cursor *cursor = dict ? rkre_cursor_create(dict, err) : NULL;
    const rkre_step *step;
    int status = cursor ? 1 : -1;
    while (status > 0 && (status = rkre_cursor_read(cursor, reader, &step, err)) > 0)
        if (!mark_task(state, step))
            status = rkre_fail_memory(err);
    rkre_cursor_free(cursor);
    rkre_dict_free(dict);
    return status;
}

static bool keeps_contents(const stripper *state, uint32_t buffer)
{
    const uint64_t *use = rkre_map_get(&state->uses, buffer);
    if (state->strip & RKRE_STRIP_CONTENTS)
        return false;
    return !(state->strip & RKRE_STRIP_WEIGHTS) || (use && *use == HOLDS_FEATURES);
}

/* The event still tells which bytes changed, as lint needs, but not to what. */
static int add_without_contents(stripper *state, rkre_event event, rkre_error *err)
{
    rkre_extent *extents = calloc(event.data.extent_count + 1, sizeof *extents);
    if (!extents)
        return rkre_fail_memory(err);
    for (size_t i = 0; i < event.data.extent_count; i++) {
        extents[i] = event.data.extents[i];
        extents[i].lost |= extents[i].bytes != NULL;
        extents[i].bytes = NULL;
    }
    event.data.extents = extents;
    int status = rkre_writer_add(state->writer, &event, err);
    free(extents);
    return status;
}

static bool is_left_out(unsigned strip, const rkre_event *event)
{
    bool about_files = event->kind == RKRE_EVENT_OTHER &&
                       (strcmp(event->name, "open") == 0 || strcmp(event->name, "close") == 0);
    if (event->kind == RKRE_EVENT_IOCTL || event->kind == RKRE_EVENT_SYNC || about_files)
        return strip & RKRE_STRIP_CALLS;
    bool about_contents = event->kind == RKRE_EVENT_DATA || event->kind == RKRE_EVENT_OUTPUTS;
    return about_contents && (strip & RKRE_STRIP_CALLS) && (strip & RKRE_STRIP_CONTENTS);
}

/* Whether members that rkre does not know could hold what is to be left out. */
static bool is_telling(unsigned strip, const char *extra)
{
    return ((strip & RKRE_STRIP_PATHS) && strchr(extra, '/')) ||
           ((strip & RKRE_STRIP_POINTERS) && strcasestr(extra, "ffff"));
}

static int add_event(stripper *state, rkre_event event, rkre_error *err)
{
    rkre_call call;
    if (is_left_out(state->strip, &event))
        return 0;
    if (event.extra && is_telling(state->strip, event.extra))
        event.extra = NULL;
    if (state->strip & RKRE_STRIP_CALLS) {
        event.call = NULL;
        event.time_ns = event.thread = 0;
        if (event.kind == RKRE_EVENT_DONE)
            event.done.hw_ns = 0;
    }
    /* The bytes of a driver's own actions are two small numbers; any others may hold pointers. */
    if (event.call && (state->strip & RKRE_STRIP_POINTERS) &&
        RKRE_MAX(event.call->in_size, event.call->out_size) > sizeof(struct rkre_rknpu_action)) {
        call = *event.call;
        call.in = call.out = NULL;
        call.in_size = call.out_size = 0;
        event.call = &call;
    }
    if (event.kind == RKRE_EVENT_DATA && !keeps_contents(state, event.data.buffer))
        return add_without_contents(state, event, err);
    return rkre_writer_add(state->writer, &event, err);
}

static int copy_events(stripper *state, rkre_reader *reader, rkre_error *err)
{
    const rkre_event *event = NULL;
    int status = rkre_reader_rewind(reader, err) < 0 ? -1 : 1;
    while (status > 0 && (status = rkre_reader_next(reader, &event, err)) > 0)
        if (add_event(state, *event, err) < 0)
            return -1;
    if (status < 0 || !rkre_reader_cut(reader))
        return status;
    /* The writer ends every capture, and one that was cut must not come to look whole. */
    char why[] = "{\"what\":\"the rest\",\"why\":\"the capture stopped short\"}";
    rkre_event omitted = {.kind = RKRE_EVENT_OTHER, .name = "omitted", .extra = why};
    return rkre_writer_add(state->writer, &omitted, err);
}

/* The header's other members, as text to free; NULL for none. */
static char *strip_header_extra(const char *extra, unsigned strip)
{
    json_t *members = extra ? json_loads(extra, 0, NULL) : NULL, *value = NULL;
    const char *key = NULL;
    void *spare = NULL;
    json_object_foreach_safe(members, spare, key, value)
    {
        if (((strip & RKRE_STRIP_PATHS) && strcmp(key, "notes") != 0) ||
            ((strip & RKRE_STRIP_CALLS) && strcmp(key, "pid") == 0))
            json_object_del(members, key);
    }
    char *text = json_object_size(members) ? json_dumps(members, JSON_COMPACT) : NULL;
    json_decref(members);
    return text;
}

int rkre_write_stripped(rkre_reader *reader, const rkre_pack_options *options, const char *name,
                        FILE *lines, FILE *data, rkre_error *err)
{
    stripper state = {.strip = options->strip};
    rkre_header header = *rkre_reader_header(reader);
    header.extra = strip_header_extra(header.extra, state.strip);
    if (state.strip & RKRE_STRIP_CALLS)
        header.unknown |= RKRE_UNKNOWN_SYNCS;

    bool no_contents = state.strip & RKRE_STRIP_CONTENTS;
    int status = 0;
    if (header.graph && (state.strip & RKRE_STRIP_PATHS))
        status = (header.graph = rkre_graph_without_names(header.graph, err)) ? 0 : -1;
    else
        rkre_graph_share(header.graph);
    if (status == 0 && (state.strip & RKRE_STRIP_WEIGHTS) && !no_contents)
        status = find_uses(&state, reader, options->dict_folder, err);
    if (status == 0) {
        state.writer =
            rkre_writer_open_streams(name, lines, no_contents ? NULL : data, &header, err);
        status = state.writer ? copy_events(&state, reader, err) : -1;
    }
    if (status == 0)
        status = rkre_writer_commit(state.writer, err);
    else
        rkre_writer_abort(state.writer);
    rkre_map_free(&state.uses);
    rkre_graph_free(header.graph);
    free(header.extra);
    return status;
}

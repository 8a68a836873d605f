#include "core/writer.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "core/file.h"
#include "core/graph.h"
#include "core/map.h"
#include "core/members.h"
#include "core/util.h"

enum {
    BLOCK_BYTES = 4096,
    EXTENTS_PER_LINE = 4096,
};

/* An extent as it is written. */
typedef struct placed {
    uint64_t offset, size;
    int64_t at;
} placed;

struct rkre_writer {
    char *name;
    rkre_outfile lines_file, data_file; /* unused when the streams are the caller's */
    FILE *lines, *data;
    rkre_text line;
    bool ended;

    long id_position; /* in `lines`; the id is a hash of all blocks, so it is filled in last */
    uint64_t id, data_size;
    rkre_map blocks; /* from the low half of a block's hash to its place in `stored` */
    struct stored {
        uint64_t high_hash, at;
    } * stored;
    size_t stored_count, stored_capacity;
    placed *extents;
    size_t extent_count, extent_capacity;
};

static void put_members(rkre_text *line, const rkre_member *members, const void *from, bool zeros)
{
    for (const rkre_member *member = members; member->name; member++) {
        const char *value = (const char *)from + member->offset;
        uint64_t bits = 0;
        if (member->type == RKRE_MEMBER_STRING) {
            rkre_put(line, member->name, RKRE_IF(*value, value));
            continue;
        }
        memcpy(&bits, value, member->size);
        if (!bits && !zeros)
            continue;
        if (member->type == RKRE_MEMBER_ADDRESS || bits > INT64_MAX)
            rkre_put(line, member->name, rkre_hex(bits, 1));
        else
            rkre_put(line, member->name,
                     member->type == RKRE_MEMBER_I32 ? (int32_t)bits : (int64_t)bits);
    }
}

/* Adds the members of `extra`, and writes the line out. */
static void finish_line(rkre_writer *writer, const char *extra)
{
    rkre_text *line = &writer->line;
    if (extra && strlen(extra) > 2)
        rkre_put_json(line, extra + 1, strlen(extra) - 2);
    rkre_end_line(line);
    fwrite(rkre_text_string(line), 1, line->length, writer->lines);
    rkre_text_reset(line);
}

void rkre_put_labels(rkre_text *text, const rkre_label *labels, size_t count)
{
    rkre_begin_object(text, "labels");
    for (size_t i = 0; i < count; i++)
        rkre_put(text, labels[i].name, labels[i].value);
    rkre_end_object(text);
}

void rkre_put_slots(rkre_text *text, const char *key, const rkre_slot *slots)
{
    rkre_begin_array(text, key);
    for (size_t i = 0; i < RKRE_SLOTS; i++)
        rkre_put_item(text, RKRE_NUMBERS(slots[i].start, slots[i].count));
    rkre_end_array(text);
}

static void put_side_file(rkre_writer *writer)
{
    const char *slash = strrchr(writer->name, '/');
    char name[256];
    snprintf(name, sizeof name, "%s.data", slash ? slash + 1 : writer->name);
    rkre_put(&writer->line, "data",
             RKRE_OBJECT("file", name, "id", rkre_hex_words(&writer->id, 1)));
    /* The id's digits stand before the closing quote and brace. */
    writer->id_position =
        ftell(writer->lines) + (long)writer->line.length - 2 - RKRE_DATA_ID_LENGTH;
    fprintf(writer->data, RKRE_DATA_MAGIC "%0*d", RKRE_DATA_ID_LENGTH, 0);
    writer->data_size = RKRE_DATA_START;
}

static void write_header(rkre_writer *writer, const rkre_header *header)
{
    rkre_text *line = &writer->line;
    rkre_begin_object(line, NULL);
    rkre_put(line, "rkre", RKRE_CAPTURE_VERSION, "soc", RKRE_IF(header->soc, header->soc->name),
             "driver", rkre_driver_names[header->driver]);
    put_members(line, rkre_header_members, header, false);
    if (*header->runtime_version || *header->runtime_build_id) {
        rkre_begin_object(line, "runtime");
        put_members(line, rkre_runtime_members, header, false);
        rkre_end_object(line);
    }
    rkre_put_labels(line, header->labels, header->label_count);
    if (header->unknown) {
        rkre_begin_array(line, "unknown");
        for (unsigned bit = 0; bit < RKRE_UNKNOWN_PARTS; bit++)
            rkre_put_item(line, RKRE_IF(header->unknown >> bit & 1, rkre_unknown_names[bit]));
        rkre_end_array(line);
    }
    if (writer->data)
        put_side_file(writer);
    if (header->graph)
        rkre_graph_put(header->graph, line);
    finish_line(writer, header->extra);
}

static void start_event(rkre_text *line, const rkre_event *event)
{
    const rkre_event_format *format = &rkre_event_formats[event->kind];
    rkre_begin_object(line, NULL);
    rkre_put(line, "event", format->name ? format->name : event->name);
    put_members(line, format->members, event, true);
    put_members(line, rkre_stamp_members, event, false);
    const rkre_call *call = event->call;
    if (!call)
        return;
    rkre_begin_object(line, "call");
    put_members(line, rkre_call_members, call, true);
    rkre_put(line, "in", RKRE_IF(call->in, rkre_hex_bytes(call->in, call->in_size)));
    rkre_put(line, "out", RKRE_IF(call->out, rkre_hex_bytes(call->out, call->out_size)));
    rkre_end_object(line);
}

static void write_submit(rkre_writer *writer, const rkre_event *event)
{
    rkre_text *line = &writer->line;
    const rkre_submit *submit = &event->submit;
    start_event(line, event);
    rkre_put_slots(line, "slots", submit->slots);
    rkre_put(line, "tasks", submit->task_count);
    finish_line(writer, event->extra);
    for (size_t i = 0; i < submit->task_count; i++) {
        const rkre_task *task = &submit->tasks[i];
        rkre_begin_object(line, NULL);
        rkre_put(line, "event", "task");
        put_members(line, rkre_task_members, task, true);
        rkre_put(line, "words", rkre_hex_words(task->words, task->word_count));
        finish_line(writer, NULL);
    }
}

/* Finds the block in the side file, adding it if it is new. */
static bool store_block(rkre_writer *writer, const uint8_t *bytes, size_t size, int64_t *at)
{
    *at = RKRE_AT_ZEROS;
    if (rkre_bytes_are(bytes, size, 0))
        return true;
    XXH128_hash_t hash = XXH3_128bits(bytes, size);
    const uint64_t *known = rkre_map_get(&writer->blocks, hash.low64);
    if (known && writer->stored[*known].high_hash == hash.high64) {
        *at = (int64_t)writer->stored[*known].at;
        return true;
    }
    struct stored *block = RKRE_PUSH(writer->stored, writer->stored_count, writer->stored_capacity);
    if (!block || !rkre_map_put(&writer->blocks, hash.low64, writer->stored_count - 1))
        return false;
    *block = (struct stored){hash.high64, writer->data_size};
    *at = (int64_t)writer->data_size;
    fwrite(bytes, 1, size, writer->data);
    writer->data_size += size;
    writer->id = XXH3_64bits_withSeed(&hash, sizeof hash, writer->id);
    return true;
}

/* Appends to the extents of the line, or lengthens the last one. */
static bool add_placed(rkre_writer *writer, placed extent)
{
    placed *last = writer->extent_count ? &writer->extents[writer->extent_count - 1] : NULL;
    if (last && last->offset + last->size == extent.offset &&
        extent.at == (last->at < 0 ? last->at : last->at + (int64_t)last->size)) {
        last->size += extent.size;
        return true;
    }
    last = RKRE_PUSH(writer->extents, writer->extent_count, writer->extent_capacity);
    if (last)
        *last = extent;
    return last != NULL;
}

static bool place_extent(rkre_writer *writer, const rkre_extent *extent)
{
    if (!extent->bytes || !writer->data) {
        int64_t at = extent->lost || extent->bytes ? RKRE_AT_LOST : RKRE_AT_ZEROS;
        return add_placed(writer, (placed){extent->offset, extent->size, at});
    }
    for (uint64_t done = 0; done < extent->size;) {
        placed block = {.offset = extent->offset + done};
        block.size = RKRE_MIN(extent->size - done, BLOCK_BYTES - block.offset % BLOCK_BYTES);
        if (!store_block(writer, extent->bytes + done, block.size, &block.at) ||
            !add_placed(writer, block))
            return false;
        done += block.size;
    }
    return true;
}

static int write_data(rkre_writer *writer, const rkre_event *event, rkre_error *err)
{
    writer->extent_count = 0;
    for (size_t i = 0; i < event->data.extent_count; i++)
        if (!place_extent(writer, &event->data.extents[i]))
            return rkre_fail_memory(err);
    rkre_text *line = &writer->line;
    for (size_t first = 0; first < writer->extent_count; first += EXTENTS_PER_LINE) {
        start_event(line, event);
        rkre_put(line, "by", event->data.by_device ? "device" : "cpu");
        rkre_begin_array(line, "extents");
        for (size_t i = first; i < RKRE_MIN(writer->extent_count, first + EXTENTS_PER_LINE); i++) {
            const placed *extent = &writer->extents[i];
            rkre_put_item(line,
                          RKRE_NUMBERS((int64_t)extent->offset, (int64_t)extent->size, extent->at));
        }
        rkre_end_array(line);
        finish_line(writer, event->extra);
    }
    return 0;
}

static int check_streams(const rkre_writer *writer, rkre_error *err)
{
    if (writer->line.failed)
        return rkre_fail_memory(err);
    if (ferror(writer->lines) || (writer->data && ferror(writer->data)))
        return rkre_fail_errno(err, "%s: cannot write", writer->name);
    return 0;
}

int rkre_writer_add(rkre_writer *writer, const rkre_event *event, rkre_error *err)
{
    writer->ended = event->kind == RKRE_EVENT_OTHER && strcmp(event->name, "end") == 0;
    if (event->kind == RKRE_EVENT_SUBMIT) {
        write_submit(writer, event);
    } else if (event->kind != RKRE_EVENT_DATA) {
        start_event(&writer->line, event);
        finish_line(writer, event->extra);
    } else if (write_data(writer, event, err) < 0) {
        return -1;
    }
    return check_streams(writer, err);
}

static rkre_writer *create(const char *name, rkre_error *err)
{
    rkre_writer *writer = calloc(1, sizeof *writer);
    if (writer && (writer->name = strdup(name)))
        return writer;
    free(writer);
    rkre_error_set(err, "out of memory");
    return NULL;
}

rkre_writer *rkre_writer_open_streams(const char *name, FILE *lines, FILE *data,
                                      const rkre_header *header, rkre_error *err)
{
    rkre_writer *writer = create(name, err);
    if (!writer)
        return NULL;
    writer->lines = lines;
    writer->data = data;
    write_header(writer, header);
    return writer;
}

static int open_files(rkre_writer *writer, rkre_error *err)
{
    if (rkre_outfile_open(&writer->lines_file, writer->name, err) < 0)
        return -1;
    writer->lines = writer->lines_file.stream;
    if (!writer->lines_file.temporary)
        return 0; /* a pipe or a device has no place beside it */
    char *path;
    if (asprintf(&path, "%s.data", writer->name) < 0)
        return rkre_fail_memory(err);
    int result = rkre_outfile_open(&writer->data_file, path, err);
    writer->data = writer->data_file.stream;
    free(path);
    return result;
}

rkre_writer *rkre_writer_open(const char *path, const rkre_header *header, rkre_error *err)
{
    rkre_writer *writer = create(path, err);
    if (!writer || open_files(writer, err) < 0) {
        rkre_writer_abort(writer);
        return NULL;
    }
    write_header(writer, header);
    return writer;
}

static bool fill_id(FILE *stream, long position, uint64_t id)
{
    off_t end = ftello(stream);
    return fseek(stream, position, SEEK_SET) == 0 &&
           fprintf(stream, "%016llx", (unsigned long long)id) > 0 &&
           fseeko(stream, end, SEEK_SET) == 0 && fflush(stream) == 0;
}

static int finish(rkre_writer *writer, rkre_error *err)
{
    const rkre_event end = {.kind = RKRE_EVENT_OTHER, .name = "end"};
    if (!writer->ended && rkre_writer_add(writer, &end, err) < 0)
        return -1;
    if (fflush(writer->lines) != 0 ||
        (writer->data && (!fill_id(writer->lines, writer->id_position, writer->id) ||
                          !fill_id(writer->data, sizeof RKRE_DATA_MAGIC - 1, writer->id))))
        return rkre_fail_errno(err, "%s: cannot write", writer->name);
    if (check_streams(writer, err) < 0)
        return -1;
    /* A side file with no block in it would only be clutter. */
    if (writer->data_file.stream && writer->stored_count &&
        rkre_outfile_commit(&writer->data_file, err) < 0)
        return -1;
    return writer->lines_file.stream ? rkre_outfile_commit(&writer->lines_file, err) : 0;
}

int rkre_writer_commit(rkre_writer *writer, rkre_error *err)
{
    int result = finish(writer, err);
    rkre_writer_abort(writer);
    return result;
}

void rkre_writer_abort(rkre_writer *writer)
{
    if (!writer)
        return;
    rkre_outfile_abort(&writer->lines_file);
    rkre_outfile_abort(&writer->data_file);
    rkre_text_free(&writer->line);
    rkre_map_free(&writer->blocks);
    free(writer->stored);
    free(writer->extents);
    free(writer->name);
    free(writer);
}

int rkre_capture_save(const rkre_capture *capture, const char *path, rkre_error *err)
{
    rkre_writer *writer = rkre_writer_open(path, &capture->header, err);
    if (!writer)
        return -1;
    for (size_t i = 0; i < capture->event_count; i++) {
        if (rkre_writer_add(writer, &capture->events[i], err) < 0) {
            rkre_writer_abort(writer);
            return -1;
        }
    }
    return rkre_writer_commit(writer, err);
}

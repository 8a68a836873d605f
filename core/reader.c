#include "core/reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/graph.h"
#include "core/linefile.h"
#include "core/parse.h"
#include "core/util.h"

enum {
    /* Other threads' events may come between a submit and its done event. */
    DONE_SEARCH_LINES = 256
};

static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";

struct rkre_reader {
    char *name;
    rkre_header header;
    rkre_memory *memory;

    /* From memory. */
    const rkre_capture *capture;
    rkre_capture adopted;
    size_t next_event;

    /* From a file. */
    rkre_linefile lines;
    uint64_t first_event_position, header_line;
    rkre_sidefile side;
    bool borrows_files; /* from another reader */
    rkre_event event;
    bool ended; /* the last event was "end" */
    rkre_error cut;
};

static size_t mark_length(const char *text, size_t length)
{
    size_t size = sizeof BYTE_ORDER_MARK - 1;
    return length >= size && memcmp(text, BYTE_ORDER_MARK, size) == 0 ? size : 0;
}

bool rkre_reader_recognizes(const void *start, size_t length)
{
    const char *text = start, *end = text + length;
    text += mark_length(text, length);
    while (text < end && (*text == ' ' || *text == '\t' || *text == '\r' || *text == '\n'))
        text++;
    if (text == end || *text != '{')
        return false;
    /* Anywhere, since a tool may have sorted the members or spread them over lines. */
    return memmem(text, end - text, "\"rkre\"", 6) != NULL;
}

static rkre_reader *create(const char *name, int fd, rkre_error *err)
{
    rkre_reader *reader = calloc(1, sizeof *reader);
    if (!reader) {
        if (fd >= 0)
            close(fd);
        rkre_error_set(err, "out of memory");
        return NULL;
    }
    reader->lines.fd = fd;
    reader->name = strdup(name);
    reader->memory = rkre_memory_create(err);
    if (reader->name && reader->memory)
        return reader;
    rkre_error_set(err, "out of memory");
    rkre_reader_free(reader);
    return NULL;
}

static int fail_at_line(const rkre_reader *reader, uint64_t line, rkre_error *err)
{
    return rkre_fail_in(err, "%s: line %" PRIu64, reader->name, line);
}

static int read_header(rkre_reader *reader, rkre_error *err)
{
    const char *line;
    size_t length;
    int got = rkre_linefile_next(&reader->lines, &line, &length, err);
    if (got == 0)
        return rkre_fail(err, "%s: the file is empty", reader->name);
    if (got < 0)
        return fail_at_line(reader, reader->lines.number, err);
    size_t mark = mark_length(line, length);
    if (length - mark <= 2 && line[mark] == '{' && !reader->lines.unfinished)
        return rkre_fail(
            err, "%s: line %" PRIu64 ": a capture has one object per line; `jq -c .` restores that",
            reader->name, reader->lines.number);
    if (rkre_parse_header(line + mark, length - mark, &reader->header, &reader->side, err) < 0)
        return fail_at_line(reader, reader->lines.number, err);
    reader->first_event_position = reader->lines.position;
    reader->header_line = reader->lines.number;
    return 0;
}

static rkre_reader *open_lines(const char *name, int fd, rkre_error *err)
{
    rkre_reader *reader = create(name, fd, err);
    if (reader && read_header(reader, err) < 0) {
        rkre_reader_free(reader);
        return NULL;
    }
    return reader;
}

rkre_reader *rkre_reader_open(const char *path, int fd, rkre_error *err)
{
    rkre_reader *reader = open_lines(path, fd, err);
    if (!reader || rkre_sidefile_find(&reader->side, path, err) == 0)
        return reader;
    rkre_reader_free(reader);
    return NULL;
}

rkre_reader *rkre_reader_open_pair(const char *name, int fd, int data_fd, rkre_error *err)
{
    rkre_reader *reader = open_lines(name, fd, err);
    if (reader)
        rkre_sidefile_attach(&reader->side, name, data_fd);
    else if (data_fd >= 0)
        close(data_fd);
    return reader;
}

rkre_reader *rkre_reader_over(const char *name, const rkre_capture *capture, rkre_error *err)
{
    rkre_reader *reader = create(name, -1, err);
    if (!reader || rkre_header_copy(&reader->header, &capture->header, err) < 0) {
        rkre_reader_free(reader);
        return NULL;
    }
    reader->capture = capture;
    return reader;
}

rkre_reader *rkre_reader_adopt(const char *name, rkre_capture *capture, rkre_error *err)
{
    rkre_reader *reader = rkre_reader_over(name, capture, err);
    if (!reader) {
        rkre_capture_free(capture);
        return NULL;
    }
    reader->adopted = *capture;
    reader->capture = &reader->adopted;
    *capture = (rkre_capture){0};
    return reader;
}

rkre_reader *rkre_reader_another(const rkre_reader *original, rkre_error *err)
{
    rkre_reader *reader = create(original->name, -1, err);
    if (!reader || rkre_header_copy(&reader->header, &original->header, err) < 0) {
        rkre_reader_free(reader);
        return NULL;
    }
    reader->borrows_files = true;
    reader->capture = original->capture;
    reader->lines.fd = original->lines.fd;
    reader->side = original->side;
    reader->first_event_position = original->first_event_position;
    reader->header_line = original->header_line;
    rkre_reader_rewind(reader, err);
    return reader;
}

void rkre_reader_free(rkre_reader *reader)
{
    if (!reader)
        return;
    if (reader->lines.fd >= 0 && !reader->borrows_files)
        close(reader->lines.fd);
    rkre_linefile_free(&reader->lines);
    if (!reader->borrows_files)
        rkre_sidefile_free(&reader->side);
    rkre_event_free(&reader->event);
    rkre_capture_free(&reader->adopted);
    rkre_memory_free(reader->memory);
    rkre_header_free(&reader->header);
    free(reader->name);
    free(reader);
}

const rkre_capture *rkre_reader_capture(const rkre_reader *reader)
{
    return reader->capture;
}

const char *rkre_reader_name(const rkre_reader *reader)
{
    return reader->name;
}

const rkre_header *rkre_reader_header(const rkre_reader *reader)
{
    return &reader->header;
}

void rkre_reader_set_soc(rkre_reader *reader, const rkre_soc *soc)
{
    reader->header.soc = soc;
    reader->header.unknown &= ~(uint32_t)RKRE_UNKNOWN_SOC;
}

void rkre_reader_set_graph(rkre_reader *reader, rkre_graph *graph)
{
    rkre_graph_free(reader->header.graph);
    reader->header.graph = rkre_graph_share(graph);
}

const rkre_memory *rkre_reader_memory(const rkre_reader *reader)
{
    return reader->memory;
}

const char *rkre_reader_cut(const rkre_reader *reader)
{
    return *reader->cut.text ? reader->cut.text : NULL;
}

const char *rkre_reader_data_trouble(const rkre_reader *reader)
{
    return reader->side.troubled ? reader->side.trouble.text : NULL;
}

/* Always 0: a capture that was cut ends there, and is no error. */
static int stop_short(rkre_reader *reader, const char *where)
{
    if (!*reader->cut.text)
        rkre_error_set(&reader->cut, "%s: line %" PRIu64 ": the capture stops short, %s",
                       reader->name, reader->lines.number, where);
    return 0;
}

static int reject_line(rkre_reader *reader, rkre_error *err)
{
    if (reader->lines.unfinished)
        return stop_short(reader, "inside this line");
    return fail_at_line(reader, reader->lines.number, err);
}

static int read_tasks(rkre_reader *reader, size_t count, rkre_error *err)
{
    rkre_submit *submit = &reader->event.submit;
    size_t capacity = 0;
    while (submit->task_count < count) {
        const char *line;
        size_t length;
        int got = rkre_linefile_next(&reader->lines, &line, &length, err);
        if (got == 0)
            return stop_short(reader, "inside a submit, which is left out");
        if (got < 0)
            return fail_at_line(reader, reader->lines.number, err);
        rkre_task *task = RKRE_PUSH(submit->tasks, submit->task_count, capacity);
        if (!task)
            return rkre_fail_memory(err);
        if (rkre_parse_task(line, length, task, err) < 0)
            return reject_line(reader, err);
        if (submit->task_count > 1 && task->index <= task[-1].index) {
            rkre_error_set(err, "task %u follows task %u; indexes must rise", task->index,
                           task[-1].index);
            return fail_at_line(reader, reader->lines.number, err);
        }
    }
    return 1;
}

/* With core_mask 0 the driver picks the core, and tells which only when the call returns. */
static void find_chosen_core(rkre_reader *reader)
{
    rkre_submit *submit = &reader->event.submit;
    rkre_linefile ahead = {.fd = reader->lines.fd, .position = reader->lines.position};
    const char *line;
    size_t length, task_lines;
    bool found = false;
    while (!found && ahead.number < DONE_SEARCH_LINES &&
           ahead.position - reader->lines.position < RKRE_MAX_LINE_BYTES / 8 &&
           rkre_linefile_next(&ahead, &line, &length, NULL) > 0) {
        if (!memmem(line, length, "\"done\"", 6))
            continue;
        rkre_event event = {0};
        found = rkre_parse_event(line, length, &reader->side, &event, &task_lines, NULL) == 0 &&
                event.kind == RKRE_EVENT_DONE && event.done.submit == submit->id;
        if (found && (event.done.core_mask == 2 || event.done.core_mask == 4))
            submit->chosen_core = event.done.core_mask / 2;
        rkre_event_free(&event);
    }
    rkre_linefile_free(&ahead);
}

static int read_event(rkre_reader *reader, rkre_error *err)
{
    rkre_event *event = &reader->event;
    rkre_event_free(event);
    const char *line;
    size_t length, task_lines;
    int got = rkre_linefile_next(&reader->lines, &line, &length, err);
    if (got == 0)
        return reader->ended ? 0 : stop_short(reader, "with no end event after this line");
    if (got < 0)
        return fail_at_line(reader, reader->lines.number, err);
    if (rkre_parse_event(line, length, &reader->side, event, &task_lines, err) < 0)
        return reject_line(reader, err);
    event->line = reader->lines.number;
    reader->ended = event->kind == RKRE_EVENT_OTHER && strcmp(event->name, "end") == 0;
    if (event->kind != RKRE_EVENT_SUBMIT)
        return 1;
    got = read_tasks(reader, task_lines, err);
    if (got > 0 && event->submit.core_mask == 0 && reader->header.driver == RKRE_DRIVER_RKNPU)
        find_chosen_core(reader);
    return got;
}

int rkre_reader_next(rkre_reader *reader, const rkre_event **event, rkre_error *err)
{
    if (!reader->capture) {
        int got = read_event(reader, err);
        if (got <= 0)
            return got;
        *event = &reader->event;
    } else if (reader->next_event < reader->capture->event_count) {
        *event = &reader->capture->events[reader->next_event++];
    } else {
        return 0;
    }
    if (rkre_memory_apply(reader->memory, *event, err) == 0)
        return 1;
    return (*event)->line ? fail_at_line(reader, (*event)->line, err)
                          : rkre_fail_in(err, "%s", reader->name);
}

int rkre_reader_rewind(rkre_reader *reader, rkre_error *err)
{
    (void)err;
    rkre_memory_reset(reader->memory);
    rkre_linefile_free(&reader->lines);
    reader->lines.position = reader->first_event_position;
    reader->lines.number = reader->header_line;
    reader->next_event = 0;
    reader->ended = false;
    return 0;
}

int rkre_reader_load(rkre_reader *reader, rkre_capture *capture, rkre_error *err)
{
    *capture = (rkre_capture){0};
    if (rkre_reader_rewind(reader, err) < 0 ||
        rkre_header_copy(&capture->header, &reader->header, err) < 0)
        return -1;
    const rkre_event *event;
    int got;
    while ((got = rkre_reader_next(reader, &event, err)) > 0)
        if (rkre_capture_add_copy(capture, event, err) < 0)
            break;
    if (got == 0)
        return 0;
    rkre_capture_free(capture);
    return -1;
}

#include "core/linefile.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/util.h"

enum {
    FIRST_READ = 1 << 12,
    USUAL_READ = 1 << 16,
};

/* Reads more into the window; returns how many bytes came. */
static ssize_t refill(rkre_linefile *lines, rkre_error *err)
{
    size_t held = lines->end - lines->start;
    if (held > RKRE_MAX_LINE_BYTES)
        return rkre_fail(err, "the line is longer than %d MiB", RKRE_MAX_LINE_BYTES >> 20);
    size_t want = lines->capacity ? USUAL_READ : FIRST_READ;
    if (!RKRE_RESERVE(lines->window, lines->capacity, held + want))
        return rkre_fail_memory(err);
    memmove(lines->window, lines->window + lines->start, held);
    ssize_t got = TEMP_FAILURE_RETRY(
        pread(lines->fd, lines->window + held, lines->capacity - held, lines->position + held));
    lines->start = 0;
    lines->end = held;
    if (got < 0)
        return rkre_fail_errno(err, "cannot read");
    got = strnlen(lines->window + held, got);
    lines->end += got;
    return got;
}

static int next_line(rkre_linefile *lines, const char **line, size_t *length, rkre_error *err)
{
    const char *newline = NULL;
    ssize_t got = 1;
    while (got > 0 &&
           !(lines->end > lines->start &&
             (newline = memchr(lines->window + lines->start, '\n', lines->end - lines->start))))
        got = refill(lines, err);
    if (got == 0 && lines->end == lines->start)
        return 0;
    lines->number++;
    if (got < 0)
        return -1;
    *line = lines->window + lines->start;
    *length = newline ? (size_t)(newline - *line) : lines->end - lines->start;
    lines->unfinished = !newline;
    lines->start += *length + !lines->unfinished;
    lines->position += *length + !lines->unfinished;
    return 1;
}

static bool is_blank(const char *line, size_t length)
{
    while (length && (*line == ' ' || *line == '\t' || *line == '\r')) {
        line++;
        length--;
    }
    return length == 0;
}

int rkre_linefile_next(rkre_linefile *lines, const char **line, size_t *length, rkre_error *err)
{
    int got;
    do
        got = next_line(lines, line, length, err);
    while (got > 0 && is_blank(*line, *length));
    return got;
}

void rkre_linefile_free(rkre_linefile *lines)
{
    free(lines->window);
    *lines = (rkre_linefile){.fd = lines->fd};
}

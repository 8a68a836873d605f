#include "formats/source.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "core/file.h"
#include "core/lines.h"
#include "core/util.h"
#include "decode/detect.h"
#include "formats/import/import.h"
#include "formats/rknn.h"

enum {
    HEADER_BYTES = 1 << 16, /* searched for the sign of a capture */
    TITLE_LINES = 16,
    DETECTED_TASKS = 64,
};

static bool is_capture(const void *bytes, size_t size)
{
    return rkre_reader_recognizes(bytes, RKRE_MIN(size, (size_t)HEADER_BYTES));
}

bool rkre_source_is_certain(const void *start, size_t size)
{
    return is_capture(start, size) || rkre_is_zstd(start, size) ||
           rkre_rknn_recognizes(start, size);
}

/* Captures are streamed, and need fit no address space, so a file is mapped only to import it. */
static size_t peek(int fd, uint64_t offset, uint64_t size, char start[HEADER_BYTES])
{
    ssize_t got = pread(fd, start, (size_t)RKRE_MIN(size, (uint64_t)HEADER_BYTES), (off_t)offset);
    return got < 0 ? 0 : (size_t)got;
}

/* Makes `fd`, which may be -1 after a failure, the source's file. */
static int replace_file(rkre_source *source, int fd)
{
    rkre_mapping_free(&source->file);
    if (source->fd >= 0)
        close(source->fd);
    source->fd = fd;
    return fd < 0 ? -1 : 0;
}

static int copy_to_scratch(const void *bytes, size_t size, rkre_error *err)
{
    int fd = rkre_file_scratch(err);
    if (fd < 0 || rkre_file_write_all(fd, bytes, size) == 0)
        return fd;
    rkre_error_set_errno(err, "cannot write a temporary file");
    close(fd);
    return -1;
}

static int extract(const rkre_source *source, const rkre_archive_member *member, rkre_error *err)
{
    int fd = rkre_file_scratch(err);
    off_t at = (off_t)member->offset, end = at + (off_t)member->size;
    while (fd >= 0 && at < end)
        if (sendfile(fd, source->fd, &at, (size_t)RKRE_MIN(end - at, INT_MAX)) <= 0) {
            rkre_error_set_errno(err, "cannot write a temporary file");
            close(fd);
            return -1;
        }
    return fd;
}

/* Lines before the header and code fences become empty, so that line numbers hold. */
static int copy_clean_lines(rkre_source *source, rkre_lines *lines, const char *line,
                            rkre_error *err)
{
    rkre_text text = {0};
    for (uint64_t i = 1; i < lines->number; i++)
        rkre_text_puts(&text, "\n");
    for (; line; line = rkre_lines_next(lines)) {
        rkre_text_puts(&text, strncmp(line, "```", 3) == 0 ? "" : line);
        rkre_text_puts(&text, "\n");
    }
    int status = text.failed || lines->line.failed
                     ? rkre_fail_memory(err)
                     : replace_file(source, copy_to_scratch(text.bytes, text.length, err));
    rkre_text_free(&text);
    return status;
}

/* A capture that was pasted, or saved by Notepad or PowerShell, may be UTF-16 or have a title. */
static int clean_capture(rkre_source *source, rkre_error *err)
{
    const rkre_mapping *file = &source->file;
    if (file->size > RKRE_IMPORT_MAX_BYTES || !rkre_lines_is_text(file->bytes, file->size))
        return 0;
    rkre_lines lines;
    const char *line = NULL;
    rkre_lines_start(&lines, file->bytes, file->size);
    do
        line = lines.number < TITLE_LINES ? rkre_lines_next(&lines) : NULL;
    while (line && !is_capture(line, strlen(line)));
    int status = line ? copy_clean_lines(source, &lines, line, err) : 0;
    rkre_lines_free(&lines);
    return status;
}

/* An archive that someone made with tar may hold notes and side files too. */
static int list_pack(rkre_source *source, rkre_error *err)
{
    for (size_t i = 0; i < source->files.count; i++) {
        const rkre_archive_member *file = &source->files.members[i];
        char start[HEADER_BYTES];
        size_t size = peek(source->fd, file->offset, file->size, start);
        bool emptied = size == 0 && rkre_has_ending(file->name, ".jsonl");
        bool wanted = source->files.count == 1 || emptied || is_capture(start, size) ||
                      rkre_rknn_recognizes(start, size);
        if (wanted &&
            rkre_archive_list_add(&source->captures, file->name, file->offset, file->size, err) < 0)
            return -1;
    }
    return source->captures.count ? 0 : rkre_fail(err, "the archive holds no capture");
}

/* Its members are named by their line. Requests that the runtime died on have no program. */
static int list_corpus(rkre_source *source, rkre_error *err)
{
    const uint8_t *at = source->file.bytes, *end = at + source->file.size;
    for (size_t number = 1; at < end; number++) {
        const uint8_t *newline = memchr(at, '\n', (size_t)(end - at));
        size_t length = (size_t)((newline ? newline : end) - at);
        char name[24];
        snprintf(name, sizeof name, "%zu", number);
        if (memmem(at, length, "\"submit\"", strlen("\"submit\"")) &&
            rkre_archive_list_add(&source->captures, name, (uint64_t)(at - source->file.bytes),
                                  length, err) < 0)
            return -1;
        at += length + (newline != NULL);
    }
    return source->captures.count ? 0 : rkre_fail(err, "no request in this corpus has a program");
}

static int examine(rkre_source *source, int fd, rkre_error *err)
{
    const rkre_mapping *file = &source->file;
    source->fd = fd;
    int is_archive = rkre_unpack(&source->fd, &source->files, err);
    if (is_archive) {
        source->has_members = true;
        return is_archive < 0 ? -1 : list_pack(source, err);
    }
    char start[HEADER_BYTES];
    size_t size = peek(source->fd, 0, HEADER_BYTES, start);
    bool only_returns = memchr(start, '\r', size) && !memchr(start, '\n', size);
    if (is_capture(start, size) && !only_returns)
        return 0;
    if (rkre_mapping_open(&source->file, source->fd, err) < 0)
        return -1;
    if (!is_capture(file->bytes, file->size) && rkre_import_is_corpus(file->bytes, file->size)) {
        source->has_members = source->is_corpus = true;
        return list_corpus(source, err);
    }
    return clean_capture(source, err);
}

static const char *display_name(const rkre_source *source)
{
    return strcmp(source->path, "-") == 0 ? RKRE_STANDARD_INPUT : source->path;
}

int rkre_source_open(rkre_source *source, const char *path, int fd,
                     const rkre_open_options *options, rkre_error *err)
{
    *source = (rkre_source){.path = path, .options = options, .fd = -1};
    return examine(source, fd, err) < 0 ? rkre_fail_in(err, "%s", display_name(source)) : 0;
}

void rkre_source_free(rkre_source *source)
{
    rkre_archive_list_free(&source->files);
    rkre_archive_list_free(&source->captures);
    replace_file(source, -1);
}

size_t rkre_source_count(const rkre_source *source)
{
    return source->has_members ? source->captures.count : 1;
}

/* A damaged line ends the search; the command meets it again and reports it. */
static int detect_soc(rkre_reader *reader, rkre_error *err)
{
    rkre_usage usage = {0};
    const rkre_event *event = NULL;
    size_t tasks = 0;
    while (tasks < DETECTED_TASKS && rkre_reader_next(reader, &event, NULL) > 0)
        for (size_t i = 0; event->kind == RKRE_EVENT_SUBMIT && i < event->submit.task_count;
             i++, tasks++)
            rkre_usage_add(&usage, &event->submit.tasks[i]);

    rkre_dict *dict = rkre_dict_load(rkre_soc_default(), NULL, err);
    if (!dict)
        return -1;
    rkre_detection detection;
    rkre_detect_soc(&usage, dict, &detection);
    rkre_dict_free(dict);
    rkre_reader_set_soc(reader, detection.soc);
    return rkre_reader_rewind(reader, err);
}

static rkre_reader *with_soc(const rkre_source *source, rkre_reader *reader, rkre_error *err)
{
    if (reader && source->options->soc)
        rkre_reader_set_soc(reader, source->options->soc);
    if (reader && !rkre_reader_header(reader)->soc && detect_soc(reader, err) < 0) {
        rkre_reader_free(reader);
        return NULL;
    }
    return reader;
}

static rkre_reader *import(const rkre_source *source, const char *name, const uint8_t *bytes,
                           size_t size, rkre_error *err)
{
    rkre_capture capture = {0};
    const char *path = source->has_members ? NULL : source->path;
    int status = source->is_corpus ? rkre_import_corpus_line((const char *)bytes, size,
                                                             source->options, &capture, err)
                                   : rkre_import(path, bytes, size, source->options, &capture, err);
    if (status == 0)
        return rkre_reader_adopt(name, &capture, err);
    rkre_error_prefix(err, "%s", name);
    return NULL;
}

static rkre_reader *import_member(const rkre_source *source, const char *name,
                                  const rkre_archive_member *member, rkre_error *err)
{
    rkre_mapping unpacked = {0};
    if (!source->is_corpus && rkre_mapping_open(&unpacked, source->fd, err) < 0) {
        rkre_error_prefix(err, "%s", name);
        return NULL;
    }
    const uint8_t *bytes = source->is_corpus ? source->file.bytes : unpacked.bytes;
    rkre_reader *reader = import(source, name, bytes + member->offset, member->size, err);
    rkre_mapping_free(&unpacked);
    return reader;
}

static rkre_reader *open_member(const rkre_source *source, const rkre_archive_member *member,
                                rkre_error *err)
{
    char name[PATH_MAX], side_name[PATH_MAX], start[HEADER_BYTES];
    snprintf(name, sizeof name, "%s:%s", display_name(source), member->name);
    if (source->is_corpus ||
        !is_capture(start, peek(source->fd, member->offset, member->size, start)))
        return import_member(source, name, member, err);

    snprintf(side_name, sizeof side_name, "%s.data", member->name);
    const rkre_archive_member *side = rkre_archive_find(&source->files, side_name);
    int fd = extract(source, member, err);
    int side_fd = side && fd >= 0 ? extract(source, side, err) : -1;
    if (fd >= 0 && (side_fd >= 0 || !side))
        return with_soc(source, rkre_reader_open_pair(name, fd, side_fd, err), err);
    if (fd >= 0)
        close(fd);
    rkre_error_prefix(err, "%s", name);
    return NULL;
}

rkre_reader *rkre_source_reader(const rkre_source *source, size_t index, rkre_error *err)
{
    if (source->has_members)
        return open_member(source, &source->captures.members[index], err);
    if (source->file.bytes)
        return import(source, display_name(source), source->file.bytes, source->file.size, err);
    int fd = fcntl(source->fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0) {
        rkre_error_set_errno(err, "%s: cannot open", display_name(source));
        return NULL;
    }
    /* Standard input has no folder, so its side file is looked for in the current one. */
    const char *path = strcmp(source->path, "-") == 0 ? display_name(source) : source->path;
    return with_soc(source, rkre_reader_open(path, fd, err), err);
}

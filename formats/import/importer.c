#include "formats/import/importer.h"

#include <ctype.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/digits.h"
#include "core/output.h"
#include "decode/detect.h"

enum {
    MOST_NOTE_BYTES = 4096
};

int rkre_importer_begin(rkre_importer *importer, const rkre_open_options *options,
                        rkre_capture *capture, rkre_error *err)
{
    *importer = (rkre_importer){.options = options, .capture = capture, .header = &capture->header};
    importer->memory = rkre_memory_create(err);
    return importer->memory ? 0 : -1;
}

static void free_tasks(rkre_task *tasks, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(tasks[i].words);
    free(tasks);
}

static void release(rkre_importer *importer)
{
    for (size_t i = 0; i < importer->submit_count; i++)
        free_tasks(importer->submits[i].tasks, importer->submits[i].task_count);
    for (size_t i = 0; i < importer->image_count; i++) {
        free(importer->images[i]->bytes);
        free(importer->images[i]);
    }
    free_tasks(importer->tasks, importer->task_count);
    free(importer->submits);
    free(importer->images);
    free(importer->filled);
    free(importer->words);
    rkre_map_free(&importer->by_id);
    rkre_memory_free(importer->memory);
    for (int id = 0; id < RKRE_MAX_SOCS; id++)
        rkre_dict_free(importer->loaded[id]);
    rkre_text_free(&importer->notes);
    rkre_lines_free(&importer->lines);
}

static int complete(rkre_importer *importer, rkre_error *err)
{
    if (rkre_importer_submit_chains(importer, err) < 0 ||
        rkre_importer_flush(importer, NULL, err) < 0)
        return -1;
    if (importer->options->soc)
        importer->header->soc = importer->options->soc;
    if (!importer->header->soc)
        importer->header->soc = rkre_soc_default();

    if (importer->notes.length) {
        rkre_text extra = {0};
        rkre_begin_object(&extra, NULL);
        rkre_begin_array(&extra, "notes");
        rkre_put_json(&extra, importer->notes.bytes, importer->notes.length);
        rkre_end_array(&extra);
        rkre_end_object(&extra);
        importer->header->extra = extra.bytes;
        if (extra.failed || importer->notes.failed)
            return rkre_fail_memory(err);
    }
    rkre_event *end = rkre_capture_add(importer->capture, RKRE_EVENT_OTHER, err);
    if (!end)
        return -1;
    snprintf(end->name, sizeof end->name, "end");
    return 0;
}

int rkre_importer_end(rkre_importer *importer, int status, rkre_error *err)
{
    if (status == 0)
        status = complete(importer, err);
    if (status < 0)
        rkre_capture_free(importer->capture);
    release(importer);
    return status;
}

void rkre_importer_describe(rkre_importer *importer, const char *source, uint32_t unknown,
                            bool from_board)
{
    rkre_header *header = importer->header;
    snprintf(header->source, sizeof header->source, "%s", source);
    snprintf(header->device, sizeof header->device, "%s", from_board ? "silicon" : "");
    header->unknown = unknown;
}

void rkre_importer_note(rkre_importer *importer, const char *format, ...)
{
    char note[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(note, sizeof note, format, arguments);
    va_end(arguments);
    if (importer->notes.length <= MOST_NOTE_BYTES)
        rkre_put_item(&importer->notes, note);
}

const rkre_dict *rkre_importer_load(rkre_importer *importer, const rkre_soc *soc, rkre_error *err)
{
    const rkre_open_options *options = importer->options;
    rkre_dict **loaded = &importer->loaded[soc->id];
    if (options->dict && rkre_dict_soc(options->dict) == soc)
        return options->dict;
    if (!*loaded)
        *loaded = rkre_dict_load(soc, options->dict_folder, err);
    /* The folder need only cover the capture's own SoC. */
    if (!*loaded && soc != importer->header->soc)
        *loaded = rkre_dict_load(soc, NULL, err);
    return *loaded;
}

static const rkre_soc *detect_soc(rkre_importer *importer, rkre_error *err)
{
    const rkre_dict *assumed = rkre_importer_load(importer, rkre_soc_default(), err);
    if (!assumed)
        return NULL;
    rkre_usage usage = {0};
    rkre_detection detection;
    for (size_t i = 0; i < importer->task_count; i++)
        rkre_usage_add(&usage, &importer->tasks[i]);
    rkre_detect_soc(&usage, assumed, &detection);
    if (detection.misfits) {
        importer->header->unknown |= RKRE_UNKNOWN_SOC;
        rkre_importer_note(importer,
                           "the words fit no known SoC; the names are those of the %s, which "
                           "leaves %u registers unexplained",
                           detection.soc->title, detection.misfits);
    } else if (detection.reason[0])
        rkre_importer_note(importer, "the SoC is told from the words: %s", detection.reason);
    return detection.soc;
}

const rkre_dict *rkre_importer_dict(rkre_importer *importer, rkre_error *err)
{
    rkre_header *header = importer->header;
    if (importer->options->soc)
        header->soc = importer->options->soc;
    if (!header->soc)
        header->soc = detect_soc(importer, err);
    importer->dict = header->soc ? rkre_importer_load(importer, header->soc, err) : NULL;
    return importer->dict;
}

int rkre_importer_each_line(rkre_importer *importer,
                            int (*read)(rkre_importer *, void *state, char *line, rkre_error *),
                            void *state, rkre_error *err)
{
    rkre_lines *lines = &importer->lines;
    rkre_lines_free(lines);
    rkre_lines_start(lines, importer->bytes, importer->size);
    for (char *line; (line = rkre_lines_next(lines));)
        if (*line && read(importer, state, line, err) < 0)
            return rkre_fail_in(err, "line %" PRIu64, lines->number);
    return lines->line.failed ? rkre_fail_memory(err) : 0;
}

rkre_call *rkre_importer_add_call(rkre_importer *importer, rkre_error *err)
{
    if (importer->capture->event_count >= RKRE_IMPORT_MAX_CALLS) {
        rkre_error_set(err, "has more than the limit of %d calls", RKRE_IMPORT_MAX_CALLS);
        return NULL;
    }
    rkre_event *event = rkre_capture_add(importer->capture, RKRE_EVENT_IOCTL, err);
    if (event && !(event->call = calloc(1, sizeof *event->call)))
        rkre_error_set(err, "out of memory");
    return event ? event->call : NULL;
}

int rkre_hex_row(const char *text, uint32_t *words, int most)
{
    int count = 0;
    for (; count < most && *(text += strspn(text, " ")); count++) {
        if (text[0] == '0' && tolower((unsigned char)text[1]) == 'x')
            text += 2;
        if (strspn(text, "0123456789abcdefABCDEF") != 8 || (text[8] && text[8] != ' '))
            return -1;
        words[count] = (uint32_t)rkre_leading_number(text, 16);
        text += 8;
    }
    return count;
}

uint64_t rkre_key(const char *line, const char *key)
{
    uint64_t value = 0;
    return rkre_line_number(line, key, &value) ? value : 0;
}

bool rkre_hex_after(const char *line, const char *key, uint64_t limit, uint64_t *value)
{
    const char *at = strcasestr(line, key);
    const char *end = at ? rkre_digits(at + strlen(key), 16, value) : NULL;
    return end && *value <= limit && !isalnum((unsigned char)*end);
}

uint64_t rkre_little_endian(const uint8_t *bytes, unsigned size)
{
    uint64_t value = 0;
    while (size-- > 0)
        value = value << 8 | bytes[size];
    return value;
}

void rkre_import_notes(const rkre_header *header, const char *before, rkre_text *text)
{
    json_t *extra = header->extra ? json_loads(header->extra, 0, NULL) : NULL;
    json_t *notes = json_object_get(extra, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++) {
        const char *note = json_string_value(json_array_get(notes, i));
        rkre_text_puts(text, note && *note ? before : "");
        rkre_text_safe(text, note ? note : "");
    }
    json_decref(extra);
}

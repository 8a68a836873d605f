/* Finds the messages in a log, and folds their repeats. */
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "core/map.h"
#include "core/output.h"
#include "lint/explain/message.h"

enum {
    MAX_MESSAGE = 600, /* bytes of one message that are looked at */
    MAX_BEFORE = 64,
    MAX_JOINED = 4, /* lines that one wrapped message may take */
};

typedef struct scanner {
    log_message message;
    rkre_explained *explained;
    rkre_map seen; /* a message's hash, to its place */
    bool failed;
} scanner;

rkre_explanation *rkre_explained_add(rkre_explained *explained, const char *kind, uint64_t line)
{
    rkre_explanation *out = RKRE_PUSH(explained->items, explained->count, explained->capacity);
    if (out)
        *out = (rkre_explanation){
            .kind = kind, .line = line, .count = 1, .clue = {-1, -1, -1, -1, -1, -1}};
    return out;
}

static void clear_explanation(rkre_explanation *out)
{
    for (size_t i = 0; i < out->note_count; i++)
        rkre_text_free(&out->notes[i].text);
    free(out->notes);
    rkre_text_free(&out->quote);
    rkre_text_free(&out->summary);
    rkre_text_free(&out->members);
}

void rkre_explained_free(rkre_explained *explained)
{
    for (size_t i = 0; i < explained->count; i++)
        clear_explanation(&explained->items[i]);
    free(explained->items);
    *explained = (rkre_explained){0};
}

rkre_text *rkre_explain_note(rkre_explanation *out, const char *label)
{
    rkre_note *note = RKRE_PUSH(out->notes, out->note_count, out->note_capacity);
    if (!note) {
        out->failed = true;
        return &out->summary;
    }
    note->label = label;
    return &note->text;
}

void rkre_explain_int(rkre_explanation *out, const char *name, int64_t value)
{
    rkre_put(&out->members, name, value);
}

void rkre_explain_string(rkre_explanation *out, const char *name, const char *value)
{
    rkre_put(&out->members, name, value);
}

bool rkre_explain_take(log_message *message, const char *key, const char *name, int64_t *value)
{
    uint64_t number;
    if (!rkre_line_number(message->text, key, &number))
        return false;
    /* No message holds more, and this keeps later sums from overflowing. */
    *value = RKRE_MAX(RKRE_MIN((int64_t)number, 1LL << 52), -(1LL << 52));
    if (name)
        rkre_explain_int(message->out, name, *value);
    return true;
}

bool rkre_explanation_failed(const rkre_explanation *out)
{
    bool failed = out->failed || out->quote.failed || out->summary.failed || out->members.failed;
    for (size_t i = 0; i < out->note_count; i++)
        failed |= out->notes[i].text.failed;
    return failed;
}

static bool describe(const log_kind *kind, log_message *message)
{
    rkre_explanation *out = message->out;
    if (kind->summary)
        rkre_text_puts(&out->summary, kind->summary);
    if (kind->explain && !kind->explain(message))
        return false;
    if (kind->cause)
        EXPLAIN_NOTE(out, "cause", "%s", kind->cause);
    if (kind->fix)
        EXPLAIN_NOTE(out, "fix", "%s", kind->fix);
    rkre_text_puts(&out->quote, message->text);
    return true;
}

/* Whether the newest explanation says something that no earlier one does. */
static bool is_new(scanner *s, const rkre_explanation *out)
{
    uint64_t seed = XXH3_64bits(out->kind, strlen(out->kind));
    uint64_t hash =
        XXH3_64bits_withSeed(rkre_text_string(&out->members), out->members.length, seed);
    const uint64_t *place = rkre_map_get(&s->seen, hash);
    if (place)
        s->explained->items[*place].count++;
    else if (s->explained->count > RKRE_EXPLAIN_MAX_MESSAGES)
        s->explained->left_out++;
    else if (rkre_map_put(&s->seen, hash, s->explained->count - 1))
        return true;
    else
        s->failed = true;
    return false;
}

static void take_message(scanner *s, const log_kind *kind, const char *line, const char *start,
                         size_t length, uint64_t number)
{
    char text[MAX_MESSAGE + 1] = "", before[MAX_BEFORE + 1] = "";
    size_t lead = RKRE_MIN((size_t)(start - line), MAX_BEFORE);
    memcpy(text, start, RKRE_MIN(length, MAX_MESSAGE));
    memcpy(before, start - lead, lead);

    rkre_explanation *out = rkre_explained_add(s->explained, kind->name, number);
    if (!out) {
        s->failed = true;
        return;
    }
    s->message.text = text;
    s->message.before = before;
    s->message.out = out;
    bool known = describe(kind, &s->message);
    s->message.text = s->message.before = NULL;
    s->failed |= rkre_explanation_failed(out);
    if (!known || !is_new(s, out)) {
        clear_explanation(out);
        s->explained->count--;
    }
}

/* A paste can lose its line breaks, so one line may hold a message several times. */
static void scan_line(scanner *s, const char *line, uint64_t number)
{
    const log_kind *const tables[] = {rkre_job_messages, rkre_compiler_messages,
                                      rkre_setup_messages};
    for (size_t i = 0; i < RKRE_COUNT(tables); i++) {
        for (const log_kind *kind = tables[i]; kind->marker; kind++) {
            const char *start = strcasestr(line, kind->marker);
            while (start && !s->failed) {
                const char *next = strcasestr(start + 1, kind->marker);
                take_message(s, kind, line, start, next ? (size_t)(next - start) : strlen(start),
                             number);
                start = next;
            }
        }
    }
}

static void scan_lines(scanner *s, rkre_lines *lines)
{
    rkre_text joined = {0};
    uint64_t first = 0;
    for (const char *line; !s->failed && (line = rkre_lines_next(lines));) {
        if (!joined.length)
            first = lines->number;
        rkre_text_puts(&joined, joined.length ? " " : "");
        rkre_text_puts(&joined, joined.length ? rkre_line_message(line) : line);
        /* Mail and issue trackers wrap long messages, after one of their commas. */
        bool goes_on = joined.length && joined.bytes[joined.length - 1] == ',';
        if (goes_on && lines->number - first + 1 < MAX_JOINED)
            continue;
        scan_line(s, rkre_text_string(&joined), first);
        s->failed |= joined.failed;
        rkre_text_reset(&joined);
    }
    scan_line(s, rkre_text_string(&joined), first);
    s->failed |= joined.failed || lines->line.failed;
    rkre_text_free(&joined);
}

int rkre_explain_log(const void *log, size_t size, const rkre_soc *soc, const char *dict_folder,
                     rkre_explained *explained, rkre_error *err)
{
    scanner s = {.message = {.soc = soc, .dict_folder = dict_folder}, .explained = explained};
    rkre_lines lines;
    rkre_lines_start(&lines, log, size);
    scan_lines(&s, &lines);
    rkre_lines_free(&lines);
    rkre_map_free(&s.seen);
    for (size_t i = 0; i < RKRE_MAX_SOCS; i++)
        rkre_dict_free(s.message.dicts[i]);
    return s.failed ? rkre_fail_memory(err) : 0;
}

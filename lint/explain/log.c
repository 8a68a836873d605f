/* Finds the facts and messages in a log, and folds their repeats. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "core/json.h"
#include "core/map.h"
#include "lint/explain/message.h"

enum {
    MAX_MESSAGE = 600, /* bytes of one message that are looked at */
    MAX_BEFORE = 96,
    MAX_JOINED = 4, /* lines that one wrapped message may take */
    NEAR_LINES = 4,
    MAX_GROUPS = 10,
};

typedef struct scanner {
    log_message message;
    const rkre_explain_options *options;
    rkre_explained *explained;
    rkre_map seen; /* a message's hash, to its place */
    /* Facts by name: as first and as last stated; and those of one place, as [line, value]. */
    json_t *first, *latest, *near;
    json_t *taken; /* the kinds and markers that have matched in this line */
    rkre_text lower;
    uint64_t line;
    bool failed;
} scanner;

/* The text round one marker. */
typedef struct window {
    char text[MAX_BEFORE + MAX_MESSAGE + 1];
    size_t lead;
    regmatch_t groups[MAX_GROUPS];
} window;

static json_t *group_text(const window *w, size_t index)
{
    const regmatch_t *group = &w->groups[index];
    return group->rm_so < 0 ? NULL
                            : json_stringn_nocheck(w->text + group->rm_so,
                                                   (size_t)(group->rm_eo - group->rm_so));
}

static json_t *fact_value(const log_matcher *matcher, const window *w)
{
    json_t *groups = json_object();
    rkre_text text = {0};
    for (char name[2] = "1"; matcher->pattern && name[0] <= '9'; name[0]++)
        json_object_set_new(groups, name, group_text(w, (size_t)(name[0] - '0')));
    rkre_fill_template(&text, rkre_json_string(matcher->entry, "value"), groups);
    bool is_soc = strcmp(rkre_json_string(matcher->entry, "name"), "soc") == 0;
    for (size_t i = 0; is_soc && i < text.length; i++)
        text.bytes[i] = (char)tolower((unsigned char)text.bytes[i]);
    const rkre_soc *soc = is_soc ? rkre_soc_by_name(rkre_text_string(&text), NULL) : NULL;
    json_t *value = json_string_nocheck(soc ? soc->name : rkre_text_string(&text));
    rkre_text_free(&text);
    json_decref(groups);
    return value;
}

static void set_if_missing(json_t *facts, const char *name, json_t *value)
{
    if (!json_object_get(facts, name))
        json_object_set(facts, name, value);
}

static void take_fact(scanner *s, const log_matcher *matcher, const window *w)
{
    const char *name = rkre_json_string(matcher->entry, "name");
    const char *near = rkre_json_string(matcher->entry, "near");
    json_t *value = fact_value(matcher, w);
    if (near) {
        bool after = strcmp(near, "after") == 0;
        json_int_t last_line = (json_int_t)s->line + (after ? 0 : NEAR_LINES);
        s->failed |= json_object_set_new(s->near, name, json_pack("[IO]", last_line, value)) < 0;
        for (size_t i = s->explained->count;
             after && i-- && s->explained->items[i].line + NEAR_LINES >= s->line;)
            set_if_missing(s->explained->items[i].facts, name, value);
    } else {
        s->failed |= json_object_set(s->latest, name, value) < 0;
        set_if_missing(s->first, name, value);
    }
    json_decref(value);
}

static const rkre_soc *current_soc(const scanner *s)
{
    const char *name = rkre_json_string(s->latest, "soc");
    const rkre_soc *soc = s->options->soc;
    if (!soc && name)
        soc = rkre_soc_by_name(name, NULL);
    return soc ? soc : rkre_soc_default();
}

static bool decode(scanner *s, const log_matcher *matcher, const window *w, rkre_explanation *out)
{
    char before[MAX_BEFORE + 1];
    const char *name;
    int64_t number;
    snprintf(before, sizeof before, "%.*s", (int)w->lead, w->text);
    log_message *message = &s->message;
    message->text = w->text + w->lead;
    message->before = before;
    message->soc = current_soc(s);
    message->out = out;
    out->entry = matcher->entry;
    rkre_text_puts(&out->quote, message->text);
    for (size_t i = 0; (name = rkre_entry_item(out->entry, "numbers", i)); i++)
        rkre_explain_take(message, name, name, &number);
    for (size_t i = 1; matcher->pattern && i < MAX_GROUPS; i++) {
        json_t *group = group_text(w, i);
        if (group && (name = rkre_entry_item(out->entry, "captures", i - 1)) && name[0])
            rkre_explain_string(out, name, json_string_value(group));
        json_decref(group);
    }
    bool known = !matcher->decoder || matcher->decoder(message);
    message->text = message->before = NULL;
    return known;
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

static void take_message(scanner *s, const log_matcher *matcher, const window *w)
{
    const char *kind = rkre_json_string(matcher->entry, "kind"), *name;
    rkre_explanation *out = rkre_explained_add(s->explained, kind, s->line);
    if (!out) {
        s->failed = true;
        return;
    }
    bool known = decode(s, matcher, w, out);
    s->failed |= rkre_explanation_failed(out);
    if (known) {
        json_object_set(s->taken, kind, json_true());
        json_object_set_nocheck(s->taken, matcher->marker, json_true());
        json_object_set_new(s->first, out->kind, json_string("yes"));
    }
    if (!known || !is_new(s, out)) {
        rkre_explanation_free(out);
        s->explained->count--;
        return;
    }
    json_t *fact;
    json_object_foreach (s->near, name, fact) {
        if ((uint64_t)json_integer_value(json_array_get(fact, 0)) >= s->line)
            set_if_missing(out->facts, name, json_array_get(fact, 1));
    }
    s->failed |= json_object_update_missing(out->facts, s->latest) < 0;
}

/* A paste can lose its line breaks, so one line may hold a message several times. */
static void match(scanner *s, const log_matcher *matcher, const char *line)
{
    const char *lower = rkre_text_string(&s->lower), *start = strstr(lower, matcher->marker);
    if (start && !matcher->is_fact &&
        (json_object_get(s->taken, matcher->marker) ||
         json_object_get(s->taken, rkre_json_string(matcher->entry, "kind"))))
        return;
    for (const char *next; start && !s->failed; start = next) {
        next = strstr(start + 1, matcher->marker);
        size_t at = (size_t)(start - lower);
        size_t length = next && !matcher->is_fact ? (size_t)(next - start) : MAX_MESSAGE;
        window w;
        w.lead = RKRE_MIN(at, MAX_BEFORE);
        snprintf(w.text, sizeof w.text, "%.*s", (int)(w.lead + RKRE_MIN(length, MAX_MESSAGE)),
                 line + at - w.lead);
        int flags = w.lead < at ? REG_NOTBOL : 0;
        if ((matcher->pattern && regexec(matcher->pattern, w.text, MAX_GROUPS, w.groups, flags)) ||
            (matcher->except && !regexec(matcher->except, w.text, 0, NULL, flags)))
            continue;
        (matcher->is_fact ? take_fact : take_message)(s, matcher, &w);
    }
}

static void scan_line(scanner *s, const rkre_text *line)
{
    const rkre_catalog *catalog = &s->explained->catalog;
    rkre_text_reset(&s->lower);
    rkre_text_puts(&s->lower, rkre_text_string(line));
    for (size_t i = 0; i < s->lower.length; i++)
        s->lower.bytes[i] = (char)tolower((unsigned char)s->lower.bytes[i]);
    s->failed |= line->failed || s->lower.failed;
    json_object_clear(s->taken);
    for (int facts = 1; facts >= 0; facts--)
        for (size_t i = 0; i < catalog->count; i++)
            if (catalog->matchers[i].is_fact == facts)
                match(s, &catalog->matchers[i], rkre_text_string(line));
}

static void scan_lines(scanner *s, rkre_lines *lines)
{
    rkre_text joined = {0};
    for (const char *line; !s->failed && (line = rkre_lines_next(lines));) {
        const char *message = rkre_line_message(line);
        /* A line with a logger's tag is a message of its own. */
        if (joined.length && strstr(line, "RKNN:")) {
            scan_line(s, &joined);
            rkre_text_reset(&joined);
        }
        if (!joined.length)
            s->line = lines->number;
        rkre_text_puts(&joined, joined.length ? " " : "");
        rkre_text_puts(&joined, joined.length ? message : line);
        /* Mail and issue trackers wrap long messages, after one of their commas. */
        bool goes_on = joined.length && joined.bytes[joined.length - 1] == ',';
        if (goes_on && lines->number - s->line + 1 < MAX_JOINED)
            continue;
        scan_line(s, &joined);
        rkre_text_reset(&joined);
    }
    scan_line(s, &joined);
    s->failed |= lines->line.failed;
    rkre_text_free(&joined);
}

/* Only at the log's end is it known what each message means. */
static int conclude(scanner *s, rkre_error *err)
{
    rkre_explained *explained = s->explained;
    size_t kept = 0;
    for (size_t i = 0; i < explained->count; i++) {
        rkre_explanation *out = &explained->items[i];
        s->failed |= json_object_update_missing(out->facts, s->first) < 0;
        if (s->options->soc)
            json_object_set_new(out->facts, "soc", json_string(s->options->soc->name));
        if (s->options->driver)
            json_object_set_new(out->facts, "driver", json_string(s->options->driver));
        if (rkre_entry_applies(out->entry, out->facts))
            explained->items[kept++] = *out;
        else
            rkre_explanation_free(out);
    }
    explained->count = kept;
    for (size_t i = 0; i < kept && !s->failed; i++) {
        rkre_explanation *out = &explained->items[i];
        const char *summary = rkre_json_string(out->entry, "summary");
        if (summary)
            rkre_fill_template(&out->summary, summary, out->facts);
        s->failed =
            rkre_explain_causes(&explained->catalog, out, err) < 0 || rkre_explanation_failed(out);
    }
    return s->failed ? rkre_fail_memory(err) : 0;
}

int rkre_explain_log(const void *log, size_t size, const rkre_explain_options *options,
                     rkre_explained *explained, rkre_error *err)
{
    if (rkre_catalog_add(&explained->catalog, NULL, err) < 0)
        return -1;
    scanner s = {
        .message = {.dict_folder = options->dict_folder},
        .options = options,
        .explained = explained,
        .first = json_object(),
        .latest = json_object(),
        .near = json_object(),
        .taken = json_object(),
    };
    rkre_lines lines;
    rkre_lines_start(&lines, log, size);
    scan_lines(&s, &lines);
    int status = conclude(&s, err);
    rkre_lines_free(&lines);
    rkre_map_free(&s.seen);
    rkre_dict_free(s.message.dict);
    rkre_text_free(&s.lower);
    json_decref(s.first);
    json_decref(s.latest);
    json_decref(s.near);
    json_decref(s.taken);
    return status;
}

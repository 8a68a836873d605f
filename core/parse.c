#include "core/parse.h"

#include <stdlib.h>
#include <string.h>

#include "core/digits.h"
#include "core/graph.h"
#include "core/json.h"
#include "core/util.h"

/* Each `take` removes what it understood from the object; the rest becomes `extra`. */

static json_t *parse_object(const char *line, size_t length, rkre_error *err)
{
    json_error_t problem;
    json_t *object = json_loadb(line, length, 0, &problem);
    if (json_is_object(object))
        return object;
    if (object)
        rkre_error_set(err, "expected a JSON object");
    else
        rkre_error_set(err, "column %d: not JSON: %s", problem.column, problem.text);
    json_decref(object);
    return NULL;
}

/* A JSON integer, or a string that holds one, since JSON's own cannot hold 64 bits. */
static bool as_integer(const json_t *value, uint64_t *bits, bool *negative)
{
    *bits = (uint64_t)json_integer_value(value);
    *negative = json_integer_value(value) < 0;
    const char *text = json_string_value(value);
    if (!text)
        return json_is_integer(value);
    return (text = rkre_digits(text, 0, bits)) && !*text;
}

static bool as_unsigned(const json_t *value, uint64_t max, uint64_t *number)
{
    bool negative;
    return as_integer(value, number, &negative) && !negative && *number <= max;
}

static int store_string(const json_t *value, const char *name, char *to, size_t size,
                        rkre_error *err)
{
    if (!json_is_string(value))
        return rkre_fail(err, "\"%s\" must be a string", name);
    size_t length = RKRE_MIN(json_string_length(value), size - 1);
    memcpy(to, json_string_value(value), length);
    to[length] = '\0';
    return 0;
}

static int store_member(const json_t *value, const rkre_member *member, char *to, rkre_error *err)
{
    if (member->type == RKRE_MEMBER_STRING)
        return store_string(value, member->name, to, member->size, err);
    uint64_t bits;
    bool negative;
    if (!as_integer(value, &bits, &negative))
        return rkre_fail(err, "\"%s\" must be an integer", member->name);
    /* The kernel's own fields are signed in some versions, so 32 bits are taken either way. */
    bool fits = member->size == 4 ? (negative ? (int64_t)bits >= INT32_MIN : bits <= UINT32_MAX)
                                  : !negative;
    if (!fits)
        return rkre_fail(err, "\"%s\" is out of range", member->name);
    memcpy(to, &bits, member->size);
    return 0;
}

static int take_members(json_t *object, const rkre_member *members, void *to, rkre_error *err)
{
    for (const rkre_member *member = members; member->name; member++) {
        json_t *value = json_object_get(object, member->name);
        if (!value)
            continue;
        if (!json_is_null(value) &&
            store_member(value, member, (char *)to + member->offset, err) < 0)
            return -1;
        json_object_del(object, member->name);
    }
    return 0;
}

/* Leaves `to` alone when the member is absent. */
static int take_string(json_t *object, const char *name, char *to, size_t size, rkre_error *err)
{
    const rkre_member members[] = {{name, RKRE_MEMBER_STRING, 0, size}, {0}};
    return take_members(object, members, to, err);
}

static int take_extra(json_t *object, char **extra, rkre_error *err)
{
    if (json_object_size(object) && !(*extra = json_dumps(object, JSON_COMPACT)))
        return rkre_fail_memory(err);
    return 0;
}

static int take_labels(json_t *object, rkre_header *header, rkre_error *err)
{
    json_t *labels = json_object_get(object, "labels"), *value;
    const char *name;
    if (labels && !json_is_object(labels))
        return rkre_fail(err, "\"labels\" must be an object");
    json_object_foreach (labels, name, value) {
        int64_t number = json_integer_value(value);
        if (!json_is_integer(value) &&
            !(json_is_string(value) && rkre_parse_int(json_string_value(value), &number)))
            return rkre_fail(err, "label '%.40s' must be an integer", name);
        if (rkre_header_set_label(header, name, number, err) < 0)
            return -1;
    }
    json_object_del(object, "labels");
    return 0;
}

static int take_unknown(json_t *object, rkre_header *header, rkre_error *err)
{
    json_t *parts = json_object_get(object, "unknown"), *part;
    size_t i;
    if (parts && !json_is_array(parts))
        return rkre_fail(err, "\"unknown\" must be an array");
    json_array_foreach (parts, i, part) {
        for (unsigned bit = 0; json_is_string(part) && bit < RKRE_UNKNOWN_PARTS; bit++)
            if (strcmp(json_string_value(part), rkre_unknown_names[bit]) == 0)
                header->unknown |= 1U << bit;
    }
    json_object_del(object, "unknown");
    return 0;
}

static int take_machine(json_t *object, rkre_header *header, rkre_error *err)
{
    char soc[32] = "", driver[32] = "rknpu";
    if (take_string(object, "soc", soc, sizeof soc, err) < 0 ||
        take_string(object, "driver", driver, sizeof driver, err) < 0)
        return -1;
    /* A chip that this release does not know still opens, and --soc picks a dictionary for it. */
    header->soc = rkre_soc_by_name(soc, NULL);
    if (strcmp(driver, rkre_driver_names[RKRE_DRIVER_ROCKET]) == 0)
        header->driver = RKRE_DRIVER_ROCKET;
    else if (strcmp(driver, rkre_driver_names[RKRE_DRIVER_RKNPU]) != 0)
        header->unknown |= RKRE_UNKNOWN_DRIVER;
    return 0;
}

static int take_side_file(json_t *object, rkre_sidefile *side, rkre_error *err)
{
    json_t *data = json_object_get(object, "data");
    if (take_string(data, "file", side->name, sizeof side->name, err) < 0 ||
        take_string(data, "id", side->id, sizeof side->id, err) < 0)
        return -1;
    if (strchr(side->name, '/'))
        return rkre_fail(err, "the side file '%s' must lie in the capture's own folder",
                         side->name);
    json_object_del(object, "data");
    return 0;
}

static int take_header(json_t *object, rkre_header *header, rkre_sidefile *side, rkre_error *err)
{
    json_int_t version = rkre_json_integer(object, "rkre");
    if (version < 1)
        return rkre_fail(err, "not a capture: the first line has no format version in \"rkre\"");
    if (version > RKRE_CAPTURE_VERSION)
        return rkre_fail(err, "format version %lld is from a later rkre; this one reads up to %d",
                         (long long)version, RKRE_CAPTURE_VERSION);
    json_object_del(object, "rkre");
    if (take_machine(object, header, err) < 0 ||
        take_members(object, rkre_header_members, header, err) < 0 ||
        take_members(json_object_get(object, "runtime"), rkre_runtime_members, header, err) < 0 ||
        take_labels(object, header, err) < 0 || take_unknown(object, header, err) < 0 ||
        take_side_file(object, side, err) < 0)
        return -1;
    json_object_del(object, "runtime");
    json_t *graph = json_object_get(object, "graph");
    if (json_is_object(graph)) {
        if (!(header->graph = rkre_graph_create(json_incref(graph), err)))
            return -1;
        json_object_del(object, "graph");
    }
    return take_extra(object, &header->extra, err);
}

int rkre_parse_header(const char *line, size_t length, rkre_header *header, rkre_sidefile *side,
                      rkre_error *err)
{
    json_t *object = parse_object(line, length, err);
    int result = object ? take_header(object, header, side, err) : -1;
    json_decref(object);
    return result;
}

/* A digit's value plus one, so that 0 marks every other byte. */
static const uint8_t HEX_DIGITS[256] = {
    ['0'] = 1,  2,  3,  4,  5,  6,  7, 8, 9, 10, //
    ['A'] = 11, 12, 13, 14, 15, 16,              //
    ['a'] = 11, 12, 13, 14, 15, 16,
};

static bool parse_hex(const char *text, unsigned digits, uint64_t *value)
{
    unsigned invalid = 0;
    uint64_t sum = 0;
    for (unsigned i = 0; i < digits; i++) {
        unsigned digit = HEX_DIGITS[(uint8_t)text[i]] - 1U;
        invalid |= digit;
        sum = sum << 4 | digit;
    }
    *value = sum;
    return invalid < 16;
}

static int parse_bytes(const json_t *call, const char *name, uint8_t **bytes, size_t *size,
                       rkre_error *err)
{
    const json_t *value = json_object_get(call, name);
    size_t digits = json_string_length(value);
    if (!digits)
        return 0;
    if (!(*bytes = malloc(digits / 2 + 1)))
        return rkre_fail_memory(err);
    uint64_t byte;
    while (*size < digits / 2 && parse_hex(json_string_value(value) + *size * 2, 2, &byte))
        (*bytes)[(*size)++] = (uint8_t)byte;
    return *size * 2 == digits ? 0 : rkre_fail(err, "\"%s\" must be pairs of hex digits", name);
}

static int take_call(json_t *object, rkre_event *event, rkre_error *err)
{
    json_t *members = json_object_get(object, "call");
    if (!members)
        return 0;
    if (!json_is_object(members))
        return rkre_fail(err, "\"call\" must be an object");
    rkre_call *call = event->call = calloc(1, sizeof *call);
    if (!call)
        return rkre_fail_memory(err);
    if (take_members(members, rkre_call_members, call, err) < 0 ||
        parse_bytes(members, "in", &call->in, &call->in_size, err) < 0 ||
        parse_bytes(members, "out", &call->out, &call->out_size, err) < 0)
        return -1;
    json_object_del(object, "call");
    return 0;
}

static int take_data(json_t *object, rkre_sidefile *side, rkre_data *data, rkre_error *err)
{
    char by[8] = "cpu";
    if (take_string(object, "by", by, sizeof by, err) < 0)
        return -1;
    data->by_device = strcmp(by, "device") == 0;
    json_t *extents = json_object_get(object, "extents"), *triple;
    if (!json_is_array(extents))
        return rkre_fail(err, "\"extents\" must be an array");
    if (!(data->extents = calloc(json_array_size(extents) + 1, sizeof *data->extents)))
        return rkre_fail_memory(err);
    size_t i;
    json_array_foreach (extents, i, triple) {
        rkre_extent *extent = &data->extents[data->extent_count++];
        const json_t *at = json_array_get(triple, 2);
        if (!as_unsigned(json_array_get(triple, 0), INT64_MAX, &extent->offset) ||
            !as_unsigned(json_array_get(triple, 1), INT64_MAX, &extent->size) ||
            !json_is_integer(at) || json_integer_value(at) < RKRE_AT_LOST)
            return rkre_fail(err, "extent %zu must be [offset, size, at]", i);
        rkre_sidefile_resolve(side, json_integer_value(at), extent);
    }
    json_object_del(object, "extents");
    return 0;
}

static int take_submit(json_t *object, rkre_submit *submit, size_t *task_lines, rkre_error *err)
{
    json_t *slots = json_object_get(object, "slots"), *pair;
    if (slots && (!json_is_array(slots) || json_array_size(slots) > RKRE_SLOTS))
        return rkre_fail(err, "\"slots\" must be up to %d pairs", RKRE_SLOTS);
    size_t i;
    json_array_foreach (slots, i, pair) {
        uint64_t start, count;
        if (!as_unsigned(json_array_get(pair, 0), UINT32_MAX, &start) ||
            !as_unsigned(json_array_get(pair, 1), UINT32_MAX, &count))
            return rkre_fail(err, "slot %zu must be [start, count]", i);
        submit->slots[i] = (rkre_slot){(uint32_t)start, (uint32_t)count};
    }
    uint64_t count = 0;
    const json_t *tasks = json_object_get(object, "tasks");
    if (tasks && !as_unsigned(tasks, RKRE_MAX_SUBMIT_TASKS, &count))
        return rkre_fail(err, "\"tasks\" must be a count of at most %d", RKRE_MAX_SUBMIT_TASKS);
    *task_lines = count;
    json_object_del(object, "slots");
    json_object_del(object, "tasks");
    return 0;
}

static int take_kind(json_t *object, rkre_event *event, rkre_error *err)
{
    if (take_string(object, "event", event->name, sizeof event->name, err) < 0)
        return -1;
    if (!*event->name && json_object_get(object, "rkre"))
        return rkre_fail(err, "a second header: keep each capture in a file of its own");
    if (!*event->name)
        return rkre_fail(err, "the line has no \"event\"");
    if (strcmp(event->name, "task") == 0)
        return rkre_fail(err, "a task that no submit counts in its \"tasks\"");
    while (event->kind < RKRE_EVENT_OTHER &&
           strcmp(event->name, rkre_event_formats[event->kind].name) != 0)
        event->kind++;
    return 0;
}

static int take_event(json_t *object, rkre_sidefile *side, rkre_event *event, size_t *task_lines,
                      rkre_error *err)
{
    if (take_kind(object, event, err) < 0 ||
        take_members(object, rkre_event_formats[event->kind].members, event, err) < 0 ||
        take_members(object, rkre_stamp_members, event, err) < 0 ||
        take_call(object, event, err) < 0)
        return -1;
    if (event->kind == RKRE_EVENT_DATA && take_data(object, side, &event->data, err) < 0)
        return -1;
    if (event->kind == RKRE_EVENT_SUBMIT &&
        take_submit(object, &event->submit, task_lines, err) < 0)
        return -1;
    return take_extra(object, &event->extra, err);
}

int rkre_parse_event(const char *line, size_t length, rkre_sidefile *side, rkre_event *event,
                     size_t *task_lines, rkre_error *err)
{
    *task_lines = 0;
    json_t *object = parse_object(line, length, err);
    int result = object ? take_event(object, side, event, task_lines, err) : -1;
    json_decref(object);
    return result;
}

static int parse_words(const char *text, size_t length, rkre_task *task, rkre_error *err)
{
    if (length / 17 >= RKRE_MAX_TASK_WORDS)
        return rkre_fail(err, "a task of more than %d words", RKRE_MAX_TASK_WORDS);
    if (!(task->words = malloc((length / 17 + 1) * sizeof *task->words)))
        return rkre_fail_memory(err);
    for (const char *end = text + length; text < end;) {
        if (*text == ' ') {
            text++;
            continue;
        }
        if (end - text < 16 || !parse_hex(text, 16, &task->words[task->word_count]) ||
            (end - text > 16 && text[16] != ' '))
            return rkre_fail(err, "word %u is not 16 hex digits", task->word_count);
        task->word_count++;
        text += 16;
    }
    return 0;
}

/* The words are most of a capture, and a JSON parser is slow on them. This parses the line with
 * their string emptied, or returns NULL when the line is not laid out as usual. */
static json_t *parse_around_words(const char *line, size_t length, const char **words, size_t *size)
{
    static const char KEY[] = "\"words\":\"";
    const char *end = line + length, *key = memmem(line, length, KEY, sizeof KEY - 1);
    if (!key)
        return NULL;
    const char *start = key + sizeof KEY - 1, *stop = memchr(start, '"', end - start);
    char rest[512];
    if (!stop || memchr(start, '\\', stop - start) || length - (stop - start) > sizeof rest)
        return NULL;
    memcpy(mempcpy(rest, line, start - line), stop, end - stop);
    json_t *object = json_loadb(rest, length - (stop - start), 0, NULL);
    const json_t *emptied = json_object_get(object, "words");
    if (!json_is_string(emptied) || json_string_length(emptied)) {
        json_decref(object);
        return NULL;
    }
    *words = start;
    *size = stop - start;
    return object;
}

static int take_task(json_t *object, const char *words, size_t size, rkre_task *task,
                     rkre_error *err)
{
    const char *kind = rkre_json_string(object, "event");
    if (!kind || strcmp(kind, "task") != 0)
        return rkre_fail(err, "expected another task, as counted in the submit's \"tasks\"");
    if (!words)
        return rkre_fail(err, "\"words\" must be a string");
    if (take_members(object, rkre_task_members, task, err) < 0)
        return -1;
    return parse_words(words, size, task, err);
}

int rkre_parse_task(const char *line, size_t length, rkre_task *task, rkre_error *err)
{
    const char *words;
    size_t size;
    json_t *object = parse_around_words(line, length, &words, &size);
    if (!object) {
        if (!(object = parse_object(line, length, err)))
            return -1;
        words = rkre_json_string(object, "words");
        size = json_string_length(json_object_get(object, "words"));
    }
    int result = take_task(object, words, size, task, err);
    json_decref(object);
    return result;
}

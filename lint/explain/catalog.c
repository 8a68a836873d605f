/* Reads and checks the files of messages and causes. */
#include "lint/explain/catalog.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/assets.h"
#include "core/file.h"
#include "core/json.h"
#include "lint/explain/message.h"
#include "lint/lint.h"

enum {
    VERSION = 1,
    MAX_FILE = 16 << 20
};

const char *rkre_entry_item(const json_t *entry, const char *key, size_t index)
{
    const json_t *value = json_object_get(entry, key);
    return json_string_value(json_is_array(value) ? json_array_get(value, index)
                             : index              ? NULL
                                                  : value);
}

static int check_lists(const json_t *entry, rkre_error *err)
{
    static const char *const keys[] = {"markers", "captures", "numbers", "kinds",
                                       "rules",   "when",     "unless"};
    for (size_t i = 0; i < RKRE_COUNT(keys); i++) {
        const json_t *list = json_object_get(entry, keys[i]);
        size_t count = json_is_array(list) ? json_array_size(list) : list != NULL;
        for (size_t at = 0; at < count; at++) {
            const char *item = rkre_entry_item(entry, keys[i], at);
            if (!item)
                return rkre_fail(err, "\"%s\" must be a string or a list of strings", keys[i]);
            if (strcmp(keys[i], "rules") == 0 && !rkre_rule_named(item))
                return rkre_fail(err, "lint has no rule '%s'", item);
            if (i + 2 >= RKRE_COUNT(keys) && rkre_condition_holds(item, NULL) < 0)
                return rkre_fail(err, "'%s' is not a condition", item);
        }
    }
    return 0;
}

static int compile(const json_t *entry, const char *key, regex_t **regex, rkre_error *err)
{
    const char *pattern = rkre_json_string(entry, key);
    char reason[100];
    if (!pattern)
        return 0;
    if (!(*regex = malloc(sizeof **regex)))
        return rkre_fail_memory(err);
    int code = regcomp(*regex, pattern, REG_EXTENDED | REG_ICASE);
    if (!code)
        return 0;
    regerror(code, *regex, reason, sizeof reason);
    free(*regex);
    *regex = NULL;
    return rkre_fail(err, "\"%s\": %s", key, reason);
}

static int add_matchers(rkre_catalog *catalog, json_t *entry, const char *key, rkre_error *err)
{
    const char *marker, *decoder = rkre_json_string(entry, "decoder");
    for (size_t i = 0; (marker = rkre_entry_item(entry, key, i)); i++) {
        log_matcher *matcher = RKRE_PUSH(catalog->matchers, catalog->count, catalog->capacity);
        if (!matcher || !(matcher->marker = strdup(marker)))
            return rkre_fail_memory(err);
        if (!marker[0])
            return rkre_fail(err, "a marker is empty");
        for (char *at = matcher->marker; *at; at++)
            *at = (char)tolower((unsigned char)*at);
        matcher->entry = entry;
        matcher->is_fact = !json_object_get(entry, "kind");
        if (decoder && !(matcher->decoder = rkre_explain_decoder(decoder)))
            return rkre_fail(err, "there is no decoder '%s'", decoder);
        if (compile(entry, "pattern", &matcher->pattern, err) < 0 ||
            compile(entry, "except", &matcher->except, err) < 0)
            return -1;
    }
    return 0;
}

#define CHECK_KEYS(entry, ...)                                                                     \
    do {                                                                                           \
        json_error_t problem;                                                                      \
        if (json_unpack_ex(entry, &problem, JSON_VALIDATE_ONLY | JSON_STRICT, __VA_ARGS__) < 0)    \
            return rkre_fail(err, "%s", problem.text);                                             \
    } while (0)

static int add_fact(rkre_catalog *catalog, json_t *entry, rkre_error *err)
{
    CHECK_KEYS(entry, "{s:s,s:s,s:s,s?s,s?s}", "name", "marker", "value", "pattern", "near");
    const char *near = rkre_json_string(entry, "near");
    if (near && strcmp(near, "before") != 0 && strcmp(near, "after") != 0)
        return rkre_fail(err, "\"near\" must be before or after");
    return add_matchers(catalog, entry, "marker", err);
}

static int add_message(rkre_catalog *catalog, json_t *entry, rkre_error *err)
{
    CHECK_KEYS(entry, "{s:s,s:o,s?s,s?s,s?o,s?o,s?s,s?o,s?o,s?s,s?s,s?s,s?s}", "kind", "markers",
               "pattern", "except", "captures", "numbers", "decoder", "when", "unless", "summary",
               "cause", "fix", "source");
    if (!json_object_get(entry, "summary") && !json_object_get(entry, "decoder"))
        return rkre_fail(err, "it needs a \"summary\"");
    return add_matchers(catalog, entry, "markers", err);
}

static int add_cause(rkre_catalog *catalog, json_t *entry, rkre_error *err)
{
    CHECK_KEYS(entry, "{s:s,s:o,s:i,s?o,s?o,s?{*},s?s,s?s,s?s,s?o}", "name", "kinds", "rank",
               "when", "unless", "more", "text", "fix", "source", "rules");
    const char *condition;
    json_t *points;
    json_object_foreach (json_object_get(entry, "more"), condition, points) {
        if (rkre_condition_holds(condition, NULL) < 0 || !json_is_integer(points))
            return rkre_fail(err, "\"more\": '%s' must be a condition, with an integer", condition);
    }
    return json_array_append(catalog->causes, entry) < 0 ? rkre_fail_memory(err) : 0;
}

static int add_entries(rkre_catalog *catalog, json_t *file, rkre_error *err)
{
    static const struct {
        const char *key;
        int (*add)(rkre_catalog *catalog, json_t *entry, rkre_error *err);
    } parts[] = {{"facts", add_fact}, {"messages", add_message}, {"causes", add_cause}};
    if (rkre_json_integer(file, "rkre_messages") != VERSION)
        return rkre_fail(err, "\"rkre_messages\" must be %d, the version of the format", VERSION);
    CHECK_KEYS(file, "{s:i,s?[*],s?[*],s?[*]}", "rkre_messages", "facts", "messages", "causes");
    for (size_t part = 0; part < RKRE_COUNT(parts); part++) {
        json_t *list = json_object_get(file, parts[part].key);
        for (size_t i = 0; i < json_array_size(list); i++) {
            json_t *entry = json_array_get(list, i);
            if (check_lists(entry, err) < 0 || parts[part].add(catalog, entry, err) < 0)
                return rkre_fail_in(err, "%s[%zu]", parts[part].key, i);
        }
    }
    return 0;
}

static int add_text(rkre_catalog *catalog, const char *text, size_t size, rkre_error *err)
{
    json_t *file = rkre_json_parse(text, size, err);
    if (!file)
        return -1;
    if (!catalog->files) {
        catalog->files = json_array();
        catalog->causes = json_array();
    }
    if (json_array_append_new(catalog->files, file) < 0)
        return rkre_fail_memory(err);
    return add_entries(catalog, file, err);
}

int rkre_catalog_add(rkre_catalog *catalog, const char *path, rkre_error *err)
{
    static const char BUILT_IN[] = "lint/explain/messages.json";
    rkre_text text = {0};
    int status = path ? rkre_file_read(path, MAX_FILE, &text, err) : 0;
    if (!path)
        rkre_text_puts(&text, rkre_asset(BUILT_IN, NULL));
    if (status == 0 && add_text(catalog, rkre_text_string(&text), text.length, err) < 0)
        status = rkre_fail_in(err, "%s", path ? path : BUILT_IN);
    rkre_text_free(&text);
    return status;
}

static void free_regex(regex_t *regex)
{
    if (regex)
        regfree(regex);
    free(regex);
}

void rkre_catalog_free(rkre_catalog *catalog)
{
    for (size_t i = 0; i < catalog->count; i++) {
        free(catalog->matchers[i].marker);
        free_regex(catalog->matchers[i].pattern);
        free_regex(catalog->matchers[i].except);
    }
    free(catalog->matchers);
    json_decref(catalog->files);
    json_decref(catalog->causes);
    *catalog = (rkre_catalog){0};
}

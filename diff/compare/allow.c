#include "diff/compare/allow.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "core/lines.h"
#include "core/util.h"

enum {
    MAX_ENTRIES = 4096,
    MAX_PATTERN = 200,
};

static char *trimmed(char *text)
{
    text += strspn(text, " \t");
    for (size_t length = strlen(text); length && strchr(" \t", text[length - 1]); length--)
        text[length - 1] = '\0';
    return text;
}

/* Ends `text` at `mark`, and returns what followed it, or NULL. */
static char *cut_at(char *text, const char *mark)
{
    char *found = text ? strstr(text, mark) : NULL;
    if (!found)
        return NULL;
    *found = '\0';
    return trimmed(found + strlen(mark));
}

static bool is_name(const char *name)
{
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) ||
           (name[length] && strchr("_.*?[]!-", name[length])))
        length++;
    return length && !name[length];
}

/* 1 for an entry, and 0 for a line with none. */
static int parse(rkre_allowance *entry, const rkre_dict *dict, rkre_error *err)
{
    const char *reason = cut_at(entry->text, "#");
    if (strlen(entry->text) > MAX_PATTERN)
        return rkre_fail(err, "an entry of more than %d bytes", MAX_PATTERN);
    char *first = cut_at(entry->text, "="), *second = cut_at(first, "->");
    entry->name = trimmed(entry->text);
    entry->reason = reason ? reason : "";
    entry->values[0] = second ? trimmed(first) : NULL;
    entry->values[1] = second ? second : first;
    if (!*entry->name && !first)
        return 0;
    if (!is_name(entry->name) || (first && !*first) || (second && !*second))
        return rkre_fail(err, "expected NAME, NAME = B or NAME = A -> B");
    entry->named = rkre_dict_register(dict, entry->name, NULL);
    entry->named_field = rkre_dict_field(dict, entry->name, NULL);
    return 1;
}

int rkre_allow_add(rkre_allow_list *list, const rkre_dict *dict, const char *line, rkre_error *err)
{
    rkre_allowance entry = {.text = strdup(line)};
    int found = entry.text ? parse(&entry, dict, err) : rkre_fail_memory(err);
    if (found > 0 && list->count == MAX_ENTRIES)
        found = rkre_fail(err, "more than %d entries", MAX_ENTRIES);
    if (found > 0 && !RKRE_RESERVE(list->entries, list->capacity, list->count + 1))
        found = rkre_fail_memory(err);
    if (found <= 0) {
        free(entry.text);
        return found;
    }
    list->entries[list->count++] = entry;
    return 0;
}

typedef struct loading {
    rkre_allow_list *list;
    const rkre_dict *dict;
} loading;

static int add_line(void *context, char *line, rkre_error *err)
{
    const loading *into = context;
    return rkre_allow_add(into->list, into->dict, line, err);
}

int rkre_allow_load(rkre_allow_list *list, const rkre_dict *dict, const char *path, rkre_error *err)
{
    return rkre_list_read(path, "allow-list", add_line, &(loading){list, dict}, err);
}

static bool matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_CASEFOLD) == 0;
}

static bool covers_name(const rkre_allowance *entry, const rkre_difference *difference)
{
    if (entry->named)
        return entry->named->offset == difference->offset;
    if (entry->named_field)
        return difference->field && entry->named_field->reg == difference->field->reg &&
               entry->named_field->mask & difference->field->mask;
    return matches(entry->name, difference->name) ||
           matches(entry->name, rkre_diff_part_name(difference->part)) ||
           (difference->field && matches(entry->name, difference->field->name));
}

static bool covers_value(const char *pattern, const char *value)
{
    int64_t wanted, found;
    if (pattern && rkre_parse_int(pattern, &wanted) && rkre_parse_int(value, &found))
        return wanted == found;
    return !pattern || matches(pattern, value);
}

const rkre_allowance *rkre_allow_find(rkre_allow_list *list, const rkre_difference *difference)
{
    for (size_t i = 0; i < list->count; i++) {
        rkre_allowance *entry = &list->entries[i];
        if (covers_name(entry, difference) &&
            covers_value(entry->values[0], difference->values[0]) &&
            covers_value(entry->values[1], difference->values[1])) {
            entry->hits++;
            return entry;
        }
    }
    return NULL;
}

void rkre_allow_free(rkre_allow_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->entries[i].text);
    free(list->entries);
    *list = (rkre_allow_list){0};
}

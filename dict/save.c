#include "dict/save.h"

#include <stdlib.h>
#include <string.h>

#include "core/file.h"
#include "core/guard.h"
#include "core/json.h"
#include "core/oracle.h"
#include "core/util.h"

static void format_scalar(const json_t *value, rkre_text *text)
{
    char *encoded = json_dumps(value, JSON_ENCODE_ANY);
    if (encoded)
        rkre_text_puts(text, encoded);
    else
        text->failed = true;
    free(encoded);
}

static void new_line(rkre_text *text, int depth)
{
    rkre_text_printf(text, "\n%*s", 2 * depth, "");
}

/* Only the file itself and its registers take several lines, which also bounds the recursion. */
static bool is_spread(const json_t *value, int depth)
{
    if (json_is_array(value))
        return depth <= 3 && json_is_object(json_array_get(value, 0));
    if (depth == 0)
        return json_object_size(value) > 0;
    return depth == 2 && json_object_get(value, "offset");
}

/* NOLINTNEXTLINE(misc-no-recursion): at most four levels deep */
static void format_value(const json_t *value, int depth, rkre_text *text)
{
    if (!is_spread(value, depth)) {
        format_scalar(value, text);
        return;
    }
    const char *key, *separator = "";
    json_t *member;
    size_t index;
    rkre_text_puts(text, json_is_array(value) ? "[" : "{");
    json_array_foreach (value, index, member) {
        rkre_text_puts(text, index ? "," : "");
        new_line(text, depth + 1);
        format_value(member, depth + 1, text);
    }
    json_object_foreach ((json_t *)value, key, member) {
        rkre_text_puts(text, separator);
        new_line(text, depth + 1);
        rkre_text_json(text, key);
        rkre_text_puts(text, ": ");
        format_value(member, depth + 1, text);
        separator = ",";
    }
    new_line(text, depth);
    rkre_text_puts(text, json_is_array(value) ? "]" : "}");
}

void rkre_dict_format(const json_t *file, rkre_text *text)
{
    format_value(file, 0, text);
    rkre_text_puts(text, "\n");
}

int rkre_dict_save(const json_t *file, const char *path, rkre_error *err)
{
    rkre_text text = {0};
    rkre_dict_format(file, &text);
    rkre_guard_allow_update(path);
    int status =
        text.failed ? rkre_fail_memory(err) : rkre_file_write(path, text.bytes, text.length, err);
    rkre_text_free(&text);
    return status;
}

static json_t *find_named(const json_t *array, const char *name, size_t length)
{
    size_t index;
    json_t *entry;
    json_array_foreach (array, index, entry) {
        const char *own = rkre_json_text(entry, "name");
        if (strlen(own) == length && memcmp(own, name, length) == 0)
            return entry;
    }
    return NULL;
}

static json_t *find_register(const json_t *file, const char *name)
{
    return find_named(json_object_get(file, "registers"), name, strcspn(name, "."));
}

json_t *rkre_dict_json_find(const json_t *file, const char *name)
{
    json_t *reg = find_register(file, name);
    const char *dot = strchr(name, '.');
    return dot ? find_named(json_object_get(reg, "fields"), dot + 1, strlen(dot + 1)) : reg;
}

static int confidence_rank(const char *confidence)
{
    return rkre_name_index((const char *const[]){"low", "medium", "high", NULL}, confidence);
}

static int check_evidence(const rkre_evidence *evidence, rkre_error *err)
{
    rkre_oracle oracle = rkre_oracle_named(evidence->oracle);
    if (!evidence->source[0])
        return rkre_fail(err, "evidence needs a source");
    if (!oracle)
        return rkre_fail(err, "\"%s\" is not an oracle", evidence->oracle);
    if (confidence_rank(evidence->confidence) < 0)
        return rkre_fail(err, "\"%s\" is not a confidence", evidence->confidence);
    if (oracle == RKRE_ORACLE_SILICON && strcmp(evidence->source, "virtual") == 0)
        return rkre_fail(err, "a result of the virtual NPU is not evidence from silicon");
    return 0;
}

/* Changes `list` and says whether it did. */
static int merge_evidence(json_t *list, const rkre_evidence *evidence, rkre_error *err)
{
    size_t index;
    json_t *old = NULL;
    json_array_foreach (list, index, old)
        if (strcmp(rkre_json_text(old, "source"), evidence->source) == 0 &&
            strcmp(rkre_json_text(old, "oracle"), evidence->oracle) == 0)
            break;
    bool known = index < json_array_size(list);
    const char *note = evidence->note ? evidence->note : "";
    if (known) {
        int rise = confidence_rank(evidence->confidence) -
                   confidence_rank(rkre_json_text(old, "confidence"));
        if (!note[0])
            note = rkre_json_text(old, "note");
        if (rise < 0 || (rise == 0 && strcmp(note, rkre_json_text(old, "note")) == 0))
            return 0;
    }
    json_t *entry =
        json_pack("{ss ss ss ss*}", "source", evidence->source, "oracle", evidence->oracle,
                  "confidence", evidence->confidence, "note", note[0] ? note : NULL);
    if (!entry)
        return rkre_fail(err, "the evidence is not UTF-8 text");
    int failed =
        known ? json_array_set_new(list, index, entry) : json_array_append_new(list, entry);
    return failed ? rkre_fail_memory(err) : 1;
}

int rkre_dict_add_evidence(json_t *file, const char *name, const rkre_evidence *evidence,
                           rkre_error *err)
{
    json_t *entry = rkre_dict_json_find(file, name);
    if (!entry)
        return rkre_fail(err, "the dictionary has no %s", name);
    if (check_evidence(evidence, err) < 0)
        return rkre_fail_in(err, "%s", name);

    /* A field without evidence has its register's, and must not lose it by gaining some. */
    const json_t *old = json_object_get(entry, "evidence");
    if (json_array_size(old) == 0)
        old = json_object_get(find_register(file, name), "evidence");
    json_t *list = json_is_array(old) ? json_deep_copy(old) : json_array();
    if (!list)
        return rkre_fail_memory(err);
    int changed = merge_evidence(list, evidence, err);
    if (changed > 0 && json_object_set(entry, "evidence", list) < 0)
        changed = rkre_fail_memory(err);
    json_decref(list);
    return changed;
}

#include "dict/rename.h"

#include <string.h>

#include "core/json.h"
#include "core/text.h"
#include "core/util.h"

#define NAME_LETTERS "0123456789_.abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

json_t *rkre_field_place(const rkre_field *field)
{
    return json_sprintf("0x%04x[%u:%u]", field->offset, field->low + field->width - 1, field->low);
}

json_t *rkre_respell(const char *formula, const json_t *names, bool *all_known)
{
    rkre_text text = {0};
    for (size_t length; *formula; formula += length) {
        length = RKRE_MAX(strspn(formula, NAME_LETTERS), 1);
        const char *name = json_string_value(json_object_getn(names, formula, length));
        *all_known &= name || !memchr(formula, '.', length);
        rkre_text_add(&text, name ? name : formula, name ? strlen(name) : length);
    }
    json_t *respelled = text.failed ? NULL : json_string(rkre_text_string(&text));
    rkre_text_free(&text);
    return respelled;
}

typedef struct renamer {
    const rkre_dict *dict;
    json_t *at_place; /* the name of each field of `dict`, by its place */
    json_t *names;    /* old to new */
    bool failed;
} renamer;

static void follow(renamer *r, const char *name, const json_t *place)
{
    json_t *now = json_object_get(r->at_place, json_string_value(place));
    if (name && now && !json_object_get(r->names, name) && !rkre_dict_field(r->dict, name, NULL))
        r->failed |= json_object_set(r->names, name, now) < 0;
}

/* Indexes the fields of `from` if it is the renamer's own, and else follows their names. */
static void add_fields(renamer *r, const rkre_dict *from)
{
    size_t count = 0;
    const rkre_field *fields = from ? rkre_dict_fields(from, &count) : NULL;
    for (size_t i = 0; i < count; i++) {
        json_t *place = rkre_field_place(&fields[i]);
        if (from == r->dict)
            r->failed |= json_object_set_new(r->at_place, json_string_value(place),
                                             json_string(fields[i].full_name)) < 0;
        else
            follow(r, fields[i].full_name, place);
        json_decref(place);
    }
}

static void respell_entries(renamer *r, const json_t *list)
{
    static const char *const keys[] = {"field", "formula", "when"};
    size_t index;
    json_t *entry;
    json_array_foreach (list, index, entry) {
        for (size_t i = 0; i < RKRE_COUNT(keys); i++) {
            const char *text = rkre_json_string(entry, keys[i]);
            bool known = true;
            r->failed |= text && json_object_set_new(entry, keys[i],
                                                     rkre_respell(text, r->names, &known)) < 0;
        }
    }
}

int rkre_follow_renames(const rkre_dict *dict, json_t *learned, json_t *written, rkre_error *err)
{
    renamer r = {dict, json_object(), json_object(), false};
    add_fields(&r, dict);
    size_t index;
    json_t *entry, *files[] = {learned, written};
    json_array_foreach (json_object_get(learned, "fields"), index, entry)
        follow(&r, rkre_json_string(entry, "field"), json_object_get(entry, "at"));
    rkre_dict *built_in = rkre_dict_load(rkre_dict_soc(dict), NULL, NULL);
    add_fields(&r, built_in);
    rkre_dict_free(built_in);
    for (size_t i = 0; i < RKRE_COUNT(files) && json_object_size(r.names); i++) {
        respell_entries(&r, json_object_get(files[i], "values"));
        respell_entries(&r, json_object_get(files[i], "fields"));
    }
    json_decref(r.at_place);
    json_decref(r.names);
    return r.failed ? rkre_fail_memory(err) : 0;
}

#include <string.h>

#include "core/json.h"
#include "core/util.h"
#include "dict/rename.h"
#include "learn/merger.h"
#include "learn/regmap.h"

/* Formulas from a narrow sweep can be simpler than the truth, and must not replace wider ones. */
static bool covers(const json_t *theirs, const json_t *ours)
{
    const char *label;
    json_t *range;
    json_object_foreach (json_object_get(ours, "range"), label, range) {
        const json_t *other = json_object_get(json_object_get(theirs, "range"), label);
        if (!other ||
            json_integer_value(json_array_get(other, 0)) >
                json_integer_value(json_array_get(range, 0)) ||
            json_integer_value(json_array_get(other, 1)) <
                json_integer_value(json_array_get(range, 1)))
            return false;
    }
    return true;
}

/* Spells fields as the dictionary does. NULL if one has no place there. */
static json_t *translate(rkre_merger *m, const json_t *formula)
{
    const char *at = json_string_value(formula);
    if (!at)
        return json_null();
    bool known = true;
    json_t *translated = rkre_respell(at, m->names, &known);
    m->failed |= !translated;
    if (known)
        return translated;
    json_decref(translated);
    return NULL;
}

/* The proposal's entry as it would stand in the dictionary, or NULL. */
static json_t *translate_entry(rkre_merger *m, const json_t *theirs)
{
    json_t *entry = json_deep_copy(theirs), *rivals = json_object_get(entry, "rivals");
    m->failed |= !entry;
    for (size_t i = json_array_size(rivals); i-- > 0;)
        if (json_array_set_new(rivals, i, translate(m, json_array_get(rivals, i))) < 0)
            json_array_remove(rivals, i);
    if (json_object_set_new(entry, "field", translate(m, json_object_get(theirs, "field"))) == 0 &&
        json_object_set_new(entry, "formula", translate(m, json_object_get(theirs, "formula"))) ==
            0)
        return entry;
    rkre_merger_report(m, RKRE_CHANGE_CONFLICT, rkre_json_text(theirs, "field"), "",
                       rkre_json_text(theirs, "formula"), "it needs a field that was not merged");
    json_decref(entry);
    return NULL;
}

static json_t *find_entry(const json_t *list, const char *field)
{
    size_t index;
    json_t *entry;
    json_array_foreach (list, index, entry)
        if (strcmp(rkre_json_text(entry, "field"), field) == 0 && !json_object_get(entry, "when"))
            return entry;
    return NULL;
}

static void keep_words(rkre_merger *m, json_t *entry, const json_t *own)
{
    static const char *const written[] = {"meaning", "note"};
    for (size_t i = 0; i < RKRE_COUNT(written); i++)
        if (json_object_get(own, written[i]))
            m->failed |= json_object_set(entry, written[i], json_object_get(own, written[i])) < 0;
}

#define NARROWER "learned from a narrower range of labels; --force takes it"

/* Which of the two entries is to stand. */
static json_t *choose_entry(rkre_merger *m, json_t *own, json_t *entry, bool wider)
{
    const char *name = rkre_json_text(entry, "field");
    const char *before = rkre_json_text(own, "formula"), *after = rkre_json_text(entry, "formula");
    bool same = own && strcmp(before, after) == 0;
    if (!wider && same)
        return own;
    if (!wider || (*before && !*after)) {
        rkre_merger_report(m, RKRE_CHANGE_CONFLICT, name, before, after,
                           *after ? NARROWER : "the proposal has no formula for it");
        return own;
    }
    keep_words(m, entry, own);
    if (!same)
        rkre_merger_report(m, own ? RKRE_CHANGE_REPLACE : RKRE_CHANGE_ADD, name, before, after, "");
    else if (!json_equal(own, entry))
        rkre_merger_report(m, RKRE_CHANGE_EVIDENCE, name, before, after, "");
    return entry;
}

static bool is_proposed_field(const rkre_merger *m, const char *name)
{
    const char *key;
    json_t *value;
    json_object_foreach (m->names, key, value)
        if (strcmp(json_string_value(value), name) == 0)
            return true;
    return false;
}

/* A learned field that a wider proposal knows and leaves out was always 0 there. */
static void carry_over(rkre_merger *m, json_t *merged, const json_t *old, const json_t *offered,
                       bool wider)
{
    size_t index;
    json_t *own;
    json_array_foreach (old, index, own) {
        const char *name = rkre_json_text(own, "field");
        bool is_plain = !json_object_get(own, "when");
        if (is_plain && find_entry(merged, name))
            continue;
        bool is_stale = !is_proposed_field(m, name) && strstr(name, ".UNKNOWN_");
        if (is_plain && strcmp(rkre_json_text(own, "origin"), "written") != 0 &&
            (is_stale || (wider && is_proposed_field(m, name) && !json_object_get(offered, name))))
            rkre_merger_report(m, RKRE_CHANGE_REMOVE, name, rkre_json_text(own, "formula"), "", "");
        else
            m->failed |= json_array_append(merged, own) < 0;
    }
}

static void merge_heading(rkre_merger *m, json_t *ours, const json_t *theirs)
{
    static const char *const keys[] = {"captures", "range", "order", "enable_mask", "values"};
    for (size_t i = 0; i < RKRE_COUNT(keys); i++) {
        json_t *value = json_object_get(theirs, keys[i]);
        if (!value || json_equal(value, json_object_get(ours, keys[i])))
            continue;
        m->failed |= json_object_set(ours, keys[i], value) < 0;
        rkre_merger_report(m, RKRE_CHANGE_EVIDENCE, keys[i], "", "", "");
    }
}

void rkre_merge_formulas(rkre_merger *m, json_t *ours, const json_t *theirs)
{
    bool wider = m->options->force || covers(theirs, ours);
    if (wider)
        merge_heading(m, ours, theirs);
    json_t *old = json_object_get(ours, "fields"), *merged = json_array(), *offered = json_object();
    size_t index;
    json_t *their_entry;
    json_array_foreach (json_object_get(theirs, "fields"), index, their_entry) {
        const char *name = rkre_json_text(m->names, rkre_json_text(their_entry, "field"));
        m->failed |= json_object_set_new(offered, name, json_true()) < 0;
        json_t *entry =
            json_object_get(their_entry, "when") ? NULL : translate_entry(m, their_entry);
        json_t *chosen = entry ? choose_entry(m, find_entry(old, name), entry, wider) : NULL;
        m->failed |= chosen && json_array_append(merged, chosen) < 0;
        json_decref(entry);
    }
    carry_over(m, merged, old, offered, wider);
    m->failed |= json_object_set_new(ours, "fields", merged) < 0;
    json_decref(offered);
}

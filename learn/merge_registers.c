#include <string.h>

#include "core/json.h"
#include "core/text.h"
#include "dict/save.h"
#include "learn/merger.h"
#include "learn/regmap.h"

static int merge_evidence(rkre_merger *m, json_t *file, const char *name, const json_t *theirs,
                          rkre_error *err)
{
    size_t index;
    json_t *entry;
    json_array_foreach (json_object_get(theirs, "evidence"), index, entry) {
        rkre_evidence evidence = {rkre_json_text(entry, "source"), rkre_json_text(entry, "oracle"),
                                  rkre_json_text(entry, "confidence"),
                                  rkre_json_text(entry, "note")};
        int changed = rkre_dict_add_evidence(file, name, &evidence, err);
        if (changed < 0)
            return rkre_fail_in(err, "%s", name);
        if (changed)
            rkre_merger_report(m, RKRE_CHANGE_EVIDENCE, name, "", evidence.note, "");
    }
    return 0;
}

static bool is_inferred(const json_t *object)
{
    return json_is_true(json_object_get(object, "inferred"));
}

/* A guess that nobody has named or described yet. */
static bool is_placeholder(const json_t *field)
{
    return is_inferred(field) && strncmp(rkre_json_text(field, "name"), "UNKNOWN_", 8) == 0 &&
           strcmp(rkre_json_text(field, "meaning"), "Unknown.") == 0;
}

static json_t *same_bits(const json_t *reg, const json_t *field)
{
    size_t index;
    json_t *own;
    json_array_foreach (json_object_get(reg, "fields"), index, own)
        if (rkre_regmap_mask(own) == rkre_regmap_mask(field))
            return own;
    return NULL;
}

static bool clashes(const json_t *a, const json_t *b)
{
    return rkre_regmap_mask(a) & rkre_regmap_mask(b) ||
           strcmp(rkre_json_text(a, "name"), rkre_json_text(b, "name")) == 0;
}

static void report_field(rkre_merger *m, rkre_change_kind kind, const json_t *reg,
                         const json_t *field, const char *before, const char *after)
{
    rkre_text name = {0};
    rkre_text_printf(&name, "%s.%s", rkre_json_text(reg, "name"), rkre_json_text(field, "name"));
    m->failed |= name.failed;
    rkre_merger_report(m, kind, rkre_text_string(&name), before, after,
                       kind == RKRE_CHANGE_CONFLICT ? "the proposal cuts these bits otherwise"
                                                    : "");
    rkre_text_free(&name);
}

/* A placeholder gives way to a new field, unless other formulas need it. */
static bool gives_way(const rkre_merger *m, const json_t *reg, const json_t *own)
{
    json_t *name = json_sprintf("%s.%s", rkre_json_text(reg, "name"), rkre_json_text(own, "name"));
    bool is_needed = json_object_get(m->needed, json_string_value(name)) != NULL;
    json_decref(name);
    return is_placeholder(own) && !is_needed;
}

static json_t *add_field(rkre_merger *m, json_t *reg, const json_t *field)
{
    json_t *list = json_object_get(reg, "fields"), *own;
    size_t index;
    json_array_foreach (list, index, own)
        if (clashes(own, field) && !gives_way(m, reg, own)) {
            report_field(m, RKRE_CHANGE_CONFLICT, reg, own, rkre_json_text(own, "bits"),
                         rkre_json_text(field, "bits"));
            return NULL;
        }
    for (index = json_array_size(list); index-- > 0;)
        if (clashes(own = json_array_get(list, index), field)) {
            report_field(m, RKRE_CHANGE_REMOVE, reg, own, rkre_json_text(own, "bits"), "");
            json_array_remove(list, index);
        }
    json_t *copy = json_deep_copy(field);
    if (rkre_regmap_insert_field(reg, copy) < 0) {
        m->failed = true;
        return NULL;
    }
    report_field(m, RKRE_CHANGE_ADD, reg, field, "", rkre_json_text(field, "bits"));
    return copy;
}

static int merge_field(rkre_merger *m, json_t *file, json_t *reg, const json_t *their_reg,
                       const json_t *field, rkre_error *err)
{
    json_t *own = same_bits(reg, field);
    if (!own || (gives_way(m, reg, own) && !is_placeholder(field)))
        own = add_field(m, reg, field);
    if (!own)
        return 0;
    json_t *name = json_sprintf("%s.%s", rkre_json_text(reg, "name"), rkre_json_text(own, "name"));
    json_t *theirs =
        json_sprintf("%s.%s", rkre_json_text(their_reg, "name"), rkre_json_text(field, "name"));
    int status =
        json_object_set(m->names, json_string_value(theirs), name) < 0 ? rkre_fail_memory(err) : 0;
    if (status == 0 && is_inferred(field))
        status = merge_evidence(m, file, json_string_value(name), field, err);
    json_decref(name);
    json_decref(theirs);
    return status;
}

static int merge_register(rkre_merger *m, json_t *file, const json_t *theirs, rkre_error *err)
{
    const char *name = rkre_json_text(theirs, "name"), *offset = rkre_json_text(theirs, "offset");
    json_t *reg = rkre_regmap_register(file, rkre_regmap_offset(theirs)), *field;
    if (!reg && rkre_dict_json_find(file, name)) {
        rkre_merger_report(m, RKRE_CHANGE_CONFLICT, name,
                           rkre_json_text(rkre_dict_json_find(file, name), "offset"), offset,
                           "the proposal has this name at another offset");
        return 0;
    }
    if (!reg) {
        if (rkre_regmap_insert_register(file, reg = json_deep_copy(theirs)) < 0)
            return rkre_fail_memory(err);
        rkre_merger_report(m, RKRE_CHANGE_ADD, name, "", offset, "");
    }
    /* The rest of a proposal is a copy of some dictionary, and has nothing to add. */
    if (is_inferred(theirs) &&
        merge_evidence(m, file, rkre_json_text(reg, "name"), theirs, err) < 0)
        return -1;
    size_t index;
    json_array_foreach (json_object_get(theirs, "fields"), index, field)
        if (merge_field(m, file, reg, theirs, field, err) < 0)
            return -1;
    return 0;
}

int rkre_merge_registers(rkre_merger *merger, json_t *ours, const json_t *theirs, rkre_error *err)
{
    size_t index;
    json_t *reg;
    json_array_foreach (json_object_get(theirs, "registers"), index, reg)
        if (merge_register(merger, ours, reg, err) < 0)
            return -1;
    return 0;
}

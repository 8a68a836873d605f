#include "dict/formulas.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/json.h"
#include "core/util.h"
#include "core/word.h"
#include "dict/rename.h"
#include "dict/store.h"

enum {
    MAX_ENTRIES = 4096,
    MAX_BODY_WORDS = 4096,
};

typedef struct source {
    rkre_dict_file file;
    bool learned;  /* the origin of entries that state none */
    bool borrowed; /* built in, beside the registers of a folder */
} source;

const char *rkre_operand_id_name(rkre_operand_id operand)
{
    static const char *const names[] = {"a", "b", "c", "bias", "residual", "scratch", ""};
    return names[operand];
}

static int get_string(const json_t *object, const char *key, const char **string, rkre_error *err)
{
    const json_t *member = json_object_get(object, key);
    *string = json_is_string(member) ? json_string_value(member) : "";
    if (member && !json_is_null(member) && !json_is_string(member))
        return rkre_fail(err, "\"%s\" must be a string", key);
    return 0;
}

static int get_formula(const json_t *object, const char *key, const char **text,
                       rkre_formula **formula, rkre_error *err)
{
    if (get_string(object, key, text, err) < 0)
        return -1;
    if (!json_is_string(json_object_get(object, key)))
        return 0;
    *formula = rkre_formula_parse(*text, err);
    return *formula ? 0 : rkre_fail_in(err, "%s", key);
}

static int read_operand(rkre_formula_entry *entry, rkre_error *err)
{
    const char *name;
    if (get_string(entry->json, "buffer", &name, err) < 0)
        return -1;
    if (*name && (!entry->field || entry->field->kind != RKRE_FIELD_ADDRESS))
        return rkre_fail(err, "only an address has a \"buffer\"");
    for (entry->operand = RKRE_OPERAND_A; entry->operand <= RKRE_NO_OPERAND; entry->operand++)
        if (strcmp(name, rkre_operand_id_name(entry->operand)) == 0)
            return 0;
    return rkre_fail(err, "\"buffer\" must be \"a\", \"b\" or \"c\", or for the DPU \"bias\"");
}

static int read_evidence(rkre_formula_entry *entry, rkre_error *err)
{
    const char *origin;
    if (get_string(entry->json, "origin", &origin, err) < 0 ||
        get_string(entry->json, "source", &entry->evidence.source, err) < 0 ||
        get_string(entry->json, "oracle", &entry->evidence.oracle, err) < 0 ||
        get_string(entry->json, "confidence", &entry->evidence.confidence, err) < 0 ||
        get_string(entry->json, "note", &entry->evidence.note, err) < 0)
        return -1;
    if (!*origin)
        return 0;
    entry->learned = strcmp(origin, "learned") == 0;
    if (!entry->learned && strcmp(origin, "written") != 0)
        return rkre_fail(err, "\"origin\" must be \"learned\" or \"written\"");
    return 0;
}

static int read_entry(rkre_formula_entry *entry, rkre_error *err)
{
    if (!json_object_get(entry->json, "formula"))
        return rkre_fail(err, "no \"formula\"");
    if (get_formula(entry->json, "formula", &entry->text, &entry->formula, err) < 0 ||
        get_formula(entry->json, "when", &entry->when_text, &entry->when, err) < 0)
        return -1;
    if (entry->when && !entry->formula)
        return rkre_fail(err, "an entry with \"when\" needs a formula");
    return read_operand(entry, err) < 0 ? -1 : read_evidence(entry, err);
}

static void clear_entry(rkre_formula_entry *entry)
{
    rkre_formula_free(entry->formula);
    rkre_formula_free(entry->when);
    *entry = (rkre_formula_entry){0};
}

/* While loading, a plain entry lies at its field's index, and the others follow the last field.
 * The learned file comes first, so a written entry takes only a place that has no formula. */
static void place_entry(rkre_formulas *formulas, rkre_formula_entry *entry)
{
    size_t index = entry->when || !entry->field ? formulas->entry_count++ : entry->field->index;
    rkre_formula_entry *place = &formulas->entries[index];
    if (place->formula) {
        clear_entry(entry);
        return;
    }
    *place = *entry;
}

static int add_entry(rkre_formulas *formulas, const source *from, const json_t *json, bool *seen,
                     rkre_error *err)
{
    const char *name = rkre_json_string(json, "field");
    if (!name)
        return rkre_fail(err, "no \"field\"");
    rkre_formula_entry entry = {.json = json, .learned = from->learned};
    entry.field = rkre_dict_field(formulas->dict, name, err);
    if (!entry.field)
        return from->borrowed && !from->learned ? 0 : -1;
    entry.name = entry.field->full_name;
    if (read_entry(&entry, err) < 0) {
        clear_entry(&entry);
        return rkre_fail_in(err, "%s", name);
    }
    if (!entry.when && seen[entry.field->index]) {
        clear_entry(&entry);
        return rkre_fail(err, "%s has two formulas", name);
    }
    seen[entry.field->index] |= !entry.when;
    place_entry(formulas, &entry);
    return 0;
}

static int add_value(rkre_formulas *formulas, const source *from, const json_t *json,
                     rkre_error *err)
{
    rkre_formula_entry entry = {.json = json, .learned = from->learned};
    const char *name = entry.name = rkre_json_string(json, "name");
    if (!entry.name || !json_is_string(json_object_get(json, "formula")) ||
        json_object_get(json, "when"))
        return rkre_fail(err, "a value has a \"name\" and a \"formula\", and no \"when\"");
    int result = read_entry(&entry, err);
    if (result == 0 && !rkre_formulas_value(formulas, entry.name))
        place_entry(formulas, &entry);
    else
        clear_entry(&entry);
    return result < 0 ? rkre_fail_in(err, "%s", name) : 0;
}

static int add_entries(rkre_formulas *formulas, const source *from, rkre_error *err)
{
    const json_t *fields = json_object_get(from->file.json, "fields");
    if (!json_is_array(fields) || json_array_size(fields) > MAX_ENTRIES)
        return rkre_fail(err, "\"fields\" must be a list of at most %d entries", MAX_ENTRIES);
    const json_t *values = json_object_get(from->file.json, "values");
    for (size_t i = 0; i < RKRE_MIN(json_array_size(values), MAX_ENTRIES); i++)
        if (add_value(formulas, from, json_array_get(values, i), err) < 0)
            return rkre_fail_in(err, "values[%zu]", i);
    bool *seen = calloc(formulas->plain_count + 1, sizeof *seen);
    if (!seen)
        return rkre_fail_memory(err);
    int result = 0;
    for (size_t i = 0; result == 0 && i < json_array_size(fields); i++)
        if (add_entry(formulas, from, json_array_get(fields, i), seen, err) < 0)
            result = rkre_fail_in(err, "fields[%zu]", i);
    free(seen);
    return result;
}

static int read_order(rkre_formulas *formulas, const json_t *file, rkre_error *err)
{
    const json_t *order = json_object_get(file, "order");
    if (!order || formulas->order)
        return 0;
    size_t count = json_array_size(order);
    if (count == 0 || count > MAX_BODY_WORDS)
        return rkre_fail(err, "\"order\" must be a list of 1 to %d offsets", MAX_BODY_WORDS);
    if (!(formulas->order = calloc(count, sizeof *formulas->order)))
        return rkre_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        const char *text = json_string_value(json_array_get(order, i));
        int64_t offset;
        if (!text || !rkre_parse_int(text, &offset) || offset < 0 || offset > UINT16_MAX ||
            !rkre_offset_target((uint16_t)offset))
            return rkre_fail(err, "order[%zu]: expected a register's offset, as \"0x1040\"", i);
        formulas->order[formulas->order_count++] = (uint16_t)offset;
    }
    json_int_t mask = rkre_json_integer(file, "enable_mask");
    if (mask <= 0 || mask >= rkre_block_enable(RKRE_BLOCK_COUNT))
        return rkre_fail(err, "\"enable_mask\" must be a bitmap of blocks");
    formulas->enable_mask = (uint32_t)mask;
    return 0;
}

static int add_source(rkre_formulas *formulas, const source *from, rkre_error *err)
{
    if (!from->file.json)
        return 0;
    if (read_order(formulas, from->file.json, err) < 0 || add_entries(formulas, from, err) < 0)
        return rkre_fail_in(err, "%s", from->file.name);
    return 0;
}

static void close_gaps(rkre_formulas *formulas)
{
    size_t count = 0;
    formulas->plain_count = 0;
    for (size_t i = 0; i < formulas->entry_count; i++) {
        if (!formulas->entries[i].name)
            continue;
        formulas->plain_count += formulas->entries[i].field && !formulas->entries[i].when;
        formulas->entries[count++] = formulas->entries[i];
    }
    formulas->entry_count = count;
}

static size_t entries_in(const json_t *file)
{
    return RKRE_MIN(json_array_size(json_object_get(file, "fields")), MAX_ENTRIES) +
           RKRE_MIN(json_array_size(json_object_get(file, "values")), MAX_ENTRIES);
}

static int read_file(const rkre_dict *dict, const char *name, const char *ending, source *from,
                     rkre_error *err)
{
    char file[64];
    snprintf(file, sizeof file, "%s%s.json", name, ending);
    const char *folder = rkre_dict_folder(dict);
    int found = rkre_dict_file_load(rkre_dict_soc(dict), folder, file, &from->file, err);
    from->borrowed = found == 0 && folder;
    return from->borrowed ? rkre_dict_file_load(rkre_dict_soc(dict), NULL, file, &from->file, err)
                          : found;
}

static int load(rkre_formulas *formulas, const char *name, rkre_error *err)
{
    source learned = {.learned = true}, written = {0};
    int found = read_file(formulas->dict, name, "-written", &written, err);
    formulas->written = written.file.json;
    if (found >= 0)
        found = read_file(formulas->dict, name, "", &learned, err);
    formulas->learned = learned.file.json;
    formulas->borrowed = learned.borrowed;
    if (found < 0 || (found == 0 && !json_object_get(formulas->written, "order")))
        return found;
    if (rkre_dict_folder(formulas->dict) &&
        rkre_follow_renames(formulas->dict, formulas->learned, formulas->written, err) < 0)
        return -1;
    size_t field_count;
    rkre_dict_fields(formulas->dict, &field_count);
    size_t capacity =
        field_count + entries_in(formulas->learned) + entries_in(formulas->written) + 1;
    if (!(formulas->entries = calloc(capacity, sizeof *formulas->entries)))
        return rkre_fail_memory(err);
    formulas->entry_count = formulas->plain_count = field_count;
    /* Built-in formulas that need fields which a folder lacks are not its formulas. */
    if (add_source(formulas, &learned, err) < 0)
        return learned.borrowed ? 0 : -1;
    if (add_source(formulas, &written, err) < 0)
        return -1;
    if (!formulas->order)
        return rkre_fail(err, "%s: no \"order\"", learned.file.name);
    close_gaps(formulas);
    return 1;
}

int rkre_formulas_load(const rkre_dict *dict, const char *name, rkre_formulas **formulas,
                       rkre_error *err)
{
    if (!(*formulas = calloc(1, sizeof **formulas)))
        return rkre_fail_memory(err);
    (*formulas)->dict = dict;
    int result = load(*formulas, name, err);
    if (result <= 0) {
        rkre_formulas_free(*formulas);
        *formulas = NULL;
    }
    return result;
}

void rkre_formulas_free(rkre_formulas *formulas)
{
    if (!formulas)
        return;
    for (size_t i = 0; i < formulas->entry_count; i++)
        clear_entry(&formulas->entries[i]);
    free(formulas->entries);
    free(formulas->order);
    json_decref(formulas->learned);
    json_decref(formulas->written);
    free(formulas);
}

static int compare_field(const void *field, const void *entry)
{
    size_t a = ((const rkre_field *)field)->index;
    size_t b = ((const rkre_formula_entry *)entry)->field->index;
    return (a > b) - (a < b);
}

const rkre_formula_entry *rkre_formulas_entry(const rkre_formulas *formulas,
                                              const rkre_field *field)
{
    return bsearch(field, formulas->entries, formulas->plain_count, sizeof *formulas->entries,
                   compare_field);
}

const char *rkre_formulas_written(const rkre_formulas *formulas, const rkre_field *field)
{
    size_t index;
    json_t *entry;
    json_array_foreach (json_object_get(formulas->written, "fields"), index, entry)
        if (!json_object_get(entry, "when") &&
            strcmp(rkre_json_string(entry, "field"), field->full_name) == 0)
            return rkre_json_string(entry, "formula");
    return NULL;
}

const rkre_formula_entry *rkre_formulas_value(const rkre_formulas *formulas, const char *name)
{
    for (size_t i = formulas->plain_count; i < formulas->entry_count; i++)
        if (!formulas->entries[i].field && strcmp(formulas->entries[i].name, name) == 0)
            return &formulas->entries[i];
    return NULL;
}

bool rkre_signature_has(const rkre_signature *signature, const char *variable)
{
    for (size_t i = 0; i < signature->variable_count; i++)
        if (strcmp(signature->variables[i], variable) == 0)
            return true;
    return false;
}

bool rkre_signature_owns(const rkre_signature *signature, const json_t *file)
{
    if (signature->of_layers && rkre_signature_owns(signature->of_layers, file))
        return true;
    bool owns = signature->labels != NULL;
    for (size_t i = 0; owns && signature->labels[i]; i++)
        owns = json_object_get(json_object_get(file, "range"), signature->labels[i]) != NULL;
    if (signature->label)
        return owns;
    size_t index;
    const char *name;
    json_t *entry, *bounds;
    json_array_foreach (json_object_get(file, "fields"), index, entry)
        json_object_foreach (json_object_get(entry, "range"), name, bounds)
            owns = owns && rkre_signature_has(signature, name);
    return owns;
}

#include "dict/gemm.h"

#include <stdlib.h>
#include <string.h>

#include "core/util.h"
#include "core/word.h"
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

const char *rkre_gemm_operand_name(rkre_gemm_operand operand)
{
    static const char *const names[] = {"a", "b", "c", ""};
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

static int read_operand(rkre_gemm_entry *entry, rkre_error *err)
{
    const char *name;
    if (get_string(entry->json, "buffer", &name, err) < 0)
        return -1;
    if (*name && entry->field->kind != RKRE_FIELD_ADDRESS)
        return rkre_fail(err, "only an address has a \"buffer\"");
    for (entry->operand = RKRE_GEMM_A; entry->operand <= RKRE_GEMM_NO_OPERAND; entry->operand++)
        if (strcmp(name, rkre_gemm_operand_name(entry->operand)) == 0)
            return 0;
    return rkre_fail(err, "\"buffer\" must be \"a\", \"b\" or \"c\"");
}

static int read_evidence(rkre_gemm_entry *entry, rkre_error *err)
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

static int read_entry(rkre_gemm_entry *entry, rkre_error *err)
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

static void clear_entry(rkre_gemm_entry *entry)
{
    rkre_formula_free(entry->formula);
    rkre_formula_free(entry->when);
    *entry = (rkre_gemm_entry){0};
}

/* While loading, a plain entry lies at its field's index, and the others follow the last field.
 * The learned file comes first, so a written entry takes only a place that has no formula. */
static void place_entry(rkre_gemm_dict *gemm, rkre_gemm_entry *entry)
{
    size_t index = entry->when ? gemm->entry_count++ : entry->field->index;
    rkre_gemm_entry *place = &gemm->entries[index];
    if (place->formula) {
        clear_entry(entry);
        return;
    }
    *place = *entry;
}

static int add_entry(rkre_gemm_dict *gemm, const source *from, const json_t *json, bool *seen,
                     rkre_error *err)
{
    const char *name = json_string_value(json_object_get(json, "field"));
    if (!name)
        return rkre_fail(err, "no \"field\"");
    rkre_gemm_entry entry = {.json = json, .learned = from->learned};
    entry.field = rkre_dict_field(gemm->dict, name, err);
    if (!entry.field)
        return from->borrowed ? 0 : -1;
    if (read_entry(&entry, err) < 0) {
        clear_entry(&entry);
        return rkre_fail_in(err, "%s", name);
    }
    if (!entry.when && seen[entry.field->index]) {
        clear_entry(&entry);
        return rkre_fail(err, "%s has two formulas", name);
    }
    seen[entry.field->index] |= !entry.when;
    place_entry(gemm, &entry);
    return 0;
}

static int add_entries(rkre_gemm_dict *gemm, const source *from, rkre_error *err)
{
    const json_t *fields = json_object_get(from->file.json, "fields");
    if (!json_is_array(fields) || json_array_size(fields) > MAX_ENTRIES)
        return rkre_fail(err, "\"fields\" must be a list of at most %d entries", MAX_ENTRIES);
    bool *seen = calloc(gemm->plain_count + 1, sizeof *seen);
    if (!seen)
        return rkre_fail_memory(err);
    int result = 0;
    for (size_t i = 0; result == 0 && i < json_array_size(fields); i++)
        if (add_entry(gemm, from, json_array_get(fields, i), seen, err) < 0)
            result = rkre_fail_in(err, "fields[%zu]", i);
    free(seen);
    return result;
}

static int read_order(rkre_gemm_dict *gemm, const json_t *file, rkre_error *err)
{
    const json_t *order = json_object_get(file, "order");
    if (!order || gemm->order)
        return 0;
    size_t count = json_array_size(order);
    if (count == 0 || count > MAX_BODY_WORDS)
        return rkre_fail(err, "\"order\" must be a list of 1 to %d offsets", MAX_BODY_WORDS);
    if (!(gemm->order = calloc(count, sizeof *gemm->order)))
        return rkre_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        const char *text = json_string_value(json_array_get(order, i));
        int64_t offset;
        if (!text || !rkre_parse_int(text, &offset) || offset < 0 || offset > UINT16_MAX ||
            !rkre_offset_target((uint16_t)offset))
            return rkre_fail(err, "order[%zu]: expected a register's offset, as \"0x1040\"", i);
        gemm->order[gemm->order_count++] = (uint16_t)offset;
    }
    json_int_t mask = json_integer_value(json_object_get(file, "enable_mask"));
    if (mask <= 0 || mask >= rkre_block_enable(RKRE_BLOCK_COUNT))
        return rkre_fail(err, "\"enable_mask\" must be a bitmap of blocks");
    gemm->enable_mask = (uint32_t)mask;
    return 0;
}

static int add_source(rkre_gemm_dict *gemm, const source *from, rkre_error *err)
{
    if (!from->file.json)
        return 0;
    if (read_order(gemm, from->file.json, err) < 0 || add_entries(gemm, from, err) < 0)
        return rkre_fail_in(err, "%s", from->file.name);
    return 0;
}

static void close_gaps(rkre_gemm_dict *gemm)
{
    size_t count = 0;
    gemm->plain_count = 0;
    for (size_t i = 0; i < gemm->entry_count; i++) {
        if (!gemm->entries[i].field)
            continue;
        gemm->plain_count += !gemm->entries[i].when;
        gemm->entries[count++] = gemm->entries[i];
    }
    gemm->entry_count = count;
}

static size_t entries_in(const json_t *file)
{
    return RKRE_MIN(json_array_size(json_object_get(file, "fields")), MAX_ENTRIES);
}

static int read_files(rkre_gemm_dict *gemm, source *learned, source *written, rkre_error *err)
{
    const rkre_soc *soc = rkre_dict_soc(gemm->dict);
    const char *folder = rkre_dict_folder(gemm->dict);
    int found = rkre_dict_file_load(soc, folder, "gemm-written.json", &written->file, err);
    if (found == 0 && folder) {
        written->borrowed = true;
        found = rkre_dict_file_load(soc, NULL, "gemm-written.json", &written->file, err);
    }
    if (found < 0)
        return -1;
    gemm->written = written->file.json = found ? written->file.json : NULL;
    found = rkre_dict_file_load(soc, folder, "gemm.json", &learned->file, err);
    gemm->learned = learned->file.json = found > 0 ? learned->file.json : NULL;
    if (found == 0 && json_object_get(gemm->written, "order"))
        return 1;
    return found;
}

static int load(rkre_gemm_dict *gemm, rkre_error *err)
{
    source learned = {.learned = true}, written = {0};
    int found = read_files(gemm, &learned, &written, err);
    if (found <= 0)
        return found;
    size_t field_count;
    rkre_dict_fields(gemm->dict, &field_count);
    size_t capacity = field_count + entries_in(gemm->learned) + entries_in(gemm->written) + 1;
    if (!(gemm->entries = calloc(capacity, sizeof *gemm->entries)))
        return rkre_fail_memory(err);
    gemm->entry_count = gemm->plain_count = field_count;
    if (add_source(gemm, &learned, err) < 0 || add_source(gemm, &written, err) < 0)
        return -1;
    if (!gemm->order)
        return rkre_fail(err, "%s: no \"order\"", learned.file.name);
    close_gaps(gemm);
    return 1;
}

int rkre_gemm_dict_load(const rkre_dict *dict, rkre_gemm_dict **gemm, rkre_error *err)
{
    if (!(*gemm = calloc(1, sizeof **gemm)))
        return rkre_fail_memory(err);
    (*gemm)->dict = dict;
    int result = load(*gemm, err);
    if (result <= 0) {
        rkre_gemm_dict_free(*gemm);
        *gemm = NULL;
    }
    return result;
}

void rkre_gemm_dict_free(rkre_gemm_dict *gemm)
{
    if (!gemm)
        return;
    for (size_t i = 0; i < gemm->entry_count; i++)
        clear_entry(&gemm->entries[i]);
    free(gemm->entries);
    free(gemm->order);
    json_decref(gemm->learned);
    json_decref(gemm->written);
    free(gemm);
}

static int compare_field(const void *field, const void *entry)
{
    size_t a = ((const rkre_field *)field)->index;
    size_t b = ((const rkre_gemm_entry *)entry)->field->index;
    return (a > b) - (a < b);
}

const rkre_gemm_entry *rkre_gemm_dict_entry(const rkre_gemm_dict *gemm, const rkre_field *field)
{
    return bsearch(field, gemm->entries, gemm->plain_count, sizeof *gemm->entries, compare_field);
}

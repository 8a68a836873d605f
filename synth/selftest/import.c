/* Turns a file of results into evidence in the dictionary. */
#include <stdlib.h>
#include <string.h>

#include "core/file.h"
#include "core/json.h"
#include "core/lines.h"
#include "dict/save.h"
#include "dict/store.h"
#include "synth/selftest/selftest.h"

enum {
    MAX_FILE_BYTES = 16 << 20
};

typedef struct field_tally {
    size_t used, shown, disputed;
} field_tally;

typedef struct importer {
    const char *folder;
    rkre_selftest_tally *tally;
    rkre_dict *dict;
    field_tally *fields;
    char source[160];
} importer;

static int read_heading(importer *im, const json_t *heading, rkre_error *err)
{
    json_int_t version = rkre_json_integer(heading, "rkre_selftest");
    if (version < 1)
        return rkre_fail(err, "not a file of results from `rkre selftest`");
    if (version > RKRE_SELFTEST_VERSION)
        return rkre_fail(err, "format version %lld is from a later rkre", (long long)version);
    if (!(im->tally->soc = rkre_soc_by_name(rkre_json_text(heading, "soc"), err)) ||
        !(im->dict = rkre_dict_load(im->tally->soc, im->folder, err)))
        return -1;
    bool silicon = rkre_oracle_named(rkre_json_text(heading, "oracle")) == RKRE_ORACLE_SILICON;
    im->tally->oracle = silicon ? RKRE_ORACLE_SILICON : RKRE_ORACLE_MODEL;
    rkre_text source = {0};
    rkre_text_puts(&source, "rkre selftest on ");
    rkre_text_safe(&source, rkre_json_text(heading, "device"));
    bool fits = snprintf(im->source, sizeof im->source, "%s", rkre_text_string(&source)) <
                (int)sizeof im->source;
    rkre_text_free(&source);
    if (!fits)
        return rkre_fail(err, "\"device\" is too long");
    size_t count;
    rkre_dict_fields(im->dict, &count);
    return (im->fields = calloc(count + 1, sizeof *im->fields)) ? 0 : rkre_fail_memory(err);
}

/* NULL for a name that this dictionary lacks: the file may be from another release. */
static field_tally *tally_of(const importer *im, const json_t *name)
{
    const rkre_field *field =
        json_is_string(name) ? rkre_dict_field(im->dict, json_string_value(name), NULL) : NULL;
    return field ? &im->fields[field->index] : NULL;
}

static int read_case(importer *im, const json_t *result, rkre_error *err)
{
    const char *verdict = rkre_json_text(result, "verdict");
    bool agrees = strcmp(verdict, "agree") == 0;
    if (!agrees && strcmp(verdict, "differ") != 0 && strcmp(verdict, "hung") != 0 &&
        strcmp(verdict, "skipped") != 0)
        return rkre_fail(err, "verdict '%.40s' is not agree, differ, hung or skipped", verdict);
    im->tally->cases++;
    im->tally->agreeing += agrees;
    size_t i;
    const json_t *name;
    field_tally *field;
    json_array_foreach (json_object_get(result, "used"), i, name) {
        if ((field = tally_of(im, name)))
            field->used += agrees;
    }
    json_array_foreach (json_object_get(result, "shown"), i, name) {
        if ((field = tally_of(im, name)))
            ++*(agrees ? &field->shown : &field->disputed);
    }
    return 0;
}

static int read_lines(importer *im, const char *path, const rkre_text *text, rkre_error *err)
{
    rkre_lines lines;
    int result = 0;
    rkre_lines_start(&lines, text->bytes, text->length);
    for (const char *line; result == 0 && (line = rkre_lines_next(&lines));) {
        if (!*line)
            continue;
        json_error_t problem;
        json_t *object = json_loads(line, 0, &problem);
        result = !object ? rkre_fail(err, "not JSON: %s", problem.text)
                         : (im->fields ? read_case : read_heading)(im, object, err);
        json_decref(object);
    }
    size_t number = lines.number;
    result = lines.line.failed ? rkre_fail_memory(err) : result;
    rkre_lines_free(&lines);
    if (result < 0)
        return rkre_fail_in(err, "%s: line %zu", path, number);
    return im->fields && im->tally->cases ? 0 : rkre_fail(err, "%s: it has no cases", path);
}

static int add_evidence(importer *im, json_t *file, const rkre_field *field, rkre_error *err)
{
    const field_tally *seen = &im->fields[field->index];
    char note[160];
    rkre_evidence evidence = {im->source, rkre_oracle_name(im->tally->oracle), "low", note};
    if (seen->disputed) {
        snprintf(note, sizeof note,
                 "the device and the model disagree in %zu of %zu cases that set it",
                 seen->disputed, seen->disputed + seen->shown);
    } else if (seen->shown) {
        evidence.confidence = "high";
        snprintf(note, sizeof note, "setting it changes the result as on the model; cases: %zu",
                 seen->shown);
    } else if (seen->used) {
        evidence.confidence = "medium";
        snprintf(note, sizeof note, "programs that set it give the model's result; cases: %zu",
                 seen->used);
    } else {
        return 0;
    }
    int changed = rkre_dict_add_evidence(file, field->full_name, &evidence, err);
    im->tally->fields_changed += changed > 0;
    return changed;
}

static json_t *raise_evidence(importer *im, rkre_error *err)
{
    rkre_dict_file file;
    if (rkre_dict_file_load(im->tally->soc, im->folder, "registers.json", &file, err) <= 0)
        return NULL;
    size_t count;
    const rkre_field *fields = rkre_dict_fields(im->dict, &count);
    for (size_t i = 0; i < count; i++) {
        if (add_evidence(im, file.json, &fields[i], err) < 0) {
            json_decref(file.json);
            return NULL;
        }
    }
    return file.json;
}

json_t *rkre_selftest_import(const char *path, const char *folder, rkre_selftest_tally *tally,
                             rkre_error *err)
{
    *tally = (rkre_selftest_tally){0};
    importer im = {.folder = folder, .tally = tally};
    rkre_text text = {0};
    json_t *file = NULL;
    if (rkre_file_read(path, MAX_FILE_BYTES, &text, err) == 0 &&
        read_lines(&im, path, &text, err) == 0)
        file = raise_evidence(&im, err);
    rkre_text_free(&text);
    rkre_dict_free(im.dict);
    free(im.fields);
    return file;
}

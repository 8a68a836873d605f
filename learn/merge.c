#include "learn/merge.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/file.h"
#include "core/json.h"
#include "core/util.h"
#include "dict/formulas.h"
#include "dict/save.h"
#include "dict/store.h"
#include "learn/merger.h"
#include "learn/regmap.h"

/* The files of a dictionary are an object, by their names. */
#define REGISTERS "registers.json"
#define CUSTOM RKRE_CUSTOM_FORMULAS ".json"

const char *rkre_change_name(rkre_change_kind kind)
{
    static const char *const names[] = {"add", "replace", "remove", "evidence", "conflict"};
    return names[kind];
}

void rkre_merger_report(const rkre_merger *merger, rkre_change_kind kind, const char *name,
                        const char *before, const char *after, const char *why)
{
    merger->options->sink(merger->options->context,
                          &(rkre_change){kind, merger->file, name, before, after, why});
}

/* A proposal offers only what its folder holds, and only formulas over an operator's own variables
 * can be that operator's. */
static int read_formulas(const rkre_dict *dict, const rkre_signature *signature, bool is_proposal,
                         json_t *files, rkre_error *err)
{
    const char *name = signature ? signature->name : RKRE_CUSTOM_FORMULAS;
    rkre_formulas *formulas;
    int status = rkre_formulas_load(dict, name, &formulas, err);
    if (status > 0 && formulas->learned && !(is_proposal && formulas->borrowed)) {
        char file[64];
        bool is_foreign = is_proposal && signature && json_object_get(formulas->learned, "range") &&
                          !rkre_signature_owns(signature, formulas->learned);
        snprintf(file, sizeof file, "%s.json", name);
        if (json_object_set(files, is_foreign ? CUSTOM : file, formulas->learned) < 0)
            status = rkre_fail_memory(err);
    }
    rkre_formulas_free(formulas);
    return status;
}

/* Loading them as a dictionary first means that the merge can trust their structure. */
static int read_files(const rkre_merger *m, const rkre_soc *soc, const char *folder,
                      bool is_proposal, json_t *files, rkre_error *err)
{
    rkre_dict *dict = rkre_dict_load(soc, folder, err);
    rkre_dict_file file;
    int status = dict ? rkre_dict_file_load(soc, folder, REGISTERS, &file, err) : -1;
    if (status >= 0 && json_object_set_new(files, REGISTERS, file.json) < 0)
        status = rkre_fail_memory(err);
    for (const rkre_signature *const *at = m->options->signatures; status >= 0; at++) {
        status = read_formulas(dict, *at, is_proposal, files, err);
        if (!*at)
            break;
    }
    rkre_dict_free(dict);
    return status < 0 ? -1 : 0;
}

static bool has_registers(const char *folder, const char *subfolder)
{
    rkre_text path = {0};
    rkre_text_printf(&path, "%s/%s/%s", folder, subfolder, REGISTERS);
    bool has = access(rkre_text_string(&path), F_OK) == 0;
    rkre_text_free(&path);
    return has;
}

static int check_registers(const rkre_soc *soc, const json_t *file, rkre_error *err)
{
    rkre_text text = {0};
    rkre_dict_format(file, &text);
    rkre_dict *dict =
        rkre_dict_parse(soc, "the merged registers", rkre_text_string(&text), text.length, err);
    int status = dict ? 0 : -1;
    rkre_dict_free(dict);
    rkre_text_free(&text);
    return status;
}

static void note_needed_fields(rkre_merger *m, json_t *ours, const json_t *theirs)
{
    size_t index;
    const char *name;
    json_t *file, *entry;
    json_object_foreach (ours, name, file)
        json_array_foreach (json_object_get(file, "fields"), index, entry)
            if (!json_object_get(theirs, name))
                m->failed |=
                    json_object_set_new(m->needed, rkre_json_text(entry, "field"), json_true()) < 0;
}

static int merge_files(rkre_merger *m, const rkre_soc *soc, json_t *ours, json_t *theirs,
                       rkre_error *err)
{
    json_t *registers = json_object_get(ours, REGISTERS), *file;
    m->file = REGISTERS;
    note_needed_fields(m, ours, theirs);
    if (rkre_merge_registers(m, registers, json_object_get(theirs, REGISTERS), err) < 0)
        return -1;
    json_object_del(theirs, REGISTERS);
    json_object_foreach (theirs, m->file, file) {
        if (!json_object_get(ours, m->file))
            json_object_set_new(
                ours, m->file, json_pack("{si ss}", "format", RKRE_DICT_VERSION, "soc", soc->name));
        rkre_merge_formulas(m, json_object_get(ours, m->file), file);
    }
    return m->failed ? rkre_fail_memory(err) : check_registers(soc, registers, err);
}

static int write_files(const char *folder, const char *subfolder, json_t *files, rkre_error *err)
{
    rkre_text path = {0};
    rkre_text_printf(&path, "%s/%s", folder, subfolder);
    int status = path.failed ? rkre_fail_memory(err) : rkre_file_make_folder(path.bytes, err);
    const char *name;
    json_t *file;
    json_object_foreach (files, name, file) {
        rkre_text_reset(&path);
        rkre_text_printf(&path, "%s/%s/%s", folder, subfolder, name);
        if (status == 0)
            status = path.failed ? rkre_fail_memory(err) : rkre_dict_save(file, path.bytes, err);
    }
    rkre_text_free(&path);
    return status;
}

int rkre_merge(const rkre_soc *soc, const char *proposal, const char *folder,
               const rkre_merge_options *options, rkre_error *err)
{
    bool is_nested = has_registers(folder, soc->name);
    bool is_flat = !is_nested && has_registers(folder, ".");
    json_t *ours = json_object(), *theirs = json_object();
    rkre_merger merger = {options, .names = json_object(), .needed = json_object()};
    int status = read_files(&merger, soc, proposal, true, theirs, err);
    if (status == 0)
        status = read_files(&merger, soc, is_nested || is_flat ? folder : NULL, false, ours, err);
    if (status == 0)
        status = merge_files(&merger, soc, ours, theirs, err);
    if (status == 0 && !options->dry_run)
        status = write_files(folder, is_flat ? "." : soc->name, ours, err);
    json_decref(ours);
    json_decref(theirs);
    json_decref(merger.names);
    json_decref(merger.needed);
    return status;
}

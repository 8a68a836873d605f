#include "learn/merge.h"

#include <string.h>
#include <unistd.h>

#include "core/file.h"
#include "core/util.h"
#include "dict/gemm.h"
#include "dict/save.h"
#include "dict/store.h"
#include "learn/merger.h"

enum {
    REGISTERS,
    FORMULAS,
    FILES,
};

static const char *const FILE_NAMES[FILES] = {"registers.json", "gemm.json"};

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

/* Loading them as a dictionary first means that the merge can trust their structure. */
static int read_files(const rkre_soc *soc, const char *folder, json_t **files, rkre_error *err)
{
    rkre_dict *dict = rkre_dict_load(soc, folder, err);
    rkre_gemm_dict *gemm = NULL;
    int status = dict ? rkre_gemm_dict_load(dict, &gemm, err) : -1;
    rkre_gemm_dict_free(gemm);
    rkre_dict_free(dict);
    for (size_t i = 0; i < FILES && status >= 0; i++) {
        rkre_dict_file file;
        status = rkre_dict_file_load(soc, folder, FILE_NAMES[i], &file, err);
        files[i] = file.json;
    }
    return status < 0 ? -1 : 0;
}

static bool has_registers(const char *folder, const char *subfolder)
{
    rkre_text path = {0};
    rkre_text_printf(&path, "%s/%s/%s", folder, subfolder, FILE_NAMES[REGISTERS]);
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

static int merge_files(rkre_merger *m, const rkre_soc *soc, json_t **ours, json_t **theirs,
                       rkre_error *err)
{
    m->file = FILE_NAMES[REGISTERS];
    if (!m->names)
        return rkre_fail_memory(err);
    if (rkre_merge_registers(m, ours[REGISTERS], theirs[REGISTERS], err) < 0)
        return -1;
    m->file = FILE_NAMES[FORMULAS];
    if (theirs[FORMULAS] && !ours[FORMULAS])
        ours[FORMULAS] = json_pack("{si ss}", "format", RKRE_DICT_VERSION, "soc", soc->name);
    if (theirs[FORMULAS])
        rkre_merge_formulas(m, ours[FORMULAS], theirs[FORMULAS]);
    return m->failed ? rkre_fail_memory(err) : check_registers(soc, ours[REGISTERS], err);
}

static int write_files(const char *folder, const char *subfolder, json_t **files, rkre_error *err)
{
    rkre_text path = {0};
    rkre_text_printf(&path, "%s/%s", folder, subfolder);
    int status = path.failed ? rkre_fail_memory(err) : rkre_file_make_folder(path.bytes, err);
    for (size_t i = 0; i < FILES && status == 0 && files[i]; i++) {
        rkre_text_reset(&path);
        rkre_text_printf(&path, "%s/%s/%s", folder, subfolder, FILE_NAMES[i]);
        status = path.failed ? rkre_fail_memory(err) : rkre_dict_save(files[i], path.bytes, err);
    }
    rkre_text_free(&path);
    return status;
}

int rkre_merge(const rkre_soc *soc, const char *proposal, const char *folder,
               const rkre_merge_options *options, rkre_error *err)
{
    bool is_nested = has_registers(folder, soc->name);
    bool is_flat = !is_nested && has_registers(folder, ".");
    json_t *ours[FILES] = {0}, *theirs[FILES] = {0};
    rkre_merger merger = {options, .names = json_object()};
    int status = read_files(soc, proposal, theirs, err);
    if (status == 0)
        status = read_files(soc, is_nested || is_flat ? folder : NULL, ours, err);
    if (status == 0)
        status = merge_files(&merger, soc, ours, theirs, err);
    if (status == 0 && !options->dry_run)
        status = write_files(folder, is_flat ? "." : soc->name, ours, err);
    for (size_t i = 0; i < FILES; i++) {
        json_decref(ours[i]);
        json_decref(theirs[i]);
    }
    json_decref(merger.names);
    return status;
}

/* Writes a dictionary's folder. */
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "core/file.h"
#include "dict/save.h"
#include "dict/store.h"

static bool holds(const char *folder, const char *file, char path[PATH_MAX])
{
    return snprintf(path, PATH_MAX, "%s/%s", folder, file) < PATH_MAX && access(path, F_OK) == 0;
}

static int copy_if_absent(const rkre_soc *soc, const char *from, const char *to, const char *name,
                          rkre_error *err)
{
    char path[PATH_MAX];
    rkre_dict_file file;
    int found = holds(to, name, path) ? 0 : rkre_dict_file_load(soc, from, name, &file, err);
    if (found <= 0)
        return found;
    int result = rkre_dict_save(file.json, path, err);
    json_decref(file.json);
    return result;
}

int rkre_dict_save_registers(const json_t *file, const rkre_soc *soc, const char *from,
                             const char *to, rkre_error *err)
{
    char nested[PATH_MAX], path[PATH_MAX];
    /* The same place that the loader would read. */
    const char *folder =
        !holds(to, soc->name, nested) && holds(to, "registers.json", path) ? to : nested;
    if (rkre_file_make_folder(folder, err) < 0 ||
        (from && copy_if_absent(soc, from, folder, "soc.json", err) < 0) ||
        copy_if_absent(soc, from, folder, "gemm.json", err) < 0)
        return -1;
    holds(folder, "registers.json", path);
    return rkre_dict_save(file, path, err);
}

/* Writes a dictionary's folder. */
#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/file.h"
#include "dict/save.h"
#include "dict/store.h"

static bool holds(const char *folder, const char *file, char path[PATH_MAX])
{
    return snprintf(path, PATH_MAX, "%s/%s", folder, file) < PATH_MAX && access(path, F_OK) == 0;
}

/* A folder that lacks formulas or a soc.json has the built-in ones, so only those of `from` need
 * go along. */
static int copy_formulas(const rkre_soc *soc, const char *from, const char *to, rkre_error *err)
{
    char nested[PATH_MAX], path[PATH_MAX];
    DIR *list = from ? opendir(holds(from, soc->name, nested) ? nested : from) : NULL;
    int result = 0;
    for (const struct dirent *entry; list && result == 0 && (entry = readdir(list));) {
        rkre_dict_file file;
        if (fnmatch("*.json", entry->d_name, 0) != 0 || holds(to, entry->d_name, path) ||
            rkre_dict_file_load(soc, from, entry->d_name, &file, NULL) <= 0)
            continue;
        if (json_object_get(file.json, "fields") || strcmp(entry->d_name, "soc.json") == 0)
            result = rkre_dict_save(file.json, path, err);
        json_decref(file.json);
    }
    if (list)
        closedir(list);
    return result;
}

int rkre_dict_save_registers(const json_t *file, const rkre_soc *soc, const char *from,
                             const char *to, rkre_error *err)
{
    char nested[PATH_MAX], path[PATH_MAX];
    /* The same place that the loader would read. */
    const char *folder =
        !holds(to, soc->name, nested) && holds(to, "registers.json", path) ? to : nested;
    if (rkre_file_make_folder(folder, err) < 0 || copy_formulas(soc, from, folder, err) < 0)
        return -1;
    holds(folder, "registers.json", path);
    return rkre_dict_save(file, path, err);
}

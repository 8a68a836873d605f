#include "dict/store.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/assets.h"
#include "core/file.h"
#include "core/json.h"

enum {
    MAX_FILE_BYTES = 16 << 20
};

static int check_heading(const rkre_soc *soc, const json_t *json, rkre_error *err)
{
    json_int_t version = rkre_json_integer(json, "format");
    if (version < 1)
        return rkre_fail(err, "not a dictionary file: it has no \"format\" version");
    if (version > RKRE_DICT_VERSION)
        return rkre_fail(err, "format version %lld is from a later rkre; this one reads up to %d",
                         (long long)version, RKRE_DICT_VERSION);
    const char *name = rkre_json_string(json, "soc");
    if (!name)
        return rkre_fail(err, "\"soc\" must be a string");
    if (!rkre_soc_same(rkre_soc_by_name(name, NULL), soc))
        return rkre_fail(err, "the dictionary is for the %.40s, and one for the %s is needed", name,
                         soc->name);
    return 0;
}

int rkre_dict_file_parse(const rkre_soc *soc, const char *name, const char *text, size_t length,
                         rkre_dict_file *out, rkre_error *err)
{
    snprintf(out->name, sizeof out->name, "%s", name);
    if ((out->json = rkre_json_parse(text, length, err)) && check_heading(soc, out->json, err) == 0)
        return 1;
    json_decref(out->json);
    out->json = NULL;
    return rkre_fail_in(err, "%s", name);
}

static int load_built_in(const rkre_soc *soc, const char *file, rkre_dict_file *out,
                         rkre_error *err)
{
    char path[128];
    size_t length;
    snprintf(path, sizeof path, "dict/%s/%s", soc->name, file);
    const char *text = rkre_asset(path, &length);
    if (text)
        return rkre_dict_file_parse(soc, path, text, length, out, err);
    rkre_error_set(err, "the built-in dictionary of the %s has no %s", soc->title, file);
    return 0;
}

int rkre_dict_file_load(const rkre_soc *soc, const char *folder, const char *file,
                        rkre_dict_file *out, rkre_error *err)
{
    out->json = NULL;
    if (!folder)
        return load_built_in(soc, file, out, err);
    char path[4096];
    snprintf(path, sizeof path, "%s/%s/%s", folder, soc->name, file);
    if (access(path, F_OK) < 0)
        snprintf(path, sizeof path, "%s/%s", folder, file);
    if (access(path, F_OK) < 0) {
        rkre_error_set(err, "%s: holds neither %s/%s nor %s", folder, soc->name, file, file);
        return 0;
    }
    rkre_text text = {0};
    int result = rkre_file_read(path, MAX_FILE_BYTES, &text, err);
    if (result == 0)
        result = rkre_dict_file_parse(soc, path, text.bytes, text.length, out, err);
    rkre_text_free(&text);
    return result;
}

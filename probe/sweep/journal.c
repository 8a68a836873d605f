#include "probe/sweep/journal.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>

#include "core/json.h"
#include "core/output.h"
#include "core/util.h"
#include "probe/sweep/plan.h"

#define ENDING ".journal"

static int check_header(void *context, json_t *header, rkre_error *err)
{
    json_t *settings = ((rkre_sweep_journal *)context)->settings, *ours;
    json_t *theirs = json_object_get(header, "settings");
    const char *key;
    json_object_foreach (settings, key, ours)
        if (!json_equal(ours, json_object_get(theirs, key)))
            return rkre_fail(err, "this folder's sweep had another \"%s\"; use a new folder", key);
    return 0;
}

static int take_entry(void *context, json_t *entry, rkre_error *err)
{
    rkre_sweep_journal *journal = context;
    const char *name = rkre_json_string(entry, "name");
    const char *result = rkre_json_string(entry, "result");
    if (!name || !result)
        return rkre_fail(err, "an entry needs \"name\" and \"result\"");
    uint64_t end = 0, hash = rkre_point_hash(name);
    while (end < RKRE_PROBE_END_COUNT && strcmp(result, rkre_probe_end_name(end)) != 0)
        end++;
    if (end == RKRE_SWEEP_IN_FLIGHT && strcmp(result, "started") != 0)
        return rkre_fail(err, "an unknown result");
    if (end == RKRE_SWEEP_IN_FLIGHT && rkre_map_get(&journal->ends, hash))
        return 0;
    return rkre_map_put(&journal->ends, hash, end) ? 0 : rkre_fail_memory(err);
}

static const rkre_journal_kind KIND = {"sweep", RKRE_SWEEP_JOURNAL_VERSION, check_header,
                                       take_entry};

static int read_others(rkre_sweep_journal *journal, const char *folder, const char *file,
                       rkre_error *err)
{
    DIR *entries = opendir(folder);
    int status = entries ? 0 : rkre_fail_errno(err, "%s", folder);
    for (const struct dirent *entry; status == 0 && (entry = readdir(entries));) {
        char path[PATH_MAX];
        if (!rkre_has_ending(entry->d_name, ENDING) || strcmp(entry->d_name, file) == 0)
            continue;
        snprintf(path, sizeof path, "%s/%s", folder, entry->d_name);
        status = rkre_journal_read(path, &KIND, journal, err) < 0 ? -1 : 0;
    }
    if (entries)
        closedir(entries);
    return status;
}

int rkre_sweep_journal_open(rkre_sweep_journal *journal, const char *folder, const char *file,
                            const char *settings, rkre_error *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, file);
    *journal = (rkre_sweep_journal){.settings = json_loads(settings, 0, NULL)};
    if (!journal->settings)
        return rkre_fail_memory(err);
    if (read_others(journal, folder, file, err) < 0 ||
        rkre_journal_open(&journal->file, path, &KIND, journal, err) < 0)
        return -1;
    if (!journal->file.is_empty)
        return 0;
    rkre_text header = {0};
    rkre_begin_object(&header, NULL);
    rkre_put(&header, "rkre_sweep", RKRE_SWEEP_JOURNAL_VERSION);
    rkre_begin_object(&header, "settings");
    rkre_put_json(&header, settings + 1, strlen(settings) - 2);
    rkre_end_object(&header);
    rkre_end_line(&header);
    int status = rkre_journal_add(&journal->file, &header, RKRE_JOURNAL_CACHED, err);
    rkre_text_free(&header);
    return status;
}

void rkre_sweep_journal_free(rkre_sweep_journal *journal)
{
    rkre_journal_free(&journal->file);
    json_decref(journal->settings);
    rkre_map_free(&journal->ends);
}

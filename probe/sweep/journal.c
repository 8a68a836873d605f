#include "probe/sweep/journal.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/linefile.h"
#include "probe/sweep/plan.h"

#define ENDING ".journal"

static int check_header(json_t *header, json_t *settings, rkre_error *err)
{
    json_t *version = json_object_get(header, "rkre_sweep"), *ours;
    json_t *theirs = json_object_get(header, "settings");
    const char *key;
    if (!json_is_integer(version))
        return rkre_fail(err, "not the journal of a sweep");
    if (json_integer_value(version) != RKRE_SWEEP_JOURNAL_VERSION)
        return rkre_fail(err, "a journal of another version of rkre");
    json_object_foreach (settings, key, ours)
        if (!json_equal(ours, json_object_get(theirs, key)))
            return rkre_fail(err, "this folder's sweep had another \"%s\"; use a new folder", key);
    return 0;
}

static int take_entry(rkre_sweep_journal *journal, json_t *entry, rkre_error *err)
{
    const char *name = json_string_value(json_object_get(entry, "name"));
    const char *result = json_string_value(json_object_get(entry, "result"));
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

/* Leaves in `whole` where the last finished line ends: a kill can cut the next one short. */
static int read_journal(rkre_sweep_journal *journal, const char *path, json_t *settings,
                        uint64_t *whole, rkre_error *err)
{
    rkre_linefile lines = {.fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    const char *line;
    size_t length;
    int status;
    *whole = 0;
    if (lines.fd < 0)
        return rkre_fail_errno(err, "%s", path);
    while ((status = rkre_linefile_next(&lines, &line, &length, err)) > 0 && !lines.unfinished) {
        json_t *object = json_loadb(line, length, 0, NULL);
        status = *whole ? take_entry(journal, object, err) : check_header(object, settings, err);
        json_decref(object);
        if (status < 0)
            break;
        *whole = lines.position;
    }
    close(lines.fd);
    uint64_t number = lines.number;
    rkre_linefile_free(&lines);
    return status < 0 ? rkre_fail_in(err, "%s:%" PRIu64, path, number) : 0;
}

static int read_others(rkre_sweep_journal *journal, const char *folder, const char *file,
                       json_t *settings, rkre_error *err)
{
    DIR *entries = opendir(folder);
    int status = entries ? 0 : rkre_fail_errno(err, "%s", folder);
    for (const struct dirent *entry; status == 0 && (entry = readdir(entries));) {
        const char *ending = strrchr(entry->d_name, '.');
        char path[PATH_MAX];
        uint64_t whole;
        if (!ending || strcmp(ending, ENDING) != 0 || strcmp(entry->d_name, file) == 0)
            continue;
        snprintf(path, sizeof path, "%s/%s", folder, entry->d_name);
        status = read_journal(journal, path, settings, &whole, err);
    }
    if (entries)
        closedir(entries);
    return status;
}

static int open_own(rkre_sweep_journal *journal, json_t *settings, uint64_t *whole, rkre_error *err)
{
    journal->fd = open(journal->path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (journal->fd < 0)
        return rkre_fail_errno(err, "%s: cannot write", journal->path);
    if (flock(journal->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return rkre_fail(err, "%s: another sweep is writing it; give each its own --shard",
                         journal->path);
    if (read_journal(journal, journal->path, settings, whole, err) < 0)
        return -1;
    if (ftruncate(journal->fd, (off_t)*whole) != 0)
        return rkre_fail_errno(err, "%s: cannot write", journal->path);
    return 0;
}

int rkre_sweep_journal_open(rkre_sweep_journal *journal, const char *folder, const char *file,
                            const char *settings, rkre_error *err)
{
    *journal = (rkre_sweep_journal){.fd = -1};
    if (asprintf(&journal->path, "%s/%s", folder, file) < 0) {
        journal->path = NULL;
        return rkre_fail_memory(err);
    }
    uint64_t whole = 0;
    json_t *parsed = json_loads(settings, 0, NULL);
    int status = parsed ? read_others(journal, folder, file, parsed, err) : rkre_fail_memory(err);
    if (status == 0)
        status = open_own(journal, parsed, &whole, err);
    json_decref(parsed);
    if (status < 0 || whole)
        return status;
    rkre_text header = {0};
    rkre_text_printf(&header, "{\"rkre_sweep\":%d,\"settings\":%s}\n", RKRE_SWEEP_JOURNAL_VERSION,
                     settings);
    status = rkre_sweep_journal_add(journal, &header, false, err);
    rkre_text_free(&header);
    return status;
}

void rkre_sweep_journal_free(rkre_sweep_journal *journal)
{
    if (journal->fd >= 0)
        close(journal->fd);
    free(journal->path);
    rkre_map_free(&journal->ends);
}

int rkre_sweep_journal_add(rkre_sweep_journal *journal, const rkre_text *line, bool durable,
                           rkre_error *err)
{
    if (line->failed)
        return rkre_fail_memory(err);
    errno = ENOSPC; /* what a short write means */
    if (write(journal->fd, line->bytes, line->length) != (ssize_t)line->length ||
        (durable && syncfs(journal->fd) != 0))
        return rkre_fail_errno(err, "%s: cannot write", journal->path);
    return 0;
}

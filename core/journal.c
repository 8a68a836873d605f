#include "core/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/linefile.h"
#include "core/util.h"

/* Even a header that was cut short shows whose file this is. */
static int check_start(int fd, const rkre_journal_kind *kind, rkre_error *err)
{
    char wanted[64], found[sizeof wanted];
    struct stat about;
    if (fstat(fd, &about) != 0 || !S_ISREG(about.st_mode))
        return rkre_fail(err, "a journal must be a regular file");
    int length = snprintf(wanted, sizeof wanted, "{\"rkre_%s\":", kind->command);
    ssize_t got = pread(fd, found, (size_t)length, 0);
    if (got < 0 || memcmp(found, wanted, (size_t)got) != 0)
        return rkre_fail(err, "not a journal of rkre %s", kind->command);
    return 0;
}

static int check_header(json_t *header, const rkre_journal_kind *kind, void *context,
                        rkre_error *err)
{
    json_int_t version = json_integer_value(json_object_iter_value(json_object_iter(header)));
    if (version < 1 || version > kind->version)
        return rkre_fail(err, "journal version %lld, where this rkre reads %d", (long long)version,
                         kind->version);
    return kind->check_header(context, header, err);
}

int64_t rkre_journal_read(const char *path, const rkre_journal_kind *kind, void *context,
                          rkre_error *err)
{
    rkre_linefile lines = {.fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (lines.fd < 0)
        return rkre_fail_errno(err, "%s: cannot open", path);
    const char *line;
    size_t length;
    int64_t whole = 0;
    int status = check_start(lines.fd, kind, err);
    while (status >= 0 && (status = rkre_linefile_next(&lines, &line, &length, err)) > 0 &&
           !lines.unfinished) {
        json_t *object = json_loadb(line, length, 0, NULL);
        status = !object ? rkre_fail(err, "not JSON")
                 : whole ? kind->take_entry(context, object, err)
                         : check_header(object, kind, context, err);
        json_decref(object);
        whole = (int64_t)lines.position;
    }
    if (status < 0)
        whole = rkre_fail_in(err, "%s:%" PRIu64, path, RKRE_MAX(lines.number, 1));
    close(lines.fd);
    rkre_linefile_free(&lines);
    return whole;
}

int rkre_journal_open(rkre_journal *journal, const char *path, const rkre_journal_kind *kind,
                      void *context, rkre_error *err)
{
    if (!(journal->path = strdup(path)))
        return rkre_fail_memory(err);
    if ((journal->fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) < 0)
        return rkre_fail_errno(err, "%s: cannot write", path);
    if (flock(journal->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return rkre_fail(err, "%s: another %s is writing it; give each its own --shard and journal",
                         path, kind->command);
    int64_t whole = rkre_journal_read(path, kind, context, err);
    if (whole < 0)
        return -1;
    journal->is_empty = whole == 0;
    return ftruncate(journal->fd, whole) == 0 ? 0 : rkre_fail_errno(err, "%s: cannot write", path);
}

/* A new file can vanish in a power cut until its folder is synced. */
static void sync_folder(const char *path)
{
    char *copy = strdup(path);
    int fd = copy ? open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (fd >= 0) {
        fsync(fd);
        close(fd);
    }
    free(copy);
}

int rkre_journal_add(rkre_journal *journal, const rkre_text *line, rkre_journal_sync sync,
                     rkre_error *err)
{
    if (line->failed)
        return rkre_fail_memory(err);
    errno = ENOSPC; /* what a short write means */
    if (write(journal->fd, line->bytes, line->length) != (ssize_t)line->length ||
        (sync == RKRE_JOURNAL_SYNC && fdatasync(journal->fd) != 0) ||
        (sync == RKRE_JOURNAL_SYNC_ALL && syncfs(journal->fd) != 0))
        return rkre_fail_errno(err, "%s: cannot write", journal->path);
    if (journal->is_empty && sync == RKRE_JOURNAL_SYNC)
        sync_folder(journal->path);
    journal->is_empty = false;
    return 0;
}

void rkre_journal_free(rkre_journal *journal)
{
    if (journal->path && journal->fd >= 0)
        close(journal->fd);
    free(journal->path);
    *journal = (rkre_journal){0};
}

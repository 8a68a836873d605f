#include "core/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/guard.h"
#include "core/util.h"

/* An endless pipe must not fill the disk. */
#define MAX_SPOOLED_BYTES (8ULL << 30)

static bool is_standard_stream(const char *path)
{
    return strcmp(path, "-") == 0;
}

static int open_input(const char *path, rkre_error *err)
{
    int fd = is_standard_stream(path) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                      : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return rkre_fail_errno(err, "%s: cannot open", path);
    if (rkre_guard_input(path, fd, err) == 0)
        return fd;
    close(fd);
    return -1;
}

static ssize_t read_some(int fd, void *bytes, size_t size)
{
    return TEMP_FAILURE_RETRY(read(fd, bytes, size));
}

int rkre_file_read(const char *path, size_t limit, rkre_text *text, rkre_error *err)
{
    int fd = open_input(path, err);
    if (fd < 0)
        return -1;
    char chunk[1 << 16];
    size_t total = 0;
    ssize_t got;
    rkre_text_add(text, "", 0);
    while ((got = read_some(fd, chunk, sizeof chunk)) > 0 && (total += got) <= limit)
        rkre_text_add(text, chunk, got);
    int result = 0;
    if (got < 0)
        result = rkre_fail_errno(err, "%s: cannot read", path);
    else if (total > limit)
        result = rkre_fail(err, "%s: larger than the limit of %zu bytes", path, limit);
    else if (text->failed)
        result = rkre_fail(err, "%s: out of memory", path);
    close(fd);
    return result;
}

int rkre_file_scratch(rkre_error *err)
{
    const char *folder = getenv("TMPDIR");
    if (!folder || !*folder)
        folder = "/tmp";
    char *name;
    if (asprintf(&name, "%s/rkre-XXXXXX", folder) < 0)
        return rkre_fail_memory(err);
    int fd = mkostemp(name, O_CLOEXEC);
    if (fd < 0)
        rkre_error_set_errno(err, "%s: cannot make a temporary file", folder);
    else
        unlink(name);
    free(name);
    return fd;
}

int rkre_file_write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));
        if (put < 0)
            return -1;
        done += (size_t)put;
    }
    return 0;
}

static int spool(const char *path, int from, int to, rkre_error *err)
{
    char chunk[1 << 16];
    uint64_t total = 0;
    ssize_t got;
    while ((got = read_some(from, chunk, sizeof chunk)) > 0) {
        if ((total += got) > MAX_SPOOLED_BYTES)
            return rkre_fail(err, "%s: more than 8 GiB from a pipe; give a file instead", path);
        if (rkre_file_write_all(to, chunk, (size_t)got) < 0)
            return rkre_fail_errno(err, "%s: cannot copy to a temporary file", path);
    }
    if (got < 0 || lseek(to, 0, SEEK_SET) < 0)
        return rkre_fail_errno(err, "%s: cannot read", path);
    return 0;
}

int rkre_file_open_seekable(const char *path, rkre_error *err)
{
    int fd = open_input(path, err);
    if (fd < 0)
        return -1;
    struct stat about;
    if (fstat(fd, &about) == 0 && S_ISREG(about.st_mode) && lseek(fd, 0, SEEK_CUR) == 0)
        return fd;
    int copy = rkre_file_scratch(err);
    if (copy >= 0 && spool(path, fd, copy, err) < 0) {
        close(copy);
        copy = -1;
    }
    close(fd);
    return copy;
}

/* Opens a new file beside the target. O_EXCL with a mode, unlike mkstemp, honours the umask. */
static int open_temporary(rkre_outfile *out)
{
    uint64_t seed = rkre_now_ns() ^ (uint64_t)getpid() << 40;
    char *name;
    const char *slash = strrchr(out->path, '/');
    int longest =
        (int)(slash ? slash + 1 - out->path : 0) + NAME_MAX - (int)strlen(".01234567.tmp");
    if (asprintf(&name, "%.*s.%08x.tmp", longest, out->path, (unsigned)rkre_random(&seed)) < 0)
        return -1;
    rkre_guard_add_temporary(out->temporary = name);
    return open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

static void release(rkre_outfile *out)
{
    if (out->temporary)
        rkre_guard_drop_temporary(out->temporary);
    free(out->temporary);
    free(out->path);
    *out = (rkre_outfile){0};
}

static int open_output(rkre_outfile *out, const char *path)
{
    struct stat about;
    bool exists = !is_standard_stream(path) && stat(path, &about) == 0;
    bool replaces = exists && S_ISREG(about.st_mode);
    /* Through a symbolic link, replace the file and keep the link. */
    out->path = replaces ? realpath(path, NULL) : strdup(path);
    if (!out->path)
        return -1;
    if (is_standard_stream(path))
        return fflush(stdout) ? -1 : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    if (exists && !replaces)
        return open(path, O_WRONLY | O_CLOEXEC);
    if (replaces && access(path, W_OK) < 0)
        return -1;
    int fd = open_temporary(out);
    if (fd >= 0 && replaces)
        fchmod(fd, about.st_mode & 0777);
    return fd;
}

int rkre_outfile_open(rkre_outfile *out, const char *path, rkre_error *err)
{
    *out = (rkre_outfile){0};
    if (!*path)
        return rkre_fail(err, "the output's name is empty");
    if (!is_standard_stream(path) && rkre_guard_output(path, err) < 0)
        return -1;
    int fd = open_output(out, path);
    if (fd >= 0 && (out->stream = fdopen(fd, "w")))
        return 0;
    rkre_error_set_errno(err, "%s: cannot write", path);
    if (fd >= 0)
        close(fd);
    rkre_outfile_abort(out);
    return -1;
}

int rkre_outfile_commit(rkre_outfile *out, rkre_error *err)
{
    bool whole = !ferror(out->stream);
    whole &= fclose(out->stream) == 0;
    out->stream = NULL;
    if (!whole || (out->temporary && rename(out->temporary, out->path) < 0)) {
        rkre_error_set_errno(err, "%s: cannot write", out->path);
        rkre_outfile_abort(out);
        return -1;
    }
    release(out);
    return 0;
}

void rkre_outfile_abort(rkre_outfile *out)
{
    if (out->stream)
        fclose(out->stream);
    if (out->temporary)
        unlink(out->temporary);
    release(out);
}

int rkre_file_write(const char *path, const void *bytes, size_t length, rkre_error *err)
{
    rkre_outfile out;
    if (rkre_outfile_open(&out, path, err) < 0)
        return -1;
    if (length)
        fwrite(bytes, 1, length, out.stream);
    return rkre_outfile_commit(&out, err);
}

int rkre_file_make_folder(const char *path, rkre_error *err)
{
    char *part = strdup(path);
    if (!part)
        return rkre_fail_memory(err);
    for (char *slash = part; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(part, 0777);
    }
    free(part);
    struct stat about;
    if (mkdir(path, 0777) == 0 ||
        (errno == EEXIST && stat(path, &about) == 0 && S_ISDIR(about.st_mode)))
        return 0;
    return rkre_fail_errno(err, "%s: cannot make the folder", path);
}

int rkre_file_empty_folder(const char *folder, bool keep, rkre_error *err)
{
    DIR *entries = opendir(folder);
    if (!entries)
        return rkre_fail_errno(err, "%s", folder);
    int status = 0;
    for (const struct dirent *entry; status == 0 && (entry = readdir(entries));) {
        char above[sizeof entry->d_name + 3];
        snprintf(above, sizeof above, "../%s", entry->d_name);
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        if (!keep)
            unlinkat(dirfd(entries), entry->d_name, 0);
        else if (renameat(dirfd(entries), entry->d_name, dirfd(entries), above) != 0)
            status = rkre_fail_errno(err, "%s/%s", folder, above);
    }
    closedir(entries);
    return status;
}

#include <archive.h>
#include <archive_entry.h>
#include <inttypes.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/file.h"
#include "core/util.h"
#include "formats/pack/archive.h"

enum {
    /* Sweeps repeat themselves and shrink a few hundred times; a bomb shrinks 30,000 times. */
    FREE_BYTES = 256 << 20,
    MOST_RATIO = 2000,
    CHUNK_BYTES = 1 << 16,
};

bool rkre_is_zstd(const void *bytes, size_t size)
{
    return size >= 4 && memcmp(bytes, "\x28\xb5\x2f\xfd", 4) == 0;
}

static uint64_t unpack_limit(uint64_t size)
{
    return RKRE_MIN(FREE_BYTES + size * MOST_RATIO, RKRE_ARCHIVE_MAX_BYTES);
}

uint64_t rkre_least_packed_size(uint64_t unpacked)
{
    return unpacked > FREE_BYTES ? rkre_ceil_div(unpacked - FREE_BYTES, MOST_RATIO) : 0;
}

int rkre_archive_list_add(rkre_archive_list *list, const char *name, uint64_t offset, uint64_t size,
                          rkre_error *err)
{
    if (list->count == RKRE_ARCHIVE_MAX_MEMBERS)
        return rkre_fail(err, "has more than the limit of %d members", RKRE_ARCHIVE_MAX_MEMBERS);
    char *copy = strdup(name);
    rkre_archive_member *member =
        copy ? RKRE_PUSH(list->members, list->count, list->capacity) : NULL;
    if (!member) {
        free(copy);
        return rkre_fail_memory(err);
    }
    *member = (rkre_archive_member){copy, offset, size};
    return 0;
}

void rkre_archive_list_free(rkre_archive_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->members[i].name);
    free(list->members);
    *list = (rkre_archive_list){0};
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const rkre_archive_member *)left)->name,
                  ((const rkre_archive_member *)right)->name);
}

const rkre_archive_member *rkre_archive_find(const rkre_archive_list *list, const char *name)
{
    const rkre_archive_member key = {.name = (char *)name};
    return list->count ? bsearch(&key, list->members, list->count, sizeof key, by_name) : NULL;
}

typedef struct unpacking {
    struct archive *archive;
    int scratch;
    uint64_t total, limit;
} unpacking;

/* Reads the first header: of an archive or, failing that, of the file as one piece. */
static int start(unpacking *in, int fd, bool as_archive, struct archive_entry **entry)
{
    archive_read_free(in->archive);
    struct archive *archive = in->archive = archive_read_new();
    if (!archive)
        return ARCHIVE_FATAL;
    archive_read_support_filter_zstd(archive);
    archive_read_support_filter_gzip(archive);
    archive_read_support_filter_xz(archive);
    if (as_archive) {
        archive_read_support_format_tar(archive);
        archive_read_support_format_zip_streamable(archive);
        /* To go on to the checksum at the very end. */
        archive_read_set_options(archive, "tar:read_concatenated_archives");
    } else {
        archive_read_support_format_raw(archive);
        archive_read_support_format_empty(archive);
    }
    lseek(fd, 0, SEEK_SET);
    int status = archive_read_open_fd(archive, fd, CHUNK_BYTES);
    return status < ARCHIVE_WARN ? status : archive_read_next_header(archive, entry);
}

static int refuse(const unpacking *in, rkre_error *err)
{
    const char *cause = in->archive ? archive_error_string(in->archive) : "out of memory";
    return rkre_fail(err, "cannot unpack, as it is damaged or stops short: %s",
                     cause ? cause : "unexpected end");
}

static int copy_data(unpacking *in, rkre_error *err)
{
    char chunk[CHUNK_BYTES];
    la_ssize_t got;
    while ((got = archive_read_data(in->archive, chunk, sizeof chunk)) > 0) {
        if ((in->total += (uint64_t)got) > in->limit)
            return rkre_fail(err, "unpacks to more than the limit of %" PRIu64 " MiB for its size",
                             in->limit >> 20);
        if (rkre_file_write_all(in->scratch, chunk, (size_t)got) < 0)
            return rkre_fail_errno(err, "cannot unpack to a temporary file");
    }
    return got < 0 ? refuse(in, err) : 0;
}

static const char *without_dot(const char *name)
{
    return !name ? "" : strncmp(name, "./", 2) == 0 ? name + 2 : name;
}

/* The name is only ever compared and shown: no file is made from it. */
static int add_member(unpacking *in, struct archive_entry *entry, rkre_archive_list *list,
                      rkre_error *err)
{
    const char *name = without_dot(archive_entry_pathname(entry));
    const char *link = without_dot(archive_entry_hardlink(entry));
    uint64_t offset = in->total;
    for (size_t i = 0; *link && i < list->count; i++)
        if (strcmp(list->members[i].name, link) == 0)
            return rkre_archive_list_add(list, name, list->members[i].offset, list->members[i].size,
                                         err);
    if (archive_entry_filetype(entry) != AE_IFREG)
        return 0;
    return copy_data(in, err) < 0
               ? -1
               : rkre_archive_list_add(list, name, offset, in->total - offset, err);
}

static bool is_header(int status)
{
    return status == ARCHIVE_OK || status == ARCHIVE_WARN;
}

static int unpack(unpacking *in, int fd, rkre_archive_list *list, rkre_error *err)
{
    struct archive_entry *entry = NULL;
    int status = start(in, fd, true, &entry);
    bool is_archive = is_header(status);
    if (!is_archive && start(in, fd, false, &entry) < ARCHIVE_WARN)
        return refuse(in, err);
    if (!is_archive && archive_filter_count(in->archive) == 1)
        return 0;
    if ((in->scratch = rkre_file_scratch(err)) < 0)
        return -1;
    if (!is_archive)
        return archive_format(in->archive) == ARCHIVE_FORMAT_EMPTY ? 0 : copy_data(in, err);
    for (; is_header(status); status = archive_read_next_header(in->archive, &entry))
        if (add_member(in, entry, list, err) < 0)
            return -1;
    if (list->count)
        qsort(list->members, list->count, sizeof *list->members, by_name);
    return status == ARCHIVE_EOF ? 1 : refuse(in, err);
}

int rkre_unpack(int *fd, rkre_archive_list *list, rkre_error *err)
{
    struct stat about = {0};
    fstat(*fd, &about);
    unpacking in = {.scratch = -1, .limit = unpack_limit((uint64_t)about.st_size)};
    /* libarchive gives names in the locale's encoding. */
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), before = uselocale(utf8);
    int status = unpack(&in, *fd, list, err);
    archive_read_free(in.archive);
    uselocale(before);
    if (utf8)
        freelocale(utf8);
    if (in.scratch >= 0) {
        close(*fd);
        *fd = in.scratch;
    }
    return status;
}

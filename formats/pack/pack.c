#include "formats/pack.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "core/file.h"
#include "core/map.h"
#include "core/mapping.h"
#include "core/members.h"
#include "formats/open.h"
#include "formats/pack/archive.h"
#include "formats/pack/strip.h"

enum {
    LONGEST_STEM = NAME_MAX - sizeof "-4294967295.jsonl.data"
};

struct rkre_packer {
    rkre_pack_options options;
    rkre_outfile file;
    rkre_archive_writer *archive;
    FILE *lines, *data; /* scratch files for the capture being added */
    rkre_map names;     /* from the hash of a name to how often it was wanted */
};

static FILE *open_scratch(rkre_error *err)
{
    int fd = rkre_file_scratch(err);
    FILE *stream = fd < 0 ? NULL : fdopen(fd, "w+");
    if (fd >= 0 && !stream) {
        close(fd);
        rkre_error_set(err, "out of memory");
    }
    return stream;
}

rkre_packer *rkre_packer_open(const char *path, const rkre_pack_options *options, rkre_error *err)
{
    rkre_packer *packer = calloc(1, sizeof *packer);
    if (!packer) {
        rkre_error_set(err, "out of memory");
        return NULL;
    }
    packer->options = *options;
    if (rkre_outfile_open(&packer->file, path, err) == 0 &&
        (packer->archive = rkre_archive_create(packer->file.stream, options->level, err)) &&
        (packer->lines = open_scratch(err)) && (packer->data = open_scratch(err)))
        return packer;
    rkre_packer_abort(packer);
    return NULL;
}

void rkre_packer_abort(rkre_packer *packer)
{
    if (!packer)
        return;
    if (packer->lines)
        fclose(packer->lines);
    if (packer->data)
        fclose(packer->data);
    rkre_archive_free(packer->archive);
    rkre_outfile_abort(&packer->file);
    rkre_map_free(&packer->names);
    free(packer);
}

int rkre_packer_commit(rkre_packer *packer, rkre_error *err)
{
    int status = rkre_archive_finish(packer->archive, err);
    if (status < 0)
        rkre_error_prefix(err, "%s", packer->file.path);
    else
        status = rkre_outfile_commit(&packer->file, err);
    rkre_packer_abort(packer);
    return status;
}

/* The last part of `path`, without its ending and without what no file name should have. */
static void stem_of(const char *path, char stem[LONGEST_STEM + 1])
{
    const char *member = rkre_member_in(path);
    path = member ? member : path;
    size_t end = strlen(path);
    while (end > 0 && path[end - 1] == '/')
        end--;
    size_t start = end;
    while (start > 0 && path[start - 1] != '/')
        start--;
    const char *dot = memrchr(path + start, '.', end - start);
    if (dot && isalpha((unsigned char)dot[1]))
        end = (size_t)(dot - path);
    start += strspn(path + start, ".");
    /* A name that is too long is cut between two characters. */
    while (end > start && (end - start > LONGEST_STEM || (path[end] & 0xc0) == 0x80))
        end--;
    size_t length = 0;
    for (; start < end; start++)
        stem[length++] = iscntrl((unsigned char)path[start]) ? '_' : path[start];
    stem[length] = '\0';
}

static int choose_name(rkre_packer *packer, const char *path, char *name, size_t size,
                       rkre_error *err)
{
    char stem[LONGEST_STEM + 1] = "";
    if (!(packer->options.strip & RKRE_STRIP_PATHS))
        stem_of(path, stem);
    if (!stem[0])
        snprintf(stem, sizeof stem, "capture");
    snprintf(name, size, "%s.jsonl", stem);
    uint64_t *repeats = rkre_map_get(&packer->names, XXH3_64bits(name, strlen(name)));
    while (repeats && rkre_map_get(&packer->names, XXH3_64bits(name, strlen(name))))
        snprintf(name, size, "%s-%u.jsonl", stem, (unsigned)++*repeats);
    return rkre_map_put(&packer->names, XXH3_64bits(name, strlen(name)), 1) ? 0
                                                                            : rkre_fail_memory(err);
}

/* Moves what the scratch file holds into the archive, unless that is `least` bytes or fewer. */
static int add_scratch(rkre_packer *packer, FILE *scratch, const char *name, size_t least,
                       rkre_error *err)
{
    rkre_mapping mapping;
    int status = rkre_mapping_open(&mapping, fileno(scratch), err);
    if (status == 0 && mapping.size > least)
        status = rkre_archive_add(packer->archive, name, mapping.bytes, mapping.size, err);
    rkre_mapping_free(&mapping);
    if (status == 0 && (fseek(scratch, 0, SEEK_SET) < 0 || ftruncate(fileno(scratch), 0) < 0))
        status = rkre_fail_errno(err, "cannot empty a temporary file");
    return status < 0 ? rkre_fail_in(err, "%s", packer->file.path) : 0;
}

int rkre_packer_add(rkre_packer *packer, rkre_reader *reader, rkre_error *err)
{
    char name[NAME_MAX + 1], side_name[sizeof name + sizeof ".data"];
    if (choose_name(packer, rkre_reader_name(reader), name, sizeof name, err) < 0 ||
        rkre_write_stripped(reader, &packer->options, name, packer->lines, packer->data, err) < 0)
        return -1;
    snprintf(side_name, sizeof side_name, "%s.data", name);
    if (add_scratch(packer, packer->lines, name, 0, err) < 0)
        return -1;
    return add_scratch(packer, packer->data, side_name, RKRE_DATA_START, err);
}

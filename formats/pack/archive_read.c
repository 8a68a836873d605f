#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "core/file.h"
#include "core/util.h"
#include "formats/pack/archive.h"
#include "formats/pack/tar.h"

enum {
    /* Sweeps repeat themselves and shrink a few hundred times; a bomb shrinks 30,000 times. */
    FREE_BYTES = 256 << 20,
    MOST_RATIO = 2000,
    LARGEST_WINDOW_LOG = 26,
    CHUNK_BYTES = 1 << 17,
};

static const uint64_t MOST_BYTES = 16ULL << 30;

bool rkre_is_zstd(const void *bytes, size_t size)
{
    return size >= 4 && memcmp(bytes, "\x28\xb5\x2f\xfd", 4) == 0;
}

bool rkre_is_tar(const void *bytes, size_t size)
{
    return size >= RKRE_TAR_BLOCK &&
           memcmp(((const rkre_tar_header *)bytes)->magic, "ustar", 5) == 0;
}

uint64_t rkre_unpack_limit(uint64_t size)
{
    return RKRE_MIN(FREE_BYTES + size * MOST_RATIO, MOST_BYTES);
}

static int unpack_to(int fd, ZSTD_DCtx *context, ZSTD_inBuffer in, void *chunk, rkre_error *err)
{
    uint64_t total = 0, limit = rkre_unpack_limit(in.size);
    for (;;) {
        ZSTD_outBuffer out = {chunk, CHUNK_BYTES, 0};
        size_t wanted = ZSTD_decompressStream(context, &out, &in);
        if (ZSTD_isError(wanted))
            return rkre_fail(err, "cannot unpack near byte %zu: %s", in.pos,
                             ZSTD_getErrorName(wanted));
        if ((total += out.pos) > limit)
            return rkre_fail(err, "unpacks to more than the limit of %" PRIu64 " MiB for its size",
                             limit >> 20);
        if (rkre_file_write_all(fd, chunk, out.pos) < 0)
            return rkre_fail_errno(err, "cannot unpack to a temporary file");
        if (in.pos == in.size && wanted == 0)
            return 0;
        if (in.pos == in.size && out.pos < out.size)
            return rkre_fail(err, "the compressed data stops short, at byte %zu", in.size);
    }
}

int rkre_unpack(const void *bytes, size_t size, rkre_error *err)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();
    void *chunk = malloc(CHUNK_BYTES);
    int fd = context && chunk ? rkre_file_scratch(err) : rkre_fail_memory(err);
    if (fd >= 0) {
        ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, LARGEST_WINDOW_LOG);
        if (unpack_to(fd, context, (ZSTD_inBuffer){bytes, size, 0}, chunk, err) < 0) {
            close(fd);
            fd = -1;
        }
    }
    ZSTD_freeDCtx(context);
    free(chunk);
    return fd;
}

int rkre_archive_list_add(rkre_archive_list *list, const char *name, const uint8_t *bytes,
                          size_t size, rkre_error *err)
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
    *member = (rkre_archive_member){copy, bytes, size};
    return 0;
}

void rkre_archive_list_free(rkre_archive_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->members[i].name);
    free(list->members);
    *list = (rkre_archive_list){0};
}

/* Octal, or binary after a first byte of 0x80. */
static uint64_t read_number(const char *field, size_t size)
{
    uint64_t value = 0;
    bool binary = (unsigned char)field[0] == 0x80;
    for (size_t i = binary; i < size; i++) {
        if (binary)
            value = value << 8 | (unsigned char)field[i];
        else if (field[i] >= '0' && field[i] <= '7')
            value = value << 3 | (unsigned)(field[i] - '0');
    }
    return value;
}

/* The name is only ever compared and shown: no file is made from it. */
static int add_member(rkre_archive_list *list, const rkre_tar_header *header, size_t size,
                      rkre_error *err)
{
    char name[sizeof header->prefix + sizeof header->name + 2];
    bool has_prefix = header->magic[5] == '\0' && header->prefix[0];
    snprintf(name, sizeof name, "%.*s%s%.*s", has_prefix ? (int)sizeof header->prefix : 0,
             header->prefix, has_prefix ? "/" : "", (int)sizeof header->name, header->name);
    return rkre_archive_list_add(list, name + (strncmp(name, "./", 2) == 0 ? 2 : 0),
                                 (const uint8_t *)(header + 1), size, err);
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const rkre_archive_member *)left)->name,
                  ((const rkre_archive_member *)right)->name);
}

int rkre_archive_read(const uint8_t *bytes, size_t size, rkre_archive_list *list, rkre_error *err)
{
    for (size_t at = 0; at < size && bytes[at];) {
        const rkre_tar_header *header = (const rkre_tar_header *)(bytes + at);
        if (size - at < RKRE_TAR_BLOCK ||
            read_number(header->checksum, sizeof header->checksum) != rkre_tar_checksum(header))
            return rkre_fail(err, "the archive is damaged at byte %zu", at);
        uint64_t length = read_number(header->size, sizeof header->size);
        at += RKRE_TAR_BLOCK;
        if (length > size - at)
            return rkre_fail(err, "the archive stops short, inside the member at byte %zu", at);
        if ((header->type == '0' || header->type == '\0') &&
            add_member(list, header, (size_t)length, err) < 0)
            return -1;
        at += (size_t)rkre_align(length, RKRE_TAR_BLOCK);
    }
    if (list->count)
        qsort(list->members, list->count, sizeof *list->members, by_name);
    return 0;
}

const rkre_archive_member *rkre_archive_find(const rkre_archive_list *list, const char *name)
{
    const rkre_archive_member key = {.name = (char *)name};
    return list->count ? bsearch(&key, list->members, list->count, sizeof key, by_name) : NULL;
}

/* libarchive writes the tar format. Its zstd filter has no checksum in version 3.6, and a
 * damaged pack must not open, so the compression is done here. */
#include <archive.h>
#include <archive_entry.h>
#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <zstd.h>

#include "formats/pack/archive.h"

enum {
    WINDOW_LOG = 23
};

struct rkre_archive_writer {
    struct archive *tar;
    FILE *stream;
    ZSTD_CCtx *context;
    uint64_t members, packed_bytes;
    uint8_t chunk[1 << 17];
};

/* A `size` of 0 ends the frame. */
static la_ssize_t compress(struct archive *tar, void *context, const void *bytes, size_t size)
{
    rkre_archive_writer *writer = context;
    ZSTD_inBuffer in = {bytes, size, 0};
    size_t left = 0;
    do {
        ZSTD_outBuffer out = {writer->chunk, sizeof writer->chunk, 0};
        errno = ENOMEM; /* all that can stop zstd */
        left =
            ZSTD_compressStream2(writer->context, &out, &in, size ? ZSTD_e_continue : ZSTD_e_end);
        if (ZSTD_isError(left) || fwrite(writer->chunk, 1, out.pos, writer->stream) != out.pos) {
            archive_set_error(tar, errno, "cannot write");
            return -1;
        }
        writer->packed_bytes += out.pos;
    } while (size ? in.pos < size : left > 0);
    return (la_ssize_t)size;
}

rkre_archive_writer *rkre_archive_create(FILE *stream, int level, rkre_error *err)
{
    rkre_archive_writer *writer = calloc(1, sizeof *writer);
    /* GNU's format takes names of any length, as the bytes that they are. */
    if (!writer || !(writer->context = ZSTD_createCCtx()) || !(writer->tar = archive_write_new()) ||
        archive_write_set_format_gnutar(writer->tar) < 0 ||
        archive_write_set_bytes_in_last_block(writer->tar, 1) < 0 ||
        archive_write_open(writer->tar, writer, NULL, compress, NULL) < 0) {
        rkre_archive_free(writer);
        rkre_error_set(err, "out of memory");
        return NULL;
    }
    writer->stream = stream;
    ZSTD_CCtx_setParameter(writer->context, ZSTD_c_compressionLevel, level);
    ZSTD_CCtx_setParameter(writer->context, ZSTD_c_windowLog, WINDOW_LOG);
    ZSTD_CCtx_setParameter(writer->context, ZSTD_c_checksumFlag, 1);
    return writer;
}

void rkre_archive_free(rkre_archive_writer *writer)
{
    if (!writer)
        return;
    archive_write_free(writer->tar);
    ZSTD_freeCCtx(writer->context);
    free(writer);
}

static int cannot_write(const rkre_archive_writer *writer, rkre_error *err)
{
    errno = archive_errno(writer->tar);
    return rkre_fail_errno(err, "cannot write");
}

int rkre_archive_add(rkre_archive_writer *writer, const char *name, const void *bytes, size_t size,
                     rkre_error *err)
{
    if (++writer->members > RKRE_ARCHIVE_MAX_MEMBERS)
        return rkre_fail(err, "a pack holds %d files at most", RKRE_ARCHIVE_MAX_MEMBERS);
    struct archive_entry *entry = archive_entry_new();
    if (!entry)
        return rkre_fail_memory(err);
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_size(entry, (la_int64_t)size);
    la_ssize_t put = archive_write_header(writer->tar, entry);
    archive_entry_free(entry);
    for (size_t done = 0; put >= 0 && done < size; done += (size_t)put)
        put = archive_write_data(writer->tar, (const char *)bytes + done, size - done);
    return put < 0 ? cannot_write(writer, err) : 0;
}

/* A frame that zstd skips. */
static int add_padding(rkre_archive_writer *writer, uint32_t size, rkre_error *err)
{
    const uint32_t start[] = {htole32(ZSTD_MAGIC_SKIPPABLE_START), htole32(size)};
    fwrite(start, sizeof start, 1, writer->stream);
    while (size--)
        putc(0, writer->stream);
    return ferror(writer->stream) ? rkre_fail_errno(err, "cannot write") : 0;
}

/* A long run of equal submits shrinks as much as a bomb does, and is padded to what readers take.
 */
int rkre_archive_finish(rkre_archive_writer *writer, rkre_error *err)
{
    if (archive_write_close(writer->tar) < 0 || compress(writer->tar, writer, NULL, 0) < 0)
        return cannot_write(writer, err);
    uint64_t unpacked = (uint64_t)archive_filter_bytes(writer->tar, 0);
    if (unpacked > RKRE_ARCHIVE_MAX_BYTES)
        return rkre_fail(err, "a pack holds %d GiB at most; make several",
                         (int)(RKRE_ARCHIVE_MAX_BYTES >> 30));
    uint64_t least = rkre_least_packed_size(unpacked);
    return writer->packed_bytes < least
               ? add_padding(writer, (uint32_t)(least - writer->packed_bytes), err)
               : 0;
}

#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "core/util.h"
#include "formats/pack/archive.h"
#include "formats/pack/tar.h"

enum {
    WINDOW_LOG = 23
};

struct rkre_archive_writer {
    FILE *stream;
    ZSTD_CCtx *context;
    uint64_t plain_bytes, packed_bytes, members;
    uint8_t chunk[1 << 17];
};

static const uint8_t ZEROS[2 * RKRE_TAR_BLOCK];

rkre_archive_writer *rkre_archive_create(FILE *stream, int level, rkre_error *err)
{
    rkre_archive_writer *writer = calloc(1, sizeof *writer);
    if (!writer || !(writer->context = ZSTD_createCCtx())) {
        free(writer);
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
    if (writer)
        ZSTD_freeCCtx(writer->context);
    free(writer);
}

static int compress(rkre_archive_writer *writer, const void *bytes, size_t size,
                    ZSTD_EndDirective directive, rkre_error *err)
{
    ZSTD_inBuffer in = {bytes, size, 0};
    size_t left = 0;
    writer->plain_bytes += size;
    do {
        ZSTD_outBuffer out = {writer->chunk, sizeof writer->chunk, 0};
        left = ZSTD_compressStream2(writer->context, &out, &in, directive);
        if (ZSTD_isError(left))
            return rkre_fail(err, "cannot compress: %s", ZSTD_getErrorName(left));
        if (fwrite(writer->chunk, 1, out.pos, writer->stream) != out.pos)
            return rkre_fail_errno(err, "cannot write");
        writer->packed_bytes += out.pos;
    } while (in.pos < in.size || (directive == ZSTD_e_end && left > 0));
    return 0;
}

static void put_size(rkre_tar_header *header, uint64_t size)
{
    if (size < 1ULL << 33) {
        snprintf(header->size, sizeof header->size, "%011llo", (unsigned long long)size);
        return;
    }
    for (size_t i = sizeof header->size - 1; i > 0; i--, size >>= 8)
        header->size[i] = (char)size;
    header->size[0] = (char)0x80;
}

int rkre_archive_add(rkre_archive_writer *writer, const char *name, const void *bytes, size_t size,
                     rkre_error *err)
{
    rkre_tar_header header = {
        .mode = "0000644",
        .user = "0000000",
        .group = "0000000",
        .time = "00000000000",
        .type = '0',
        .magic = "ustar",
        .version = {'0', '0'},
    };
    if (++writer->members > RKRE_ARCHIVE_MAX_MEMBERS)
        return rkre_fail(err, "a pack holds %d files at most", RKRE_ARCHIVE_MAX_MEMBERS);
    snprintf(header.name, sizeof header.name, "%s", name);
    put_size(&header, size);
    snprintf(header.checksum, sizeof header.checksum, "%07o",
             rkre_tar_checksum(&header) & 07777777);
    if (compress(writer, &header, sizeof header, ZSTD_e_continue, err) < 0 ||
        compress(writer, bytes, size, ZSTD_e_continue, err) < 0)
        return -1;
    return compress(writer, ZEROS, rkre_align(size, RKRE_TAR_BLOCK) - size, ZSTD_e_continue, err);
}

int rkre_archive_finish(rkre_archive_writer *writer, rkre_error *err)
{
    if (compress(writer, ZEROS, sizeof ZEROS, ZSTD_e_end, err) < 0)
        return -1;
    if (writer->plain_bytes > rkre_unpack_limit(writer->packed_bytes))
        return rkre_fail(err, "this would unpack to more than readers accept; make several packs");
    return 0;
}

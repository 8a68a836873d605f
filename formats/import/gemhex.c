/* Hex dumps of a running program's GEM objects, opened by name from a second process:
 * "[00000010] = 00001100 02010000 0000100c 02010000". The listings that follow the rows in such a
 * file are often of the wrong buffer, so only the rows count. */
#include <ctype.h>
#include <string.h>

#include "core/digits.h"
#include "formats/import/importer.h"

enum {
    ROW_WORDS = 4
};

static const uint64_t UNSTATED_SIZE = UINT32_MAX;

typedef struct gem_dump {
    uint64_t size;             /* from the last "gem open got" */
    rkre_dumped_buffer *image; /* that rows belong to */
    bool failed_open;
} gem_dump;

/* Where the bytes of a row start, or NULL for another line. */
static const char *row_start(const char *line, uint64_t *offset)
{
    const char *equals = strstr(line, "] = ");
    if (!equals || equals - line < 9 || equals[-9] != '[' ||
        strspn(equals - 8, "0123456789abcdefABCDEF") != 8)
        return NULL;
    *offset = rkre_leading_number(equals - 8, 16);
    return equals + strlen("] = ");
}

bool rkre_gemhex_recognizes(const char *line)
{
    uint64_t offset = 0;
    uint32_t words[ROW_WORDS];
    const char *row = row_start(line, &offset);
    if (row)
        return rkre_hex_row(row, words, ROW_WORDS) == ROW_WORDS;
    return strstr(line, "gem open got -1") != NULL;
}

static int start_gem(rkre_importer *importer, gem_dump *dump, uint64_t name, uint64_t size,
                     rkre_error *err)
{
    dump->image =
        rkre_importer_add_image(importer, (uint32_t)name, size ? size : UNSTATED_SIZE, err);
    dump->size = 0;
    return dump->image ? 0 : -1;
}

static int read_row(rkre_importer *importer, gem_dump *dump, const char *row, uint64_t offset,
                    rkre_error *err)
{
    uint32_t words[ROW_WORDS];
    if (rkre_hex_row(row, words, ROW_WORDS) != ROW_WORDS)
        return rkre_fail(err, "expected four words of 8 hex digits");
    /* Rows pasted without the lines that name their buffer. */
    if ((!dump->image || (offset == 0 && dump->image->known)) &&
        start_gem(importer, dump, importer->image_count + 1, dump->size, err) < 0)
        return -1;
    return rkre_image_put(importer, dump->image, offset, words, sizeof words, err);
}

/* "... 186 blocks (2976 bytes) from 0x00000460 to 0x00000fff are all zeros" */
static int read_zeros(rkre_importer *importer, gem_dump *dump, const char *line, rkre_error *err)
{
    const char *from = strcasestr(line, " from 0x"), *to = strcasestr(line, " to 0x");
    if (!from || !to || !dump->image)
        return 0;
    uint64_t first = rkre_leading_number(from + strlen(" from "), 16);
    uint64_t last = rkre_leading_number(to + strlen(" to "), 16);
    return last < first ? 0
                        : rkre_image_put(importer, dump->image, first, NULL, last - first + 1, err);
}

static int read_line(rkre_importer *importer, void *state, char *line, rkre_error *err)
{
    gem_dump *dump = state;
    uint64_t offset = 0;
    const char *at = row_start(line, &offset);
    if (at)
        return read_row(importer, dump, at, offset, err);
    if (strcasestr(line, "are all zeros"))
        return read_zeros(importer, dump, line, err);
    if ((at = strcasestr(line, "gem open got "))) {
        dump->failed_open = at[strlen("gem open got ")] == '-';
        dump->size = rkre_leading_number(strrchr(at, ' '), 10);
        return 0;
    }
    if ((at = strcasestr(line, "gem flink ")) && rkre_key(at, "size") && !rkre_key(at, "ret"))
        return start_gem(importer, dump, rkre_leading_number(at + strlen("gem flink "), 10),
                         rkre_key(at, "size"), err);
    at = rkre_line_message(line);
    if (strncasecmp(at, "Gem ", 4) == 0 && isdigit((unsigned char)at[4]))
        return start_gem(importer, dump, rkre_leading_number(at + 4, 10), dump->size, err);
    return 0;
}

int rkre_gemhex_import(rkre_importer *importer, rkre_error *err)
{
    gem_dump dump = {0};
    rkre_importer_describe(importer, "gemhex",
                           RKRE_UNKNOWN_SUBMITS | RKRE_UNKNOWN_SYNCS | RKRE_UNKNOWN_HISTORY, true);
    if (rkre_importer_each_line(importer, read_line, &dump, err) < 0)
        return -1;
    if (importer->image_count == 0 && dump.failed_open)
        return rkre_fail(err, "a GEM dump with no buffers: the dumper's \"gem open\" failed, as it "
                              "does when no program is using the NPU");
    for (size_t i = 0; i < importer->image_count; i++) {
        rkre_dumped_buffer *image = importer->images[i];
        uint64_t shown = RKRE_MAX(image->known, image->length);
        if (image->buffer.size == UNSTATED_SIZE)
            image->buffer.size = shown ? rkre_align(shown, RKRE_PAGE) : RKRE_PAGE;
    }
    return rkre_importer_place(importer, err);
}

/* Tells the formats apart. */
#include <string.h>

#include "formats/assembler.h"
#include "formats/import/importer.h"
#include "formats/rknn.h"

static bool is_capture_line(const char *line)
{
    return strstr(line, "\"event\":") != NULL;
}

/* Its words could be read as hex, but all else would be lost without a word of warning. */
static int refuse_capture(rkre_importer *importer, rkre_error *err)
{
    (void)importer;
    return rkre_fail(err, "line 1: a capture must start with its header, {\"rkre\":1,...}");
}

static bool is_named_listing(const char *line)
{
    return strstr(line, "  0x0008 (start)  ") || strstr(line, "  0x4020 DPU_");
}

static int refuse_listing(rkre_importer *importer, rkre_error *err)
{
    (void)importer;
    return rkre_fail(err,
                     "is a listing for reading; only that of `rkre dump --asm` can be read back");
}

static bool is_web_page(const char *line)
{
    return !strncasecmp(line, "<!doctype html", strlen("<!doctype html")) ||
           !strncasecmp(line, "<html", strlen("<html"));
}

static int refuse_web_page(rkre_importer *importer, rkre_error *err)
{
    (void)importer;
    return rkre_fail(err, "is a web page; give the capture that it shows, or its words as text");
}

static bool is_patch(const char *line)
{
    return !strncmp(line, "@@ -", strlen("@@ -"));
}

static int refuse_patch(rkre_importer *importer, rkre_error *err)
{
    (void)importer;
    return rkre_fail(err, "is a diff, which mixes the words of two files; give each by itself");
}

/* A file that mixes formats, such as hex rows with a listing of the same words, is read as the
 * first of them here. */
static const struct text_format {
    bool (*recognizes)(const char *line);
    int (*import)(rkre_importer *importer, rkre_error *err);
} text_formats[] = {
    {is_web_page, refuse_web_page},
    {is_patch, refuse_patch},
    {is_capture_line, refuse_capture},
    {rkre_ork_recognizes, rkre_ork_import},
    {rkre_gemhex_recognizes, rkre_gemhex_import},
    {rkre_lsb_recognizes, rkre_lsb_import},
    {rkre_emit_recognizes, rkre_emit_import},
    {rkre_tgt_recognizes, rkre_tgt_import},
    {rkre_routing_recognizes, rkre_routing_import},
    {rkre_gdb_recognizes, rkre_gdb_import},
    {rkre_pysniff_recognizes, rkre_pysniff_import},
    {rkre_folder_index_recognizes, rkre_folder_import_around},
    {is_named_listing, refuse_listing},
    {rkre_strace_recognizes, rkre_strace_import},
};

static int match_line(rkre_importer *importer, void *state, char *line, rkre_error *err)
{
    (void)importer;
    (void)err;
    size_t *best = state;
    for (size_t i = 0; i < *best; i++)
        if (text_formats[i].recognizes(line))
            *best = i;
    return 0;
}

static int import_text(rkre_importer *importer, rkre_error *err)
{
    size_t best = RKRE_COUNT(text_formats);
    if (importer->size > RKRE_IMPORT_MAX_BYTES)
        return rkre_fail(err, "is not a capture, and is over the limit of %d MiB for other text",
                         RKRE_IMPORT_MAX_BYTES >> 20);
    if (rkre_importer_each_line(importer, match_line, &best, err) < 0)
        return -1;
    if (best == RKRE_COUNT(text_formats))
        return rkre_hex_import(importer, err);
    return text_formats[best].import(importer, err);
}

/* Files that people may well try, and what to do with each. */
static const char *refusal(const uint8_t *bytes, size_t size)
{
    static const struct {
        size_t at, length;
        const char *magic, *why;
    } kinds[] = {
        {0, 4, "\177ELF", "is a program; record what it does with `rkre trace`"},
        {0, 8, "RKREDATA", "is the side file of a capture; give the capture itself"},
        {4, 4, "TFL3", "is a TensorFlow Lite model, which holds no NPU program"},
    };
    for (size_t i = 0; i < RKRE_COUNT(kinds); i++)
        if (size >= kinds[i].at + kinds[i].length &&
            memcmp(bytes + kinds[i].at, kinds[i].magic, kinds[i].length) == 0)
            return kinds[i].why;
    return size == 0 ? "is empty" : NULL;
}

static int import_any(rkre_importer *importer, rkre_error *err)
{
    const char *why = refusal(importer->bytes, importer->size);
    if (why)
        return rkre_fail(err, "%s", why);
    if (rkre_rknn_recognizes(importer->bytes, importer->size))
        return rkre_rknn_import(importer, err);
    if (rkre_lines_is_text(importer->bytes, importer->size))
        return import_text(importer, err);
    return rkre_binary_import(importer, err);
}

int rkre_import(const char *path, const void *bytes, size_t size, const rkre_open_options *options,
                rkre_capture *capture, rkre_error *err)
{
    if (rkre_is_listing(bytes, size))
        return rkre_assemble(bytes, size, options, capture, err);
    rkre_importer importer;
    if (rkre_importer_begin(&importer, options, capture, err) < 0)
        return -1;
    importer.path = path;
    importer.bytes = bytes;
    importer.size = size;
    importer.input_bytes = size;
    return rkre_importer_end(&importer, import_any(&importer, err), err);
}

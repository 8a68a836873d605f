/* Turns other projects' dumps, .rknn models and pasted hex into a capture. What a format does not
 * tell is marked in the header's `unknown`, and what was inferred is told in its "notes". */
#ifndef RKRE_FORMATS_IMPORT_IMPORT_H
#define RKRE_FORMATS_IMPORT_IMPORT_H

#include "core/capture.h"
#include "formats/open.h"

enum {
    RKRE_IMPORT_MAX_BYTES = 1 << 30, /* of text, and of buffer contents in all */
    RKRE_IMPORT_MAX_TASKS = 1 << 20,
    RKRE_IMPORT_MAX_WORDS = 1 << 25,
    RKRE_IMPORT_MAX_BUFFERS = 1 << 16,
    RKRE_IMPORT_MAX_CALLS = 1 << 20,
};

/* Tells the format by content and fills the empty `capture`, whose header then has a SoC. `path`
 * is where the bytes came from, for formats that are spread over a folder; it may be NULL.
 * Messages do not name the file. */
int rkre_import(const char *path, const void *bytes, size_t size, const rkre_open_options *options,
                rkre_capture *capture, rkre_error *err);

/* Whether the files of the folder make up one dump. */
bool rkre_import_recognizes_folder(const char *path);
int rkre_import_folder(const char *path, const rkre_open_options *options, rkre_capture *capture,
                       rkre_error *err);

/* A GEMM corpus has a request and its program on each line. */
bool rkre_import_is_corpus(const void *bytes, size_t size);
int rkre_import_corpus_line(const char *line, size_t length, const rkre_open_options *options,
                            rkre_capture *capture, rkre_error *err);

#endif

/* Reading a whole file, and writing one whole or not at all. */
#ifndef RKRE_CORE_FILE_H
#define RKRE_CORE_FILE_H

#include <stdio.h>

#include "core/text.h"

/* Appends the file ("-" is standard input) to `text`; more than `limit` bytes is an error. */
int rkre_file_read(const char *path, size_t limit, rkre_text *text, rkre_error *err);

/* A descriptor that can seek, for `path`. "-", pipes and devices are copied to a nameless file. */
int rkre_file_open_seekable(const char *path, rkre_error *err);
/* A new, empty, nameless file under TMPDIR. */
int rkre_file_scratch(rkre_error *err);

/* Output goes to a temporary file beside `path`, which takes its place on commit. "-" (standard
 * output), pipes and devices are written directly. core/guard.h says what is refused. */
typedef struct rkre_outfile {
    FILE *stream;
    char *path, *temporary;
} rkre_outfile;

int rkre_outfile_open(rkre_outfile *out, const char *path, rkre_error *err);
/* Both release `out`. Aborting after a commit, or a failed open, does nothing. */
int rkre_outfile_commit(rkre_outfile *out, rkre_error *err);
void rkre_outfile_abort(rkre_outfile *out);

/* All of it, or -1 with errno set. */
int rkre_file_write_all(int fd, const void *bytes, size_t size);
/* Open, write and commit in one. */
int rkre_file_write(const char *path, const void *bytes, size_t length, rkre_error *err);
/* Like mkdir -p. */
int rkre_file_make_folder(const char *path, rkre_error *err);
/* Moves the files in `folder` to the folder above it or, unless they are to be kept, removes them.
 */
int rkre_file_empty_folder(const char *folder, bool keep, rkre_error *err);

#endif

/* One file, opened: it holds a single capture, or several if it is a pack or a corpus. */
#ifndef RKRE_FORMATS_SOURCE_H
#define RKRE_FORMATS_SOURCE_H

#include "core/mapping.h"
#include "formats/open.h"
#include "formats/pack/archive.h"

typedef struct rkre_source {
    const char *path;
    const rkre_open_options *options;
    int fd;
    rkre_mapping file; /* open only for a file that is to be imported */
    bool has_members, is_corpus;
    rkre_archive_list files;    /* of a pack, side files too */
    rkre_archive_list captures; /* the members to open */
} rkre_source;

/* Takes over `fd`, which can seek. `path` and `options` must outlive the source, which needs
 * closing after a failure too. */
int rkre_source_open(rkre_source *source, const char *path, int fd,
                     const rkre_open_options *options, rkre_error *err);
void rkre_source_free(rkre_source *source);

size_t rkre_source_count(const rkre_source *source);
/* The reader does not depend on the source. */
rkre_reader *rkre_source_reader(const rkre_source *source, size_t index, rkre_error *err);

/* Whether a file that starts with these bytes is a capture, a pack or a model. */
bool rkre_source_is_certain(const void *start, size_t size);

#endif

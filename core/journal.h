/* A file of JSON lines that only grows, so that a long run can go on after a kill or a power cut.
 * Its first line is a header, such as {"rkre_fuzz":1,...}, which gives the kind and the version. */
#ifndef RKRE_CORE_JOURNAL_H
#define RKRE_CORE_JOURNAL_H

#include <jansson.h>

#include "core/text.h"

typedef struct rkre_journal_kind {
    const char *command; /* "fuzz" */
    int version;
    int (*check_header)(void *context, json_t *header, rkre_error *err);
    int (*take_entry)(void *context, json_t *entry, rkre_error *err);
} rkre_journal_kind;

typedef enum rkre_journal_sync {
    RKRE_JOURNAL_CACHED, /* the kernel keeps the line when only this process dies */
    RKRE_JOURNAL_SYNC,
    RKRE_JOURNAL_SYNC_ALL, /* with all else on its file system */
} rkre_journal_sync;

/* A zeroed one is closed. */
typedef struct rkre_journal {
    char *path;
    int fd;
    bool is_empty; /* the next line must be the header */
} rkre_journal;

/* Passes on each finished line. Returns their length, or -1. */
int64_t rkre_journal_read(const char *path, const rkre_journal_kind *kind, void *context,
                          rkre_error *err);
/* Creates or reads the journal, locks it, and drops an unfinished last line. Free it after a
 * failure too. */
int rkre_journal_open(rkre_journal *journal, const char *path, const rkre_journal_kind *kind,
                      void *context, rkre_error *err);
/* `line` has its newline. */
int rkre_journal_add(rkre_journal *journal, const rkre_text *line, rkre_journal_sync sync,
                     rkre_error *err);
void rkre_journal_free(rkre_journal *journal);

#endif

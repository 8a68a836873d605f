/* Turns the listing of `rkre dump --asm` back into a capture. docs/files.md gives its syntax. */
#ifndef RKRE_FORMATS_ASSEMBLER_H
#define RKRE_FORMATS_ASSEMBLER_H

#include "core/reader.h"
#include "dict/dict.h"
#include "formats/open.h"

enum {
    RKRE_LISTING_VERSION = 2
};

/* Whether the text has a .rkre line near its start. */
bool rkre_is_listing(const void *text, size_t size);
/* Fills the empty `capture`. Messages start with the line's number. */
int rkre_assemble(const void *text, size_t size, const rkre_open_options *options,
                  rkre_capture *capture, rkre_error *err);
/* The same for a file, of which little is in memory at a time. Messages name it. */
int rkre_assemble_file(const char *path, const rkre_open_options *options, rkre_capture *capture,
                       rkre_error *err);

/* Gives `take` the events of `base`, with each task of `edits` in the place of the one with its
 * submit and index, and with the edits' arguments of those submits. */
int rkre_apply_edits(rkre_reader *base, const rkre_capture *edits,
                     int (*take)(void *context, const rkre_event *event, rkre_error *err),
                     void *context, rkre_error *err);

/* The reverse of rkre_field_value_name, in any case. */
bool rkre_enum_by_name(const rkre_field *field, const char *name, uint32_t *bits);

/* Whether `task`, which was listed at `listed_at`, now covers the later `address`. */
static inline bool rkre_task_runs_into(const rkre_task *task, uint64_t listed_at, uint64_t address)
{
    return listed_at < address && address < task->address + 8ULL * task->word_count;
}

#endif

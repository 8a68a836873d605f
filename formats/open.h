/* Opens a command's FILE: a capture, a pack, or any format that can be imported, by content. */
#ifndef RKRE_FORMATS_OPEN_H
#define RKRE_FORMATS_OPEN_H

#include "core/reader.h"
#include "core/text.h"
#include "dict/dict.h"

typedef struct rkre_open_options {
    const rkre_soc *soc;     /* overrides what the file says; may be NULL */
    const char *dict_folder; /* for formats that hold names; NULL for the built-in dictionary */
    const rkre_dict *dict;   /* one of that folder, if already loaded; may be NULL */
    const char *model; /* the .rknn that the file is a run of, to name its layers; may be NULL */
    /* Of a .rknn: the program for this many cores, as the runtime submits it; 0 for every task. */
    unsigned cores;
    bool placed; /* that program, or the one for one core, with buffers at made-up addresses */
} rkre_open_options;

/* The header of the reader always has a SoC: the option's, the file's, the one that the words fit,
 * or the RK3588. "-" is standard input, and "PACK:NAME" one member of a pack. */
rkre_reader *rkre_open(const char *path, const rkre_open_options *options, rkre_error *err);

/* Of a reader of a .rknn, whose capture has a `model`: the program for `cores`, placed. */
rkre_reader *rkre_open_placed(const rkre_reader *model, const rkre_dict *dict, unsigned cores,
                              rkre_error *err);

/* Calls `visit` for each capture that `path` holds, in order of name: a pack of several, a folder
 * of captures and packs, or one file. Stops when `visit` returns -1. It closes each reader. */
int rkre_open_each(const char *path, const rkre_open_options *options,
                   int (*visit)(void *context, rkre_reader *reader, rkre_error *err), void *context,
                   rkre_error *err);

/* Appends each remark on what an importer had to infer or leave out, after `before`. */
void rkre_import_notes(const rkre_header *header, const char *before, rkre_text *text);

/* For bare words alone, whose reading is a guess: those remarks, each as a line that names the
 * file. */
void rkre_import_guesses(const rkre_reader *reader, rkre_text *lines);

/* What a reader of "-" is called. */
#define RKRE_STANDARD_INPUT "standard input"
/* NAME, if `path` is PACK:NAME; otherwise NULL. */
const char *rkre_member_in(const char *path);

/* Whether `path` is a journal, or the side file of a capture that lies beside it. */
bool rkre_is_companion(const char *path);

#endif

/* What the public calls on files share. */
#ifndef RKRE_LIB_HANDLES_H
#define RKRE_LIB_HANDLES_H

#include <rkre/files.h>

#include "core/options.h"
#include "decode/cursor.h"

/* Never changed once it is open. Each call reads through a reader of its own. */
struct rkre_input {
    rkre_reader *original;
    rkre_dict *dict;
    _Atomic unsigned users;
};

/* Gives `input` with one more user; rkre_input_free takes one away. */
rkre_input *rkre_input_share(rkre_input *input);
/* Checks a call's options against `known`, and gives it a reader at the start of the file. */
rkre_reader *rkre_input_read(const rkre_input *input, const rkre_option *options, const char *known,
                             rkre_error *err);

/* What a call has found so far. A zeroed one is empty. */
typedef struct rkre_results {
    rkre_text json, notes; /* whole lines */
    bool failed;           /* the command would exit with 1 */
} rkre_results;

/* Notes what `reader` lacked, and frees it. NULL is none. */
void rkre_results_close(rkre_results *results, rkre_reader *reader);
/* Consumes `results`. NULL if `status` is -1. */
rkre_records *rkre_results_finish(rkre_results *results, int status, rkre_error *err);

#endif

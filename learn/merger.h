/* The state of one merge, shared by the files that do it. */
#ifndef RKRE_LEARN_MERGER_H
#define RKRE_LEARN_MERGER_H

#include <jansson.h>

#include "learn/merge.h"

typedef struct rkre_merger {
    const rkre_merge_options *options;
    const char *file; /* the one in hand */
    /* For each field of the proposal, its full name in the dictionary; absent if it has no place.
     */
    json_t *names;
    json_t *needed; /* as keys, the fields of formulas that the proposal does not bear on */
    bool failed;    /* memory ran out */
} rkre_merger;

void rkre_merger_report(const rkre_merger *merger, rkre_change_kind kind, const char *name,
                        const char *before, const char *after, const char *why);
/* Both change `ours`. The files have been loaded without error. */
int rkre_merge_registers(rkre_merger *merger, json_t *ours, const json_t *theirs, rkre_error *err);
void rkre_merge_formulas(rkre_merger *merger, json_t *ours, const json_t *theirs);

#endif

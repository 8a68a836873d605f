/* Folds what `rkre learn -o` proposed into a dictionary. What people wrote there stays. */
#ifndef RKRE_LEARN_MERGE_H
#define RKRE_LEARN_MERGE_H

#include <stdbool.h>

#include "core/soc.h"
#include "dict/signature.h"

typedef enum rkre_change_kind {
    RKRE_CHANGE_ADD,
    RKRE_CHANGE_REPLACE,
    RKRE_CHANGE_REMOVE,
    RKRE_CHANGE_EVIDENCE,
    RKRE_CHANGE_CONFLICT, /* the dictionary was left as it is */
} rkre_change_kind;

/* Lasts for the call of the sink. Strings are never NULL. */
typedef struct rkre_change {
    rkre_change_kind kind;
    const char *file, *name;
    const char *before, *after; /* bits or formulas; "" for none */
    const char *why;            /* of a conflict */
} rkre_change;

typedef struct rkre_merge_options {
    bool dry_run;
    bool force; /* take formulas even from a narrower range of labels */
    void (*sink)(void *context, const rkre_change *change);
    void *context;
    const rkre_signature *const *signatures; /* of all operators; ends with NULL */
} rkre_merge_options;

/* Merges the files of one SoC. A folder that has none starts from the built-in dictionary. */
int rkre_merge(const rkre_soc *soc, const char *proposal, const char *folder,
               const rkre_merge_options *options, rkre_error *err);
const char *rkre_change_name(rkre_change_kind kind);

#endif

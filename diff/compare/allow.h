/* Differences that are expected. They are still shown, and do not count. */
#ifndef RKRE_DIFF_COMPARE_ALLOW_H
#define RKRE_DIFF_COMPARE_ALLOW_H

#include "diff/compare.h"

typedef struct rkre_allowance {
    char *text;                    /* which the three below point into */
    const char *name, *values[2];  /* shell patterns; the values may be NULL */
    const char *reason;            /* may be "" */
    const rkre_register *named;    /* the register that the name stands for, or NULL */
    const rkre_field *named_field; /* likewise */
    uint64_t hits;
} rkre_allowance;

/* A zeroed list is empty. */
typedef struct rkre_allow_list {
    rkre_allowance *entries;
    size_t count, capacity;
} rkre_allow_list;

/* Adds "NAME", "NAME = B" or "NAME = A -> B", with an optional "# reason". A line with nothing
 * before the # adds nothing. */
int rkre_allow_add(rkre_allow_list *list, const rkre_dict *dict, const char *line, rkre_error *err);
/* The same for each line of a file. */
int rkre_allow_load(rkre_allow_list *list, const rkre_dict *dict, const char *path,
                    rkre_error *err);
/* The first entry that covers the difference, with the hit counted, or NULL. */
const rkre_allowance *rkre_allow_find(rkre_allow_list *list, const rkre_difference *difference);
void rkre_allow_free(rkre_allow_list *list);

#endif

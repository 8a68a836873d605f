/* The options of a comparison, which `rkre diff` and librkre share. */
#ifndef RKRE_DIFF_OPTIONS_H
#define RKRE_DIFF_OPTIONS_H

#include "core/options.h"
#include "diff/compare/allow.h"

enum {
    RKRE_DIFF_WORDS = 1 << RKRE_DIFF_TASKS | 1 << RKRE_DIFF_FIELDS | 1 << RKRE_DIFF_ADDRESSES,
    RKRE_DIFF_CONTENTS = 1 << RKRE_DIFF_INPUTS | 1 << RKRE_DIFF_OUTPUTS,
};

/* --only and --ignore. */
int rkre_diff_choose_parts(const rkre_option *options, uint32_t *parts, rkre_error *err);
/* --layer, of each side that has layers. The caller frees both, on failure too. */
int rkre_diff_choose_layers(const rkre_option *options, rkre_reader *const readers[2],
                            bool *layers[2], rkre_error *err);
/* --allow and --allow-file. */
int rkre_allow_read(const rkre_option *options, const rkre_dict *dict, rkre_allow_list *list,
                    rkre_error *err);
/* Afterwards: a line for whatever could not be compared, and for each allowance that was not
 * needed. */
void rkre_diff_notes(rkre_reader *const readers[2], const rkre_diff_totals *totals,
                     const rkre_allow_list *allow, rkre_text *text);

#endif

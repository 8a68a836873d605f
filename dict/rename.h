/* Formulas name fields, and people rename those in registers.json alone. The bits tell which field
 * an old name meant. */
#ifndef RKRE_DICT_RENAME_H
#define RKRE_DICT_RENAME_H

#include <jansson.h>

#include "dict/dict.h"

/* "0x1040[3:0]", which a learned entry has as "at". */
json_t *rkre_field_place(const rkre_field *field);

/* The formula with each field's name replaced by what `names` has for it. Those that it lacks
 * stay, and clear `*all_known`. NULL when out of memory. */
json_t *rkre_respell(const char *formula, const json_t *names, bool *all_known);

/* Brings the names in an operator's two files up to date; either may be NULL. A name that `dict`
 * lacks means the bits that its entry gives or, failing that, the built-in dictionary does. */
int rkre_follow_renames(const rkre_dict *dict, json_t *learned, json_t *written, rkre_error *err);

#endif

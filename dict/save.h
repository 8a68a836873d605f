/* Changing the files of a dictionary, and writing them in their one layout. */
#ifndef RKRE_DICT_SAVE_H
#define RKRE_DICT_SAVE_H

#include <jansson.h>

#include "core/text.h"
#include "dict/dict.h"

/* Appends any file of a dictionary, laid out so that a change reads well in a diff: the members of
 * the file and of each register get a line each, and so do the objects in their arrays. */
void rkre_dict_format(const json_t *file, rkre_text *text);
/* The same to `path`, whole or not at all. */
int rkre_dict_save(const json_t *file, const char *path, rkre_error *err);
/* Writes a changed registers.json, which came from the dictionary in `from` (NULL: the built-in
 * one), into the folder `to`. The formulas go along if `to` lacks them, so that it serves as
 * --dict. */
int rkre_dict_save_registers(const json_t *file, const rkre_soc *soc, const char *from,
                             const char *to, rkre_error *err);

/* The object of "CNA_CBUF_CON0" or "CNA_CBUF_CON0.DATA_BANK" in a registers.json, or NULL. */
json_t *rkre_dict_json_find(const json_t *file, const char *name);

/* Adds evidence to that register or field. Where it has an entry of the same source and oracle, the
 * confidence can only rise, and a note of at least the old confidence replaces the old note. An
 * entry's oracle never changes, and the source "virtual" cannot speak for silicon. 1 when the file
 * changed, 0 when it knew as much, -1 on error. */
int rkre_dict_add_evidence(json_t *file, const char *name, const rkre_evidence *evidence,
                           rkre_error *err);

#endif

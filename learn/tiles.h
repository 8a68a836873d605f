/* The tile variables: which part of its job each task computes, as the operator reads it from the
 * task's own fields. */
#ifndef RKRE_LEARN_TILES_H
#define RKRE_LEARN_TILES_H

#include "dict/signature.h"
#include "learn/samples.h"

/* The variable that is read from the field of this full name, or NULL. */
const char *rkre_tile_read_from(const rkre_signature *signature, const char *field);

/* Fills values[task], with the fields where `dict` has them. 1 when the tiles add up to the labels
 * in most jobs, which vouches for those fields; otherwise 0, or -1 on error. */
int rkre_tiles_find(const rkre_signature *signature, const rkre_samples *samples,
                    const rkre_dict *dict, int64_t (*values)[RKRE_MAX_OBSERVED], rkre_error *err);

#endif

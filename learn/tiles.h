/* The tile variables: which part of a GEMM each task computes, read from the task's own fields. */
#ifndef RKRE_LEARN_TILES_H
#define RKRE_LEARN_TILES_H

#include "learn/samples.h"

typedef enum rkre_tile_value {
    RKRE_TILE_M,
    RKRE_TILE_N,
    RKRE_TILE_M0,
    RKRE_TILE_N0,
    RKRE_TILE_FULL_M,
    RKRE_TILE_VALUES,
} rkre_tile_value;

const char *rkre_tile_name(rkre_tile_value value);
/* The variable that was read from the field of this full name, or NULL. */
const char *rkre_tile_read_from(const char *field);

/* Fills an array for each variable with its value in each task, with the fields where `dict` has
 * them. 1 when the tiles add up to the labels m and n in most jobs, which vouches for those fields;
 * otherwise 0, or -1 on error. */
int rkre_tiles_find(const rkre_samples *samples, const rkre_dict *dict,
                    int64_t *const values[RKRE_TILE_VALUES], rkre_error *err);

#endif
